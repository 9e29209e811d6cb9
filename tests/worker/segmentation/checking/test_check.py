"""The check, on a network whose weights are set by hand so that every convention matters."""

from itertools import product

import numpy as np
import pytest
import torch

from benchmarks.stock import write_checkpoint
from petpacs.config.progress import silent
from petpacs.training.plans import CONFIGURATION
from petpacs.worker.images.volume import Grid, Volume
from petpacs.worker.segmentation import model_input
from petpacs.worker.segmentation.checking.case import Case, Verdict
from petpacs.worker.segmentation.checking.check import check_model
from petpacs.worker.segmentation.device import Device
from petpacs.worker.segmentation.installation.description import Answers, describe
from petpacs.worker.segmentation.manifest import MANIFEST_NAME
from petpacs.worker.segmentation.plan import Plan
from petpacs.worker.segmentation.result import Label
from tests.support.models import edit_checkpoints, edit_json, tiny_model

CPU = Device(torch.device("cpu"), torch.float32)
RIGHT = {"tracers": "fdg", "channels": "suv,ct", "lesion_labels": "1", "orientation": "LPS"}


def phantom(lesion_slopes=(1, 1, 1), lesion_label=Label.LESION):
    """Eight hot cubes. In each, the CT slopes another way."""
    grid = Grid.axial((16, 16, 16), (8, 8, 8))
    suv, ct_hu = np.ones(grid.shape, np.float32), np.zeros(grid.shape, np.float32)
    labels = np.full(grid.shape, Label.PHYSIOLOGICAL, np.uint8)
    for corner in product((0, 8), repeat=3):
        slopes = tuple(1 if start else -1 for start in corner)
        block = tuple(slice(start, start + 8) for start in corner)
        ct_hu[block] = 30 * np.tensordot(slopes, np.indices((8, 8, 8)) - 3.5, 1)
        suv[block][2:6, 2:6, 2:6] = 10
        labels[block] = lesion_label if slopes == lesion_slopes else Label.PHYSIOLOGICAL
    return Case(Volume(suv, grid), Volume(ct_hu, grid), 4, labels)


def slope_model(folder, mirror_axes=None, transpose=(0, 1, 2)):
    """Label 1 is uptake over SUV 5 where the CT falls along no axis. Label 2 is all the rest."""
    tiny_model(
        folder,
        channel_names=["noNorm", "noNorm"],
        labels={"background": 0, "one": 1, "two": 2},
        spacing_mm=(8, 8, 8),
        tile_shape=(16, 16, 16),
        features=(4, 4),
        instance_norm=False,
    )
    edit_json(
        folder / "plans.json",
        lambda plans: plans.update(
            transpose_forward=transpose, transpose_backward=np.argsort(transpose).tolist()
        ),
    )
    network = Plan.read(folder, CONFIGURATION).build_network().requires_grad_(False)
    for parameter in network.parameters():
        parameter.zero_()
    first = network.encoder.stages[0][0].convs[0].conv.weight
    first[3, 0, 1, 1, 1] = 1
    for axis, step in enumerate(np.eye(3, dtype=int)):
        first[axis, 1, *(1 - step)], first[axis, 1, *(1 + step)] = 1, -1
    network.decoder.stages[0].convs[0].conv.weight[:, 4:, 1, 1, 1] = torch.eye(4)
    head = network.decoder.seg_layers[0]
    head.weight[1, :, 0, 0, 0] = torch.tensor([-1, -1, -1, 1])
    head.bias[:] = torch.tensor([-5, -5, 0])
    write_checkpoint(network, folder / "fold_0", mirror_axes)
    return folder


def check(model, cases=None, thorough=False, **answers):
    describe(model, Answers(**RIGHT | answers)).save(model / MANIFEST_NAME)
    cases = [phantom()] * 3 if cases is None else cases
    return check_model(model, cases, "phantoms", CPU, silent, thorough=thorough)


def said(report, verdict):
    return " ".join(remark.text for remark in report.remarks if remark.verdict is verdict)


@pytest.fixture
def model(tmp_path):
    return slope_model(tmp_path)


def test_a_model_that_is_described_rightly_passes(model):
    report = check(model, thorough=True)

    assert {remark.verdict for remark in report.remarks} == {Verdict.PASSED}
    assert "scores 1.00" in said(report, Verdict.PASSED)
    assert "agrees with nnU-Net's predictor on 100.0%" in said(report, Verdict.PASSED)


@pytest.mark.parametrize("thorough", [False, True])
@pytest.mark.parametrize(
    ("mistake", "fault", "remedy"),
    [
        ({"channels": "ct,suv"}, "channels are swapped", "--channels suv,ct"),
        ({"orientation": "RPS"}, "left-right axis is flipped", "--orientation LPS"),
        ({"orientation": "LAS"}, "front-back axis is flipped", "--orientation LPS"),
        ({"orientation": "LPI"}, "head-foot axis is flipped", "--orientation LPS"),
        ({"orientation": "RAS"}, "left-right and front-back axes", "--orientation LPS"),
        ({"channels": "log1p_suv,ct"}, "scaled wrongly", "--channels suv,ct"),
        ({"lesion_labels": "2"}, "another label", "--lesion-labels 1"),
    ],
)
def test_a_mistake_is_caught_and_its_remedy_named(model, mistake, fault, remedy, thorough):
    report = check(model, thorough=thorough, **mistake)

    assert report.failed
    assert fault in said(report, Verdict.FAILED)
    assert remedy in said(report, Verdict.FAILED)


def test_the_short_form_stops_once_nothing_can_do_better(model):
    cases = iter([phantom()] * 3)

    assert not check(model, cases).failed
    assert len(list(cases)) == 2


def test_a_model_that_does_badly_however_it_is_fed_is_not_refused(tmp_path):
    report = check(tiny_model(tmp_path, spacing_mm=(8, 8, 8), tile_shape=(16, 16, 16)))

    assert not report.failed
    assert "may just be unused to such scans" in said(report, Verdict.DOUBTFUL)


def test_a_convention_that_wins_on_only_some_scans_is_not_proof(model):
    report = check(model, [phantom((1, -1, 1)), phantom((1, -1, 1)), phantom()])

    assert not report.failed
    assert "with --orientation LAS" in said(report, Verdict.DOUBTFUL)


def test_scans_without_a_known_lesion_prove_nothing(model):
    report = check(model, [phantom(lesion_label=Label.UNCERTAIN)], orientation="LAS")

    assert not report.failed
    assert "Nothing is proved" in said(report, Verdict.DOUBTFUL)


def test_an_axis_that_training_mirrored_cannot_be_flipped(tmp_path):
    # The network's first axis runs along the rows, from front to back.
    model = slope_model(tmp_path, mirror_axes=(0,), transpose=(1, 0, 2))

    failures = [check(model, orientation=code).failed for code in ("LAS", "LPI", "RPS")]

    assert failures == [False, True, True]


def test_an_engine_that_departs_from_nnunet_is_caught(model, monkeypatch):
    tile = model_input.ModelInput.tile
    monkeypatch.setattr(model_input.ModelInput, "tile", lambda *given: tile(*given).flip(0))

    assert "does not run it as nnU-Net does" in said(check(model), Verdict.FAILED)


def test_an_overflow_in_nnunets_predictor_does_not_end_the_check(model):
    def magnify(checkpoint):
        checkpoint["network_weights"]["decoder.seg_layers.0.bias"][0] = -1e6

    edit_checkpoints(model, magnify)
    report = check(model, orientation="LAS")

    assert "cannot be compared" in said(report, Verdict.DOUBTFUL)
    assert "front-back axis is flipped" in said(report, Verdict.FAILED)


def intensities(*channels):
    return {"foreground_intensity_properties_per_channel": dict(enumerate(channels))}


@pytest.mark.parametrize(
    ("file", "record", "message"),
    [
        (
            "plans.json",
            intensities({"percentile_00_5": -832}, {"percentile_00_5": 1.04}),
            "the negative values of a CT were in channel 0",
        ),
        ("plans.json", intensities({"median": 9000}, {}), "was not trained on SUV"),
        ("plans.json", {"image_reader_writer": "NibabelIOWithReorient"}, "--orientation RAS"),
        ("dataset.json", {"channel_names": {"0": "noNorm", "1": "PET"}}, "calls it 'PET'"),
    ],
)
def test_nnunets_own_records_can_contradict_a_description(model, file, record, message):
    edit_json(model / file, lambda content: content.update(record))

    assert message in said(check(model, []), Verdict.FAILED)
