"""What the viewer's HTTP routes have in common."""

from collections.abc import Mapping

from starlette.responses import PlainTextResponse, Response

from medssl.errors import MedsslError
from medssl.store.cases import WithdrawnError
from medssl.store.database.transactions import DatabaseError
from medssl.ui.components import pack

# A copy in the browser's cache would outlast a withdrawal and a sign-out.
HEADERS = {"Cache-Control": "no-store", "Cross-Origin-Resource-Policy": "same-origin"}


def packed(header: Mapping[str, object], *compressed: bytes) -> Response:
    """Send a header and compressed voxels, as static/unpack.js reads them."""
    # Told of an encoding, Streamlit's middleware does not spend time compressing them again.
    headers = HEADERS | {"Content-Encoding": "identity"}
    return Response(pack(header, *compressed), media_type="application/octet-stream", headers=headers)


def refusal(error: MedsslError) -> Response:
    """Send a workflow's error as a sentence."""
    status = 503 if isinstance(error, DatabaseError) else 410 if isinstance(error, WithdrawnError) else 404
    return PlainTextResponse(str(error), status, HEADERS)
