"""Everything that medssl takes from Streamlit and that Streamlit does not promise to keep.

Each item has a test in tests/ui/test_streamlit_internals.py. Run those before allowing another minor version.
"""

import socket
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from streamlit import file_util, runtime
from streamlit.runtime.scriptrunner import ScriptRunContext, get_script_run_ctx
from uvicorn.protocols.http.auto import AutoHTTPProtocol

HEALTH_PATH = "/_stcore/health"
# These are patterns. The first has all that a browser needs to load the app and connect to it.
FRONT_END_PATHS = rf"/static/.+|/favicon\.png|/manifest\.json|{HEALTH_PATH}|/_stcore/host-config|/_stcore/stream"
UPLOAD_PATHS = r"/_stcore/upload_file/.+"
MEDIA_PATHS = r"/media/.+"
METRICS_PATHS = r"/_stcore/metrics"

# How Streamlit's page is built. Every component's script gets this as the constant STREAMLIT.
PAGE = {
    "app": "[data-testid=stApp]",
    "scroller": "[data-testid=stMain]",
    "buttons": ".stButton button, .stFormSubmitButton button",
    "form": ".stForm",
    "uploadedFile": "[data-testid=stFileChip]",
    "connection": {"attribute": "data-test-connection-state", "connected": "CONNECTED"},
    "script": {"attribute": "data-test-script-state", "idle": "notRunning"},
    "errorDialog": {"selector": "[role=dialog]", "title": "Connection error", "close": "button[aria-label=Close]"},
    "healthPath": HEALTH_PATH,
}
# While a tab reconnects, its widgets are dead. Components resend for themselves, and the banner is a plain form.
# The tab's component draws nothing, and so must leave no gap.
# Streamlit marks the focus on a link with no more than a faint tint, which the present page's link has anyway.
# The scroll's padding keeps whatever gets the focus from under the top bar.
PAGE_STYLE = """<style>
.stMainBlockContainer { padding: 3.8rem 2rem 0.5rem; max-width: 1500px }
.reconnecting .stElementContainer:not(:has(.stBidiComponent, .who)) { pointer-events: none; opacity: 0.5 }
.st-key-tab, .st-key-preload { display: none }
.stMain { scroll-padding-top: 4.5rem }
[data-testid=stBottomBlockContainer] { padding: 0.7rem 2rem; max-width: 1500px; border-top: 1px solid #8884 }
.stMain:has([data-testid=stBottom]) { scroll-padding-bottom: 6rem }
a:focus-visible, [role=menuitem]:focus-visible { outline: 2px solid #2b8fca !important; outline-offset: -2px }
</style>"""
# On Browse each thumbnail is part of its button's label, where Streamlit would shrink it to the height of a letter.
CARD_STYLE = """<style>
[class*="st-key-card_"] button { padding: 0 0 0.3rem; overflow: hidden; }
[class*="st-key-card_"] button :has(img) { width: 100%; }
[class*="st-key-card_"] button img { display: block; width: 100%; max-height: none !important; object-fit: fill; }
</style>"""
# Hides the bar at the foot of the window while the open tab holds a container with the key "saves_itself".
HIDDEN_BAR_STYLE = """<style>
.stMain:has([role=tabpanel] .st-key-saves_itself) [data-testid=stBottom] { display: none }
</style>"""


def user_info() -> Mapping[str, object]:
    """Return what `st.user` holds. That itself would search the disk for a secrets file at every use."""
    return _context().user_info


def session_id() -> str:
    """Return the id of the running session. It is part of what lets a socket in, so it must not reach a page."""
    return _context().session_id


def is_connected(session: str) -> bool:
    """Return whether a tab is connected to the session with this id."""
    return runtime.get_instance().is_active_session(session)


def forget_uploads() -> None:
    """Drop this session's uploaded files, which Streamlit would keep in memory until the tab closes."""
    runtime.get_instance().uploaded_file_mgr.remove_session_files(session_id())


@cache
def chart_script_path() -> str:
    """Return the URL path of the module that holds Plotly. The browser fetches it for its first chart."""
    (script,) = Path(file_util.get_static_dir(), "static", "js").glob("PlotlyChart.*.js")
    return f"/static/js/{script.name}"


def send_without_delay() -> None:
    """Turn Nagle's algorithm off on every connection that the server accepts from now on.

    asyncio would do so itself, but does not take the socket that Streamlit makes for a TCP one. A short reply's body
    would then wait up to 40 ms for the browser to acknowledge its headers.
    """
    connection_made = AutoHTTPProtocol.connection_made

    def without_delay(protocol: Any, transport: Any) -> None:
        # The visitor may have left already.
        with suppress(OSError):
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection_made(protocol, transport)

    AutoHTTPProtocol.connection_made = without_delay  # type: ignore[assignment, method-assign]


def _context() -> ScriptRunContext:
    context = get_script_run_ctx()
    assert context is not None
    return context
