import getpass
import subprocess
import sys
from functools import partial
from http.client import HTTPConnection
from urllib.parse import urlencode

import psutil
import pytest

from medssl.workflows.accounts import team
from support.processes import free_port
from support.servers import configure
from support.tab import Tab, cookie_from

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "bWVkc3NsIGdhdGUgdGVzdA==",
}
PUBLIC, PASSWORD = "https://medssl.example", "violet kettle marches on"


def request(server, path, form=None, **headers):
    connection = HTTPConnection("127.0.0.1", server.port, timeout=30)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if form is None:
        connection.request("GET", path, headers=headers)
    else:
        connection.request(
            "POST", path, urlencode(form), {"Content-Type": "application/x-www-form-urlencoded", **headers}
        )
    return connection.getresponse()


@pytest.mark.parametrize("streamlit_run", [False, True])
def test_only_a_signed_in_browser_on_this_machine_gets_anything(labelled, serve, streamlit_run):
    server = serve(labelled, streamlit_run=streamlit_run)
    get = partial(request, server)

    files = ("/favicon.png", "/media/x", "/index.html", "/static/js/x.js", "/_stcore/health", "/_stcore/metrics")
    for path in ("/", "/read", "/team", "/account", "/sign-in", "/sign-in?token=x", "/invitation", "/sso", *files):
        reply = get(path, Medssl_Name="tester", Medssl_Role="admin")
        assert (reply.status, b"<h1>Sign in</h1>" in reply.read()) == (401, True)
    assert get("/_stcore/stream", **UPGRADE).status == get("/sign-in", **UPGRADE).status == 403

    signed_in = get(server.link.removeprefix(server.url))
    cookie, _, attributes = signed_in.getheader("Set-Cookie").partition(";")
    assert signed_in.getheader("Location") == "/"
    assert "HttpOnly" in attributes
    assert get("/read", Cookie=cookie).status == 200
    assert "default-src 'self'" in get("/", Cookie=cookie).getheader("Content-Security-Policy")
    assert get("/", Cookie=cookie + "x").status == 401
    assert get("/", Cookie=cookie, Host="elsewhere.invalid").status == 401
    assert get("/sign-out", {}, Cookie=cookie, Origin="http://127.0.0.1:1").status == 401
    assert get("/_stcore/stream", Cookie=cookie, Origin=server.url, **UPGRADE).status == 101
    assert get("/_stcore/stream", Cookie=cookie, Origin="http://127.0.0.1:1", **UPGRADE).status == 403
    # Streamlit would answer each of these. They are on no list, so not even an admin gets them.
    for path in ("/index.html", "/no-such-page", "/read/more", "/auth/login", "/app/static/x", "/component/x/y"):
        reply = get(path, Cookie=cookie)
        assert (reply.status, reply.read()) == (404, b"medssl has no such page.")
    assert "Team" in Tab(server.port, cookie).open().pages

    sockets = psutil.Process(server.process.pid).net_connections() + server.worker().net_connections()
    assert [tuple(each.laddr) for each in sockets if each.status == "LISTEN"] == [("127.0.0.1", server.port)]
    assert {each.raddr.ip for each in sockets if each.raddr} <= {"127.0.0.1"}

    team.add(labelled, "boss", "admin")
    team.set_role(labelled, getpass.getuser() if streamlit_run else "tester", "reader")
    assert "Train" not in Tab(server.port, cookie).open("train").pages
    for path in ("/media/x", "/_stcore/upload_file/x/y", "/_stcore/metrics"):
        assert get(path, Cookie=cookie).status == 403
    assert get("/", Cookie=cookie).status == get("/_stcore/health", Cookie=cookie).status == 200


@pytest.mark.no_worker
def test_a_sign_in_outlasts_the_server_and_a_printed_link_does_not(empty, serve):
    first = serve(empty)
    cookie = cookie_from(first.link)
    first.process.kill()
    first.process.wait()
    second = serve(empty, port=first.port)
    assert request(second, "/", Cookie=cookie).status == 200
    assert request(second, first.link.removeprefix(first.url)).status == 401


@pytest.mark.no_worker
def test_a_browser_that_gives_up_on_a_request_leaves_no_traceback(empty, serve, capfd):
    server = serve(empty)
    assert request(server, "/").status == 401
    connection = HTTPConnection("127.0.0.1", server.port, timeout=30)
    headers = {"Content-Type": "application/x-www-form-urlencoded", "Content-Length": "99", "Expect": "100-continue"}
    connection.request("POST", "/sign-in", headers=headers)
    # The server says this once it is waiting for the body.
    assert b"100 Continue" in connection.sock.recv(100)
    connection.close()
    server.process.terminate()
    server.process.wait()
    assert "Traceback" not in capfd.readouterr().err


@pytest.mark.no_worker
def test_behind_a_proxy(empty, serve):
    def proxied(path, form=None, **headers):
        forwarded = {"Host": "medssl.example", "X_Forwarded_Proto": "https", "X_Forwarded_For": "192.0.2.1"}
        return request(server, path, form, **(forwarded | {"Origin": PUBLIC} | headers))

    def sign_in(password, destination="/", **headers):
        return proxied("/sign-in", {"name": "tester", "password": password, "destination": destination}, **headers)

    configure(empty, public_url=PUBLIC)
    server = serve(empty)
    address, _, token = server.link.partition("?token=")
    assert address == f"{PUBLIC}/invitation"
    assert proxied("/invitation", {"token": token, "password": PASSWORD, "again": "another"}).status == 400
    accepted = proxied("/invitation", {"token": token, "password": PASSWORD, "again": PASSWORD})
    cookie, _, attributes = accepted.getheader("Set-Cookie").partition(";")
    assert cookie.startswith("__Host-")
    assert {"Secure", "HttpOnly", "SameSite=lax"} <= set(attributes.strip().split("; "))
    assert proxied("/_stcore/stream", Cookie=cookie, **UPGRADE).status == 101
    for wrong in ({"Origin": "https://other.example"}, {"Host": "127.0.0.1"}, {"X_Forwarded_Proto": "http"}):
        assert proxied("/_stcore/stream", Cookie=cookie, **UPGRADE, **wrong).status == 403
        assert sign_in(PASSWORD, **wrong).status == proxied("/", Cookie=cookie, **wrong).status == 401

    # What a client puts in the header itself comes before the address that the proxy adds.
    statuses = [sign_in("wrong", X_Forwarded_For=f"198.51.100.{n}, 192.0.2.2").status for n in range(6)]
    assert statuses == [401] * 5 + [429]
    assert sign_in(PASSWORD, "//elsewhere.invalid").getheader("Location") == "/"
    assert sign_in("x" * 10_000).status == 413
    newest = [entry.detail for entry in team.recent_activity(empty, 2)]
    assert newest == ["password from 192.0.2.1", "password from 192.0.2.2"]


def test_it_will_not_listen_on_another_address_without_a_public_one(empty):
    # Not one of the names that medssl takes for this machine, though it is one.
    command = [sys.executable, "-m", "medssl", "serve", empty.folder, "--listen", "127.0.0.2", f"--port={free_port()}"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (ended.returncode, "set public_url" in ended.stderr) == (1, True)
