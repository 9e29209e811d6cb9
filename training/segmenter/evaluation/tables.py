"""The report's tables."""

from collections.abc import Iterator, Sequence

import numpy as np

from petpacs.config.tracer import Tracer
from petpacs.dicom_sr.subtype.steps import Estimate
from petpacs.training.report.table import Row
from petpacs.training.segmenter.evaluation.evaluate import Evaluation, Method, Result
from petpacs.training.segmenter.evaluation.scores import Scores

RESAMPLES = 2000
MARKERS = {Tracer.PSMA: ("SUVmean", 10.0), Tracer.FDG: ("Volume, mL", 200.0)}
"""What the challenge measures of each tracer, and its cut-off for PSMA therapy."""

_COMPARED = ((Method.REFINED, Method.THRESHOLD), (Method.REFINED, Method.UNREFINED))


def summary(evaluation: Evaluation) -> Iterator[Row]:
    for group, results in evaluation.groups().items():
        for method in Method:
            everyone = [result.scores[method] for result in results]
            ill = [scores for scores in everyone if scores.true_lesions]
            well = [scores for scores in everyone if not scores.true_lesions]
            yield {
                "Cases": f"{group}: {len(ill)} with tumour, {len(well)} without",
                "Method": method,
                "Dice": _mean_with_interval([scores.dice for scores in ill]),
                "Median Dice": float(np.median([scores.dice for scores in ill])) if ill else None,
                "Surface Dice": _mean([scores.surface_dice for scores in ill]),
                "False positive, mL": _mean([scores.false_positive_ml for scores in everyone]),
                "False negative, mL": _mean([scores.false_negative_ml for scores in ill]),
                "Lesions found": _found(ill) if ill else None,
                "Without tumour, mL": _mean([scores.volume_ml for scores in well]),
            }


def differences(evaluation: Evaluation) -> Iterator[Row]:
    for group, results in evaluation.groups().items():
        ill = [result.scores for result in results if result.case.tumour_ml]
        for method, other in _COMPARED if ill else ():
            gains = [scores[method].dice - scores[other].dice for scores in ill]
            yield {
                "Cases": group,
                "Method": method,
                "Against": other,
                "Gain in Dice": _mean_with_interval(gains),
                "Better in": sum(gain > 0 for gain in gains),
                "Worse in": sum(gain < 0 for gain in gains),
            }


def agreement(evaluation: Evaluation) -> Iterator[Row]:
    for group, results in evaluation.groups().items():
        marker, cut_off = MARKERS[results[0].case.tracer]
        for method in Method:
            true, measured = marker_values(results, method)
            everyone = [result.scores[method] for result in results]
            errors = measured - true
            reach = 1.96 * errors.std(ddof=1) if len(errors) > 1 else None
            yield {
                "Cases": group,
                "Method": method,
                "Median SUVmean ratio": _median([scores.suv_mean_ratio for scores in everyone]),
                "Median volume ratio": _median([scores.volume_ratio for scores in everyone]),
                "Marker": marker,
                "Bias": float(errors.mean()),
                "Lower limit": None if reach is None else float(errors.mean() - reach),
                "Upper limit": None if reach is None else float(errors.mean() + reach),
                "Same side of the cut-off": float(
                    np.mean((true >= cut_off) == (measured >= cut_off))
                ),
            }


def cases(evaluation: Evaluation) -> Iterator[Row]:
    for result in evaluation.results:
        for method, scores in result.scores.items():
            yield {
                "Case": result.case.name,
                "Method": method,
                "Tracer": result.case.tracer.upper(),
                "Trained on": "yes" if result.seen else "no",
                "Threshold": result.case.threshold_suv,
                "Dice": scores.dice,
                "Surface Dice": scores.surface_dice,
                "False positive, mL": scores.false_positive_ml,
                "False negative, mL": scores.false_negative_ml,
                "Volume, mL": scores.volume_ml,
                "True volume, mL": scores.true_volume_ml,
                "Volume ratio": scores.volume_ratio,
                "SUVmean": scores.suv_mean,
                "True SUVmean": scores.true_suv_mean,
                "SUVmean ratio": scores.suv_mean_ratio,
                "Lesions found": scores.lesions_found,
                "True lesions": scores.true_lesions,
            }


def marker_values(results: Sequence[Result], method: Method) -> np.typing.NDArray[np.float64]:
    """The true and the measured marker of each case, as two rows."""
    scores = [result.scores[method] for result in results]
    if results[0].case.tracer is Tracer.PSMA:
        return np.transpose([(each.true_suv_mean, each.suv_mean) for each in scores])
    return np.transpose([(each.true_volume_ml, each.volume_ml) for each in scores])


def _found(scores: Sequence[Scores]) -> float:
    return sum(each.lesions_found for each in scores) / sum(each.true_lesions for each in scores)


def _mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None


def _median(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.median(known)) if known else None


def _mean_with_interval(values: Sequence[float]) -> Estimate | float | None:
    """A percentile bootstrap. One case gives no interval."""
    if len(values) < 2:
        return _mean(values)
    means = np.random.default_rng(0).choice(values, (RESAMPLES, len(values))).mean(axis=1)
    low, high = np.percentile(means, (2.5, 97.5))
    return Estimate(value=float(np.mean(values)), low=low, high=high)
