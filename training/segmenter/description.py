"""The manifest of a model that training makes."""

from collections import Counter
from collections.abc import Sequence

from petpacs.config.analysis import ThresholdRule
from petpacs.config.tracer import Tracer
from petpacs.training.segmenter.cases.case import Case
from petpacs.training.segmenter.preset import Preset
from petpacs.training.segmenter.recipe import Recipe
from petpacs.worker.segmentation.manifest import Manifest, recipe_manifest


def default_rules(threshold: ThresholdRule | None) -> dict[Tracer, ThresholdRule]:
    """For the cases that state no threshold."""
    return {tracer: threshold or rule for tracer, rule in recipe_manifest("").thresholds.items()}


def describe(cases: Sequence[Case], recipe: Recipe, base: Manifest | None) -> Manifest:
    tracer, standard = cases[0].tracer, recipe_manifest(f"{recipe.name}-{cases[0].tracer}")
    channels = tuple(kind for kind in standard.channels if recipe.ct or kind != "ct")
    return standard.model_copy(
        update={
            "version": recipe.version or standard.version,
            "licence": recipe.licence or (base or standard).licence,
            "trained_on": _trained_on(cases, recipe, base),
            "simulated": cases[0].simulated,
            "thresholds": {tracer: _usual_rule(cases, recipe.threshold)},
            "channels": base.channels if base else channels,
            "orientation": (base or standard).orientation,
        }
    )


def _usual_rule(cases: Sequence[Case], given: ThresholdRule | None) -> ThresholdRule:
    """A model must be served at the threshold at which its masks were drawn."""
    ((commonest_suv, count),) = Counter(case.threshold_suv for case in cases).most_common(1)
    is_fixed = count > max(len(cases) / 2, 1)
    return commonest_suv if is_fixed else default_rules(given)[cases[0].tracer]


def _trained_on(cases: Sequence[Case], recipe: Recipe, base: Manifest | None) -> str:
    patient_count = len({case.patient for case in cases})
    scans = f"{len(cases)} {'simulated ' * cases[0].simulated}{cases[0].tracer.upper()} scan"
    words = scans + "s" * (len(cases) != 1)
    if not cases[0].simulated:
        words += f" of {patient_count} patient{'s' * (patient_count != 1)}"
    words += " (small preset)" * (recipe.preset is Preset.SMALL)
    return words + (f", starting from {base.name}, trained on {base.trained_on}" if base else "")
