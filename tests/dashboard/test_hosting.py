import asyncio

import pytest

from calibkit import InputError
from calibkit.dashboard.hosting import Guard, SignIn, sign_in


@pytest.mark.parametrize(
    ("address", "is_allowed"),
    [
        ("a@team.example", True),
        ("A@TEAM.example", True),
        ("one@other.example", True),
        ("two@other.example", False),
        ("a@not-team.example", False),
        ("a@sub.team.example", False),
        ("team.example@else.example", False),
        ("team.example", False),
        (None, False),
    ],
)
def test_the_allow_list_takes_whole_addresses_and_whole_domains(address, is_allowed):
    rules = SignIn(("team.example", "one@other.example"))
    assert rules.allows({"is_logged_in": True, "email": address}) == is_allowed
    assert not rules.allows({"email": address})


def test_half_a_sign_in_configuration_is_refused(monkeypatch):
    monkeypatch.setenv("CALIBKIT_OIDC_CLIENT_ID", "calibkit")
    with pytest.raises(InputError, match=r"partly set up.*CALIBKIT_ALLOW"):
        sign_in()


@pytest.mark.parametrize(
    ("origin", "is_passed_on"),
    [("http://127.0.0.1:8501", True), ("https://public.example", True), ("https://else.example", False)],
)
def test_a_foreign_origin_never_reaches_streamlit_and_its_address_look_up(monkeypatch, origin, is_passed_on):
    seen = []

    async def note(first, *_):
        seen.append(first["type"])

    monkeypatch.setenv("CALIBKIT_PUBLIC_URL", "https://public.example")
    scope = {"type": "websocket", "headers": [(b"host", b"127.0.0.1:8501"), (b"origin", origin.encode())]}
    asyncio.run(Guard(note)(scope, None, note))
    assert seen == ["websocket" if is_passed_on else "websocket.close"]
