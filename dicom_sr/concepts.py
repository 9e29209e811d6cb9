"""The codes that pydicom's dictionary lacks, and those that depend on the findings."""

import highdicom as hd
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from petpacs.config.tracer import Tracer
from petpacs.dicom_sr.findings import Lesion
from petpacs.dicom_sr.series import MANUFACTURER
from petpacs.dicom_sr.wording import name_lesion, total_uptake_name

_PRIVATE = "99PETPACS"

UNCERTAIN_UPTAKE = Code("UNCERTAIN", _PRIVATE, "Uncertain uptake")
TUMOUR_BURDEN = Code("BURDEN", _PRIVATE, "Total tumour burden")
TOTAL_LESION_PSMA = Code("TLPSMA", _PRIVATE, total_uptake_name(Tracer.PSMA))
THRESHOLD = Code("THRESHOLD", _PRIVATE, "Segmentation threshold")
DMAX = Code("DMAX", _PRIVATE, "Largest distance between two lesions")
DMAX_BULK = Code("DMAXBULK", _PRIVATE, "Largest distance from the largest lesion")
SDMAX = Code("SDMAX", _PRIVATE, "Largest distance between lesions per body surface area")
UNCERTAIN_COUNT = Code("UNCERTAINCOUNT", _PRIVATE, "Number of foci of uncertain uptake")
UNCERTAIN_VOLUME = Code("UNCERTAINVOLUME", _PRIVATE, "Volume of uncertain uptake")
EXCLUDED_VOLUME = Code("EXCLUDEDVOLUME", _PRIVATE, "Volume excluded as physiological")

STATUS = Code("STATUS", _PRIVATE, "Status")
SUPERSEDES = Code("SUPERSEDES", _PRIVATE, "Earlier result")
WARNING = Code("WARNING", _PRIVATE, "Warning")
MODEL = Code("MODEL", _PRIVATE, "Model")
EXCLUDED_UPTAKE = Code("EXCLUDED", _PRIVATE, "Uptake excluded as physiological")
SUBTYPE = Code("SUBTYPE", _PRIVATE, "Lymphoma subtype")
ELIGIBILITY = Code("ELIGIBILITY", _PRIVATE, "Grounds for assessing the subtype")
CLINICAL_VALUES = Code("CLINICAL", _PRIVATE, "Clinical values for the subtype")

HODGKIN_OR_NOT = Code("HLVSNHL", _PRIVATE, "Predicted subtype, Hodgkin or non-Hodgkin")
DLBCL_OR_FOLLICULAR = Code(
    "DLBCLVSFL", _PRIVATE, "Predicted subtype, if it is either DLBCL or follicular"
)
HODGKIN_PROBABILITY = Code("PHL", _PRIVATE, "Probability of Hodgkin lymphoma")
DLBCL_PROBABILITY = Code(
    "PDLBCL", _PRIVATE, "Probability of DLBCL, if it is either DLBCL or follicular"
)
INDETERMINATE_FROM = Code("BANDLOW", _PRIVATE, "Lowest indeterminate probability")
INDETERMINATE_TO = Code("BANDHIGH", _PRIVATE, "Highest indeterminate probability")
DLBCL = Code("109969005", "SCT", "Diffuse large B-cell lymphoma")
FOLLICULAR_LYMPHOMA = Code("308121000", "SCT", "Follicular lymphoma")

QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")

SUV_UNIT = codes.UCUM.StandardizedUptakeValueBodyWeight
MILLILITRE = Code("ml", "UCUM", "ml")
MILLIMETRE = Code("mm", "UCUM", "mm")
GRAM = Code("g", "UCUM", "g")
PER_METRE = Code("/m", "UCUM", "/m")


def private_scheme() -> hd.coding_schemes.CodingSchemeIdentificationItem:
    return hd.coding_schemes.CodingSchemeIdentificationItem(
        _PRIVATE, name="petpacs concepts", responsible_organization=MANUFACTURER
    )


def suv_max_of(lesion: Lesion) -> Code:
    """Beside a point, viewers write the names of its measurements, but not whose they are."""
    value = f"{'UNCERTAIN' if lesion.uncertain else 'LESION'}{lesion.number}"
    return Code(value, _PRIVATE, f"{name_lesion(lesion)} SUVmax")


def finding_type(uncertain: bool) -> Code:
    return UNCERTAIN_UPTAKE if uncertain else codes.SCT.Lesion


def total_uptake(tracer: Tracer) -> Code:
    return codes.DCM.TotalLesionGlycolysis if tracer is Tracer.FDG else TOTAL_LESION_PSMA
