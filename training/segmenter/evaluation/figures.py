"""The report's figures."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from petpacs.config.tracer import Tracer
from petpacs.training.segmenter.evaluation.evaluate import Method, Result
from petpacs.training.segmenter.evaluation.mips import Projection, Verdict
from petpacs.training.segmenter.evaluation.tables import MARKERS, marker_values

_GREEN, _ORANGE, _BLUE = "#009e73", "#d55e00", "#0072b2"
_VERDICTS = {"not tumour": _ORANGE, "missed": _BLUE, "found": _GREEN}
_BLACK_AT_THRESHOLDS = 2.5
_WORST_SHOWN, _OTHERS_SHOWN = 3, 3


def overview(results: Sequence[Result]) -> Figure:
    figure = Figure((12, 3.9), layout="constrained")
    dice, marker = figure.subplots(1, 2, width_ratios=(1.7, 1))
    ill = [result for result in results if result.case.tumour_ml]
    values = np.reshape([[r.scores[m].dice for r in ill] for m in Method], (len(Method), -1))
    dice.plot(values, "o-", color=_BLUE, alpha=0.3, linewidth=0.6, markersize=3.5, clip_on=False)
    if ill:
        dice.plot(values.mean(axis=1), "_", color="black", markersize=36, mew=2, label="mean")
        dice.legend(frameon=False, loc="upper left", markerscale=0.5)
    dice.set_xticks(range(len(Method)), list(Method))
    dice.set(ylabel="Dice of each case with tumour", ylim=(0, 1), xlim=(-0.4, len(Method) - 0.6))

    tracer = results[0].case.tracer
    name, cut_off = MARKERS[tracer]
    top = 1.5 * cut_off
    for method, style in {Method.THRESHOLD: ("x", "0.6"), Method.REFINED: ("o", _BLUE)}.items():
        pairs = marker_values(results, method)
        marker.plot(*pairs, style[0], color=style[1], markersize=4, label=method, clip_on=False)
        top = max(top, 1.08 * pairs.max())
    marker.plot((0, top), (0, top), color="0.8", linewidth=1, zorder=0)
    for line in (marker.axhline, marker.axvline):
        line(cut_off, color="0.8", linewidth=1, linestyle=":", zorder=0)
    scale = "symlog" if tracer is Tracer.FDG else "linear"
    marker.set(xscale=scale, yscale=scale, xlim=(0, top), ylim=(0, top), box_aspect=1)
    for axis in (marker.xaxis, marker.yaxis):
        axis.set_major_formatter("{x:g}")
    marker.set(xlabel=f"{name}: true", ylabel=f"{name}: measured")
    marker.legend(frameon=False, loc="lower right", fontsize=9)
    return figure


def chosen_for_gallery(results: Sequence[Result]) -> list[Result]:
    """By rank alone: the worst, some spread up to the best, and the worst without tumour."""
    ill = sorted(
        (result for result in results if result.case.tumour_ml),
        key=lambda result: result.scores[Method.REFINED].dice,
    )
    well = sorted(
        (result for result in results if not result.case.tumour_ml),
        key=lambda result: result.scores[Method.REFINED].volume_ml,
    )
    rest = ill[_WORST_SHOWN:]
    parts = np.array_split(range(len(rest)), _OTHERS_SHOWN)
    return [*ill[:_WORST_SHOWN], *(rest[part[-1]] for part in parts if len(part)), *well[-1:]]


def case_mips(result: Result) -> Figure:
    figure = Figure((12, 5.4), layout="constrained")
    panels = [(result.mips.anterior, method) for method in Method]
    panels.append((result.mips.lateral, Method.REFINED))
    widths = [np.divide(*projection.mip.size_mm[::-1]) for projection, _ in panels]
    for axes, panel in zip(
        figure.subplots(1, len(panels), width_ratios=widths), panels, strict=True
    ):
        _draw(axes, *panel, result)
    keys = [Patch(color=colour, label=label) for label, colour in _VERDICTS.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return figure


def _draw(axes: Axes, projection: Projection, method: Method, result: Result) -> None:
    mip, scores = projection.mip, result.scores[method]
    aspect = float(np.divide(*mip.pixel_mm))
    black_suv = _BLACK_AT_THRESHOLDS * result.case.threshold_suv
    axes.imshow(mip.suv, "gray_r", vmin=0, vmax=black_suv, aspect=aspect, interpolation="bilinear")
    axes.imshow(
        np.ma.masked_equal(projection.verdicts[list(Method).index(method)], Verdict.NONE),
        ListedColormap(list(_VERDICTS.values())),
        vmin=Verdict.FALSE,
        vmax=Verdict.FOUND,
        aspect=aspect,
        alpha=0.85,
        interpolation="nearest",
    )
    for place, mark in zip((0.03, 0.97), mip.view.side_marks, strict=True):
        axes.text(place, 0.97, mark, transform=axes.transAxes, ha="center", color="0.4")
    axes.set_title(f"{method}\nDice {scores.dice:.2f}, {scores.volume_ml:.1f} mL", fontsize=10)
    axes.set_axis_off()
