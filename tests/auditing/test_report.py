import json
import pickle

import numpy as np

from chasles.auditing import Finding, Report

NAME = "<b>left & right</b>\x1b[2J.csv"


def sample():
    note = Finding("gap", "note", NAME, "A gap.", {"longest_s": np.float64("inf")}, "none")
    error = Finding("jump", "error", "line 3", "A jump.", {"at": np.arange(2)}, "tr[1:]")
    return Report(NAME, [note, error], {"stages": [{"where": NAME, "items": None}]})


def test_json_is_strict_and_has_the_gravest_first():
    whole = json.loads(sample().as_json())
    assert [x["evidence"] for x in whole["findings"]] == [{"at": [0, 1]}, {"longest_s": None}]
    assert whole["subject"] == whole["stages"][0]["where"] == NAME


def test_names_stay_text_in_the_page_and_on_the_terminal():
    page = sample().as_html(figures=["<svg></svg>"])
    assert "<b>" not in page
    assert page.count("&lt;b&gt;left &amp; right") == 4
    assert "<figure><svg></svg></figure>" in page
    assert not any(word in page for word in ("http", "src=", "<script"))
    assert "\x1b" not in str(sample())
    assert "1 error, 0 warnings, 1 note" in str(sample())


def test_the_pickled_form_is_plain_and_stays():
    report = pickle.loads(pickle.dumps(sample()))
    assert report == sample()
    assert (Report.__module__, Finding.__module__) == ("chasles.auditing.report",) * 2
    fields = "subject findings tables scope _repaired _rows _before _reference _gyro _names"
    assert " ".join(vars(report)) == fields
    assert " ".join(vars(report.findings[0])) == "code severity where message evidence fix sure"
