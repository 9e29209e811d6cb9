import pickle

import pytest
from pydantic import ValidationError

from petpacs.config.errors import SettingsError
from petpacs.config.record import Record
from petpacs.config.secret import Secret


class Login(Record):
    password: Secret


def test_each_source_gives_the_secret_and_nothing_else_shows_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PACS_PASSWORD", "sésame")
    (tmp_path / "password").write_bytes("\ufeffsésame\r\n".encode())

    for setting in ("sésame", {"env": "PACS_PASSWORD"}, {"file": tmp_path / "password"}):
        login = pickle.loads(pickle.dumps(Login(password=setting)))

        assert login.password.reveal() == "sésame"
        assert "same" not in f"{login} {login!r} {login.model_dump()} {login.model_dump_json()}"


def test_a_renewed_file_is_read_again(tmp_path):
    secret = Login(password={"file": tmp_path / "token"}).password
    for token in ("old", "new"):
        (tmp_path / "token").write_text(token)

        assert secret.reveal() == token


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"env": "NOT_SET_ANYWHERE"}, "variable NOT_SET_ANYWHERE is missing"),
        ({"file": "no-such-file"}, "file no-such-file: No such file"),
        ("two\nlines", "not one line"),
    ],
)
def test_a_secret_that_cannot_be_used_says_why(setting, message):
    with pytest.raises(SettingsError, match=message):
        Login(password=setting).password.reveal()


@pytest.mark.parametrize("setting", [{"path": "a"}, {"env": "A", "file": "b"}, 1234])
def test_other_forms_are_refused(setting):
    with pytest.raises(ValidationError, match="VARIABLE"):
        Login(password=setting)
