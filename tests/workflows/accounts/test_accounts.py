"""Invitations, passwords, sign-ins and settings, without a server."""

import getpass
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest
from argon2 import PasswordHasher, profiles

from medssl.errors import MedsslError
from medssl.store import log
from medssl.store.accounts import tokens
from medssl.store.accounts.actors import Actor
from medssl.store.database.transactions import now
from medssl.store.schema import metadata
from medssl.store.settings import ProjectSettings
from medssl.workflows.accounts import passwords, team
from medssl.workflows.accounts.signing_in import Visitor, signed_in
from support.commands import CLASSES, medssl

PASSWORD, OTHER = "violet kettle marches on", "ten quiet herons café"
ANN = Actor("ann", "reader")


@pytest.fixture(autouse=True)
def _quick_hashes(monkeypatch):
    monkeypatch.setattr(passwords, "_HASHER", PasswordHasher.from_parameters(profiles.CHEAPEST))


@pytest.fixture
def guest(empty):
    return Visitor(empty, "192.0.2.1", passwords.Throttle())


@pytest.fixture
def ann(guest):
    """Her sign-in."""
    return guest.accept_with_password(token_of(team.add(guest.project, "ann", "reader")), PASSWORD)


def token_of(link):
    return link.path.partition("token=")[2]


def who(project, token):
    return signed_in(project, [token]).get(token)


def logged(project):
    return [(entry.actor, entry.action, entry.detail) for entry in team.recent_activity(project, 1000)][::-1]


def everything_stored(project):
    with project.database.reading() as connection:
        return str([connection.execute(each.select()).all() for each in metadata.tables.values()])


def test_a_new_project_has_no_account_and_a_printed_link_gives_no_password(empty, guest):
    assert team.members(empty) == []
    (link,) = team.links_to_print(empty, [])
    assert who(empty, guest.use_printed_link(token_of(link))) == Actor(getpass.getuser(), "admin")
    for password in ("", "admin", token_of(link)):
        with pytest.raises(MedsslError, match="name or the password is wrong"):
            guest.use_password(link.person.name, password)


def test_an_invitation_works_once_however_many_try_at_once(empty, guest):
    token = token_of(team.add(empty, "ann", "reader"))
    assert guest.invited(token) == guest.invited(token) == ANN
    with ThreadPoolExecutor(6) as threads:
        attempts = [threads.submit(guest.accept_with_password, token, PASSWORD) for _ in range(6)]
    (winner,) = [attempt.result() for attempt in attempts if not attempt.exception()]
    assert who(empty, winner) == ANN
    assert sum("has been used" in str(attempt.exception()) for attempt in attempts) == 5


def test_invitations_and_sign_ins_expire(empty, guest, ann, monkeypatch):
    invitation = token_of(team.add(empty, "bob", "reader"))
    for hours, person in ((11.9, ANN), (12.1, None), (7 * 24 - 1, None)):
        monkeypatch.setattr(tokens, "now", lambda hours=hours: now() + timedelta(hours=hours))
        assert (who(empty, ann), guest.invited(invitation).name) == (person, "bob")
    monkeypatch.setattr(tokens, "now", lambda: now() + timedelta(days=7))
    with pytest.raises(MedsslError, match="has expired"):
        guest.invited(invitation)


def test_one_kind_of_token_never_serves_as_another_and_none_is_stored(empty, guest, ann):
    invitation, printed = token_of(team.invite(empty, "ann")), token_of(team.links_to_print(empty, ["ann"])[0])
    assert not signed_in(empty, [invitation, printed, ""])
    for way_in, wrong in ((guest.use_printed_link, (invitation, ann)), (guest.invited, (printed, ann))):
        for token in wrong:
            with pytest.raises(MedsslError):
                way_in(token)
    stored = everything_stored(empty)
    assert "$argon2id$" in stored
    assert not any(secret in stored for secret in (invitation, printed, ann, PASSWORD))


@pytest.mark.parametrize("password", ["kq7!zv", "password1234", "qwertyuiopasdf", "Featherstonehaugh", "x7!" * 70])
def test_a_poor_password_is_refused_and_the_invitation_kept(empty, guest, password):
    token = token_of(team.add(empty, "Jo Featherstonehaugh", "reader"))
    with pytest.raises(MedsslError, match=r"too easy|12 to 200"):
        guest.accept_with_password(token, password)
    assert who(empty, guest.accept_with_password(token, PASSWORD))


@pytest.mark.parametrize("by_invitation", [False, True])
def test_a_new_password_ends_the_old_one_and_its_sign_ins(empty, guest, ann, by_invitation):
    superseded, token = (token_of(team.invite(empty, "ann")) for _ in range(2))
    with pytest.raises(MedsslError, match="has been used"):
        guest.invited(superseded)
    with pytest.raises(MedsslError, match="current password is wrong"):
        guest.change_password(ANN, OTHER, OTHER)
    new = guest.accept_with_password(token, OTHER) if by_invitation else guest.change_password(ANN, PASSWORD, OTHER)
    assert (who(empty, ann), who(empty, new)) == (None, ANN)
    with pytest.raises(MedsslError, match="wrong"):
        guest.use_password("ann", PASSWORD)
    assert who(empty, guest.use_password(" Ann", OTHER.replace("é", "e\N{COMBINING ACUTE ACCENT}"))) == ANN


def refusals(guest, name, count):
    with ThreadPoolExecutor(4) as threads:
        return [each.exception() for each in [threads.submit(guest.use_password, name, "wrong") for _ in range(count)]]


@pytest.mark.parametrize("name", ["ann", "Mr Patient"])
def test_guessing_is_throttled_alike_for_real_and_unknown_names(empty, guest, ann, name, monkeypatch):
    assert sum(isinstance(error, passwords.Throttled) for error in refusals(guest, name, 12)) == 7
    with pytest.raises(passwords.Throttled, match="15 min"):
        guest.use_password(name.upper(), PASSWORD)
    assert who(empty, replace(guest, address="192.0.2.2").use_password("ann", PASSWORD)) == ANN
    assert sum(action == "failed to sign in" for _, action, _ in logged(empty)) == 5
    assert "Patient" not in everything_stored(empty)
    later = time.time() + 15 * 60 + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert who(empty, guest.use_password("ann", PASSWORD)) == ANN


def test_many_addresses_on_one_name_and_one_address_on_many_names_are_throttled():
    for attempts in ([("ann", f"192.0.2.{n}") for n in range(31)], [(f"u{n}", "192.0.2.1") for n in range(101)]):
        throttle = passwords.Throttle()
        for attempt in attempts[:-1]:
            throttle.admit(*attempt)
        with pytest.raises(passwords.Throttled):
            throttle.admit(*attempts[-1])


def test_right_passwords_count_toward_no_limit(empty, guest, ann):
    for _ in range(passwords.PER_ADDRESS.amount + 1):
        assert who(empty, guest.use_password("ann", PASSWORD)) == ANN


def test_a_new_password_lifts_the_lockout_at_every_address(empty, guest, ann):
    machines = [replace(guest, address=f"192.0.2.{number}") for number in range(6)]
    for machine in machines:
        refusals(machine, "ann", 5)
    with pytest.raises(passwords.Throttled, match="60 min"):
        guest.use_password("ann", PASSWORD)
    guest.accept_with_password(token_of(team.invite(empty, "ann")), OTHER)
    assert [who(empty, machine.use_password("ann", OTHER)) for machine in machines] == [ANN] * 6


def test_signing_out_revoking_and_disabling(empty, guest, ann):
    second, printed = guest.use_password("ann", PASSWORD), token_of(team.links_to_print(empty, ["ann"])[0])
    guest.sign_out(ann)
    assert (who(empty, ann), who(empty, second)) == (None, ANN)
    team.revoke(empty, "ann")
    assert not who(empty, second)
    with pytest.raises(MedsslError, match="no longer works"):
        guest.use_printed_link(printed)
    third = guest.use_password("ann", PASSWORD)
    team.set_enabled(empty, "ann", False)
    assert not team.links_to_print(empty, ["ann"])[0].path
    with pytest.raises(MedsslError, match="wrong"):
        guest.use_password("ann", PASSWORD)
    team.set_enabled(empty, "ann", True)
    assert (who(empty, third), who(empty, guest.use_password("ann", PASSWORD))) == (None, ANN)
    assert ("ann", "signed out", "from 192.0.2.1") in logged(empty)


def test_the_last_admin_stays(empty):
    for name in ("ann", "bob"):
        team.add(empty, name, "admin")
    team.set_enabled(empty, "bob", False)
    for change, value in ((team.set_role, "researcher"), (team.set_enabled, False)):
        with pytest.raises(MedsslError, match="'ann' is the only admin"):
            change(empty, "ann", value)


def test_names_in_the_log_stay_their_readers(unread):
    """An import now makes one reader of "Ann" and "ann", but an older log may have both."""
    answers = [
        log.Event(operation=name, case=1, action="labelled", reader=name, route="import", label="benign")
        for name in ("Ann", "ann", "Bob Lee")
    ]
    with unread.database.writing() as connection:
        log.append(connection, answers)
    links = team.links_to_print(unread, ["ann", "Ann", "Lee, J"])
    assert [(link.person.name, link.person.role) for link in links] == [
        *((name, "reader") for name in ("ann", "Ann", "Lee, J")),
        (getpass.getuser(), "admin"),
    ]
    assert team.readers_without_account(unread) == ["Bob Lee"]
    faults = {
        "bob  lee": "named 'Bob Lee'",
        "LEE, J": "already",
        " ": "one line",
        "a\nb": "one line",
        "a" * 61: "1 to 60",
    }
    for name, cause in faults.items():
        with pytest.raises(MedsslError, match=cause):
            team.add(unread, name, "reader")


def test_a_public_server_prints_only_an_invitation_and_only_while_it_has_no_admin(empty, guest):
    (printed,) = team.links_to_print(empty, [])
    public = replace(empty, settings=empty.settings.model_copy(update={"public_url": "https://medssl.example"}))
    with pytest.raises(MedsslError, match="no longer works"):
        replace(guest, project=public).use_printed_link(token_of(printed))
    (link,) = team.links_to_print(public, [])
    assert who(empty, guest.accept_with_password(token_of(link), PASSWORD)).role == "admin"
    assert team.links_to_print(public, []) == []


def test_a_public_server_makes_no_admin_beside_one_that_was_added_by_name(empty):
    team.add(empty, "alice", "admin")
    public = replace(empty, settings=empty.settings.model_copy(update={"public_url": "https://medssl.example"}))
    assert team.links_to_print(public, []) == []
    assert [member.name for member in team.members(empty)] == ["alice"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"public_url": "http://medssl.example"}, "public_url: it must be like https"),
        ({"public_url": "https://example.org/medssl"}, "no path"),
        ({"public_url": "medssl.example"}, "public_url: .*URL"),
        ({"sso_issuer": "http://id.example", "sso_client_id": "m"}, "sso_issuer: it must begin with https"),
        ({"sso_issuer": "https://id.example"}, "sso_client_id: sso_issuer needs it"),
        ({"sso_only": True}, "sso_only: it needs sso_issuer"),
    ],
)
def test_unsafe_or_incomplete_settings_are_refused(values, cause):
    with pytest.raises(MedsslError, match=cause):
        ProjectSettings.checked({"classes": CLASSES, **values}, "")


def test_the_public_address_is_spelled_as_browsers_spell_it():
    assert (
        ProjectSettings(classes=CLASSES, public_url="https://Medssl.Example:443/").address(1)
        == "https://medssl.example"
    )


def test_the_user_commands(empty, guest):
    def user(command, *arguments):
        return medssl("user", command, empty.folder, *arguments).stdout.strip()

    address, _, token = user("add", "ann", "--role", "researcher", "--port", 9000).partition("?token=")
    assert (address, guest.invited(token).role) == ("http://127.0.0.1:9000/invitation", "researcher")
    sign_in = guest.accept_with_password(user("invite", "ann").partition("token=")[2], PASSWORD)
    user("role", "ann", "reader")
    assert user("list").splitlines()[1].split("\t")[:4] == ["ann", "reader", "password", "1"]
    user("revoke", "ann")
    assert not who(empty, sign_in)
    user("disable", "ann")
    assert "disabled" in user("list")
    user("enable", "ann")
    actions = [line.split("\t")[2] for line in user("activity", "--last", 4).splitlines()]
    assert actions == ["changed a role", "revoked sign-ins and links", "disabled an account", "enabled an account"]
    with pytest.raises(MedsslError, match="no account named 'bob'"):
        user("revoke", "bob")
