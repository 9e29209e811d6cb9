import hashlib
import json
import os
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from petpacs.config.errors import ModelError
from petpacs.worker.subtype.folder import (
    CARD_FILE,
    CHECKSUM_FILE,
    WEIGHTS_FILE,
    read_model,
    write_model,
)
from petpacs.worker.subtype.library import DEMO_FOLDER, Classifiers, choose, install, installed
from tests.support.models import edit_json
from tests.support.subtype import tiny_subtype_model


@pytest.fixture
def add(tmp_path):
    def add(name, version, **changes):
        count = len(installed())
        folder = install(
            tiny_subtype_model(tmp_path / "new", name=name, version=version, **changes)
        )
        os.utime(folder, (count, count))  # Some file systems' clocks are coarse.
        return folder

    return add


def test_the_sites_choice_then_the_newest_on_patients_then_a_simulated_one(add):
    assert choose(None) == DEMO_FOLDER
    practice = add("practice", "1", simulated=True)
    assert choose(None) == practice

    old, new, other = add("site", "9"), add("site", "10"), add("other", "1")
    add("practice", "2", simulated=True)

    assert [choose(None), choose("site"), choose("site@9")] == [other, new, old]
    assert (choose(str(practice)), choose("demo")) == (practice, DEMO_FOLDER)


def test_a_damaged_card_is_not_passed_over_for_an_older_model(add):
    add("site", "1")
    (add("site", "2") / CARD_FILE).write_text("{")

    with pytest.raises(ModelError, match="site@2"):
        choose(None)


def test_a_model_stays_warm_until_another_is_installed_or_its_files_change(add):
    classifiers = Classifiers(torch.device("cpu"))
    add("site", "1")
    first = classifiers.get(choose(None))
    assert classifiers.get(choose(None)) is first

    folder = add("site", "2")
    second = classifiers.get(choose(None))
    assert second.card.version == "2"

    tiny_subtype_model(folder, (0.2, 0.2), version="2")
    assert classifiers.get(folder).used.fingerprint != second.used.fingerprint


def test_a_version_is_never_replaced(add):
    folder = add("site", "1")
    assert add("site", "1") == folder

    with pytest.raises(ModelError, match="Another model is installed as site@1"):
        add("site", "1", probabilities=(0.5, 0.5))


def test_a_model_may_be_given_another_name_and_version(tmp_path):
    folder = tiny_subtype_model(tmp_path / "new")
    edit_json(folder / CARD_FILE, lambda card: card.update(name="other", version="2"))

    assert install(folder).name == "other@2"


def test_a_folder_of_the_first_release_opens_with_its_fingerprint(tmp_path):
    def as_released(card):
        del card["architecture"]["focus"]
        for scale in card["normalisation"]["scales"].values():
            del scale["logarithmic"]

    folder = tiny_subtype_model(tmp_path / "old")
    expected = read_model(folder).card
    edit_json(folder / CARD_FILE, as_released)
    save_file(load_file(folder / WEIGHTS_FILE), weights := tmp_path / WEIGHTS_FILE)
    sha256 = hashlib.sha256(weights.replace(folder / WEIGHTS_FILE).read_bytes()).hexdigest()
    (folder / CHECKSUM_FILE).write_text(sha256)

    model = read_model(install(folder))

    assert model.card == expected
    card = json.dumps(json.loads((folder / CARD_FILE).read_text()), separators=(",", ":"))
    assert model.fingerprint == hashlib.sha256((sha256 + card).encode()).hexdigest()


def with_nan(folder):
    model = read_model(folder)
    for network in model.networks.values():
        torch.nn.init.constant_(network.scn.beta, torch.nan)
    write_model(folder, model.card, model.networks)


def with_architecture(**changes):
    def damage(folder):
        model = read_model(folder)
        other = model.card.architecture.model_copy(update=changes)
        write_model(folder, model.card.model_copy(update={"architecture": other}), model.networks)

    return damage


def in_card(change):
    return lambda folder: edit_json(folder / CARD_FILE, change)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "is not a subtype model folder"),
        (lambda folder: (folder / WEIGHTS_FILE).unlink(), "weights.safetensors cannot be read"),
        (lambda folder: (folder / CHECKSUM_FILE).write_text(""), "is damaged"),
        (lambda folder: os.truncate(folder / WEIGHTS_FILE, 999), "is damaged"),
        (in_card(lambda card: card.update(name="../site")), "not valid, at name"),
        (in_card(lambda card: card.pop("simulated")), "not valid, at simulated"),
        (in_card(lambda card: card["steps"].popitem()), "not valid, at steps"),
        (in_card(lambda card: card.update(simulated=True)), "changed after training, in simulated"),
        (with_architecture(scn=False), "does not fit"),
        (with_architecture(backbone="resnet10t"), "does not fit"),
        (with_nan, "not a number"),
    ],
)
def test_a_bad_model_is_not_installed(tmp_path, library, damage, message):
    folder = tiny_subtype_model(tmp_path / "new")
    damage(folder)

    with pytest.raises(ModelError, match=message):
        install(folder)
    assert list(library.glob("*")) == []


def test_a_copy_that_stops_half_way_leaves_nothing(tmp_path, library, monkeypatch):
    def copy_until_full(source, target):
        assert installed() == []
        if source.name == CHECKSUM_FILE:
            raise OSError("No space left on device")
        target.write_bytes(source.read_bytes())

    monkeypatch.setattr(shutil, "copyfile", copy_until_full)

    with pytest.raises(OSError, match="No space"):
        install(tiny_subtype_model(tmp_path / "new"))
    assert list(library.iterdir()) == []
