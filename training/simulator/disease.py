"""Tumours: where they grow, how large they are, and how much they take up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from petpacs.config.tracer import Tracer
from petpacs.training.simulator.body import Anatomy
from petpacs.training.simulator.scan import Tissue
from petpacs.training.simulator.shapes import Ellipsoid, Points, Ripples, Solid, random_point
from petpacs.training.simulator.sketch import Sketch
from petpacs.training.simulator.uptake import Part, log_uniform

_TUMOUR_HU = 40
_SCLEROTIC_HU = 500
_NECROTIC_HU = 20


@dataclass(frozen=True)
class _Site:
    region: Solid
    largest_radius_mm: float
    fdg_weight: float
    psma_weight: float
    host: str | None = None
    """The structure that a lesion here must outshine to be seen."""
    hu: float = _TUMOUR_HU


@dataclass(frozen=True)
class Tumour:
    """One that is prescribed, not drawn at random."""

    site: str
    radius_mm: float
    suv: float


def prescribed_parts(
    rng: np.random.Generator, anatomy: Anatomy, levels: dict[str, float], tumours: Sequence[Tumour]
) -> list[Part]:
    sites = _sites(Sketch(rng), anatomy)
    return [
        part
        for tumour in tumours
        for part in _grow(rng, sites[tumour.site], levels, tumour.radius_mm, tumour.suv)
    ]


def tumour_parts(
    rng: np.random.Generator,
    tracer: Tracer,
    anatomy: Anatomy,
    levels: dict[str, float],
    lesion_count: int,
) -> list[Part]:
    sites = [site for site in _sites(Sketch(rng), anatomy).values() if site.region]
    weights = np.array([s.fdg_weight if tracer is Tracer.FDG else s.psma_weight for s in sites])
    # Each patient's disease favours a few kinds of site.
    pattern = rng.dirichlet(0.35 * weights)
    avidity = log_uniform(rng, 5.5, 22 if tracer is Tracer.FDG else 40)
    parts: list[Part] = []
    for number in range(lesion_count):
        site = sites[rng.choice(len(sites), p=pattern)]
        # The first lesion is the primary or the bulk; where there are many, most are small.
        bulky = rng.random() < 0.8 / (1 + 0.7 * number)
        radius_mm = rng.uniform(11, site.largest_radius_mm) if bulky else log_uniform(rng, 4, 14)
        suv = max(avidity * rng.lognormal(0, 0.35), 4.5)
        # Large tumours outgrow their blood supply, and are often faint.
        if rng.random() < (radius_mm - 15) / 60:
            suv = log_uniform(rng, 2.5, 6)
        parts += _grow(rng, site, levels, radius_mm, suv)
    if tracer is Tracer.FDG and lesion_count > 3 and rng.random() < 0.1:
        # Lymphoma can fill the whole spleen.
        suv = log_uniform(rng, 5, 12)
        parts += [
            Part(s, Tissue.LESION, suv, None, 0.2, Ripples(rng, 40)) for s in anatomy["spleen"]
        ]
    return parts


def _grow(
    rng: np.random.Generator, site: _Site, levels: dict[str, float], radius_mm: float, suv: float
) -> list[Part]:
    if site.host is not None:
        suv = max(suv, levels[site.host] * rng.uniform(2, 3.5))
    return _mass(rng, random_point(site.region, rng), radius_mm, suv, site.hu)


def _sites(body: Sketch, anatomy: Anatomy) -> dict[str, _Site]:
    neck = body.tubes([(44, -42, 655), (42, -28, 605), (55, -28, 568)], 13)
    armpits = body.tubes([(105, -30, 535), (135, -12, 480)], 18)
    mediastinum = [
        *body.tube([(-10, -30, 545), (-6, -12, 460)], 18),
        *body.tubes([(8, -62, 500), (48, -8, 455)], 14),
    ]
    retroperitoneum = body.tubes([(14, -30, 320), (16, -36, 240), (14, -34, 175)], 13)
    mesentery = body.tube([(10, -65, 270), (0, -70, 160)], 28)
    pelvic_wall = body.tubes([(22, -28, 155), (58, -6, 95), (66, -38, 45)], 11)
    groins = body.tubes([(72, -62, 20), (68, -55, -35)], 13)
    # Prostate, cervix and rectum: tumours here touch the bladder.
    pelvic_floor = [
        *body.tube([(0, 14, -14), (0, 24, 0)], 12),
        *body.tube([(0, 40, 10), (0, 42, 50)], 12),
    ]
    pharynx = body.tubes([(18, -78, 660), (14, -62, 615)], 8)
    bones = [*anatomy["spine"], *anatomy["flat_bones"], *anatomy["limb_girdle_marrow"]]
    thighs = body.tubes([(88, 10, -60), (85, 0, -200), (90, -15, -350)], (55, 45, 25))
    limbs_and_wall = [*thighs, *thighs, *anatomy["muscle"], *anatomy["breasts"]]
    return {
        "neck": _Site(neck, 26, 1.5, 0.4),
        "armpits": _Site(armpits, 28, 1, 0.2),
        "mediastinum": _Site(mediastinum, 45, 1.5, 0.6),
        "retroperitoneum": _Site(retroperitoneum, 42, 1.2, 1.5),
        "mesentery": _Site(mesentery, 48, 0.6, 0.1),
        "pelvic_wall": _Site(pelvic_wall, 30, 1, 2),
        "groins": _Site(groins, 24, 0.7, 0.3),
        "pelvic_floor": _Site(pelvic_floor, 32, 1.7, 2),
        "pharynx": _Site(pharynx, 20, 0.3, 0.02, host="tonsils"),
        "bones": _Site(bones, 26, 1.5, 4, host="spine", hu=_SCLEROTIC_HU),
        "ribs": _Site(anatomy["ribs"], 16, 0.4, 1.5, host="spine", hu=_SCLEROTIC_HU),
        "lungs": _Site(anatomy["lungs"], 40, 1.2, 0.4),
        "liver": _Site(anatomy["liver"], 42, 0.9, 0.3, host="liver"),
        "spleen": _Site(anatomy["spleen"], 22, 0.3, 0.02, host="spleen"),
        "upper_gut": _Site(
            [*anatomy["oesophagus"], *anatomy["pancreas"]], 24, 0.4, 0.02, host="pancreas"
        ),
        "limbs_and_wall": _Site(limbs_and_wall, 62, 2, 0.2),
    }


def _mass(
    rng: np.random.Generator, centre_mm: Points, radius_mm: float, suv: float, hu: float
) -> list[Part]:
    mottle = rng.uniform(0.12, 0.5) if radius_mm > 16 else rng.uniform(0.05, 0.25)
    texture = Ripples(rng, rng.uniform(22, 55))
    proportions = rng.lognormal((-0.08, -0.08, 0.12), 0.16)
    rotation = Rotation.from_rotvec(rng.normal(0, 0.5, 3)).as_matrix()

    def lump(share: float, offset_share: float, lump_suv: float, lump_hu: float = hu) -> Part:
        direction = rng.normal(size=3)
        shape = Ellipsoid(
            centre_mm + offset_share * radius_mm * direction / np.linalg.norm(direction),
            share * radius_mm * proportions,
            rotation,
            lumps=Ripples(rng, rng.uniform(1.5, 3) * radius_mm),
        )
        return Part(shape, Tissue.LESION, lump_suv, lump_hu, mottle, texture)

    form = rng.random()
    if radius_mm > 12 and form < 0.25:
        # Matted nodes, or a tumour that has grown in lobes.
        return [
            lump(rng.uniform(0.45, 0.8), rng.uniform(0.3, 0.8), suv * rng.lognormal(0, 0.2))
            for _ in range(rng.integers(2, 6))
        ]
    if radius_mm > 16 and form < 0.65:
        # A dead core. Off centre it leaves a cup or a crescent, as an ulcer does.
        share = rng.uniform(0.4, 0.85)
        core = lump(share, rng.uniform(0, 1.25 - share), rng.uniform(0.6, 2), _NECROTIC_HU)
        return [lump(1, 0, suv), core]
    return [lump(1, 0, suv)]
