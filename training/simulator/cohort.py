"""A simulated lymphoma cohort on disk, laid out as a hospital would lay out its own."""

from pathlib import Path

import pandas as pd

from petpacs.config.clinical.quantities import QUANTITIES
from petpacs.config.clinical.values import Variable
from petpacs.config.progress import Progress
from petpacs.config.simulator import SIMULATOR_MODEL_NAME
from petpacs.dicom_sr.subtype.steps import Step
from petpacs.training.simulator.dicom import write_dicom
from petpacs.training.simulator.lymphoma import LymphomaPatient, simulate_lymphoma
from petpacs.training.simulator.makers import HABITS
from petpacs.training.simulator.scanner import Spacing
from petpacs.training.simulator.subtypes import oracle_logit
from petpacs.worker.images.nifti import write_nifti

COHORT_FILE = "cohort.csv"
TRUTH_FILE = "truth.csv"


def write_cohort(
    out: Path, seeds: range, *, dicom: bool, spacing_mm: Spacing | None, progress: Progress
) -> None:
    """The truth holds each patient's hidden variables, and their best score for each step."""
    rows: list[dict[str, object]] = []
    truths: list[dict[str, object]] = []
    for seed in seeds:
        progress("Simulating", len(rows), len(seeds))
        patient = simulate_lymphoma(seed, spacing_mm=spacing_mm, with_ct=False)
        patient_id = f"{seed:05}"
        rows.append(
            {
                "patient_id": patient_id,
                "site": patient.hospital.name,
                "subtype": patient.diagnosis,
                "manufacturer": HABITS[patient.hospital.maker].manufacturer,
                **_write_images(patient, out, patient_id, dicom),
                **{_header(variable): value for variable, value in patient.values.items()},
            }
        )
        scores = {step.value: oracle_logit(patient.traits, step) for step in Step}
        traits = {trait.value: value for trait, value in patient.traits.items()}
        truths.append({"patient_id": patient_id, **scores, **traits})
    for name, table in ((COHORT_FILE, rows), (TRUTH_FILE, truths)):
        pd.DataFrame(table).to_csv(out / name, index=False, float_format="%g")


def _header(variable: Variable) -> str:
    return f"{variable} ({QUANTITIES[variable].unit})" if variable in QUANTITIES else variable.value


def _write_images(patient: LymphomaPatient, out: Path, name: str, dicom: bool) -> dict[str, str]:
    images, lesions = f"{name}/{'dicom' if dicom else 'suv.nii.gz'}", f"{name}/lesions.nii.gz"
    if dicom:
        write_dicom(patient.scan, out / images, patient.hospital.maker)
    else:
        write_nifti(patient.scan.suv, out / images, SIMULATOR_MODEL_NAME)
    write_nifti(patient.scan.lesions_over(2.5), out / lesions)
    return {"images": images, "lesions": lesions}
