import copy
from io import BytesIO

import pytest
from pydicom import Dataset, uid

from petpacs.config.job import Examination
from petpacs.config.selection import SelectionSettings, TracerRule
from petpacs.config.tracer import Tracer
from petpacs.plugin.selection.folder import read_folder
from petpacs.plugin.selection.header import read_header
from petpacs.plugin.selection.select import RefusedStudy, may_be_incomplete, select
from petpacs.plugin.selection.tracer import identify
from petpacs.training.simulator.dicom import Maker
from petpacs.worker.images.volume import Grid
from tests.support.encodings.multi_frame import enhanced
from tests.worker.images.scans import as_new_series, changed, ct_images, moved, pet_images

CORONAL = [1, 0, 0, 0, 0, -1]
UNNAMED = {"RadiopharmaceuticalCodeSequence": None, "Radiopharmaceutical": None}
ELSEWHERE = {"StudyInstanceUID": "1.2.3", "FrameOfReferenceUID": "1.2.4"}


def headers(images):
    found = []
    for number, image in enumerate(images):
        image.save_as(file := BytesIO())
        file.seek(0)
        found.append(read_header(file, key=str(number)))
    return found


def only(images, tracer=None, **settings):
    (entry,) = select(headers(images), SelectionSettings(**settings), tracer)
    return entry


def coded(value, scheme, meaning):
    return changed([Dataset()], CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)


def test_the_corrected_pet_and_its_own_ct_are_chosen_from_a_real_patient(real_data):
    (chosen,) = select(read_folder(real_data("nsclc-r01-005")), SelectionSettings())
    assert (chosen.pet.description, len(chosen.pet.image_keys)) == ("PET_BODY_CTAC", 10)
    assert chosen.ct.description == "CT Images"
    uncorrected, unrelated = chosen.skipped
    assert "PROPCNTS" in uncorrected.reason
    assert "another time" in unrelated.reason


def test_a_real_ct_from_another_study_is_paired_with_warnings(real_data):
    found = read_folder(real_data("ccth-cervix"))
    (chosen,) = select(found, SelectionSettings())
    assert (len(chosen.pet.image_keys), len(chosen.ct.image_keys)) == (234, 296)
    partial, other_frame = chosen.warnings
    assert "234 slices, but its Number of Slices is 263" in partial
    assert "another frame of reference" in other_frame
    assert may_be_incomplete(found)


@pytest.mark.parametrize("tracer", Tracer)
@pytest.mark.parametrize("maker", Maker)
def test_a_complete_study(maker, tracer):
    found = headers(pet_images(maker, tracer=tracer) + ct_images(maker, tracer=tracer))
    (chosen,) = select(found, SelectionSettings())
    assert (chosen.tracer, chosen.tracer_source) == (tracer, "radiopharmaceutical code")
    assert (len(chosen.pet.image_keys), len(chosen.ct.image_keys), chosen.warnings) == (8, 12, ())
    assert select(found[::-1] + found, SelectionSettings()) == [chosen]
    assert not may_be_incomplete(found)


def test_ct_alone_and_our_own_results_start_nothing():
    ours = changed(pet_images(), Manufacturer="petpacs")
    assert select(headers(ct_images() + ours), SelectionSettings()) == []


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"Units": "PROPCNTS"}, "PROPCNTS"),
        ({"CorrectedImage": ["DECY", "NORM"]}, "lacks ATTN"),
        ({"CorrectedImage": None}, "known to be attenuation-corrected"),
        ({"SeriesType": ["STATIC", "REPROJECTION"]}, "projection"),
        ({"ImageType": ["DERIVED", "SECONDARY", "MIP"]}, "projection"),
        ({"SOPClassUID": uid.SecondaryCaptureImageStorage}, "captures"),
        ({"ImageType": ["DERIVED", "PRIMARY"]}, "original"),
        ({"BodyPartExamined": "LEG"}, "limbs"),
        ({"Units": "CNTS"}, "counts"),
        ({"PixelSpacing": [6, 6]}, "smaller voxels"),
        ({"SeriesNumber": 1}, "higher series number"),
        ({"Rows": 2000}, "over the limit"),
        ({"RadionuclideHalfLife": 21_636}, "no PET nuclide"),
    ],
)
def test_a_lesser_pet_is_skipped_with_its_reason(attributes, reason):
    lesser = as_new_series(pet_images(), "Best WB AC", **{"SeriesNumber": 99} | attributes)
    chosen = only(lesser + pet_images())
    assert chosen.pet.description == "PET AC"
    (skipped,) = chosen.skipped
    assert reason in skipped.reason


def test_coverage_comes_before_resolution_and_a_site_before_both():
    images = pet_images() + as_new_series(pet_images()[:4], "EARL head", PixelSpacing=[1, 1])
    assert "covers more" in only(images).skipped[0].reason
    assert only(images, prefer_pet=("earl",)).pet.description == "EARL head"
    assert only(images, exclude=("pet ac",)).pet.description == "EARL head"


def test_a_longer_scan_of_the_legs_does_not_win():
    images = as_new_series(pet_images()[:6], "Head to legs") + as_new_series(
        pet_images(), "PT_LEGS"
    )
    chosen = only(images)
    assert chosen.pet.description == "Head to legs"
    assert any("PT_LEGS" in each and "in no total" in each for each in chosen.warnings)


def test_a_missing_pet_slice_is_awaited_then_refused_though_a_lesser_series_is_whole():
    images = changed(pet_images(), NumberOfSlices=None)
    del images[3]
    assert may_be_incomplete(headers(images))
    refused = only(images + as_new_series(pet_images()[:3], "Head"))
    assert "missing between z = -50.0 mm and z = 50.0 mm" in refused.error.cause
    assert not refused.identity_conflict


def test_the_loss_of_every_second_slice_is_noticed():
    images = pet_images()[::2]
    assert may_be_incomplete(headers(images))
    assert "missing throughout, the first between z = -150.0" in only(images).error.cause
    assert "some may be missing" in only(changed(images, NumberOfSlices=None)).warnings[0]


def test_the_first_slice_to_arrive_is_incomplete():
    assert may_be_incomplete(headers(pet_images()[:1]))


@pytest.mark.parametrize("timing", [{"FrameReferenceTime": 9e6}, {"TriggerTime": 200}])
def test_dynamic_and_gated_series_are_refused(timing):
    assert "dynamic or gated" in only(pet_images() + changed(pet_images(), **timing)).error.cause


def test_a_dynamic_enhanced_series_in_several_files_does_not_hide_the_static_one():
    phases = [changed(pet_images(), AcquisitionTime=time) for time in ("093000", "093500")]
    dynamic = as_new_series([enhanced(each)[0] for each in phases], "Dynamic", SeriesNumber=99)
    chosen = only(dynamic + pet_images())
    assert chosen.pet.description == "PET AC"
    assert "dynamic or gated" in chosen.skipped[0].reason


def test_an_uncorrected_enhanced_series_is_refused_by_its_own_attribute():
    images = changed(enhanced(pet_images()), AttenuationCorrected="NO")
    assert 'Attenuation Corrected (0018,9759) is "NO"' in only(images).error.cause


def test_an_enhanced_series_in_counts_is_skipped():
    (image,) = as_new_series(enhanced(pet_images()), "Counts", SeriesNumber=99)
    for groups in image.PerFrameFunctionalGroupsSequence:
        units = coded("{counts}", "UCUM", "Counts")
        groups.RealWorldValueMappingSequence[0].MeasurementUnitsCodeSequence = units
    (skipped,) = only([image, *pet_images()]).skipped
    assert 'Units Code Sequence (0040,08EA) is "{counts}"' in skipped.reason


@pytest.mark.parametrize(
    ("modality", "side", "slices", "is_accepted"),
    [
        ("PT", 440, 2000, True),
        ("PT", 1025, 2, False),
        ("PT", 64, 4001, False),
        ("PT", 600, 2000, False),
        ("CT", 768, 4000, True),
        ("CT", 2049, 2, False),
        ("CT", 64, 8001, False),
        ("CT", 1024, 4000, False),
    ],
)
def test_limits_lie_above_a_total_body_scanner(modality, side, slices, is_accepted):
    matrix = {"Rows": side, "Columns": side}
    images = changed(pet_images()[:1] if modality == "PT" else ct_images()[:1], **matrix)
    (header,) = headers(images)
    positions_mm = tuple((-80, -60, -200 + index / 2) for index in range(slices))
    stacked = header.slices.model_copy(update={"positions_mm": positions_mm})
    found = [header.model_copy(update={"key": "large", "slices": stacked})]
    (entry,) = select(
        found + headers(pet_images() if modality == "CT" else []), SelectionSettings()
    )
    if is_accepted:
        assert (entry.pet if modality == "PT" else entry.ct).slice_count == slices
    else:
        reason = entry.error.cause if modality == "PT" else entry.skipped[0].reason
        assert f"{side} Columns and {slices:,} slices, over the limit" in reason


def test_an_unplaceable_end_slice_is_refused_not_dropped():
    images = pet_images()
    del images[0].ImagePositionPatient
    assert "Image Position (Patient) (0020,0032) is absent" in only(images).error.cause


def test_two_patients_in_one_study_are_a_conflict_that_spares_other_studies():
    images = pet_images() + changed(ct_images(), PatientID="OTHER") + pet_images(seed=2)
    entries = {type(entry): entry for entry in select(headers(images), SelectionSettings())}
    assert entries.keys() == {RefusedStudy, Examination}
    assert entries[RefusedStudy].identity_conflict
    assert '"OTHER"' in entries[RefusedStudy].error.cause


@pytest.mark.parametrize(
    ("attributes", "offset_mm", "is_paired"),
    [
        (ELSEWHERE, 0, True),
        ({"StudyInstanceUID": "1.2.3", "AcquisitionTime": "080000"}, 0, True),
        (ELSEWHERE | {"AcquisitionTime": "080000"}, 0, False),
        (ELSEWHERE | {"AcquisitionDate": "20240114"}, 0, False),
        ({"StudyInstanceUID": "1.2.3", "AcquisitionDate": "20240101"}, 0, False),
        ({"StudyInstanceUID": "1.2.3", "PatientID": "OTHER"}, 0, False),
        (ELSEWHERE | {"IssuerOfPatientID": "THERE"}, 0, False),
        (ELSEWHERE, 300, False),
        ({}, 300, True),
        ({}, 500, False),
        ({"PixelSpacing": None}, 0, False),
    ],
)
def test_ct_pairing(attributes, offset_mm, is_paired):
    ct = moved(changed(ct_images(), **attributes), (0, 0, offset_mm))
    chosen = only(changed(pet_images(), IssuerOfPatientID="HERE") + ct)
    assert (chosen.ct is not None) == is_paired
    assert any("analysed alone" in warning for warning in chosen.warnings) != is_paired


def test_empty_patient_ids_do_not_tie_studies_together():
    images = changed(pet_images() + changed(ct_images(), **ELSEWHERE), PatientID="")
    assert only(images).ct is None


def test_the_ct_in_the_same_frame_comes_first_and_then_the_sites():
    other_frame = as_new_series(ct_images(), "Diagnostic", FrameOfReferenceUID="1.2.4")
    images = pet_images() + other_frame + ct_images() + as_new_series(ct_images()[:5], "Lung")
    assert only(images, prefer_ct=("diagnostic",)).ct.description == "CT for attenuation correction"
    assert only(images, prefer_ct=("lung",)).ct.description == "Lung"


@pytest.mark.parametrize(("kind", "warning_count"), [("LOCALIZER", 0), ("AXIAL", 1)])
def test_a_localiser_inside_the_ct_is_left_out(kind, warning_count):
    scout = changed(
        ct_images()[:1], ImageType=["ORIGINAL", "PRIMARY", kind], ImageOrientationPatient=CORONAL
    )
    chosen = only(scout + ct_images() + pet_images())
    assert "0" not in chosen.ct.image_keys
    assert (len(chosen.ct.image_keys), len(chosen.warnings)) == (12, warning_count)


def test_mixed_ct_steps_are_no_gap_but_a_missing_slice_is():
    pet = pet_images(grid=Grid.axial((8, 4, 4), (3, 4, 4)))
    ct = [copy.deepcopy(image) for image in ct_images()[:1] * 12]
    for image, z in zip(ct, (0, 1, 2, 3, 4, 5, 6, 7, 12, 17, 22, 27), strict=True):
        image.ImagePositionPatient = [0, 0, z]
        image.StudyInstanceUID = pet[0].StudyInstanceUID
        image.FrameOfReferenceUID, image.PatientID = pet[0].FrameOfReferenceUID, pet[0].PatientID
    assert not may_be_incomplete(headers(pet + ct))
    assert only(pet + ct).warnings == ()
    del ct[3]
    assert may_be_incomplete(headers(pet + ct))
    assert "lacks slices between z = 2.0 mm and z = 4.0 mm" in only(pet + ct).warnings[0]


@pytest.mark.parametrize(
    ("attributes", "tracer", "source"),
    [
        ({"RadiopharmaceuticalCodeSequence": coded("C-B1031", "SNM3", "")}, "fdg", "code"),
        ({"RadiopharmaceuticalCodeSequence": coded("C116352", "NCIt", "?")}, "psma", "code"),
        ({"RadiopharmaceuticalCodeSequence": coded("Y-X1743", "99SDM", "FDG")}, "fdg", "code"),
        ({"Radiopharmaceutical": "Fluorodeoxyglucose", "ProtocolName": "PSMA"}, "fdg", "name"),
        ({"Radiopharmaceutical": "Pylarify"}, "psma", "name"),
        ({"Radiopharmaceutical": "F-18 flotufolastat"}, "psma", "name"),
        ({"Radiopharmaceutical": "Solution", "SeriesDescription": "WB_FDG"}, "fdg", "series"),
        ({"SeriesDescription": "FDG or PSMA", "StudyDescription": "18F-DCFPyL"}, "psma", "study"),
        ({"ProtocolName": "Illuccix before Lu-177"}, "psma", "protocol"),
        ({"ProtocolName": "Onco 7"}, "psma", "site rule"),
        ({"Radiopharmaceutical": "Choline slot"}, "psma", "site rule"),
        (
            {
                "Radiopharmaceutical": "FDG",
                "RadionuclideCodeSequence": coded("C-131A1", "SRT", "^68^Gallium"),
                "StudyDescription": "PSMA",
            },
            "psma",
            "study",
        ),
        ({}, "fdg", "site default"),
    ],
)
def test_tracer_sources_in_order(attributes, tracer, source):
    rules = tuple(TracerRule(phrase=each, tracer="psma") for each in ("onco 7", "choline slot"))
    images = changed(pet_images()[:2], **UNNAMED | attributes)
    chosen = only(images, tracer_rules=rules, default_tracer="fdg")
    assert chosen.tracer == tracer
    assert source in chosen.tracer_source


def test_every_listed_code_and_name_is_known():
    (header,) = headers(changed(pet_images()[:1], **UNNAMED))

    def tracer_of(**details):
        named = header.model_copy(update={"pet": header.pet.model_copy(update=details)})
        return identify(named, SelectionSettings())[0]

    for code in ("SCT 35321007", "SRT C-B1031", "SNM3 C-B1031"):
        assert tracer_of(drug_scheme=code.split()[0], drug_code=code.split()[1]) == "fdg"
    for code in ("NCIt C118961", "NCIt C116352", "NCIt C96234", "DCM 126758", "DCM 126759"):
        assert tracer_of(drug_scheme=code.split()[0], drug_code=code.split()[1]) == "psma"
    for name in ("FDG -- fluorodeoxyglucose", "Fludeoxyglucose F 18", "2-Fluor-2-desoxy-D-glucose"):
        assert tracer_of(drug_text=name) == "fdg"
    psma = "PSMA-11 gozetotide Illuccix Locametz DCFPyL piflufolastat Pylarify PSMA-1007 rhPSMA-7.3"
    for name in (*psma.split(), "flotufolastat", "Posluma"):
        assert tracer_of(drug_text=name) == "psma"


@pytest.mark.parametrize("tracer", Tracer)
def test_the_nuclide_alone_names_no_tracer(tracer):
    images = changed(pet_images(tracer=tracer), **UNNAMED)
    assert "tracer is unknown" in only(images).error.cause
    assert only(images, tracer).tracer is tracer


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"Radiopharmaceutical": "Ga-68 DOTATATE"}, "neither FDG nor PSMA"),
        ({"RadiopharmaceuticalCodeSequence": coded("1", "SCT", "Raclopride")}, "Raclopride"),
        ({"Radiopharmaceutical": "177Lu-PSMA-617"}, "no PET nuclide"),
        ({"RadionuclideCodeSequence": coded("1", "SRT", "^99m^Technetium")}, "no PET nuclide"),
    ],
)
def test_another_tracer_is_refused_whatever_the_description_and_the_default(attributes, cause):
    images = changed(pet_images()[:2], **UNNAMED | attributes, StudyDescription="FDG PET")
    assert cause in only(images, default_tracer="fdg").error.cause


def test_two_tracers_in_one_study_are_two_examinations():
    fdg = pet_images()
    study = {"StudyInstanceUID": fdg[0].StudyInstanceUID, "PatientID": fdg[0].PatientID}
    images = fdg + as_new_series(pet_images(tracer=Tracer.PSMA), "Second", **study)
    entries = select(headers(images), SelectionSettings())
    assert [entry.tracer for entry in entries] == [Tracer.FDG, Tracer.PSMA]
    assert only(images, Tracer.PSMA).pet.description == "Second"


def test_a_stated_tracer_does_not_overrule_one_study_among_several():
    images = changed(pet_images(seed=1), **UNNAMED) + pet_images(seed=2, tracer=Tracer.PSMA)
    entries = {type(e): e for e in select(headers(images), SelectionSettings(), Tracer.FDG)}
    assert entries[Examination].tracer is Tracer.FDG
    assert "not FDG" in entries[RefusedStudy].error.cause


def test_a_stated_tracer_overrules_the_images_with_a_warning():
    chosen = only(pet_images() + ct_images(), Tracer.PSMA)
    assert (chosen.tracer, chosen.tracer_source) == (Tracer.PSMA, "stated by the user")
    assert "analysed as PSMA, but the radiopharmaceutical code is" in chosen.warnings[0]
