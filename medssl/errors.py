"""The one error that medssl raises on purpose, how others become it, and what may be said of those that do not."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import format_tb


class MedsslError(ValueError):
    """A problem that the user can put right. Its text is shown as it is, so it holds no patient identifier."""


def safe_message(error: Exception, subject: str = "worker") -> str:
    """Return what may be shown or logged of an error, whose own text could hold a patient's name or a path.

    Of an unexpected error, the type and the traceback are also logged.

    Args:
        subject: What failed, such as "import".

    >>> safe_message(FileNotFoundError(2, "No such file or directory", "/scans/Doe_Jane"))
    'A file could not be read or written: No such file or directory.'
    """
    if isinstance(error, MedsslError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory. Work in smaller parts, or on a machine with more."
    if isinstance(error, OSError):
        return f"A file could not be read or written: {error.strerror}."
    message = f"The {subject} failed unexpectedly ({type(error).__name__})."
    logging.getLogger(__name__).error("%s\n%s", message, "".join(format_tb(error.__traceback__)))
    return message


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Make a sentence about `subject` of a cause, raised within the block, that concerns more than one case."""
    try:
        yield
    except MedsslError as error:
        raise MedsslError(f"{subject} cannot be used: {str(error).rstrip('.')}.") from error


@contextmanager
def parsing(cause: str) -> Iterator[None]:
    """Give `cause` for whatever a parser or decoder raises within the block, since at damaged data that is anything."""
    try:
        yield
    except (MedsslError, MemoryError):
        raise
    except Exception as error:
        raise MedsslError(cause) from error
