"""Choosing and checking passwords, and slowing down whoever guesses them."""

import math
import secrets
import threading
import time
import unicodedata
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from medssl.errors import MedsslError
from medssl.store.users import folded

MIN_LENGTH, MAX_LENGTH = 12, 200
# On zxcvbn's scale, about a hundred million guesses.
MIN_SCORE = 3
# The first limit is met long before the second, so one machine cannot lock a person out of the others.
PER_NAME_AND_ADDRESS, PER_NAME, PER_ADDRESS = parse("5/15 minutes"), parse("30/hour"), parse("100/15 minutes")

_HASHER = PasswordHasher()
# Each hash takes 64 MB.
_HASHING = threading.Semaphore(2)


class Throttled(MedsslError):
    """An attempt that was refused without being looked at."""


def hashed(password: str, name: str) -> str:
    """The Argon2id hash of a new password, if it is good enough."""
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
    """As slow without a hash as with one, so the time does not tell which names have accounts."""
    with _HASHING:
        try:
            return _HASHER.verify(password_hash or _unmatchable(), _normal(password))
        except VerificationError:
            return False


class Throttle:
    """Counts attempts before they are checked, so that many at once get no more tries than one after another."""

    def __init__(self) -> None:
        self._limiter, self._lock = MovingWindowRateLimiter(MemoryStorage()), threading.Lock()

    def admit(self, name: str, address: str) -> None:
        limits = (PER_NAME_AND_ADDRESS, folded(name), address), (PER_NAME, folded(name)), (PER_ADDRESS, address)
        with self._lock:
            if met := [limit for limit in limits if not self._limiter.test(*limit)]:
                wait_s = max(self._limiter.get_window_stats(*limit).reset_time for limit in met) - time.time()
                raise Throttled(f"Too many attempts. Try again in {max(1, math.ceil(wait_s / 60))} min.")
            for limit in limits:
                self._limiter.hit(*limit)

    def forgive(self, name: str, address: str) -> None:
        self._limiter.clear(PER_NAME_AND_ADDRESS, folded(name), address)


@cache
def _unmatchable() -> str:
    return _HASHER.hash(secrets.token_bytes())


def _normal(password: str) -> str:
    """Keyboards differ in how they compose an accent."""
    return unicodedata.normalize("NFKC", password)
