import re
from importlib.resources import files

import pytest
from pydantic import BaseModel

from petpacs.config.errors import SettingsError
from petpacs.config.peers import Caller, DicomAddress
from petpacs.config.settings import Settings, load_settings
from tests.support.real_data import REPOSITORY

EXAMPLE = files("petpacs.config") / "example.toml"


@pytest.fixture
def load(tmp_path):
    def load(text, **flags):
        (tmp_path / "petpacs.toml").write_text(text)
        return load_settings(tmp_path / "petpacs.toml", flags)

    return load


def test_the_example_holds_the_defaults(load):
    assert load(EXAMPLE.read_text()) == Settings()


def test_the_commented_lines_of_the_example_work(load):
    settings = load(re.sub(r"^# (\w+ = |\[)", r"\1", EXAMPLE.read_text(), flags=re.MULTILINE))

    assert settings.destinations["pacs"].address.port == 104
    assert settings.analysis.fdg.threshold == "liver"


def test_the_manual_names_every_setting():
    def keys(model):
        for name, value in model:
            yield from keys(value) if isinstance(value, BaseModel) else [name]

    manual = (REPOSITORY / "docs" / "configuration.md").read_text()

    assert [key for key in keys(Settings()) if not re.search(rf"[`.]{key}[`. ]", manual)] == []


def test_flags_beat_the_environment_which_beats_the_file(load, monkeypatch):
    monkeypatch.setenv("PETPACS_DICOM__PORT", "2")
    monkeypatch.setenv("PETPACS_DICOM__AE_TITLE", "ENVIRONMENT")
    monkeypatch.setenv("PETPACS_TEST_DATA", "is no setting")
    text = "[dicom]\nport = 1\nae_title = 'FILE'\nmax_object_mb = 7"

    dicom = load(text, **{"dicom.port": 3, "dicom.ae_title": None}).dicom

    assert (dicom.port, dicom.ae_title, dicom.max_object_mb) == (3, "ENVIRONMENT", 7)


def test_settings_made_in_code_ignore_the_environment(monkeypatch):
    monkeypatch.setenv("PETPACS_DESTINATIONS__PACS__ADDRESS", "PACS@pacs.example:104")

    assert Settings().destinations == {}
    assert list(load_settings(None, {}).destinations) == ["pacs"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "[intake]\nquiet_secs = 5",
            "There is no setting named intake.quiet_secs. Did you mean quiet_seconds?",
        ),
        ("[dicon]\nport = 5", "There is no setting named dicon."),
        ("[dicom]\nport = 70000", "dicom.port: "),
        ("[dicom]\nhost = '0.0.0.0'", "needs a list of who may send"),
        ("[dicom]\nae_title = 'MORE THAN 16 LETTERS'", "not an AE title"),
        ("[dicom]\nallowed_callers = ['PACS@pacs']", "dicom.allowed_callers.0.network: "),
        ("[destinations.a]\naddress = 'pacs:104'", "neither AET@HOST:PORT"),
        ("[destinations.a]\naddress = 'https://u:secret@pacs'", "no user, password"),
        ("broker_url = 'amqp://u:secret@broker'", "broker_url: "),
        ("[analysis.fdg]\nthreshold = 'spleen'", "analysis.fdg.threshold: "),
        ("[destinations.a]\nadress = 'A@b:1'", "destinations.a.adress. Did you mean address?"),
        ("[http.tls]\ncertficate_file = 'a'", "Did you mean certificate_file?"),
        ("[http.tls]\nca_file = 'a'", "http.tls: a listener needs a certificate_file"),
        ("[worker]\ndevice = 'gpu'", "worker.device: "),
        ("[worker]\ntoken = { path = 'secret' }", "worker.token: write { env"),
        ("[worker]\ngateway_url = 'https://u:secret@a'", "no user or password"),
        ("[retention]\nkeep_days = 0", "retention.keep_days: Input should be greater than 0"),
        ("port 104", "line 1"),
    ],
)
def test_a_mistake_gives_one_line_that_names_it(load, text, message):
    with pytest.raises(SettingsError, match=re.escape(message)) as raised:
        load(text)

    assert "\n" not in str(raised.value)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        "[http]\nhost = '0.0.0.0'",
        "[worker]\ngateway_url = 'http://gateway.example:8600'",
        "broker_url = 'redis://:secret@redis.example'\n[broker]",
        "broker_url = 'redis://redis.example'\n[broker]\npassword = { env = 'A' }",
    ],
)
def test_no_credential_crosses_a_network_in_clear_unless_the_site_says_so(load, text):
    with pytest.raises(SettingsError, match="unencrypted"):
        load(text)

    assert load(f"{text}\nallow_unencrypted = true") != Settings()


@pytest.mark.parametrize("variable", ["DICON__PORT", "DATADIR", "DICOM__PROT"])
def test_a_mistyped_variable_is_named(monkeypatch, variable):
    monkeypatch.setenv(f"PETPACS_{variable}", "104")

    with pytest.raises(SettingsError, match=rf"PETPACS_{variable}|dicom\.prot"):
        load_settings(None, {})


@pytest.mark.parametrize("token", ["1e5", "null", "[1"])
def test_a_secret_in_the_environment_is_never_json(load, monkeypatch, token):
    monkeypatch.setenv("PETPACS_WORKER__TOKEN", token)
    monkeypatch.setenv("PETPACS_DESTINATIONS__PACS__TOKEN", token)

    settings = load("[destinations.pacs]\naddress = 'https://pacs.example'")

    assert settings.worker.token.reveal() == settings.destinations["pacs"].token.reveal() == token


def test_a_missing_file_is_an_error(tmp_path):
    with pytest.raises(SettingsError, match="does not exist"):
        load_settings(tmp_path / "missing.toml", {})


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("MY PACS@pacs.example:104", ("MY PACS", "pacs.example", 104)),
        ("A@B@[::1]:4242", ("A@B", "::1", 4242)),
    ],
)
def test_addresses(text, parts):
    address = DicomAddress.model_validate(text)

    assert (address.ae_title, address.host, address.port) == parts


def test_an_ipv4_caller_is_recognised_through_an_ipv6_socket():
    caller = Caller.model_validate("PACS@192.0.2.0/24")

    assert caller.matches("PACS", "::ffff:192.0.2.10")
    assert not caller.matches("PACS", "::1")
