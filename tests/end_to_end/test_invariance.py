"""However a scan is encoded, it gives the same findings and the same voxels in its SEG.

Every second slice of the real scan is tried in one encoding. PETPACS_ALL_ENCODINGS=1 tries all of
it in every one.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from pydicom import dcmread
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from petpacs.config.analysis import AnalysisSettings
from petpacs.config.job import Job
from petpacs.config.selection import SelectionSettings
from petpacs.config.tracer import Tracer
from petpacs.dicom_sr.objects import build_objects
from petpacs.plugin.selection.folder import read_folder
from petpacs.plugin.selection.select import select
from petpacs.training.simulator.dicom import Maker, to_dicom
from petpacs.training.simulator.patient import simulate
from petpacs.worker.analysis import analyse
from petpacs.worker.models import Models
from tests.support.encodings import multi_frame
from tests.support.encodings.geometry import as_slices, as_volume
from tests.support.encodings.names import NAMES, give_name
from tests.support.encodings.syntaxes import SYNTAXES, save

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Encoding(NamedTuple):
    orientation: str
    """Where columns, rows and instance numbers run."""
    syntax: str
    name: str
    packaging: Callable = list
    tilt_degrees: tuple = (0, 0, 0)

    @property
    def rotation(self):
        return Rotation.from_euler("xyz", self.tilt_degrees, degrees=True)


PLAIN = Encoding("LPS", "explicit VR", "ASCII")
ENCODINGS = {
    "feet first": Encoding("RPI", "implicit VR", "Korean"),
    "prone": Encoding("RAS", "big endian", "Japanese", multi_frame.converted_by_pixelmed),
    "feet first and prone": Encoding("LAI", "deflate", "Latin-1", multi_frame.enhanced),
    "on the left side": Encoding("ALS", "RLE", "GB18030", multi_frame.converted_by_highdicom),
    "on the right side": Encoding("PRS", "JPEG lossless", "UTF-8", multi_frame.concatenated),
    "flipped columns": Encoding("RPS", "JPEG 2000", "GB 2312"),
    "numbered from the head": Encoding("LPI", "HTJ2K", "unescaped Korean"),
    "coronal": Encoding("LIP", "JPEG lossless SV1", "katakana"),
    "sagittal": Encoding("PIR", "JPEG-LS", "Latin-9", multi_frame.enhanced),
    "oblique": Encoding("LPS", "bare data set", "Cyrillic", multi_frame.enhanced, (12, -8, 17)),
}
IS_THOROUGH = bool(os.environ.get("PETPACS_ALL_ENCODINGS"))


class Patient:
    def __init__(self, images, models, folder):
        self._pet = as_volume([image for image in images if image.Modality == "PT"])
        self._models = models
        self.findings, self.voxels_mm = self.analysed(PLAIN, folder)

    def analysed(self, encoding, folder):
        """The findings, and the centres of each segment's voxels."""
        slices = as_slices(*self._pet, encoding.orientation, encoding.rotation)
        images = [give_name(each, NAMES[encoding.name]) for each in encoding.packaging(slices)]
        save(images, folder / "in", encoding.syntax)
        (examination,) = select(read_folder(folder / "in"), SelectionSettings())
        job = Job(id="1", examination=examination, settings=AnalysisSettings())
        analysis = analyse(job, Path, self._models)
        findings, pet = analysis.findings, analysis.pet
        objects = build_objects(job.id, findings, pet.sources, pet.as_stored(analysis.regions), {})

        for stem, dataset in objects.items():
            dataset.save_as(folder / stem, enforce_file_format=True)
            result = dcmread(folder / stem)
            assert str(result.PatientName) == NAMES[encoding.name].text
            assert result.PatientID == images[0].PatientID
        seg = dcmread(folder / "seg")
        assert_refers_to_its_sources(seg, images)
        return findings, segment_voxels_mm(seg)

    def assert_is_unchanged_by(self, encoding, folder):
        findings, voxels_mm = self.analysed(encoding, folder)
        back = encoding.rotation.inv()

        assert voxels_mm.keys() == self.voxels_mm.keys()
        for label, expected_mm in self.voxels_mm.items():
            distances_mm, nearest = KDTree(expected_mm).query(back.apply(voxels_mm[label]))
            assert sorted(nearest) == list(range(len(expected_mm)))
            assert distances_mm.max() < 0.01

        regions, expected = (
            each.lesions + each.physiological for each in (findings, self.findings)
        )
        for region, same in zip(regions, expected, strict=True):
            for key, value in region.model_dump(exclude={"slice_number"}).items():
                if key.endswith("_lps_mm"):
                    assert back.apply(value) == pytest.approx(getattr(same, key), abs=0.01)
                elif key == "organ":
                    assert value == same.organ
                else:
                    assert value == pytest.approx(getattr(same, key), rel=1e-5), key
        assert dict(findings.total) == pytest.approx(dict(self.findings.total), rel=1e-5)
        assert findings.liver.suv_mean == pytest.approx(self.findings.liver.suv_mean, rel=1e-5)
        assert findings.warnings == self.findings.warnings


def functional_group(image, index, keyword):
    if "PerFrameFunctionalGroupsSequence" not in image:
        return image
    own = image.PerFrameFunctionalGroupsSequence[index]
    return (own.get(keyword) or image.SharedFunctionalGroupsSequence[0][keyword])[0]


def corner_mm(image, index):
    return np.array(functional_group(image, index, "PlanePositionSequence").ImagePositionPatient)


def segment_voxels_mm(seg):
    found = {}
    for index, mask in enumerate(seg.pixel_array.reshape(-1, seg.Rows, seg.Columns)):
        cosines = functional_group(seg, index, "PlaneOrientationSequence").ImageOrientationPatient
        height_mm, width_mm = functional_group(seg, index, "PixelMeasuresSequence").PixelSpacing
        steps_mm = [np.multiply(cosines[3:], height_mm), np.multiply(cosines[:3], width_mm)]
        segment = functional_group(seg, index, "SegmentIdentificationSequence")
        label = seg.SegmentSequence[segment.ReferencedSegmentNumber - 1].SegmentLabel
        found.setdefault(label, []).extend(corner_mm(seg, index) + np.argwhere(mask) @ steps_mm)
    return {label: np.array(centres_mm) for label, centres_mm in found.items()}


def assert_refers_to_its_sources(seg, images):
    """Some viewers place a SEG's frame by the image that it names, and not by its position."""
    by_uid = {image.SOPInstanceUID: image for image in images}
    for index in range(seg.NumberOfFrames):
        (source,) = functional_group(seg, index, "DerivationImageSequence").SourceImageSequence
        image = by_uid[source.ReferencedSOPInstanceUID]
        frame = source.ReferencedFrameNumber - 1 if "NumberOfFrames" in image else 0
        assert corner_mm(seg, index) == pytest.approx(corner_mm(image, frame), abs=0.01)


@pytest.fixture(scope="module")
def models():
    return Models("cpu")


@pytest.fixture(scope="module")
def simulated(models, tmp_path_factory):
    # No two sides of a voxel are equal, so a swap of axes cannot go unseen.
    scan = simulate(5, Tracer.FDG, spacing_mm=(13, 10, 9), lesion_count=12, with_ct=False)
    patient = Patient(to_dicom(scan, Maker.GE), models, tmp_path_factory.mktemp("plain"))
    centres_mm = np.vstack(list(patient.voxels_mm.values()))
    indices = np.rint(scan.suv.grid.to_index(centres_mm)).astype(int)
    assert len(patient.findings.lesions) > 1
    assert scan.suv.voxels[*indices.T].min() > 3.99, "the SEG lies on the simulator's hot voxels"
    mirrored_mm, _ = KDTree(centres_mm).query(centres_mm * (-1, 1, 1))
    assert mirrored_mm.max() > 20, "the patient is asymmetric"
    return patient


@pytest.fixture(scope="module")
def real(models, real_data, tmp_path_factory):
    slices = [dcmread(path) for path in real_data("sts-001-raw").glob("image/*.dcm")]
    slices.sort(key=lambda each: each.ImagePositionPatient[2])
    patient = Patient(slices[:: 1 if IS_THOROUGH else 2], models, tmp_path_factory.mktemp("plain"))
    assert patient.findings.lesions[0].suv_max == pytest.approx(7.911, rel=0.1)
    return patient


def test_every_transfer_syntax_is_tried():
    assert {each.syntax for each in (PLAIN, *ENCODINGS.values())} == set(SYNTAXES)


@pytest.mark.parametrize("name", ENCODINGS)
def test_a_simulated_patient(simulated, name, tmp_path):
    simulated.assert_is_unchanged_by(ENCODINGS[name], tmp_path)


@pytest.mark.parametrize("name", ENCODINGS if IS_THOROUGH else ["sagittal"])
def test_a_real_patient(real, name, tmp_path):
    real.assert_is_unchanged_by(ENCODINGS[name], tmp_path)
