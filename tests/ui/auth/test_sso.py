"""Single sign-on against a real provider, which checks the client's secret, its address, the nonce and PKCE."""

import os
import subprocess
import sys

import httpx2
import pytest
from bs4 import BeautifulSoup

from medssl.workflows.accounts import team
from support import provider
from support.processes import free_port
from support.servers import configure


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def hospital(port, empty, monkeypatch):
    """The provider's process, with the project set to use it."""
    command = [sys.executable, "-m", provider.__name__, f"http://127.0.0.1:{port}/sso/callback", "ann", "jane", "joe"]
    environment = os.environ | {"AUTHLIB_INSECURE_TRANSPORT": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            issuer = next(line.strip() for line in process.stdout if line.startswith("http://"))
            configure(empty, sso_issuer=issuer, sso_client_id="medssl", sso_only=True)
            monkeypatch.setenv("MEDSSL_SSO_SECRET", provider.SECRET)
            yield process
        finally:
            process.kill()


def browser():
    return httpx2.Client(trust_env=False, timeout=60)


def through_provider(client, url, login, *, asking=None, **form):
    """Press the button, and fill in the provider's forms. Returns the address that it sends the browser back to."""
    reply = client.post(f"{url}/sso", data=form)
    assert "code_challenge_method=S256" in reply.headers["Location"]
    reply = client.get(reply.next_request.url.copy_merge_params(asking or {}))
    for _ in range(12):
        if not reply.next_request:
            page = BeautifulSoup(reply.raise_for_status().text, "html.parser")
            hidden = {field["name"]: field.get("value", "") for field in page.select("input[type=hidden]")}
            typed = {"login": login, "password": provider.PASSWORD, "answer": "accept"}
            reply = client.post(reply.url, data=hidden | typed)
        elif str(reply.next_request.url).startswith(f"{url}/"):
            return reply.next_request.url
        else:
            reply = client.send(reply.next_request)
    pytest.fail(f"The provider never sent the browser back: {reply.text}")


@pytest.mark.no_worker
def test_an_invitation_ties_an_identity_to_an_account_and_nothing_else_gets_in(empty, serve, hospital, port):
    def sign_on(login, **form):
        """Returns the page that follows, and the account page."""
        with browser() as client:
            return client.get(through_provider(client, url, login, **form)), client.get(f"{url}/account")

    def assert_refused(cause, login, **form):
        reply, account = sign_on(login, **form)
        assert (cause in reply.text, account.status_code) == (True, 401)

    ann, bob = (team.add(empty, name, "researcher").path.partition("token=")[2] for name in ("ann", "bob"))
    url = serve(empty, port=port).url
    assert_refused("no account in this project", "ann")
    assert "<b>ann</b>, with the role researcher" in sign_on("jane", token=ann)[1].text
    reply, account = sign_on("jane", destination="/read")
    assert (reply.headers["Location"], "<b>ann</b>" in account.text) == ("/read", True)
    # The provider answers the first with an error, and the second with an ID token that is not for this attempt.
    for asking in ({"prompt": "none"}, {"nonce": "another"}):
        assert_refused("Single sign-on failed", "joe", token=bob, asking=asking)
    assert_refused("has been used", "joe", token=ann)
    assert_refused("already belongs", "jane", token=bob)

    with browser() as client, browser() as other:
        password = dict.fromkeys(["password", "again"], "violet kettle marches on")
        assert "takes no passwords" in client.post(f"{url}/invitation", data={"token": bob, **password}).text
        # The way back from the provider is good once, and only in the browser that set out.
        back = through_provider(client, url, "jane")
        assert [each.get(back).status_code for each in (other, client, client)] == [401, 303, 401]

        team.set_enabled(empty, "ann", False)
        assert_refused("no account in this project", "jane")
        back = through_provider(other, url, "joe", token=bob)
        hospital.kill()
        hospital.wait()
        assert "Single sign-on failed" in other.get(back).text
    signed_in = [entry.detail for entry in team.recent_activity(empty, 100) if entry.action == "signed in"]
    assert signed_in == ["single sign-on from 127.0.0.1"] * 3
