from http.client import HTTPConnection

import psutil
import pytest

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "bWVkc3NsIGdhdGUgdGVzdA==",
}


@pytest.mark.parametrize("streamlit_run", [False, True])
def test_only_a_signed_in_browser_on_this_machine_gets_anything(labelled, serve, streamlit_run):
    server = serve(labelled, streamlit_run=streamlit_run)

    def get(path, **headers):
        connection = HTTPConnection("127.0.0.1", server.port, timeout=30)
        connection.request("GET", path, headers=headers)
        return connection.getresponse()

    for path in ("/", "/read", "/bias", "/favicon.png", "/media/x", "/_stcore/health", "/sign-in", "/sign-in?token=x"):
        assert get(path).status == 401
    assert get("/_stcore/stream", **UPGRADE).status == 403

    signed_in = get(server.link.removeprefix(server.url))
    cookie, _, attributes = signed_in.getheader("Set-Cookie").partition(";")
    assert signed_in.getheader("Location") == "/"
    assert "HttpOnly" in attributes
    assert get("/read", Cookie=cookie).status == 200
    assert "default-src 'self'" in get("/", Cookie=cookie).getheader("Content-Security-Policy")
    assert get("/", Cookie=cookie + "x").status == 401
    assert get("/", Cookie=cookie, Host="elsewhere.invalid").status == 401
    assert get("/_stcore/stream", Cookie=cookie, Origin=server.url, **UPGRADE).status == 101
    assert get("/_stcore/stream", Cookie=cookie, Origin="http://127.0.0.1:1", **UPGRADE).status == 403

    sockets = psutil.Process(server.process.pid).net_connections() + server.worker().net_connections()
    assert [tuple(each.laddr) for each in sockets if each.status == "LISTEN"] == [("127.0.0.1", server.port)]
    assert {each.raddr.ip for each in sockets if each.raddr} <= {"127.0.0.1"}
