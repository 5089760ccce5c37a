"""Every code on programs in many styles, and no warning on their healthy look-alikes."""

import re
from pathlib import Path

import pytest
from fault_cases import read_cases, run_case

CASES = list(read_cases())
FAULTY = [case for case in CASES if case.code != "healthy"]
HEALTHY = [case for case in CASES if case.code == "healthy"]


@pytest.mark.parametrize("case", FAULTY, ids=lambda case: case.id)
def test_a_fault_is_explained_by_its_cause(case, tmp_path, recwarn):
    diagnoses, failure = run_case(case, tmp_path)
    assert not [str(each.message) for each in recwarn if "tfrepl" in str(each.message)]
    assert diagnoses, repr(failure)
    found = diagnoses[0].as_data()
    assert found["code"] == case.code, found["summary"]
    assert (found["severity"] == "error") == (failure is not None), repr(failure)
    first = found["locations"][0]
    assert (Path(first["file"]).name, first["line"]) in case.causes, first
    labels = [each["label"] for each in found["locations"]]
    fixes = [each["description"] for each in found["fixes"]]
    assert fixes
    text = "\n".join([found["summary"], found["explanation"], *labels, *fixes])
    for mention in case.mentions:
        spellings = "|".join(map(re.escape, mention.split("|")))
        assert re.search(rf"(?<!\w)({spellings})(?!\w)", text, re.IGNORECASE), (mention, text)


@pytest.mark.parametrize("case", HEALTHY, ids=lambda case: case.name)
def test_a_healthy_program_gets_no_diagnosis(case, tmp_path, recwarn):
    diagnoses, failure = run_case(case, tmp_path)
    assert failure is None
    assert [each.summary for each in diagnoses] == []
    assert not [str(each.message) for each in recwarn if "tfrepl" in str(each.message)]
