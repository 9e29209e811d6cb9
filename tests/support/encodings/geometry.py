"""A series cut into slices another way, by SimpleITK."""

import numpy as np
import SimpleITK
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, generate_uid


def as_volume(slices):
    """The stored values of axial slices on one scale, and a header that goes with them."""
    slices = sorted(slices, key=lambda each: each.ImagePositionPatient[2])
    header = joined(min(slices, key=lambda each: each.AcquisitionTime))
    slope = max(float(each.RescaleSlope) for each in slices)
    stored = np.rint([each.pixel_array * (each.RescaleSlope / slope) for each in slices])
    header.add_new("RescaleSlope", "DS", f"{slope:.8g}")
    volume = SimpleITK.GetImageFromArray(stored.astype(np.int16))
    origin, last = (each.ImagePositionPatient for each in (slices[0], slices[-1]))
    volume.SetOrigin(list(origin))
    volume.SetSpacing([*header.PixelSpacing[::-1], (last[2] - origin[2]) / (len(slices) - 1)])
    return volume, header


def as_slices(volume, header, orientation, rotation):
    """Columns, rows and instance numbers run toward the three letters of `orientation`.

    The patient is then turned by `rotation`, about the origin of the coordinates.
    """
    volume = SimpleITK.DICOMOrient(volume, orientation)
    directions = rotation.apply(np.reshape(volume.GetDirection(), (3, 3)).T)
    width_mm, height_mm, thickness_mm = volume.GetSpacing()
    slices = []
    for index, stored in enumerate(SimpleITK.GetArrayFromImage(volume)):
        position_mm = rotation.apply(volume.TransformIndexToPhysicalPoint((0, 0, index)))
        own = item(
            SOPInstanceUID=generate_uid(entropy_srcs=[header.SOPInstanceUID, str(index)]),
            InstanceNumber=index + 1,
            NumberOfSlices=volume.GetDepth(),
            Rows=stored.shape[0],
            Columns=stored.shape[1],
            PixelRepresentation=1,
            PixelSpacing=decimals([height_mm, width_mm]),
            SliceThickness=decimals([thickness_mm]),
            ImageOrientationPatient=decimals(directions[:2].ravel()),
            ImagePositionPatient=decimals(position_mm),
        )
        own.add_new("PixelData", "OW", stored.astype("<i2").tobytes())
        slices.append(joined(header, own))
    return slices


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def joined(*parts):
    """Shares the parts' elements, so replace one rather than change its value."""
    dataset = Dataset({element.tag: element for part in parts for element in part})
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return dataset


def decimals(numbers):
    return [f"{number:.7f}" for number in numbers]
