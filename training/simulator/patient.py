"""One simulated patient, from a seed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from petpacs.config.tracer import Tracer
from petpacs.training.simulator.body import draw_anatomy
from petpacs.training.simulator.canvas import Build, paint_density, paint_uptake
from petpacs.training.simulator.disease import Tumour, prescribed_parts, tumour_parts
from petpacs.training.simulator.organs import choose_organs
from petpacs.training.simulator.scan import Person, SimulatedScan
from petpacs.training.simulator.scanner import Scanner, Spacing
from petpacs.training.simulator.uptake import draw_levels, log_uniform, normal_parts
from petpacs.worker.images.volume import Volume


def simulate(
    seed: int,
    tracer: Tracer,
    *,
    spacing_mm: Spacing | None = None,
    lesion_count: int | None = None,
    with_ct: bool = True,
    organ_maps: Sequence[Path] = (),
    tumours: Sequence[Tumour] | None = None,
    age_years: int | None = None,
    scanner: Scanner | None = None,
) -> SimulatedScan:
    """The same arguments give the same scan. What is not given is drawn from the seed.

    `lesion_count` tumours are planted, but they may merge, stay faint or lie outside the scan.
    With `organ_maps`, the large organs take their shapes from one of those files.
    `tumours` takes the place of `lesion_count`, and `scanner` that of `spacing_mm`.
    """
    # Separate streams, so that one argument changes nothing but what it names.
    body, physiology, disease, protocol, noise = np.random.default_rng(seed).spawn(5)
    person = _draw_person(body, tracer)
    if age_years is not None:
        person = replace(person, age_years=age_years)
    build = Build.draw(body, person)
    organs = choose_organs(body, organ_maps)
    anatomy = draw_anatomy(body, person, organs)
    levels = draw_levels(physiology, tracer)
    if lesion_count is None:
        lesion_count = 0 if disease.random() < 0.15 else int(log_uniform(disease, 1, 50))
    parts = [
        *normal_parts(physiology, anatomy, levels),
        *(
            tumour_parts(disease, tracer, anatomy, levels, lesion_count)
            if tumours is None
            else prescribed_parts(disease, anatomy, levels, tumours)
        ),
    ]

    scanner = scanner or Scanner.draw(protocol, spacing_mm)
    lowest_mm, highest_mm = (end * build.scale[2] for end in _draw_coverage_mm(protocol))
    pet_grid = scanner.pet_grid(lowest_mm, highest_mm)
    suv, tissues = scanner.image_pet(noise, *paint_uptake(parts, build, pet_grid))
    ct_hu = None
    if with_ct:
        ct_grid = scanner.ct_grid(lowest_mm, highest_mm)
        ct_hu = Volume(scanner.image_ct(noise, paint_density(parts, build, ct_grid)), ct_grid)
    return SimulatedScan(
        seed, tracer, person, Volume(suv, pet_grid), ct_hu, Volume(tissues, pet_grid)
    )


def _draw_person(rng: np.random.Generator, tracer: Tracer) -> Person:
    female = rng.random() < 0.5 and tracer is Tracer.FDG
    sex: Literal["F", "M"] = "F" if female else "M"
    height_cm = round(rng.normal(163 if female else 176, 7))
    body_mass_index = np.clip(rng.lognormal(np.log(25.5), 0.17), 17, 42)
    weight_kg = round(body_mass_index * (height_cm / 100) ** 2)
    age_years = int(rng.integers(20 if tracer is Tracer.FDG else 52, 88))
    return Person(sex, age_years, float(weight_kg), float(height_cm))


def _draw_coverage_mm(rng: np.random.Generator) -> tuple[float, float]:
    """From the thighs, or sometimes the knees, to somewhere in the face or to the vertex."""
    lowest_mm = rng.uniform(-260, -90) if rng.random() < 0.85 else rng.uniform(-520, -260)
    highest_mm = rng.uniform(630, 750) if rng.random() < 0.6 else rng.uniform(840, 880)
    return lowest_mm, highest_mm
