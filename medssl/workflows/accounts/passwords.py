"""Choosing and checking passwords, and slowing down whoever guesses them."""

import math
import secrets
import threading
import time
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from limits import RateLimitItem, parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from medssl.errors import MedsslError
from medssl.store.accounts.users import folded

MIN_LENGTH = 12
MAX_LENGTH = 200
# On zxcvbn's scale, about a hundred million guesses.
MIN_SCORE = 3
# The first limit is met long before the second, so one machine cannot lock a person out of the others.
PER_NAME_AND_ADDRESS = parse("5/15 minutes")
PER_NAME = parse("30/hour")
PER_ADDRESS = parse("100/15 minutes")

_HASHER = PasswordHasher()
# Each hash takes 64 MB.
_HASHING = threading.Semaphore(2)


class Throttled(MedsslError):
    """An attempt that was refused without being looked at."""


def hashed(password: str, name: str) -> str:
    """Return the Argon2id hash of a new password, if it is good enough."""
    # Its dictionaries are slow to load.
    from zxcvbn import zxcvbn

    if not MIN_LENGTH <= len(password) <= MAX_LENGTH:
        raise MedsslError(f"A password needs {MIN_LENGTH} to {MAX_LENGTH} characters.")
    with _HASHING:
        # zxcvbn takes no more than 72 characters.
        if zxcvbn(password[:72], user_inputs=["medssl", name, *name.split()])["score"] < MIN_SCORE:
            raise MedsslError("That password is too easy to guess. Try a few unrelated words.")
        return _HASHER.hash(_normal(password))


def matches(password_hash: str | None, password: str) -> bool:
    """Check a password. It is as slow without a hash as with one, so the time does not tell who has an account."""
    with _HASHING:
        try:
            return _HASHER.verify(password_hash or _unmatchable(), _normal(password))
        except VerificationError:
            return False


@dataclass(frozen=True)
class _Tally:
    """One limit, as it applies to one name, one address or both."""

    limit: RateLimitItem
    key: tuple[str, ...]


class Throttle:
    """Limits wrong passwords. One still being checked counts too, so that many at once get no more tries."""

    def __init__(self) -> None:
        self._limiter = MovingWindowRateLimiter(MemoryStorage())
        self._lock = threading.Lock()
        self._unsettled: Counter[_Tally] = Counter()
        self._n_resets: Counter[str] = Counter()

    def admit(self, name: str, address: str) -> list[_Tally]:
        """Begin an attempt, and return it for `settle`."""
        with self._lock:
            account = (folded(name), str(self._n_resets[folded(name)]))
            attempt = [
                _Tally(PER_NAME_AND_ADDRESS, (*account, address)),
                _Tally(PER_NAME, account),
                _Tally(PER_ADDRESS, (address,)),
            ]
            windows = {tally: self._limiter.get_window_stats(tally.limit, *tally.key) for tally in attempt}
            if met := [window for tally, window in windows.items() if window.remaining <= self._unsettled[tally]]:
                wait_s = max(window.reset_time for window in met) - time.time()
                raise Throttled(f"Too many attempts. Try again in {max(1, math.ceil(wait_s / 60))} min.")
            self._unsettled.update(attempt)
        return attempt

    def settle(self, attempt: list[_Tally], *, right: bool) -> None:
        """Count a wrong password. The right one counts toward nothing, and clears its own machine's slips."""
        with self._lock:
            self._unsettled -= Counter(attempt)
            for tally in attempt:
                if not right:
                    self._limiter.hit(tally.limit, *tally.key)
                elif tally.limit is PER_NAME_AND_ADDRESS:
                    self._limiter.clear(tally.limit, *tally.key)

    def reset(self, name: str) -> None:
        """Forget the guesses at an account's old password, from whatever address they came."""
        with self._lock:
            self._n_resets[folded(name)] += 1


@cache
def _unmatchable() -> str:
    return _HASHER.hash(secrets.token_bytes())


def _normal(password: str) -> str:
    """Keyboards differ in how they compose an accent."""
    return unicodedata.normalize("NFKC", password)
