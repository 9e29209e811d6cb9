"""`petpacs simulate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, echo

from petpacs.cli.options import OrganMapsOption
from petpacs.config.errors import RefusedError
from petpacs.config.tracer import Tracer
from petpacs.training.simulator.makers import Maker


class Format(StrEnum):
    DICOM = "dicom"
    NIFTI = "nifti"
    DEEP_PSMA = "deep-psma"


def simulate(
    out: Annotated[
        Path, Argument(metavar="DIR", file_okay=False, help="Gets a subfolder for each patient.")
    ],
    tracer: Annotated[Tracer, Option(case_sensitive=False)] = Tracer.FDG,
    count: Annotated[int, Option(min=1, help="How many patients.")] = 1,
    seed: Annotated[int, Option(min=0, help="The first patient's; the next count up.")] = 0,
    lesions: Annotated[
        int | None, Option(min=0, max=2000, help="Tumours to plant.", show_default="at random")
    ] = None,
    file_format: Annotated[Format, Option("--format", case_sensitive=False)] = Format.DICOM,
    maker: Annotated[
        Maker | None, Option(case_sensitive=False, show_default="each in turn")
    ] = None,
    ct: Annotated[bool, Option(help="Whether there is a CT.")] = True,
    organ_maps: OrganMapsOption = None,
    voxel_mm: Annotated[
        float | None, Option(min=1.5, max=20, help="Coarse is quick.", show_default="a scanner's")
    ] = None,
    lymphoma_cohort: Annotated[
        bool,
        Option("--lymphoma-cohort", help="FDG PETs from six sites, with a table to train on."),
    ] = False,
) -> None:
    """Make whole-body patients whose lesions are known."""
    from petpacs.cli.terminal import progress_bar
    from petpacs.config.simulator import SIMULATOR_MODEL_NAME
    from petpacs.training.segmenter.cases.simulated import write_case
    from petpacs.training.simulator import patient
    from petpacs.training.simulator.dicom import write_dicom
    from petpacs.training.simulator.organs import find_organ_maps
    from petpacs.worker.images.nifti import write_nifti

    spacing_mm = (voxel_mm, voxel_mm, voxel_mm) if voxel_mm else None
    if lymphoma_cohort:
        if tracer is not Tracer.FDG or lesions is not None or maker or organ_maps:
            raise BadParameter("A lymphoma cohort has its own tracer, lesions, makers and organs.")
        if file_format is Format.DEEP_PSMA:
            raise BadParameter("A lymphoma cohort is written as dicom or nifti.")
        _simulate_cohort(out, range(seed, seed + count), file_format, spacing_mm)
        return

    maps = find_organ_maps(organ_maps) if organ_maps else []
    with progress_bar() as progress:
        for number in range(seed, seed + count):
            progress("Simulating", number - seed, count)
            scan = patient.simulate(
                number,
                tracer,
                spacing_mm=spacing_mm,
                lesion_count=lesions,
                with_ct=ct,
                organ_maps=maps,
            )
            folder = out / f"{tracer}-{number:04}"
            if folder.exists():
                raise RefusedError(f"{folder} exists already.", "Give another folder or seed.")
            folder.mkdir(parents=True)
            if file_format is Format.DEEP_PSMA:
                write_case(scan, folder)
                continue
            write_nifti(scan.tissues, folder / "tissues.nii.gz")
            if file_format is Format.DICOM:
                write_dicom(scan, folder / "dicom", maker or list(Maker)[number % len(Maker)])
            else:
                write_nifti(scan.suv, folder / "suv.nii.gz", SIMULATOR_MODEL_NAME)
                if scan.ct_hu is not None:
                    write_nifti(scan.ct_hu, folder / "ct.nii.gz", SIMULATOR_MODEL_NAME)
    echo(f"Wrote {count} simulated {tracer.upper()} patient{'s' * (count != 1)} in {out}.")


def _simulate_cohort(
    out: Path, seeds: range, file_format: Format, spacing_mm: tuple[float, float, float] | None
) -> None:
    from petpacs.cli.terminal import progress_bar
    from petpacs.training.simulator.cohort import COHORT_FILE, TRUTH_FILE, write_cohort

    if out.exists() and any(out.iterdir()):
        raise RefusedError(f"{out} is not empty.", "Give a new folder.")
    with progress_bar() as progress:
        dicom = file_format is Format.DICOM
        write_cohort(out, seeds, dicom=dicom, spacing_mm=spacing_mm, progress=progress)
    echo(f"Wrote a simulated cohort of {len(seeds)}: {out / COHORT_FILE} and {out / TRUTH_FILE}.")
