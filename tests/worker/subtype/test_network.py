import numpy as np
import pytest
import torch
from captum.attr import LayerAttribution, LayerGradCam

from petpacs.config.errors import ModelError
from petpacs.worker.subtype.grad_cam import grad_cam
from petpacs.worker.subtype.network import Architecture, ScannerConditionedNorm, SubtypeNetwork
from tests.support.subtype import tiny_network


def patients(count=3, size_px=64):
    torch.manual_seed(1)
    mips = torch.rand(count, 2, size_px, size_px) ** 8
    return mips, torch.arange(count) % 3, torch.randn(count, 15, 2)


def test_scn_follows_its_formula():
    rng = np.random.default_rng(0)
    gamma, beta = rng.normal(size=(2, 4, 10))
    # So small a spread that another epsilon would show.
    x, makers = rng.normal(5, 0.002, (5, 2, 10)), [3, 0, 1, 3, 2]
    scn = ScannerConditionedNorm(10, maker_count=3).double()
    scn.load_state_dict({"gamma": torch.tensor(gamma), "beta": torch.tensor(beta)})

    expected = [
        [(v - v.mean()) / np.sqrt(v.var() + 1e-6) * gamma[s] + beta[s] for v in views]
        for views, s in zip(x, makers, strict=True)
    ]
    np.testing.assert_allclose(scn(torch.tensor(x), torch.tensor(makers)).detach(), expected)


@pytest.mark.parametrize(
    ("switches", "matters"),
    [
        ({}, {"anterior", "lateral", "maker", "clinical"}),
        ({"scn": False}, {"anterior", "lateral", "clinical"}),
        ({"clinical": False}, {"anterior", "lateral", "maker"}),
        ({"lateral_view": False}, {"anterior", "maker", "clinical"}),
    ],
)
def test_each_switch_takes_away_just_its_input(switches, matters):
    network, (mips, makers, clinical) = tiny_network(**switches), patients(1)
    blank = torch.eye(2).reshape(2, 1, 2, 1, 1)
    changed = {
        "anterior": (mips * blank[1], makers, clinical),
        "lateral": (mips * blank[0], makers, clinical),
        "maker": (mips, makers + 1, clinical),
        "clinical": (mips, makers, clinical + 1),
    }

    logit = network(mips, makers, clinical)
    assert {name for name, inputs in changed.items() if network(*inputs) != logit} == matters


@pytest.mark.parametrize("focus", [True, False])
@pytest.mark.parametrize("positive", [True, False])
def test_grad_cam_equals_captums(positive, focus):
    network, inputs = tiny_network(focus=focus), patients()
    layer = network.focus or network.backbone.norm_pre
    sign = 1 if positive else -1
    reference = LayerGradCam(lambda *given: sign * network(*given), layer)
    coarse = reference.attribute(
        inputs[0], additional_forward_args=inputs[1:], relu_attributions=True
    )
    expected = LayerAttribution.interpolate(coarse, (64, 64), "bilinear").reshape(3, 2, 64, 64)

    cam = grad_cam(network, *inputs)

    highest = expected.amax(dim=(1, 2, 3), keepdim=True)
    assert highest.min() > 0
    torch.testing.assert_close(
        cam.attention(positive=positive), expected / highest, atol=1e-4, rtol=0
    )
    torch.testing.assert_close(cam.logits, network(*inputs))


@pytest.mark.parametrize("positive", [True, False])
def test_with_focus_only_uptake_is_evidence_for_either_side(positive):
    options = {"depths": (1, 1, 1, 1), "dims": (8, 8, 16, 16)}
    network = tiny_network(backbone_options=options, image_size_px=310, focus=True)
    mips, makers, clinical = patients(1, 310)
    mips[:] = 0
    mips[..., 224:256, 192:224], mips[..., 40:56, 80:96] = 1, 0.7

    attention = grad_cam(network, mips, makers, clinical).attention(positive=positive)

    near_uptake = torch.nn.functional.max_pool2d(mips, 33, stride=1, padding=16) > 0
    assert (attention[near_uptake].max(), attention[~near_uptake].max()) == (1, 0)


def test_attention_stays_on_its_cause_where_the_cells_do_not_fill_the_image():
    options = {"depths": (1, 1, 1, 1), "dims": (8, 8, 16, 16)}
    network = tiny_network(backbone_options=options, image_size_px=310)
    mips, makers, clinical = patients(1, 310)
    mips[:] = 0
    mips[0, 0, 224:256, 192:224] = 1

    cam = grad_cam(network, mips, makers, clinical)

    attention = cam.attention(positive=cam.evidence[0, 0, 7, 6] > 0)[0, 0].numpy()
    assert np.argwhere(attention > 0.9 * attention.max()).mean(axis=0) == pytest.approx(
        (240, 208), abs=2
    )


@pytest.mark.parametrize(
    ("changes", "size_px", "cells"),
    [
        ({}, 310, 9),
        ({"backbone": "resnet10t"}, 64, 2),
        ({"backbone": "test_efficientnet"}, 64, 2),
        ({"backbone": "test_vit"}, 64, 4),
        (
            {
                "backbone": "swin_tiny_patch4_window7_224",
                "backbone_options": {"embed_dim": 12, "depths": (1, 1, 1, 1)},
            },
            64,
            2,
        ),
    ],
    ids=["convnext-small", "resnet", "efficientnet", "vit", "swin"],
)
def test_each_family_of_backbones_runs_with_grad_cam(changes, size_px, cells):
    network = SubtypeNetwork(Architecture(**changes, image_size_px=size_px, focus=True)).eval()

    cam = grad_cam(network, *patients(1, size_px))

    assert cam.evidence.shape == (1, 2, 3 * cells, 3 * cells)
    attention = cam.attention(positive=True)
    assert (attention.shape, attention.max()) == ((1, 2, size_px, size_px), 1)


@pytest.mark.parametrize("name", ["convnext_smal", "hf-hub:timm/resnet18.a1_in1k"])
def test_a_backbone_that_timm_does_not_hold_is_named(name):
    with pytest.raises(ModelError, match=name):
        SubtypeNetwork(Architecture(backbone=name))
