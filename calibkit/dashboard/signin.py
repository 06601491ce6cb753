"""Who is looking, where the host has turned sign-in on."""

import streamlit as st

from calibkit.dashboard import hosting
from calibkit.dashboard.render import draw
from calibkit.report.blocks import Answer

LOOPBACK = ("127.0.0.1", "localhost", "::1")


def admitted() -> bool:
    rules = hosting.sign_in()
    return rules is None or rules.allows(st.user.to_dict())


def identity() -> str | None:
    """The signed-in person's name and address."""
    if hosting.sign_in() is None:
        return None
    name, address = st.user.get("name"), st.user.get("email") or st.user.get("sub")
    return f"{name} ({address})" if name and name != address else str(address)


def is_open_to_network() -> bool:
    # A public address means a proxy in front, even where the server itself is on loopback.
    is_local = st.get_option("server.address") in LOOPBACK and not hosting.setting("PUBLIC_URL")
    return hosting.sign_in() is None and not is_local


def offer() -> None:
    st.title("calibkit")
    if st.user.get("is_logged_in"):
        draw(
            Answer(f"{identity()} is not allowed here, or the address is not verified. Ask the host to add it.", "warn")
        )
        st.button("Sign out", on_click=st.logout)
    else:
        draw(Answer("Sign in to see your team's audits."))
        st.button("Sign in", type="primary", on_click=st.login)
