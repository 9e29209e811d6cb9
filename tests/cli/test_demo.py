import csv
import json

from pydicom import dcmread

from petpacs.config.output import ObjectKind
from tests.support.service import petpacs


def test_the_demo_returns_both_burdens_and_a_subtype(tmp_path):
    out = tmp_path / "demo"
    with petpacs("demo", "--out", out, log_file=tmp_path / "log") as demo:
        assert demo.process.wait(timeout=300) == 0, demo.log
        assert demo.wait_until_all_gone() == 0

    fdg, psma = (json.loads((out / name / "result.json").read_text()) for name in ("fdg", "psma"))
    everyones = {"seg", "sr", "bookmarks", "summary", "excluded", "lesions", "mip"}
    assert {ObjectKind.of_file(path.name) for path in out.glob("psma/*.dcm")} == everyones
    assert {ObjectKind.of_file(path.name) for path in out.glob("fdg/*.dcm")} == everyones | {
        "subtype"
    }
    assert min(fdg["total"]["volume_ml"], psma["total"]["volume_ml"]) > 10
    assert psma["subtype"]["status"] == "not_assessed"

    subtype = fdg["subtype"]
    assert [step["answer"] for step in subtype["steps"]] == ["non_hodgkin", "dlbcl"]
    assert subtype["simulated"]
    assert "PRETREATMENT" in subtype["clinical"]["pretreatment_source"]
    (row,) = csv.DictReader((out / "clinical.csv").read_text().splitlines())
    assert dcmread(out / "fdg" / "subtype.dcm").PatientID == row["patient_id"]
    ldh = subtype["clinical"]["values"]["ldh"]
    assert (ldh["value"], ldh["measured_on"]) == (float(row["ldh"]), row["date"])
    assert "If it is either DLBCL or follicular: DLBCL" in demo.log
    assert str(out / "fdg" / "subtype.png") in demo.log
