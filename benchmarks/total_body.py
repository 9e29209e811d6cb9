"""Shows how reading and measuring grow, up to a total-body PET of 440 x 440 x 2,000 voxels.

The PET is ccth-cervix, enlarged, and all its uptake over SUV 2.5 is measured as lesions.
Each size runs in a process of its own, so that its peak memory is its own.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pydicom
import typer

from petpacs.config.selection import SelectionSettings
from petpacs.plugin.selection.folder import read_folder
from petpacs.plugin.selection.select import select_pet
from petpacs.worker.images.pet import read_pet
from petpacs.worker.measurements.burden import measure
from petpacs.worker.segmentation.result import Segmentation
from tests.support.real_data import real_data_folder

SIDE, PIXEL_MM, STEP_MM = 440, 1.65, 1.0


def _write(folder, count):
    """The scan over and over, each of its slices three times."""
    sources = sorted(real_data_folder("ccth-cervix").glob("PET_images/1-*.dcm"))
    for first in range(0, count, 3):
        image = pydicom.dcmread(sources[-1 - first // 3 % len(sources)])
        nearest = np.arange(SIDE) * image.Rows // SIDE
        image.PixelData = image.pixel_array[nearest][:, nearest].tobytes()
        image.Rows = image.Columns = SIDE
        image.PixelSpacing, image.NumberOfSlices = [PIXEL_MM, PIXEL_MM], count
        for index in range(first, min(first + 3, count)):
            image.ImagePositionPatient = [0, 0, index * STEP_MM]
            image.save_as(folder / f"{index}.dcm")


def _read_and_measure(folder):
    started = time.process_time()
    series, _ = select_pet(read_folder(folder), SelectionSettings())
    pet = read_pet([Path(key) for key in series.image_keys])
    read = time.process_time()
    labels = pet.suv.holding((pet.suv.voxels >= 2.5).view(np.uint8))
    organs = pet.suv.holding(np.zeros(pet.suv.grid.shape, np.uint8))
    segmentation = Segmentation(labels, organs, (), 2.5, "fixed SUV", None, (), ())
    burden = measure(pet.suv, segmentation, pet.slice_numbers, None, None)
    pet.as_stored(burden.regions)
    peak_gib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return read - started, time.process_time() - read, peak_gib, len(burden.lesions)


def main() -> None:
    typer.echo("slices   reading  measuring  peak memory  lesions")
    for count in (200, 2000):
        with (
            TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, get_context("spawn")) as process,
        ):
            _write(Path(folder), count)
            work = process.submit(_read_and_measure, Path(folder))
            read_s, measure_s, peak_gib, lesions = work.result()
        typer.echo(f"{count:6}{read_s:8.1f} s{measure_s:9.1f} s{peak_gib:9.1f} GiB{lesions:9}")


if __name__ == "__main__":
    typer.run(main)
