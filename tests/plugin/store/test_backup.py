import shutil
import stat

import pytest
from typer.testing import CliRunner

from petpacs.cli.main import app
from petpacs.config.errors import PetpacsError, SettingsError
from petpacs.plugin.gateway import running_gateway
from petpacs.plugin.store.backup import back_up, restore
from tests.support.peers import Pacs
from tests.support.scripted import RESULT_CLASSES
from tests.support.service import (
    TINY_SLICES,
    complete,
    quick_settings,
    submit,
    tiny_study,
    wait_for_job,
)
from tests.support.site import Site


def command(*words):
    result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_a_running_gateway_is_backed_up_and_goes_on_elsewhere(tmp_path):
    pacs = Pacs()
    old, new = (quick_settings(tmp_path / name, pacs) for name in ("old", "new ?#%41"))
    backup = tmp_path / "back up ?#%41"
    with running_gateway(old) as gateway:
        undelivered = submit(gateway, tiny_study(1))
        complete(gateway, old, undelivered)
        assert "7 files, 7 new" in command("backup", backup, "--data-dir", old.data_dir)
        queued = submit(gateway, tiny_study(2))
        assert "11 files, 4 new" in command("backup", backup, "--data-dir", old.data_dir)
    token = old.token_file("worker").read_text()
    shutil.rmtree(old.data_dir)

    command("restore", backup, "--data-dir", new.data_dir)

    with pacs, running_gateway(new) as gateway:
        complete(gateway, new, queued)
        for job in (undelivered, queued):
            wait_for_job(gateway.reports, lambda one, job=job: one.id == job.id and one.finished)
        actions = [event.action for event in gateway.reports.audit()]
    assert len(pacs.stored) == 2 * len(RESULT_CLASSES)
    assert (actions.count("backed up"), actions.count("restored")) == (2, 1)
    assert new.token_file("worker").read_text() == token
    assert {stat.S_IMODE(folder.stat().st_mode) for folder in (backup, new.data_dir)} == {0o700}
    assert "13 files, 2 new" in command("backup", backup, "--data-dir", new.data_dir)


@pytest.fixture
def backup(site, tmp_path):
    site.analyse(site.submit(tiny_study(1)))
    back_up(site.settings.data_dir, tmp_path / "backup")
    return tmp_path / "backup"


def test_what_retention_deleted_leaves_the_backup_too(site, backup):
    site.deliver()
    site.now += 31 * 86_400
    site.retention.step()

    assert back_up(site.settings.data_dir, backup).files == 0
    assert list(backup.glob("objects/??/*")) == []


def test_damaged_files_are_named_and_the_rest_is_restored(backup, tmp_path):
    changed, missing, *_ = sorted(backup.glob("objects/??/*"))
    changed.write_bytes(changed.read_bytes() + b"!")
    missing.unlink()

    tally = restore(backup, tmp_path / "new")

    assert (tally.damaged, tally.copied) == ([changed, missing], TINY_SLICES - 1)


def test_an_empty_gateway_cannot_replace_a_backup(backup, tmp_path):
    other = Site(tmp_path / "other")
    other.start()

    with pytest.raises(PetpacsError, match="another data folder"):
        back_up(other.settings.data_dir, backup)
    assert len(list(backup.glob("objects/??/*"))) == TINY_SLICES + 1


def test_nothing_is_overwritten(site, backup, tmp_path):
    data_dir = site.settings.data_dir
    with pytest.raises(PetpacsError, match="never overwrites"):
        restore(backup, data_dir)
    with pytest.raises(PetpacsError, match="holds other files"):
        back_up(data_dir, data_dir)
    with pytest.raises(PetpacsError, match="no complete backup"):
        restore(data_dir, tmp_path / "new")
    with pytest.raises(PetpacsError, match="no gateway's data folder"):
        back_up(tmp_path / "mistyped", backup)


def test_the_images_of_a_gateway_that_has_lost_its_database_are_left_alone(site, backup):
    site.database.close()
    shutil.rmtree(site.settings.data_dir / "database")

    with pytest.raises(SettingsError, match="petpacs restore"), running_gateway(site.settings):
        pass
    with pytest.raises(PetpacsError, match="never overwrites"):
        restore(backup, site.settings.data_dir)


def test_a_restore_that_was_cut_short_goes_on(backup, tmp_path):
    def interrupt(_stage, done, total):
        if done == total - 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        restore(backup, tmp_path / "new", interrupt)

    tally = restore(backup, tmp_path / "new")
    assert tally.copied < tally.files == TINY_SLICES + 1
