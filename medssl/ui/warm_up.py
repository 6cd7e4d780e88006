"""Loads the pages' libraries while the first visitor's browser is still loading Streamlit."""

import threading
from importlib import import_module

_MODULES = ("medssl.ui.panels.results", "medssl.ui.html_report", "scipy.sparse")
_loading = threading.Lock()


def start_warming_up() -> None:
    """Begin to import the slow libraries in the background."""
    _loading.acquire()
    threading.Thread(target=_load, daemon=True).start()


def wait_until_warm() -> None:
    """Wait for those imports, since a page that ran sooner could find pandas half imported."""
    with _loading:
        pass


def _load() -> None:
    try:
        for name in _MODULES:
            import_module(name)
    finally:
        _loading.release()
