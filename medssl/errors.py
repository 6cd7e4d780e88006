"""The one error that medssl raises on purpose."""


class MedsslError(ValueError):
    """A problem that the user can put right. Its text is shown as it is, so it holds no patient identifier."""
