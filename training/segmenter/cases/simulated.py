"""A simulated scan in the DEEP-PSMA layout."""

from pathlib import Path

from petpacs.config.simulator import SIMULATOR_MODEL_NAME
from petpacs.config.tracer import Tracer
from petpacs.training.segmenter.cases import layout
from petpacs.training.simulator.scan import SimulatedScan, Tissue
from petpacs.worker.images.nifti import write_nifti
from petpacs.worker.measurements.liver import find_liver_reference
from petpacs.worker.segmentation.manifest import USUAL_THRESHOLDS


def write_case(scan: SimulatedScan, patient_folder: Path) -> None:
    """The FDG threshold comes from the true liver, or is fixed where tumour leaves no room."""
    threshold_suv = float(USUAL_THRESHOLDS[scan.tracer])
    liver = scan.tissues.holding(scan.tissues.voxels == Tissue.LIVER)
    if scan.tracer is Tracer.FDG and (reference := find_liver_reference(scan.suv, liver)):
        threshold_suv = round(reference.threshold_suv, 3)
    folder = patient_folder / scan.tracer.upper()
    volumes = {
        layout.PET: scan.suv,
        layout.CT: scan.ct_hu and scan.ct_hu.holding(scan.ct_hu.voxels.round().astype("int16")),
        layout.TUMOUR: scan.lesions_over(threshold_suv),
    }
    for stem, volume in volumes.items():
        if volume:
            write_nifti(volume, folder / f"{stem}.nii.gz", SIMULATOR_MODEL_NAME)
    stated = layout.ThresholdFile(suv_threshold=threshold_suv)
    (folder / layout.THRESHOLD_FILE).write_text(stated.model_dump_json() + "\n")
