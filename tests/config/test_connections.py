import pytest

from petpacs.config.connections import DeliverySettings
from petpacs.config.errors import SettingsError
from petpacs.config.settings import load_settings

PACS = "[destinations.a]\naddress = 'A@localhost:104'\n"
WEB = "[destinations.a]\naddress = 'https://pacs.example/web'\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("destinations.a.address = 'https://u:hunter2@pacs'", "no user, password or query"),
        ("destinations.a.address = 'https://pacs?key=hunter2'", "no user, password or query"),
        ("destinations.a.address = 'ftp://u:hunter2@pacs'", "a URL such as"),
        ("destinations.a.address = 'pacs:104'", "neither AET@HOST:PORT"),
        ("sources.a = { address = 'http://pacs.example', token = 'hunter2' }", "unencrypted"),
        ("sources.a = { address = 'http://localhost', tls = {} }", "needs an https URL"),
        (PACS + "token = 'hunter2'", "needs a DICOMweb URL"),
        (WEB + "password = 'hunter2'", "go together"),
        (WEB + "username = 'u'\npassword = 'hunter2'\ntoken = 'hunter2'", "either a token"),
        (PACS + "objects = ['segs']", "destinations.a.objects"),
        (PACS + "objects = []", "destinations.a.objects"),
        (PACS + "[[routes]]\nname = 'x'\ndestinations = ['b']", r"no \[destinations.b\]"),
        ("routes = [{ name = 'x', destinations = [], tracers = ['fdg'] }]", "The last route"),
        (
            "routes = [{ name = 'x', destinations = [] }, { name = 'y', destinations = [] }]",
            "'x' takes every study",
        ),
    ],
)
def test_a_mistake_is_named_and_no_secret_is(tmp_path, text, words):
    (tmp_path / "petpacs.toml").write_text(text)

    with pytest.raises(SettingsError, match=words) as raised:
        load_settings(tmp_path / "petpacs.toml", {})

    assert "hunter2" not in str(raised.value)


def test_a_destination_can_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("PETPACS_DESTINATIONS__PACS__ADDRESS", "https://pacs.example:8443/web")
    monkeypatch.setenv("PETPACS_DESTINATIONS__PACS__TOKEN", "12345")
    monkeypatch.setenv("PETPACS_DESTINATIONS__PACS__OBJECTS", '["seg"]')

    pacs = load_settings(None, {}).destinations["pacs"]

    assert (pacs.address.port, pacs.token.reveal(), pacs.objects) == (8443, "12345", {"seg"})


def test_pauses_double_up_to_their_limits():
    settings = DeliverySettings()
    pauses = []
    for _ in range(12):
        pauses.append(settings.pause_in_outage(sum(pauses)))

    assert pauses == [1, 1, 2, 4, 8, 16, 32, 60, 60, 60, 60, 60]
    assert [settings.pause_after_refusal(count) for count in (0, 3, 10**6)] == [1, 8, 900]
