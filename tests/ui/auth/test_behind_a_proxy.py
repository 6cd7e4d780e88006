"""A department's set-up as docs/deploying.md gives it: a browser, TLS, nginx and the server."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
import requests
from playwright.sync_api import expect

from medssl.store.project import Project
from medssl.workflows.accounts import team
from medssl.workflows.importing import case_import
from support.commands import ARRAYS, CLASSES
from support.processes import free_port
from support.proxy import Proxy
from support.screens import answer, answers, case_shown, go
from support.servers import Server, configure, started

PASSWORD = "violet kettle marches on"
OTHER = "ten quiet herons wade by"
# The second click comes while the server is hashing the first one's password.
CLICK_TWICE = "button => { button.click(); setTimeout(() => button.click(), 40); }"

pytestmark = pytest.mark.filterwarnings("ignore:Unverified HTTPS request")


@dataclass(frozen=True)
class Site:
    project: Project
    proxy: Proxy
    server: Server

    def invitation_for(self, name):
        return self.proxy.url + team.add(self.project, name, "reader").path

    def post(self, path, **fields):
        with requests.Session() as session:
            session.trust_env = False
            return session.post(self.proxy.url + path, fields, verify=False, allow_redirects=False, timeout=60)


@pytest.fixture(scope="module")
def site(tmp_path_factory, postgres):
    folder = tmp_path_factory.mktemp("site")
    with Proxy(folder / "nginx", free_port(), free_port()) as proxy:
        project = Project.create(folder / "project", CLASSES, database=postgres.new_database(), public_url=proxy.url)
        case_import.import_cases(project, ARRAYS / "cases.csv", images=ARRAYS / "images.npz")
        with started([sys.executable, "-m", "medssl", "serve", project.folder, "--port"], proxy.server_port) as server:
            yield Site(project, proxy, server)


@pytest.fixture
def tab(browser):
    with browser.new_context(viewport={"width": 1366, "height": 768}, ignore_https_errors=True) as context:
        yield context.new_page()


def set_password(tab, password, button):
    for label in ("New password", "The same again"):
        tab.get_by_label(label).fill(password)
    tab.get_by_role("button", name=button).evaluate(CLICK_TWICE)


def test_an_invited_reader_sets_and_changes_a_password_with_double_clicks_and_signs_in_again(site, tab):
    tab.goto(site.invitation_for("ann"))
    with tab.expect_response("**/static/js/index.*.js") as script:
        set_password(tab, PASSWORD, "Set password")
    assert script.value.headers["content-encoding"] == "gzip"
    expect(tab.get_by_text("Signed in as ann (reader)")).to_be_visible()
    (cookie,) = [each for each in tab.context.cookies() if "medssl" in each["name"]]
    assert (cookie["name"][:7], cookie["secure"], cookie["httpOnly"]) == ("__Host-", True, True)

    tab.get_by_role("link", name="Account").click()
    tab.get_by_label("Current password").fill(PASSWORD)
    set_password(tab, OTHER, "Change password")
    expect(tab.get_by_role("status")).to_contain_text("Your password is changed.")

    tab.get_by_role("link", name="Back to the app").click()
    tab.get_by_role("button", name="Sign out").click()
    tab.get_by_label("Name").fill("ann")
    tab.get_by_label("Password").fill(OTHER)
    tab.keyboard.press("Enter")
    go(tab, "Read")
    assert (answer(tab, "1"), "benign") in answers(site.project)
    hers = [entry.action for entry in team.recent_activity(site.project, 100) if entry.actor == "ann"]
    assert "failed to sign in" not in hers


def test_an_answer_given_during_a_network_cut_is_saved_once_and_the_tab_reads_on(site, tab):
    tab.goto(site.invitation_for("cy"))
    set_password(tab, PASSWORD, "Set password")
    go(tab, "Read")
    before = answers(site.project)
    first = case_shown(tab)
    site.proxy.cut()
    try:
        tab.keyboard.type("3\n")
        expect(tab.get_by_text("Reconnecting to the server")).to_be_visible()
        expect(tab.locator(".case-id")).to_have_text(first)
        assert answers(site.project) == before
    finally:
        site.proxy.start()
    expect(tab.locator(".case-id")).not_to_have_text(first)
    second = answer(tab, "2")
    assert answers(site.project) == [*before, (first, "malignant"), (second, "indeterminate")]


def test_only_the_very_same_form_gets_a_used_invitations_sign_in(site):
    token = site.invitation_for("bob").partition("token=")[2]

    def accept(password):
        return site.post("/invitation", token=token, password=password, again=password)

    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(accept, [PASSWORD] * 2)
    assert (first.status_code, second.status_code) == (303, 303)
    assert "has been used" in accept(OTHER).text
    team.revoke(site.project, "bob")
    assert "has been used" in accept(PASSWORD).text


def test_with_the_database_down_a_stranger_does_not_learn_where_it_is(site, postgres):
    postgres.control("stop", "--mode=fast")
    try:
        replies = [site.post("/sign-in", name="eve", password=PASSWORD), site.post("/invitation", token="none")]
    finally:
        postgres.control("start")
    for reply in replies:
        assert (reply.status_code, "database is not answering" in reply.text) == (503, True)
        assert str(postgres.port) not in reply.text


def test_no_log_of_the_proxy_holds_an_invitation_even_when_the_server_is_down(empty, tab, tmp_path):
    with Proxy(tmp_path / "nginx", free_port(), free_port()) as proxy:
        configure(empty, public_url=proxy.url)
        with started([sys.executable, "-m", "medssl", "serve", empty.folder, "--port"], proxy.server_port) as server:
            assert tab.goto(server.link).ok
        with tab.expect_navigation() as reply:
            tab.evaluate("location = '/elsewhere'")
        assert (reply.value.status, tab.goto(server.link).status) == (502, 502)
    assert "Connection refused" in proxy.logs()
    assert "GET /invitation 502" in proxy.logs()
    assert server.link.partition("token=")[2] not in proxy.logs()
