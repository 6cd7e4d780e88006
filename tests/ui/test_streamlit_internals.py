"""Each thing that medssl takes from Streamlit's internals, on a small app that has nothing else of medssl's."""

import re
import subprocess
import sys
import tomllib
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
import requests
import streamlit
from playwright.sync_api import expect

from medssl.ui import streamlit_internals as internals
from medssl.ui.streamlit_internals import PAGE
from support.commands import ROOT
from support.processes import free_port, wait_until
from support.screens import Line
from support.tab import Tab

pytestmark = pytest.mark.processes

APP = """
import contextlib
import gc
import socket
import time
import numpy as np
import streamlit as st
from medssl.imaging.display import png_url
from medssl.ui import streamlit_internals as internals

st.html(internals.PAGE_STYLE)
st.html(internals.CARD_STYLE)
st.text(f"Session {internals.session_id()} of {internals.user_info().get('name')}")
sessions = st.cache_resource(lambda: set())()
sessions.add(internals.session_id())
st.text(" ".join(filter(internals.is_connected, sessions)))
picture = np.zeros((8, 8, 3), np.uint8)
st.button(f"![]({png_url(picture)})Card", key="card_1", width=200)
st.image(picture, "Picture")
with st.form("form"):
    st.text_input("Field")
    st.form_submit_button("Submit")
for name in ("tab", "viewer"):
    st.components.v2.component(name, html=f"<p>The {name}</p>")(key=name)
if "chart" in st.query_params:
    st.plotly_chart({"data": [{"y": [1]}]})
if st.button("Forget"):
    internals.forget_uploads()
st.file_uploader("File")
held = st.runtime.get_instance().uploaded_file_mgr.file_storage[internals.session_id()]
st.text(f"Files in memory: {len(held)}")
if st.button("Work"):
    while True:
        st.empty()
        time.sleep(0.5)
st.container(height=2000)
st.cache_resource(internals.send_without_delay)()
for each in gc.get_referrers(socket.socket):
    with contextlib.suppress(OSError, AttributeError, TypeError):
        waits = not each.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
        st.text(f"Port {each.getpeername()[1]} waits: {waits}")
"""


def fetch(port, path):
    with requests.Session() as session, suppress(requests.ConnectionError):
        session.trust_env = False
        return session.get(f"http://127.0.0.1:{port}{path}", timeout=60)


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    script = tmp_path_factory.mktemp("internals") / "app.py"
    script.write_text(APP, "utf-8")
    port = free_port()
    # From the checkout, Streamlit takes medssl's own configuration.
    with subprocess.Popen([sys.executable, "-m", "streamlit", "run", script, f"--server.port={port}"], cwd=ROOT) as app:
        try:
            wait_until(lambda: fetch(port, "/"))
            yield port
        finally:
            app.kill()


@pytest.fixture(scope="module")
def shared_context(browser):
    """The tests share one browser's cache, since loading Streamlit takes longer than any of them."""
    with browser.new_context() as context:
        yield context


@pytest.fixture
def blank(shared_context):
    with shared_context.new_page() as page:
        yield page


def load(page, port):
    page.goto(f"http://127.0.0.1:{port}")
    expect(page.get_by_role("button", name="Work")).to_be_visible()
    return page


def upload(page):
    with page.expect_response(lambda response: response.request.method == "PUT") as sent:
        page.locator("input[type=file]").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": b"a"})
    return urlsplit(sent.value.url).path


def texts(tab):
    return [element.text.body for element in tab.open().elements if element.HasField("text")]


def test_only_the_minor_version_that_these_tests_run_on_is_allowed():
    major, minor = map(int, streamlit.__version__.split(".")[:2])
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    assert f"streamlit>={major}.{minor},<{major}.{minor + 1}" in requirements


def test_the_health_check_and_the_metrics_are_where_they_are_expected(port):
    assert fetch(port, internals.HEALTH_PATH).text == "ok"
    assert "# TYPE" in fetch(port, internals.METRICS_PATHS).text


def test_a_browser_asks_for_the_listed_paths_and_no_others(port, blank):
    asked = set()
    blank.on("request", lambda sent: sent.url.startswith("http") and asked.add(urlsplit(sent.url).path))
    blank.on("websocket", lambda socket: asked.add(urlsplit(socket.url).path))
    uploaded = upload(load(blank, port))
    picture = urlsplit(blank.get_by_test_id("stImage").locator("img").get_attribute("src")).path
    assert re.fullmatch(internals.UPLOAD_PATHS, uploaded)
    assert re.fullmatch(internals.MEDIA_PATHS, picture)
    assert {path for path in asked if not re.fullmatch(internals.FRONT_END_PATHS, path)} == {"/", picture, uploaded}


def test_a_chart_loads_the_script_that_is_preloaded_for_it(port, blank):
    with blank.expect_response(f"**{internals.chart_script_path()}") as script:
        blank.goto(f"http://127.0.0.1:{port}?chart")
    assert b"plotly.js" in script.value.body()


def test_a_session_knows_its_id_and_its_trusted_headers(port):
    tab = Tab(port, "a=b", headers={"Medssl-Name": "ann"})
    assert texts(tab)[0] == f"Session {tab.session} of ann"


def test_a_session_is_connected_until_its_tab_closes(port):
    leaving = Tab(port, "a=b").open()
    staying = Tab(port, "a=b")
    assert leaving.session in texts(staying)[1]
    leaving.socket.close()
    wait_until(lambda: leaving.session not in texts(staying)[1])
    assert staying.session in texts(staying)[1]


def test_a_new_connection_sends_without_delay(port):
    Tab(port, "a=b").open()
    tab = Tab(port, "a=b")
    assert f"Port {tab.socket.local_address[1]} waits: False" in texts(tab)


def test_an_upload_is_listed_on_the_page_and_can_be_dropped_from_memory(port, blank):
    expect(load(blank, port).locator(PAGE["uploadedFile"])).to_have_count(0)
    upload(blank)
    expect(blank.locator(PAGE["uploadedFile"])).to_contain_text("a.csv")
    expect(blank.get_by_text("Files in memory: 1")).to_be_visible()
    blank.get_by_role("button", name="Forget").click()
    expect(blank.get_by_text("Files in memory: 0")).to_be_visible()


def test_the_selectors_find_the_buttons_the_form_and_what_scrolls(port, blank):
    expect(load(blank, port).locator(PAGE["buttons"])).to_have_text(["Card", "Submit", "Forget", "Work"])
    expect(blank.locator(PAGE["form"]).get_by_label("Field")).to_be_visible()
    assert blank.locator(PAGE["scroller"]).evaluate("main => (main.scrollTo({ top: 50 }), main.scrollTop)") == 50


def test_the_app_says_whether_a_script_is_running(port, blank):
    app = load(blank, port).locator(PAGE["app"])
    expect(app).to_have_attribute(PAGE["script"]["attribute"], PAGE["script"]["idle"])
    blank.get_by_role("button", name="Work").click()
    expect(app).not_to_have_attribute(PAGE["script"]["attribute"], PAGE["script"]["idle"])


def test_the_styles_reach_their_elements(port, blank):
    text = load(blank, port).get_by_test_id("stElementContainer").filter(has_text="Session")
    viewer = blank.locator(".st-key-viewer")
    expect(blank.get_by_test_id("stMainBlockContainer")).to_have_css("max-width", "1500px")
    expect(blank.get_by_text("The viewer")).to_be_visible()
    expect(blank.get_by_text("The tab")).to_be_attached()
    expect(blank.get_by_text("The tab")).to_be_hidden()
    assert blank.get_by_role("button", name="Card").locator("img").bounding_box()["height"] > 150

    expect(text).to_have_css("pointer-events", "auto")
    blank.evaluate("document.body.classList.add('reconnecting')")
    expect(text).to_have_css("pointer-events", "none")
    expect(viewer).to_have_css("pointer-events", "auto")


def test_a_lost_connection_shows_on_the_app_and_opens_a_dialog_that_can_be_closed(port, page):
    line = Line(page)
    app = load(page, port).locator(PAGE["app"])
    expect(app).to_have_attribute(PAGE["connection"]["attribute"], PAGE["connection"]["connected"])
    line.cut()
    expect(app).not_to_have_attribute(PAGE["connection"]["attribute"], PAGE["connection"]["connected"])
    dialog = page.locator(PAGE["errorDialog"]["selector"])
    expect(dialog).to_contain_text(PAGE["errorDialog"]["title"])
    dialog.locator(PAGE["errorDialog"]["close"]).click()
    expect(dialog).to_be_hidden()
