import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import SimpleITK
from pydicom import uid

from petpacs.config.errors import RefusedError
from petpacs.config.selection import SelectionSettings
from petpacs.plugin.selection.folder import read_folder
from petpacs.plugin.selection.select import select
from petpacs.worker.images.ct import CtSeries, read_ct
from petpacs.worker.images.volume import Grid, Volume
from tests.support.encodings import multi_frame
from tests.support.encodings.syntaxes import save
from tests.worker.images.scans import ct_images, hu_at, pet_images, restacked, saved, turned

TARGET = Grid.axial((30, 9, 8), (3.3, 4.1, 4.1), origin_mm=(-15, -17, -48))
FINE = Grid.axial((101, 50, 60), (2, 3, 2.5), origin_mm=(-75, -75, -100))


def ramp_images(grid):
    return restacked(ct_images()[0], Volume(hu_at(grid), grid))


@pytest.mark.parametrize(
    "grid",
    [
        FINE,
        turned(FINE, (20, -10, 30)),
        turned(FINE, (180, 0, 0)),
        Grid(FINE.shape, FINE.origin_mm, np.array([[0, 0, 2], [0, 2.8, -1], [2.5, 0, 0]])),
    ],
    ids=["axial", "oblique", "feet first", "gantry tilt"],
)
def test_values_land_where_they_were_measured(grid, tmp_path):
    ct = read_ct(saved(ramp_images(grid), tmp_path), TARGET)
    np.testing.assert_allclose(ct.voxels, hu_at(TARGET), atol=0.51)


def test_mixed_steps_are_read_from_their_true_positions(tmp_path):
    images = ramp_images(FINE)
    mixed = images[:40:4] + images[40:55] + images[55::3]
    ct = read_ct(saved(mixed[::-1], tmp_path), TARGET)
    np.testing.assert_allclose(ct.voxels, hu_at(TARGET), atol=0.51)


def test_what_the_ct_does_not_cover_is_air(tmp_path):
    hu = read_ct(saved(ramp_images(FINE)[:51], tmp_path), TARGET).voxels
    np.testing.assert_allclose(hu[:15], hu_at(TARGET)[:15], atol=0.51)
    assert (hu[15:] == -1000).all()


@pytest.mark.parametrize(
    ("packaging", "syntax"),
    [
        (multi_frame.converted_by_highdicom, "big endian"),
        (multi_frame.converted_by_pixelmed, "RLE"),
        (multi_frame.enhanced, "JPEG-LS"),
        (multi_frame.concatenated, "JPEG lossless"),
    ],
)
def test_a_multi_frame_ct_is_paired_and_read(packaging, syntax, tmp_path):
    save(packaging(ct_images()), tmp_path / "ct", syntax)
    saved(pet_images(), tmp_path / "pet")
    (chosen,) = select(read_folder(tmp_path), SelectionSettings())
    assert (chosen.ct.slice_count, chosen.warnings) == (12, ())
    hu = read_ct([Path(key) for key in chosen.ct.image_keys], TARGET).voxels
    np.testing.assert_allclose(hu, hu_at(TARGET), atol=0.51)


def test_single_planes_get_the_values_of_their_places(tmp_path):
    planes = [
        Grid.axial((1, 20, 20), (1, 0.7, 0.7), origin_mm=(-5, -5, 85.3)),
        Grid.axial((60, 1, 20), (1.3, 1, 0.7), origin_mm=(-5, 11.1, -90)),
        Grid.axial((1, 20, 20), (1, 0.7, 0.7), origin_mm=(-5, -5, 14)),
    ]
    volumes = CtSeries(saved(ramp_images(FINE), tmp_path)).on_each(planes)
    for plane, hu in zip(planes, volumes, strict=True):
        np.testing.assert_allclose(hu.voxels, hu_at(plane), atol=0.51)


def test_a_deflated_series_is_not_held_in_memory(tmp_path):
    images = ramp_images(Grid.axial((12, 512, 512), (5, 1, 1)))
    for number, image in enumerate(images):
        image.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
        image.PixelData = bytes(len(image.PixelData))
        image.save_as(tmp_path / str(number), enforce_file_format=True)
    tracemalloc.start()
    series = CtSeries(list(tmp_path.iterdir()))
    (hu,) = series.on_each([Grid.axial((12, 2, 2), (5, 1, 1))])
    held_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert not hu.voxels.any()
    assert held_bytes < 3 * len(images[0].PixelData)


def test_a_large_slice_that_is_cut_short_is_refused(tmp_path):
    paths = saved(ramp_images(Grid.axial((3, 512, 512), (5, 1, 1))), tmp_path)
    paths[1].write_bytes(paths[1].read_bytes()[:-1000])
    with pytest.raises(RefusedError, match='file of instance "2" is cut short'):
        read_ct(paths, TARGET)


def test_a_real_ct_agrees_with_simpleitk(real_data):
    paths = sorted((real_data("ccth-cervix") / "CT_images").iterdir())[100:170]
    grid = Grid.axial((50, 128, 128), (3.27, 5.47, 5.47), origin_mm=(-347.3, -347.3, 255))
    reference = SimpleITK.Image((128, 128, 50), SimpleITK.sitkFloat32)
    reference.SetOrigin(grid.origin_mm.tolist())
    reference.SetSpacing(grid.spacing_mm[::-1].tolist())
    source = SimpleITK.Maximum(SimpleITK.ReadImage(paths[::-1], SimpleITK.sitkFloat32), -1024)
    expected = SimpleITK.Resample(source, reference, defaultPixelValue=-1000)
    hu = read_ct(paths, grid).voxels
    np.testing.assert_allclose(hu, SimpleITK.GetArrayViewFromImage(expected), atol=0.05)
    assert hu.max() > 1000
