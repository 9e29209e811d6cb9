"""The sentences and names that every output shares, pictures included."""

from petpacs.config.output import EarlierResult
from petpacs.config.tracer import Tracer
from petpacs.dicom_sr.findings import Findings, Lesion, ModelUsed

UNREVIEWED = "AI result, not reviewed"
INTENDED_USE = "For research use only. Not a medical device."
NOT_PROCESSED = "NOT PROCESSED"
NONE_SEGMENTED = "none segmented"
"""Stands where lesions would. Never "normal": a model can miss disease."""


def describe_model(model: ModelUsed) -> str:
    trained_on = model.trained_on.rstrip(".")
    return f"{model.name} {model.version} ({model.role}). Trained on: {trained_on}."


def name_lesion(lesion: Lesion) -> str:
    return f"{'Uncertain uptake' if lesion.uncertain else 'Lesion'} {lesion.number}"


def describe_superseded(earlier: EarlierResult) -> str:
    """In local time, as a PACS lists the earlier series."""
    what = f"{NOT_PROCESSED} notice" if earlier.refused else "result"
    when = f"{earlier.made_at.astimezone():%Y-%m-%d %H:%M %Z}"
    return f"This replaces the {what} of {when}. Disregard that one."


def describe_threshold(findings: Findings) -> str:
    return f"SUV {findings.threshold_suv:.2f} ({findings.threshold_rule})"


def total_uptake_name(tracer: Tracer) -> str:
    """The name of volume x SUVmean, which is glycolysis only for FDG."""
    return "Total lesion glycolysis" if tracer is Tracer.FDG else "Total-lesion PSMA"
