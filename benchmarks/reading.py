"""Times the way from a DICOM folder to a volume, beside SimpleITK's series reader and z-rad.

Times are the best of several runs, in seconds of CPU, with the files in the page cache. SimpleITK
only sorts and decodes: it computes no SUV, and leaves the CT on its own grid. z-rad is timed if
it can be imported: `pip install --no-deps z-rad` adds it without changing another package.
"""

import platform
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK
import typer

from petpacs.config.selection import SelectionSettings
from petpacs.plugin.selection.folder import read_folder
from petpacs.plugin.selection.select import select_pet
from petpacs.worker.images.ct import read_ct
from petpacs.worker.images.pet import read_pet
from tests.support.real_data import real_data_folder


def _our_suv(folder):
    series, _ = select_pet(read_folder(folder), SelectionSettings())
    return read_pet([Path(key) for key in series.image_keys]).suv


def _our_ct(folder, grid):
    return read_ct([Path(header.key) for header in read_folder(folder)], grid)


def _simpleitk(folder):
    return SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def _zrad(folder):
    from zrad.image import Image

    return Image.from_dicom(folder, "PET").array


def _pydicom_headers(folder):
    return [pydicom.dcmread(path, stop_before_pixels=True) for path in folder.iterdir()]


def _compare(title, ours, peers, repeats):
    """The runs take turns, so that a busy machine slows all of them alike."""
    seconds = {name: [] for name in ("petpacs", *peers)}
    for _ in range(repeats):
        for name, work in {"petpacs": ours, **peers}.items():
            started = time.process_time()
            work()
            seconds[name].append(time.process_time() - started)
    best = {name: min(times) for name, times in seconds.items()}
    typer.echo(f"{title}\n  {'petpacs':<12}{best['petpacs']:6.2f} s")
    for name in peers:
        ratio = best[name] / best["petpacs"]
        typer.echo(f"  {name:<12}{best[name]:6.2f} s   petpacs is {ratio:.1f} times as fast")


def main(repeats: int = 5) -> None:
    scan = real_data_folder("ccth-cervix")
    pet, ct = scan / "PET_images", scan / "CT_images"
    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)
    SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    typer.echo(f"{platform.machine()}, Python {platform.python_version()}, ccth-cervix")

    suv = _our_suv(pet)
    peers = {"SimpleITK": lambda: _simpleitk(pet)}
    if find_spec("zrad"):
        peers["z-rad"] = lambda: _zrad(pet)
        difference = np.abs(_zrad(pet) - suv.voxels).max()
        typer.echo(f"z-rad's SUVs differ from ours by at most {difference:.1g}")
    else:
        typer.echo("z-rad is not installed, so it is not timed")
    _compare("PET folder to SUV", lambda: _our_suv(pet), peers, repeats)
    peers = {"SimpleITK": lambda: _simpleitk(ct)}
    _compare("CT folder to HU on the PET's grid", lambda: _our_ct(ct, suv.grid), peers, repeats)
    peers = {"pydicom": lambda: _pydicom_headers(pet)}
    _compare("The PET's headers alone", lambda: read_folder(pet), peers, repeats)


if __name__ == "__main__":
    typer.run(main)
