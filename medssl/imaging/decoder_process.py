"""Runs native decoders in a child process, because a damaged file can make them abort or spin.

The child's output is discarded too: the decoders' complaints quote paths and tags.
"""

import atexit
import faulthandler
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from medssl.errors import MedsslError

TIME_LIMIT_S = 120.0
NO_MEMORY = "there is not enough memory to read the file"
DAMAGED = "the file is damaged, or compressed in a way that cannot be decoded"

T = TypeVar("T")
_lock = threading.Lock()
_child: subprocess.Popen | None = None


def isolated(function: Callable[..., T], *arguments: Any) -> T:
    """Return `function(*arguments)`, or raise `MedsslError` however it fails. The child is kept for the next call."""
    global _child
    with _lock:
        if _child is None or _child.poll() is not None:
            # -P keeps the current folder off the child's import path.
            command = [sys.executable, "-P", "-m", __name__]
            _child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert _child.stdin
        assert _child.stdout
        timer = threading.Timer(TIME_LIMIT_S, _child.kill)
        timer.start()
        try:
            pickle.dump((function, arguments), _child.stdin, pickle.HIGHEST_PROTOCOL)
            _child.stdin.flush()
            result: T | MedsslError = pickle.load(_child.stdout)
        except BaseException as error:
            # After an interruption too, or the next call would get this one's answer.
            _end_child()
            if isinstance(error, MemoryError):
                raise MedsslError(NO_MEMORY) from error
            if not isinstance(error, OSError | EOFError | pickle.UnpicklingError):
                raise
            result = MedsslError("the file is damaged: its decoder crashed or did not finish")
        finally:
            timer.cancel()
    if isinstance(result, MedsslError):
        raise result
    return result


@atexit.register
def _end_child() -> None:
    global _child
    if _child:
        with suppress(OSError), _child:
            _child.kill()
    _child = None


def _serve() -> None:
    """Answer calls until the input closes, which it does however the parent dies."""
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            # A decoder that spins would never see its input close.
            faulthandler.dump_traceback_later(TIME_LIMIT_S, exit=True)
            pickle.dump(_outcome(*pickle.load(sys.stdin.buffer)), answers, pickle.HIGHEST_PROTOCOL)
            faulthandler.cancel_dump_traceback_later()
            answers.flush()


def _outcome(function: Callable, arguments: tuple) -> object:
    try:
        return function(*arguments)
    except MedsslError as error:
        return error
    # Decoders raise whatever they like at damaged data.
    except Exception as error:
        # ITK reports a lack of memory as a RuntimeError.
        out_of_memory = isinstance(error, MemoryError) or "Failed to allocate memory" in str(error)
        return MedsslError(NO_MEMORY if out_of_memory else DAMAGED)


if __name__ == "__main__":
    _serve()
