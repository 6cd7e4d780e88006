"""A double click sends a form twice, and the browser shows only the second reply."""

import hmac
import json
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from medssl.store.project import Project
from medssl.workflows.accounts import signing_in

REMEMBERED_S = 30


@dataclass(frozen=True)
class _Success:
    sign_in: str
    until: float


class DoubleSubmitGuard:
    """Gives a form that sets a password the outcome of its twin, which has used up the invitation or old password."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._secret = secrets.token_bytes()
        self._successes: dict[bytes, _Success] = {}

    def once(self, project: Project, fields: Mapping[str, str], submit: Callable[[], str]) -> str:
        """Return the sign-in that `submit` gives, or the one that it has just given for the very same fields."""
        key = hmac.digest(self._secret, json.dumps(sorted(fields.items())).encode(), "sha256")
        with self._lock:
            self._successes = {each: done for each, done in self._successes.items() if done.until > time.monotonic()}
            # A sign-in that has ended since shows that the account has changed again.
            if (twin := self._successes.get(key)) and signing_in.signed_in(project, [twin.sign_in]):
                return twin.sign_in
            sign_in = submit()
            self._successes[key] = _Success(sign_in, time.monotonic() + REMEMBERED_S)
            return sign_in
