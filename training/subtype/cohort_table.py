"""Who the patients are, and whether their groups differ."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import stats

from petpacs.config.clinical.quantities import LABELS, QUANTITIES
from petpacs.config.clinical.values import YES_OR_NO, Variable
from petpacs.training.report.table import Row, Table
from petpacs.training.subtype.cohort import Patient
from petpacs.worker.subtype.makers import maker_of


def cohort_table(groups: Mapping[str, Sequence[Patient]]) -> Table:
    groups = {title: group for title, group in groups.items() if group}
    rows: list[Row] = [{"Characteristic": "Patients", **{t: len(g) for t, g in groups.items()}}]
    facts = {title: [_categories(patient) for patient in group] for title, group in groups.items()}
    for label in ("Subtype", "Site", "Maker"):
        levels = {title: [each[label] for each in group] for title, group in facts.items()}
        # A table by subtype has nothing to learn from a row for each subtype.
        if any(set(group) != {title} for title, group in levels.items()):
            rows += _counts(label, levels, {})
    for variable in Variable:
        known = {
            title: [each.values[variable].value for each in group if variable in each.values]
            for title, group in groups.items()
        }
        missing = sum(map(len, groups.values())) - sum(map(len, known.values()))
        rows += _variable_rows(variable, known, {"Missing": missing})
    return Table(rows)


def maker_title(patient: Patient) -> str:
    return maker_of(patient.manufacturer) or "not stated"


def _categories(patient: Patient) -> dict[str, str]:
    return {"Subtype": patient.diagnosis, "Site": patient.site, "Maker": maker_title(patient)}


def _variable_rows(variable: Variable, known: Mapping[str, list[float]], more: Row) -> list[Row]:
    label = LABELS[variable]
    if variable not in QUANTITIES:
        words = {0.0: "no", 1.0: "yes"} if variable in YES_OR_NO else {}
        levels = {t: [words.get(v, f"{v:g}") for v in values] for t, values in known.items()}
        return list(_counts(label, levels, more))
    samples = {title: values for title, values in known.items() if len(values) > 1}
    comparable = len(samples) > 1 and any(np.ptp(values) for values in samples.values())
    unit = QUANTITIES[variable].unit
    return [
        {
            "Characteristic": f"{label} ({unit})" if unit else label,
            **{t: f"{np.mean(v):.1f} ± {np.std(v, ddof=1):.1f}" for t, v in samples.items()},
            "p": float(stats.f_oneway(*samples.values()).pvalue) if comparable else None,
            **more,
        }
    ]


def _counts(label: str, groups: Mapping[str, list[str]], more: Row) -> Iterator[Row]:
    counts = {title: Counter(group) for title, group in groups.items() if group}
    levels = sorted(set().union(*counts.values()))
    observed = [[count[level] for level in levels] for count in counts.values()]
    comparable = len(levels) > 1 and len(counts) > 1
    first = {"p": float(stats.chi2_contingency(observed).pvalue) if comparable else None, **more}
    for level in ["yes"] if levels == ["no", "yes"] else levels:
        cells = {
            t: f"{each[level]} ({each[level] / each.total():.0%})" for t, each in counts.items()
        }
        yield {"Characteristic": f"{label}: {level}", **cells, **first}
        first = {}
