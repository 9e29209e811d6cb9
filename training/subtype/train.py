"""From a checked cohort to a model folder."""

import hashlib
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from petpacs.config.errors import RefusedError
from petpacs.config.progress import Progress
from petpacs.dicom_sr.subtype.steps import Step, Validation
from petpacs.training.subtype.calibration import calibrate, indeterminate_band
from petpacs.training.subtype.cohort import Patient
from petpacs.training.subtype.diagnosis import step_name
from petpacs.training.subtype.examples import Examples, on_either_side
from petpacs.training.subtype.fitting import Epoch, fit, initial_network
from petpacs.training.subtype.recipe import GridPoint, Recipe
from petpacs.training.subtype.run_folder import Run, RunFolder, Trial
from petpacs.training.subtype.split import TESTS, Part, Split
from petpacs.training.subtype.statistics import Scores
from petpacs.worker.segmentation.device import Device
from petpacs.worker.subtype.clinical import Normalisation
from petpacs.worker.subtype.folder import ModelCard, StepCard, write_model
from petpacs.worker.subtype.makers import maker_of
from petpacs.worker.subtype.network import SubtypeNetwork


@dataclass(frozen=True)
class Trainer:
    patients: Sequence[Patient]
    device: Device
    progress: Progress
    log: Callable[[str], None]

    def train(self, folder: RunFolder, recipe: Recipe, tuned: Run | None = None) -> Run:
        """Goes on from where an earlier call stopped. `tuned`'s choices replace the grid search."""
        split = Split.draw(self.patients, recipe.external_site, recipe.seed)
        groups = split.apply(self.patients)
        if recipe.lesion_guidance and not any(p.scan.lesions.any() for p in groups[Part.TRAINING]):
            raise RefusedError(
                "Lesion guidance needs masks, and no training patient has one with a label 1.",
                "Name them in the cohort's lesions column.",
            )
        makers = sorted({maker_of(each.manufacturer) for each in groups[Part.TRAINING]} - {""})
        architecture = recipe.architecture.model_copy(update={"makers": tuple(makers)})
        recipe = recipe.model_copy(update={"architecture": architecture})
        run = Run(recipe=recipe, cohort_digest=_digest(self.patients), split=split)
        # A backbone that cannot be loaded must not leave a run behind that insists on it.
        initial = None if folder.read() else initial_network(recipe)
        if (run := folder.start(run)).trials:
            return run
        initial = initial or initial_network(recipe)

        normalisation = Normalisation.fit([each.values for each in groups[Part.TRAINING]])
        networks, cards, trials = {}, {}, []
        for number, step in enumerate(Step):
            examples = {
                part: Examples.of(on_either_side(group, step), step, architecture, normalisation)
                for part, group in groups.items()
            }
            if recipe.shuffle_labels:
                rng = np.random.default_rng([recipe.seed, recipe.shuffle_seed, number])
                for part in (Part.TRAINING, Part.VALIDATION):
                    examples[part] = examples[part].with_shuffled_labels(rng)
            grid = [tuned.chosen(step).point] if tuned else recipe.grid
            networks[step], tried = self._search(initial, step, examples, recipe, grid, folder)
            cards[step] = _step_card(networks[step], examples)
            trials += tried
        card = ModelCard(
            name=recipe.name,
            version=recipe.version,
            trained_on=_describe(groups[Part.TRAINING], recipe),
            simulated=any(patient.scan.simulated for patient in self.patients),
            architecture=architecture,
            normalisation=normalisation,
            steps=cards,
        )
        stored = {step: each.half() if recipe.half else each for step, each in networks.items()}
        write_model(folder.path, card, stored)
        folder.write(run := run.model_copy(update={"trials": tuple(trials)}))
        shutil.rmtree(folder.checkpoints)
        return run

    def _search(
        self,
        initial: SubtypeNetwork,
        step: Step,
        examples: Mapping[Part, Examples],
        recipe: Recipe,
        grid: Sequence[GridPoint],
        folder: RunFolder,
    ) -> tuple[SubtypeNetwork, list[Trial]]:
        """The network that does best on the validation patients, and all that were tried."""
        folder.checkpoints.mkdir(exist_ok=True)
        network = SubtypeNetwork(recipe.architecture).to(self.device.place)
        trials: list[Trial] = []
        for number, point in enumerate(grid):
            stage = (
                f"{recipe.name}, {step_name(step)}, "
                f"rate {point.learning_rate:g}, decay {point.weight_decay:g}"
            )
            self.progress(stage, 0, recipe.epochs)
            result = fit(
                initial,
                examples[Part.TRAINING],
                examples[Part.VALIDATION],
                recipe,
                point,
                self.device,
                folder.checkpoints / f"{step}-{number}.pt",
                partial(self._report, stage, recipe.epochs),
            )
            trial = Trial(step=step, point=point, epochs=result.epochs)
            if all(trial.auc > earlier.auc for earlier in trials):
                network.load_state_dict(result.weights)
            trials.append(trial)
        # Rounded now, so that the card's figures are those of the stored weights.
        return network.half().float() if recipe.half else network, trials

    def _report(self, stage: str, most: int, epochs: list[Epoch]) -> None:
        self.progress(stage, len(epochs), most)
        self.log(
            f"{stage}: epoch {len(epochs)}, loss {epochs[-1].training_loss:.3f}, "
            f"validation AUC {epochs[-1].validation_auc:.3f}"
        )


def _step_card(network: SubtypeNetwork, examples: Mapping[Part, Examples]) -> StepCard:
    labels, logits = examples[Part.VALIDATION].labels, examples[Part.VALIDATION].logits(network)
    calibration = calibrate(labels, logits)
    results = []
    for part in TESTS:
        if (tested := examples[part]).has_both_sides:
            scores = Scores(tested.labels, calibration.probability(tested.logits(network)))
            results.append(
                Validation(
                    cohort=part.value,
                    patient_count=len(tested.labels),
                    auc=scores.auc(),
                    sensitivity=scores.sensitivity(),
                    specificity=scores.specificity(),
                )
            )
    band = indeterminate_band(Scores(labels, calibration.probability(logits)))
    return StepCard(calibration=calibration, indeterminate=band, validation=tuple(results))


def _describe(patients: Sequence[Patient], recipe: Recipe) -> str:
    simulated = sum(patient.scan.simulated for patient in patients)
    sites = len({patient.site for patient in patients})
    kind = "simulated patients" if simulated == len(patients) else "patients"
    text = f"{len(patients):,} {kind} from {sites} site{'s' * (sites != 1)}"
    if 0 < simulated < len(patients):
        text += f", {simulated:,} of them simulated"
    return text + ", with their subtypes shuffled" * recipe.shuffle_labels


def _digest(patients: Sequence[Patient]) -> str:
    facts = [
        (p.id, p.site, p.diagnosis, p.manufacturer, p.scan.digest, p.scan.simulated, values)
        for p in patients
        for values in [sorted((name, each.value) for name, each in p.values.items())]
    ]
    digest = hashlib.sha256(ascii(facts).encode())
    for patient in patients:
        digest.update(patient.scan.lesions.tobytes())
    return digest.hexdigest()
