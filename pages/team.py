"""Accounts, how long a sign-in lasts, and the record of who did what."""

import streamlit as st

from medssl.ui.panels import team_forms
from medssl.ui.panels.settings_form import settings_form
from medssl.ui.session import current_project
from medssl.workflows.accounts import team

ACTIVITY_ROWS = 2000

project = current_project()
members = team.members(project)

st.title("Team")
people, activity, settings = st.tabs(["People", "Activity", "Settings"])
with people:
    # In a container of its own, an outcome does not move the forms, which would close an open menu.
    with st.container():
        team_forms.show_outcome()
    listing, actions = st.columns([3, 2], gap="large")
    with listing:
        rows = [
            {
                "Name": each.name,
                "Role": each.role,
                "Access": each.access,
                "Open sign-ins": each.n_sign_ins,
                "Last sign-in (UTC)": f"{each.last_sign_in:%Y-%m-%d %H:%M}" if each.last_sign_in else "",
            }
            for each in members
        ]
        st.dataframe(rows, hide_index=True)
        st.caption(
            "Readers label cases. Researchers also adjudicate, train, see results, import and export. "
            "Admins also set the study up, and get this page."
        )
    with actions:
        team_forms.invite_form(project)
        team_forms.member_form(members)
with activity:
    entries = [
        {
            "When (UTC)": f"{entry.at:%Y-%m-%d %H:%M:%S}",
            "Who": entry.actor,
            "What": entry.action,
            "Detail": entry.detail,
        }
        for entry in team.recent_activity(project, ACTIVITY_ROWS)
    ]
    st.dataframe(entries, hide_index=True)
    st.caption(f"The newest {ACTIVITY_ROWS:,} entries at most. `medssl user activity` prints any number.")
with settings:
    settings_form(project)
