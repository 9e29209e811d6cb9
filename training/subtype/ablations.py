"""The model with one thing taken away or changed, to learn what that thing is worth."""

from collections.abc import Mapping, Sequence

from petpacs.training.subtype.recipe import Recipe

_CHANGES = {
    "no-scn": {"scn": False},
    "images-only": {"clinical": False},
    "anterior-only": {"clinical": False, "lateral_view": False},
}
_UNGUIDED, _UNFOCUSED = "no-guidance", "no-focus"
SHUFFLED = "shuffled-labels"
"""How the names of those models' folders start."""
# With nothing to learn, waiting longer for a better epoch would only waste time.
_SHUFFLED_PATIENCE = 1
TITLES = {
    "no-scn": "Without SCN",
    "images-only": "Both MIPs, no clinical values",
    "anterior-only": "Anterior MIP only",
    _UNGUIDED: "Without lesion guidance",
    _UNFOCUSED: "Without focus or guidance",
}
OTHER_ATTENTION = (_UNGUIDED, _UNFOCUSED)
"""Those that change where a model looks."""


def ablations_of(recipe: Recipe, shuffle_count: int) -> dict[str, Recipe]:
    """By the name of each one's folder."""
    recipes = {name: _changed(recipe, name, change) for name, change in _CHANGES.items()}
    unguided = recipe.model_copy(update={"name": _UNGUIDED, "lesion_guidance": False})
    if recipe.lesion_guidance:
        recipes[_UNGUIDED] = unguided
    if recipe.architecture.focus:
        recipes[_UNFOCUSED] = _changed(unguided, _UNFOCUSED, {"focus": False})
    shuffled = {"name": SHUFFLED, "shuffle_labels": True, "patience": _SHUFFLED_PATIENCE}
    for seed in range(1, shuffle_count + 1):
        recipes[f"{SHUFFLED}-{seed}"] = recipe.model_copy(update=shuffled | {"shuffle_seed": seed})
    return recipes


def with_backbones(recipe: Recipe, backbones: Sequence[str]) -> dict[str, Recipe]:
    """Options and a file of weights belong to one backbone, so these have neither."""
    return {
        backbone: _changed(
            recipe, "other-backbone", {"backbone": backbone, "backbone_options": {}}
        ).model_copy(update={"pretrained": bool(recipe.pretrained)})
        for backbone in backbones
    }


def _changed(recipe: Recipe, name: str, change: Mapping[str, object]) -> Recipe:
    architecture = recipe.architecture.model_copy(update=change)
    return recipe.model_copy(update={"name": name, "architecture": architecture})
