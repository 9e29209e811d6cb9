"""A run's folder: a model for each tracer, and beside them all that resuming needs."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from petpacs.config.errors import RefusedError
from petpacs.config.record import Record
from petpacs.config.tracer import Tracer
from petpacs.training.segmenter.cases.case import Case
from petpacs.training.segmenter.recipe import Recipe
from petpacs.worker.model_json import read_model_json

_NEW_FOLDER = "Give a new folder, so that no model is lost."


class _Run(Record):
    recipe: Recipe
    cases_digest: str


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def model(self, tracer: Tracer) -> Path:
        return self.path / tracer

    def work(self, tracer: Tracer) -> Path:
        """It holds the patients' images, so it is no part of the model."""
        return self.path / "work" / tracer

    def check_is_for(self, recipe: Recipe, tracers: Sequence[Tracer]) -> None:
        if not (self.path / "work").is_dir() and any(self.path.glob("*")):
            raise RefusedError(f"{self.path} is neither empty nor a run to resume.", _NEW_FOLDER)
        for tracer in tracers:
            if (earlier := self._read(tracer)) is None:
                if self.model(tracer).exists():
                    raise RefusedError(f"{self.model(tracer)} exists already.", _NEW_FOLDER)
            elif changed := [
                f"{key.replace('_', '-')} was {value}"
                for key, value in earlier.recipe
                if value != getattr(recipe, key)
            ]:
                raise RefusedError(
                    f"{self.path} holds a run with other options: {', '.join(changed)}.",
                    "Repeat them to resume it, or give a new folder.",
                )

    def start(self, recipe: Recipe, cases: Sequence[Case]) -> None:
        """Unless it was started before, on the same cases."""
        tracer = cases[0].tracer
        run = _Run(recipe=recipe, cases_digest=_digest(cases))
        if (earlier := self._read(tracer)) is None:
            self.work(tracer).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.work(tracer).mkdir(exist_ok=True)
            run.save(partial := self._record(tracer).with_suffix(".partial"))
            partial.replace(self._record(tracer))
        elif earlier != run:
            raise RefusedError(
                f"{self.path} holds a run on other {tracer.upper()} scans, masks or thresholds.",
                _NEW_FOLDER,
            )

    def _record(self, tracer: Tracer) -> Path:
        return self.work(tracer) / "run.json"

    def _read(self, tracer: Tracer) -> _Run | None:
        path = self._record(tracer)
        return read_model_json(path, _Run, "a training") if path.exists() else None


def _digest(cases: Sequence[Case]) -> str:
    """Without computed thresholds, which may differ in the last digit on another device."""
    facts = [
        (
            case.patient,
            case.pet_digest,
            case.mask_digest,
            case.threshold_is_stated and case.threshold_suv,
        )
        for case in cases
    ]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()
