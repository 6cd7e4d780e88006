import pytest

from medssl.errors import MedsslError, safe_message

PATH = "/scans/Doe_Jane"


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (MedsslError("Choose a file."), "Choose a file."),
        (MemoryError(PATH), "There is not enough memory"),
        (PermissionError(13, "Permission denied", PATH), "could not be read or written: Permission denied."),
        (KeyError(PATH), "The import failed unexpectedly (KeyError)."),
    ],
)
def test_an_errors_own_text_is_neither_shown_nor_logged(error, message, caplog):
    shown = safe_message(error, "import")
    assert message in shown
    assert PATH not in shown + caplog.text
    assert ("KeyError" in caplog.text) == isinstance(error, KeyError)
