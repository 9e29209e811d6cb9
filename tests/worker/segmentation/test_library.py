"""Which model runs."""

import gc
import subprocess
import sys
import weakref

import pytest

from petpacs.config.analysis import AnalysisSettings, TracerSettings
from petpacs.config.errors import ModelError
from petpacs.config.models_folder import MODELS_VARIABLE, Choices, write_choices
from petpacs.config.tracer import Tracer
from petpacs.worker.segmentation.library import models_in_use
from petpacs.worker.segmentation.models import Segmenters
from petpacs.worker.segmentation.weights import WEIGHTS_FILE
from tests.support.models import install_tiny, tiny_model


@pytest.fixture(autouse=True)
def _empty_library(tmp_path, monkeypatch):
    monkeypatch.setenv(MODELS_VARIABLE, str(tmp_path / "[models]"))


@pytest.fixture(scope="module")
def models():
    return Segmenters("cpu")


def settings(model="auto"):
    return AnalysisSettings(fdg=TracerSettings(model=model))


def chosen(models, model="auto", tracer=Tracer.FDG):
    return models.choose(settings(model), tracer, has_ct=True)[0].manifest.name


def test_a_running_worker_takes_up_a_model_trained_on_patients_for_its_tracer(models):
    assert chosen(models) == "petpacs starter"

    install_tiny("site", tracers="fdg")

    assert chosen(models) == "site"
    assert chosen(models, tracer=Tracer.PSMA) == "petpacs starter"


@pytest.mark.parametrize("trait", ["simulated", "too_slow"])
def test_some_models_run_only_when_they_are_named(models, trait):
    install_tiny("trial", **{trait: True})

    assert (chosen(models), chosen(models, "trial")) == ("petpacs starter", "trial")


def test_a_newer_model_takes_over_unless_it_knows_less(models):
    winners = []
    for name, traits in [
        ("lymphoma", {"disease": "lymphoma"}),
        ("pet", {"ct": False}),
        ("both", {}),
        ("newer-pet", {"ct": False}),
        ("newer-lymphoma", {"disease": "lymphoma"}),
        ("a-newer-both", {}),
    ]:
        install_tiny(name, **traits)
        winners.append(chosen(models))

    assert winners == ["lymphoma", "pet", "both", "both", "both", "a-newer-both"]


def test_the_setting_overrides_the_choice_which_overrides_the_newest(models):
    for name in ("set", "used", "newest"):
        install_tiny(name)
    write_choices(Choices(fdg="used"))

    assert [chosen(models, name) for name in ("auto", "SET")] == ["used", "set"]
    assert chosen(models, tracer=Tracer.PSMA) == "newest"


def test_a_name_means_its_newest_version_for_the_tracer(models):
    for version, tracer in [("9", "fdg"), ("10", "fdg"), ("11", "psma")]:
        install_tiny("site", version=version, tracers=tracer)

    versions = [
        models.get(*asked).manifest.version
        for asked in [("site", Tracer.FDG), ("site", Tracer.PSMA), ("site@9", Tracer.FDG)]
    ]

    assert versions == ["10", "11", "9"]


def test_a_model_folder_here_wins_over_an_installed_name(models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    install_tiny("site", version="1")
    (tmp_path / "site").mkdir()
    assert models.get("site").manifest.version == "1"

    tiny_model(tmp_path / "site")

    assert models.get("site").manifest.version == "unversioned"


def test_without_a_ct_the_best_pet_only_model_stands_in_and_says_so(models):
    install_tiny("pet", ct=False)
    install_tiny("psma-pet", ct=False, tracers="psma")
    install_tiny("simulated-pet", ct=False, simulated=True)
    install_tiny("both", version="2")

    model, warnings = models.choose(settings(), Tracer.FDG, has_ct=False)

    assert model.manifest.name == "pet"
    assert warnings == ["The model both needs a CT, so pet was used."]
    assert models_in_use(settings()).lines[0] == f"FDG: both@2, or {model.folder.name} without a CT"


def test_a_model_stays_warm_until_it_is_replaced(models):
    install_tiny("first", tracers="fdg")
    first = weakref.ref(models.choose(settings(), Tracer.FDG, has_ct=True)[0])
    assert models.choose(settings(), Tracer.FDG, has_ct=True)[0] is first()

    install_tiny("second", tracers="fdg")
    chosen(models)
    gc.collect()

    assert first() is None


def test_weights_that_changed_on_disk_are_refused(models):
    weights = install_tiny("site") / "fold_0" / WEIGHTS_FILE
    chosen(models)
    weights.write_bytes(weights.read_bytes()[:-1] + b"\1")

    with pytest.raises(ModelError, match="have changed since they were installed"):
        chosen(models)


def test_a_damaged_model_is_not_passed_over_in_silence(models):
    (install_tiny("site") / "petpacs.json").write_text("{")

    with pytest.raises(ModelError, match=r"petpacs\.json is not valid"):
        chosen(models)
    assert chosen(models, "starter") == "petpacs starter"


def test_the_advice_names_the_step_that_is_missing():
    assert models_in_use(settings()).advice.endswith("run `petpacs models install lion`.")
    install_tiny("site", tracers="fdg")
    assert models_in_use(settings()).advice.endswith("install lion --tracer psma`.")
    install_tiny("other", tracers="psma")
    assert models_in_use(settings()).advice is None
    assert models_in_use(settings("starter")).advice.endswith('analysis.fdg.model to "auto".')
    write_choices(Choices(psma="starter"))
    assert models_in_use(settings()).advice.endswith("`petpacs models use auto --tracer psma`.")


def test_the_gateway_can_ask_without_importing_torch():
    code = "import sys, petpacs.worker.segmentation.library; print('torch' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
