"""The summary. Many PACS show nothing else, so every number that matters is on it."""

from collections.abc import Sequence

from PIL import Image

from petpacs.config.tracer import Tracer
from petpacs.dicom_sr import palette, wording
from petpacs.dicom_sr.findings import Findings, Lesion, SeriesUsed
from petpacs.dicom_sr.main_lesions import main_lesions
from petpacs.dicom_sr.subtype.record import SubtypeAssessed, SubtypeNotAssessed
from petpacs.dicom_sr.subtype.wording import TITLE, all_cautions, describe_step
from petpacs.worker.pictures import blocks
from petpacs.worker.pictures.blocks import Column, Style, section, side_by_side, stack, text
from petpacs.worker.pictures.furniture import GAP_PX, PANEL_PX, SIDEBAR_PX, WIDTH_PX, figure, page
from petpacs.worker.pictures.panel import (
    BLACK_SUV,
    Group,
    KeyEntry,
    draw_panel,
    lesion_badge,
    lesion_key,
)
from petpacs.worker.pictures.plate import Mark, Plate
from petpacs.worker.pictures.scene import Scene

_THIRD_PX = (PANEL_PX + GAP_PX) // 3
_ROOM_FOR_SUBTYPE_PX = 150
_NOT_RECORDED = "not recorded"


def draw_summary(findings: Findings, scene: Scene) -> Image.Image:
    listed = main_lesions(findings.lesions)
    warnings = [blocks.warning(words, PANEL_PX) for words in findings.warnings]
    main = stack([_pictures(findings, scene, listed), *warnings, _scan(findings)], gap_px=16)
    sidebar = stack([_lesion_table(findings, listed), _other_measurements(findings)], gap_px=20)
    if main.height < sidebar.height + _ROOM_FOR_SUBTYPE_PX:
        main = stack([main, _subtype(findings.subtype, PANEL_PX)], gap_px=16)
    else:
        sidebar = stack([sidebar, _subtype(findings.subtype, SIDEBAR_PX)], gap_px=20)
    columns = side_by_side([main, sidebar], GAP_PX)
    replaced = map(wording.describe_superseded, findings.supersedes)
    content = [
        *(blocks.warning(words, WIDTH_PX) for words in replaced),
        _headline(findings),
        columns,
    ]
    return page(f"{findings.tracer.name} PET tumour burden", findings, content)


def _headline(findings: Findings) -> Image.Image:
    total = findings.total
    up_to = more = ""
    if total.uncertain_count:
        up_to_ml = figure(total.volume_ml + total.uncertain_volume_ml, "mL")
        up_to, more = f"up to {up_to_ml} with uncertain", f"and {total.uncertain_count} uncertain"
    uptake_name = wording.total_uptake_name(findings.tracer)
    tiles = [
        ("Total tumour volume", figure(total.volume_ml, "mL"), up_to, _THIRD_PX),
        (uptake_name, figure(total.total_uptake_g, "g"), "", _THIRD_PX),
        ("Lesions", str(total.lesion_count or wording.NONE_SEGMENTED), more, _THIRD_PX),
        ("Highest SUVmax", figure(total.suv_max), "", SIDEBAR_PX // 2),
        ("Highest SUVpeak", figure(total.suv_peak), "", SIDEBAR_PX // 2),
    ]
    return side_by_side(
        stack(
            [
                text(name, blocks.NOTE, width_px),
                text(value, Style(46, bold=True), width_px),
                text(note, blocks.BODY, width_px),
            ]
        )
        for name, value, note, width_px in tiles
    )


def _pictures(findings: Findings, scene: Scene, listed: Sequence[Lesion]) -> Image.Image:
    marks, key = [], []
    for uncertain in (False, True):
        if unlisted := _unlisted(findings, listed, uncertain):
            marks.append(Mark(scene.positions_of(unlisted), lesion_key(uncertain).colour))
        if any(lesion.uncertain == uncertain for lesion in listed):
            key.append(lesion_key(uncertain))
    marks += [
        Mark(
            scene.positions_of([lesion]), lesion_key(lesion.uncertain).colour, lesion_badge(lesion)
        )
        for lesion in reversed(listed)
    ]
    if findings.liver:
        key.append(KeyEntry("Liver reference", palette.LIVER))
    black_suv = BLACK_SUV[findings.tracer]
    clean = [Plate(mip, black_suv) for mip in scene.mips]
    outlined = [Plate(mip, black_suv, marks, findings.liver) for mip in scene.mips]
    return draw_panel([Group("MIP", clean), Group("Segmented", outlined)], key)


def _unlisted(findings: Findings, listed: Sequence[Lesion], uncertain: bool) -> list[Lesion]:
    numbers = {lesion.number for lesion in listed}
    return [r for r in findings.lesions if r.uncertain == uncertain and r.number not in numbers]


def _lesion_table(findings: Findings, listed: Sequence[Lesion]) -> Image.Image:
    columns = [
        Column("No.", 70, is_number=False),
        Column("mL", 82),
        Column("SUVmax", 102),
        Column("peak", 86),
        Column("mean", 86),
        Column("TLG, g" if findings.tracer is Tracer.FDG else "TL-PSMA", 114),
        Column("Slice", 80),
    ]
    sections = []
    for uncertain, heading in ((False, "Lesions"), (True, "Uncertain uptake, not in the totals")):
        rows = [_row(lesion) for lesion in listed if lesion.uncertain == uncertain]
        parts = [blocks.table(columns, rows)] if rows else []
        if rest := _unlisted(findings, listed, uncertain):
            volume = figure(sum(lesion.volume_ml for lesion in rest), "mL")
            hottest = figure(max(lesion.suv_max for lesion in rest))
            words = f"and {len(rest)} more: {volume}, SUVmax up to {hottest}"
            parts.append(text(words, blocks.NOTE, SIDEBAR_PX))
        if not rows and not uncertain:
            words = f"{wording.NONE_SEGMENTED.capitalize()}. This does not rule out disease."
            parts.append(text(words, blocks.BODY, SIDEBAR_PX))
        if parts:
            sections.append(section(heading, *parts))
    return stack(sections, gap_px=14)


def _row(lesion: Lesion) -> list[str | Image.Image]:
    suvs = (lesion.suv_max, lesion.suv_peak, lesion.suv_mean)
    figures = map(figure, (lesion.volume_ml, *suvs, lesion.total_uptake_g))
    return [lesion_badge(lesion), *figures, str(lesion.slice_number)]


def _other_measurements(findings: Findings) -> Image.Image:
    total, liver = findings.total, findings.liver
    liver_suv = f"{liver.suv_mean:.2f} ± {liver.suv_sd:.2f}" if liver else "no reference found"
    measured = [
        ("Highest peak / liver", total.lesion_to_liver_ratio, "", 1),
        ("Tumour SUVmean", total.suv_mean, "", 1),
        ("Dmax", total.dmax_mm, "mm", 0),
        ("Dmax from largest", total.dmax_bulk_mm, "mm", 0),
        ("SDmax", total.sdmax_per_m, "m⁻¹", 2),
        ("Excluded as physiological", total.physiological_volume_ml, "mL", 1),
    ]
    pairs = [("Liver SUVmean ± SD", liver_suv)] + [
        (name, figure(value, unit, decimals))
        for name, value, unit, decimals in measured
        if value is not None
    ]
    parts = [blocks.facts(pairs, SIDEBAR_PX // 2, SIDEBAR_PX)]
    if findings.physiological:
        advice = "Check the page of excluded uptake for missed lesions."
        parts.append(text(advice, blocks.NOTE, SIDEBAR_PX))
    return section("Other measurements", *parts)


def _subtype(subtype: SubtypeAssessed | SubtypeNotAssessed, width_px: int) -> Image.Image:
    if isinstance(subtype, SubtypeNotAssessed):
        lines = [f"Not assessed. {subtype.reason}"]
        notes = [*filter(None, [subtype.remedy]), *subtype.problems]
    else:
        lines = [describe_step(result) for result in subtype.steps]
        notes = [*all_cautions(subtype), "Read it with the page of the subtype."]
    return section(
        TITLE,
        *(text(line, blocks.BODY, width_px) for line in lines),
        text(" ".join(notes), blocks.NOTE, width_px),
    )


def _scan(findings: Findings) -> Image.Image:
    pet = findings.pet
    injection = [
        ("Weight", figure(pet.weight_kg, "kg", 1, _NOT_RECORDED)),
        ("Dose", figure(pet.dose_mbq, "MBq", 0, _NOT_RECORDED)),
        ("Uptake time", figure(pet.uptake_time_min, "min", 0, _NOT_RECORDED)),
    ]
    series = [
        ("Tracer", f"{findings.tracer.name} ({findings.tracer_source})"),
        ("PET", _describe_series(pet)),
        ("CT", _describe_series(findings.ct) if findings.ct else "none"),
    ]
    columns = [
        blocks.facts(injection, 160, _THIRD_PX),
        blocks.facts(series, 90, PANEL_PX - _THIRD_PX),
    ]
    return section("Scan", side_by_side(columns))


def _describe_series(series: SeriesUsed) -> str:
    return f"{series.description or 'no description'}, {series.slice_count} slices"
