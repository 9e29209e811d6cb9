import pytest

from petpacs.config.models_folder import MODELS_VARIABLE
from tests.support.models import install_tiny
from tests.support.subtype import tiny_subtype_model


@pytest.fixture(autouse=True)
def library(tmp_path, monkeypatch):
    monkeypatch.setenv(MODELS_VARIABLE, str(tmp_path / "[models]"))
    return tmp_path / "[models]" / "subtype"


def test_an_added_model_takes_over_from_the_demos(petpacs, tmp_path, library):
    assert "in use, only for simulated patients" in petpacs("models", "list").out

    added = petpacs("models", "add", tiny_subtype_model(tmp_path / "new"))
    listed = petpacs("models", "list")

    assert (added.status, listed.status) == (0, 0)
    assert str(library / "site@1") in added.out
    assert "site@1, in use\n" in listed.out
    assert listed.out.count("in use") == 1
    assert "AUC 0.84 (0.77-0.90), external test, 120 patients" in listed.out


def test_a_folder_that_is_no_model_gets_one_message(petpacs, tmp_path):
    outcome = petpacs("models", "add", tmp_path)

    assert outcome.status == 1
    assert outcome.err.startswith(f"petpacs: {tmp_path} holds no model that petpacs can use")


def test_the_list_names_a_damaged_model_and_a_wrong_choice(petpacs, tmp_path, library):
    petpacs("models", "add", tiny_subtype_model(tmp_path / "new"))
    (library / "site@1" / "weights.safetensors").write_text("")
    (tmp_path / "site.toml").write_text("[analysis]\nsubtype_model = 'cite'")

    outcome = petpacs("models", "list", "--config", tmp_path / "site.toml")

    assert outcome.status == 1
    assert "is damaged" in outcome.err
    assert "'cite' is neither installed nor a folder" in outcome.err
    assert ", in use" not in outcome.out


def test_a_site_with_only_the_starter_is_told_the_one_command(petpacs):
    listed = petpacs("models", "list").out

    assert "In use for FDG: starter" in listed
    assert "run `petpacs models install lion`." in listed


def test_use_chooses_for_the_tracers_that_a_model_knows_until_auto(petpacs):
    install_tiny("old", version="1", ct=False, tracers="fdg")
    install_tiny("new", version="1", ct=False)

    steps = [["old"], ["starter", "--tracer", "psma"], ["auto", "--tracer", "fdg"], ["auto"]]
    outputs = [petpacs("models", "use", *step).out.splitlines()[:2] for step in steps]

    assert [[line.split()[-1] for line in lines] for lines in outputs] == [
        ["old@1", "new@1"],
        ["old@1", "starter"],
        ["new@1", "starter"],
        ["new@1", "new@1"],
    ]
    assert "not trained for PSMA" in petpacs("models", "use", "old", "--tracer", "psma").err
    assert "No model is installed as 'odd'" in petpacs("models", "use", "odd").err


def test_use_says_when_a_setting_overrides_it(petpacs, monkeypatch):
    install_tiny("site")
    monkeypatch.setenv("PETPACS_ANALYSIS__FDG__MODEL", "starter")

    assert "analysis.fdg.model overrides this choice" in petpacs("models", "use", "site").out


def test_removing_the_chosen_model_hands_over_to_the_next(petpacs):
    install_tiny("site", version="1", ct=False)
    damaged = install_tiny("site", version="2", ct=False)
    petpacs("models", "use", "site@2")
    (damaged / "installed.json").unlink()

    assert "Give one of site@1, site@2" in petpacs("models", "remove", "site").err
    assert "In use for FDG: site@1" in petpacs("models", "remove", "site@2").out
    assert not damaged.exists()


def test_subtype_models_are_chosen_checked_and_removed_alike(petpacs, tmp_path, library):
    petpacs("models", "add", tiny_subtype_model(tmp_path / "new"))
    install_tiny("site")

    assert "Add --subtype" in petpacs("models", "check", "site").err
    assert "site@1 is whole" in petpacs("models", "check", "site", "--subtype").out
    petpacs("models", "use", "demo")
    assert "in use, only for simulated patients" in petpacs("models", "list").out
    petpacs("models", "use", "site@1")
    assert "site@1, in use\n" in petpacs("models", "list").out
    petpacs("models", "remove", "site@1")
    assert list(library.iterdir()) == []
    assert petpacs("models", "list").status == 0


def test_removing_one_tracers_version_frees_that_tracer(petpacs):
    for tracer in ("fdg", "psma"):
        install_tiny("site", version=tracer, tracers=tracer, ct=False)
    petpacs("models", "use", "site")

    outcome = petpacs("models", "remove", "site@psma")

    assert "In use for FDG: site@fdg\nIn use for PSMA: starter\n" in outcome.out
