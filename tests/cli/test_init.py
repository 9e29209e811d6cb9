import stat

from typer.testing import CliRunner

from petpacs.cli.main import app
from petpacs.config.settings import Settings, load_settings


def test_it_writes_a_private_file_of_the_defaults_and_overwrites_none(tmp_path):
    file = tmp_path / "new folder" / "petpacs.toml"

    assert f"petpacs serve --config '{file}'" in CliRunner().invoke(app, ["init", str(file)]).output
    assert load_settings(file, {}) == Settings()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    file.write_text("# mine")
    assert "exists" in str(CliRunner().invoke(app, ["init", str(file)]).exception)
    assert file.read_text() == "# mine"
