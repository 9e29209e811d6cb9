import pytest
from pydantic import ValidationError

from petpacs.config.output import DEFAULT_OUTPUT, ObjectKind, OutputSettings


def test_a_series_changes_only_in_what_is_given():
    output = OutputSettings(series={"seg": {"number": 7}, "sr": {"description": " Befund "}})

    assert OutputSettings.model_validate_json(output.model_dump_json()) == output
    seg, sr = output.series[ObjectKind.SEG], output.series[ObjectKind.SR]
    assert (seg.number, seg.description) == (7, "petpacs lesions (AI, not reviewed)")
    assert (sr.number, sr.description) == (9020, "Befund")
    assert output.series[ObjectKind.MIP] == DEFAULT_OUTPUT.series[ObjectKind.MIP]


@pytest.mark.parametrize(
    ("series", "complaint"),
    [
        ({"seg": {"number": 9001}}, "2 series have the number 9001"),
        ({"seg": {"number": 2**31}}, "less than"),
        ({"segmentation": {"number": 1}}, "'seg'"),
        ({"seg": {"name": "x"}}, "name"),
        *(({"seg": {"description": text}}, "1 to 64 bytes") for text in ("", "a\\b", "a\nb")),
        ({"seg": {"description": "전" * 22}}, "1 to 64 bytes"),
    ],
)
def test_a_wrong_series_is_an_error_that_says_why(series, complaint):
    with pytest.raises(ValidationError, match=complaint):
        OutputSettings(series=series)


@pytest.mark.parametrize("kind", ObjectKind)
def test_a_file_tells_its_kind(kind):
    assert ObjectKind.of_file(f"{kind.stem(12)}.dcm") is kind
