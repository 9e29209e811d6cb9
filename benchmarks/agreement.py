"""How well a trained model's placed tiles agree with nnU-Net's own predictor, on simulated scans.

Instance normalisation makes a tile's output depend on where the tile lies, so only trained weights
show what placing tiles costs.
"""

from dataclasses import replace

import numpy as np
import typer

from petpacs.config.progress import silent
from petpacs.config.tracer import Tracer
from petpacs.training.segmenter.evaluation.scores import Outline, score
from petpacs.training.simulator.patient import simulate
from petpacs.worker.images.ct import AIR_HU
from petpacs.worker.images.resample import resample
from petpacs.worker.segmentation.ensemble import Ensemble
from petpacs.worker.segmentation.manifest import USUAL_THRESHOLDS
from petpacs.worker.segmentation.models import Segmenters
from petpacs.worker.segmentation.refinement import refine
from petpacs.worker.segmentation.result import Label
from petpacs.worker.segmentation.stock import StockEngine


def _lesions(model, suv, ct_hu, threshold_suv):
    hot = np.argwhere(suv.voxels >= threshold_suv)
    found = model.predict(suv, ct_hu, threshold_suv=threshold_suv, mirror=True, progress=silent)
    mask = np.zeros(suv.grid.shape, bool)
    mask[*hot.T] = refine(suv, hot, found, model.manifest) == Label.LESION
    return Outline(mask)


def main(model: str, tracer: Tracer = Tracer.PSMA, count: int = 20, first_seed: int = 1000) -> None:
    models, threshold_suv = Segmenters(), USUAL_THRESHOLDS[tracer]
    ours = models.get(model, tracer)
    stock = replace(ours, engine=StockEngine(Ensemble.read(ours.folder), models.device))
    rows = []
    for seed in range(first_seed, first_seed + count):
        scan = simulate(seed, tracer)
        ct_hu = resample(scan.ct_hu, scan.suv.grid, AIR_HU)
        truth = Outline(scan.lesions_over(threshold_suv).voxels)
        if not truth.lesion_count:
            continue
        placed, gridded = (_lesions(each, scan.suv, ct_hu, threshold_suv) for each in (ours, stock))
        between = score(placed, gridded, scan.suv)
        to_truth = [score(each, truth, scan.suv).dice for each in (placed, gridded)]
        rows.append((between.dice, *to_truth, between.false_negative_ml))
        typer.echo(f"seed {seed}: " + ", ".join(f"{value:.3f}" for value in rows[-1]))
    between, placed, gridded, lost_ml = np.transpose(rows)
    typer.echo(
        f"{len(rows)} simulated {tracer.upper()} patients with lesions\n"
        f"  Dice against the stock predictor: median {np.median(between):.3f}, "
        f"lowest {between.min():.3f}\n"
        f"  Mean Dice against the truth: ours {placed.mean():.3f}, stock {gridded.mean():.3f}\n"
        f"  Its lesions that ours lacks: {lost_ml.mean():.1f} mL a patient"
    )


if __name__ == "__main__":
    typer.run(main)
