"""Roles and revocation on the real server's socket, with no browser in the way."""

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from medssl.store import log
from medssl.workflows.accounts import team
from medssl.workflows.cases import removal
from support.concurrent_readers import discrepancies, read_together
from support.processes import wait_until
from support.screens import answers
from support.tab import RefusedError, Tab, cookie_from


@pytest.mark.no_worker
def test_a_reader_gets_no_researchers_page_by_address_hash_header_or_session(labelled, serve):
    team.add(labelled, "ann", "reader")
    server = serve(labelled, readers=["boss", "ann"])
    boss, ann = map(cookie_from, server.links)
    all_of_them = Tab(server.port, boss).open("team")
    assert all_of_them.page == all_of_them.pages["Team"]

    claims = {"Medssl-Name": "boss", "Medssl-Role": "admin"}
    tab = Tab(server.port, ann, session=all_of_them.session, headers=claims).open()
    assert tab.session != all_of_them.session
    assert {"Overview", "Read", "Browse", "History"} <= set(tab.pages)
    closed = {title: page for title, page in all_of_them.pages.items() if title not in tab.pages}
    assert {"Agreement", "Train", "Bias", "Predictions", "Team"} <= set(closed)
    for title, page in closed.items():
        assert tab.open(title.lower()).page == tab.open(page_hash=page).page == tab.pages["Overview"]
    for title in tab.pages:
        assert not any(element.HasField("exception") for element in tab.open(title.lower()).elements)

    assert Tab(server.port, boss, session=all_of_them.session).open().session == all_of_them.session
    team.add(labelled, "another admin", "admin")
    team.set_role(labelled, "boss", "reader")
    demoted = Tab(server.port, boss, session=all_of_them.session).open("team")
    assert (demoted.pages, demoted.page) == (tab.pages, tab.pages["Overview"])
    assert demoted.session != all_of_them.session


@pytest.mark.no_worker
def test_an_open_socket_stops_at_once_when_its_sign_in_or_role_ends(unread, serve):
    endings = {
        "revoked": lambda: team.revoke(unread, "revoked"),
        "disabled": lambda: team.set_enabled(unread, "disabled", False),
        "demoted": lambda: team.set_role(unread, "demoted", "reader"),
    }
    server = serve(unread, readers=[*endings, "idle", "staying"], role="researcher")
    *cookies, idle, staying = map(cookie_from, server.links)
    idle, staying, given = Tab(server.port, idle).open("read"), Tab(server.port, staying).open("read"), []
    for cookie, end in zip(cookies, endings.values(), strict=True):
        tab = Tab(server.port, cookie).open("read")
        given.append(tab.answer("benign"))
        end()
        with pytest.raises(RefusedError, match=r"^(401|409)"):
            tab.answer("malignant")
        with pytest.raises(ConnectionClosed):
            tab.open("read")
    with pytest.raises(InvalidStatus, match="403"):
        Tab(server.port, cookies[0])

    team.revoke(unread, "idle")
    with pytest.raises(ConnectionClosed, match="1008"):
        [idle.socket.recv(30) for _ in range(100)]
    given.append(staying.answer("benign"))
    assert answers(unread) == [(case_id, "benign") for case_id in given]


def test_twenty_readers_answering_in_the_same_instant_lose_nothing(unread, serve):
    server = serve(unread, readers=[f"reader {number}" for number in range(20)], role="reader")
    tabs = [Tab(server.port, cookie_from(link)).open("read") for link in server.links]
    given = read_together(tabs, [0] * 20, every_s=0, count=3)
    assert len({each.case_id for each in given}) == 60
    assert (discrepancies(unread, given), discrepancies(unread, given[1:])) == (0, 1)


@pytest.mark.no_worker
def test_a_desk_serves_only_its_own_connected_tab_and_only_the_open_case_and_its_guesses(unread, serve):
    server = serve(unread, readers=["ann", "bob"], role="reader")
    ann, bob = map(cookie_from, server.links)
    tab = Tab(server.port, ann).open("read")
    first = tab.viewer
    given = [tab.answer("benign"), tab.answer("benign")]
    (guess,) = tab.fetch_ahead()
    before = unread.database.read(log.everything)

    def refusal(path, message=None, **options):
        with pytest.raises(RefusedError) as refused:
            tab.ask(path, message, **options)
        return int(str(refused.value)[:3])

    def answer_to(reply):
        shown = reply["showing"]
        answer = {"kind": "answer", "operation": shown["id"], "case": shown["case"], "label": "benign", "seconds": 5}
        return f"messages/{reply['number']}", answer

    for request in (answer_to(tab.viewer), ("guesses",), (f"crops/{guess}",)):
        assert (refusal(*request, cookie=bob), refusal(*request, cookie="a=b")) == (409, 401)
    assert refusal(f"crops/{first['showing']['case']}") == 404
    # The first answer again, as if the network had held it up.
    assert refusal(*answer_to(first)) == 409
    assert b"garbled" in tab.ask(f"messages/{tab.viewer['number']}", {"kind": "answer"})
    assert unread.database.read(log.everything) == before

    removal.remove(unread, guess)
    assert refusal(f"crops/{guess}") == 410
    given.append(tab.answer("benign"))
    assert tab.viewer["showing"]["case"] != guess
    earlier = tab.viewer
    tab.open("history").open("read")
    assert refusal(*answer_to(earlier)) == 409
    tab.socket.close()
    # Bob is given Ann's case only once the server has seen her tab go.
    other = Tab(server.port, bob)
    wait_until(lambda: other.open("history").open("read").viewer["showing"]["case"] == tab.viewer["showing"]["case"])
    assert refusal(*answer_to(tab.viewer)) == 409
    assert answers(unread) == [(case_id, "benign") for case_id in given]
