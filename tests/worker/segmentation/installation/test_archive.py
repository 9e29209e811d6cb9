"""Archives that are odd, damaged or made to do harm."""

import shutil
import stat
import zipfile
from types import SimpleNamespace

import pytest

from petpacs.config.errors import ModelError
from petpacs.config.progress import silent
from petpacs.worker.segmentation.installation import archive as archive_module
from petpacs.worker.segmentation.installation.archive import unpack

MODEL = {"set/model/plans.json": "{}", "set/model/fold_0/final.pth": "weights" * 100}


@pytest.fixture
def unpacked(tmp_path):
    """The files that appear anywhere near, with their content."""

    def run(entries, damage=lambda content: content):
        archive = tmp_path / "model.zip"
        with zipfile.ZipFile(archive, "w") as file:
            for name, content in entries.items():
                file.writestr(name, content)
        archive.write_bytes(damage(archive.read_bytes()))
        unpack(archive, tmp_path / "out", {"final.pth"}, silent)
        files = [path for path in tmp_path.rglob("*") if path.is_file() and path != archive]
        return {str(path.relative_to(tmp_path / "out")): path.read_text() for path in files}

    return run


def test_only_the_models_files_come_out(unpacked):
    others = ["set/model/trainer.py", "set/model/fold_0/validation/plans.json/a", "set/final.pth"]

    assert unpacked(MODEL | dict.fromkeys(others, "")) == MODEL


def test_backslashes_separate_folders(unpacked):
    assert unpacked({name.replace("/", "\\"): text for name, text in MODEL.items()}) == MODEL


@pytest.mark.parametrize("name", ["../plans.json", "a/../../plans.json", "..\\plans.json", "C:/x"])
def test_a_path_that_leads_outside_is_refused(unpacked, tmp_path, name):
    with pytest.raises(ModelError, match="outside itself"):
        unpacked(MODEL | {name: "{}"})
    assert [path.name for path in tmp_path.iterdir()] == ["model.zip"]


def test_an_absolute_path_is_refused(unpacked, tmp_path):
    with pytest.raises(ModelError, match="outside itself"):
        unpacked({str(tmp_path / "plans.json"): "{}"})
    assert not (tmp_path / "plans.json").exists()


def test_a_link_is_never_made(unpacked, tmp_path):
    link = zipfile.ZipInfo("set/model")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16

    assert unpacked({link: str(tmp_path)} | MODEL) == MODEL


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:-30],
        lambda content: content.replace(b"weights", b"Weights", 1),
        lambda content: b"<html>Please sign in</html>",
    ],
)
def test_damage_is_noticed(unpacked, damage):
    with pytest.raises(ModelError, match="is damaged"):
        unpacked(MODEL, damage)


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("LARGEST_BYTES", "unpacks to more than"),
        ("_LARGEST_JSON_BYTES", "plans.json is larger than"),
        ("_MOST_ENTRIES", "more than 1 entries"),
    ],
)
def test_past_a_limit_nothing_is_written(unpacked, tmp_path, monkeypatch, limit, message):
    monkeypatch.setattr(archive_module, limit, 1)

    with pytest.raises(ModelError, match=message):
        unpacked(MODEL)
    assert not (tmp_path / "out").exists()


def test_a_full_disk_is_noticed_beforehand(unpacked, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=100))

    with pytest.raises(ModelError, match="Make room"):
        unpacked(MODEL)
