"""The one error that medssl raises on purpose, and what may be said of any other."""

import logging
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
