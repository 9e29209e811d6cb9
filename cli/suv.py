"""`petpacs suv`."""

from pathlib import Path
from typing import Annotated

import typer


def suv(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="One study's DICOM files, at any depth.")
    ],
    out: Annotated[Path, typer.Argument(metavar="OUT.nii.gz", help="The file to write.")],
) -> None:
    """Write a PET series as body-weight SUV, on its own grid."""
    from petpacs.config.selection import SelectionSettings
    from petpacs.config.selection.attributes import quoted, text
    from petpacs.config.simulator import SIMULATOR_MODEL_NAME
    from petpacs.plugin.selection.folder import read_folder
    from petpacs.plugin.selection.select import select_pet
    from petpacs.worker.images.nifti import check_nifti_name, write_nifti
    from petpacs.worker.images.pet import read_pet

    check_nifti_name(out)
    series, warnings = select_pet(read_folder(folder, warn=_warn), SelectionSettings())
    pet = read_pet([Path(key) for key in series.image_keys])
    # The mark goes along, so that a model trained on this file is known to be a simulated one.
    simulated = text(pet.sources[0], "ManufacturerModelName") == SIMULATOR_MODEL_NAME
    write_nifti(pet.suv, out, SIMULATOR_MODEL_NAME if simulated else "")
    for warning in (*warnings, *pet.warnings):
        _warn(warning)
    typer.echo(
        f"Wrote {out}: series {quoted(series.description)}, {pet.series.slice_count} slices, "
        f"SUVmax {pet.suv.voxels.max():.2f}."
    )


def _warn(warning: str) -> None:
    typer.echo(f"Warning: {warning}", err=True)
