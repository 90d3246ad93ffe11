"""`sectio evaluate tumor` on saved results."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from sectio.exports.csv_files import Entry, tables
from support.export_scene import saved, scored
from support.lab import run_sectio

HEADER = "slide,status,tumor_score,tumor_fraction,tumor_cut_off,case,diagnosis"
ROWS = [
    "a.svs,ok,0.9000,0.1,0.5,P1,carcinoma",
    "b.svs,ok,0.1000,0.1,0.5,P1,benign",
    "c.svs,ok,0.4000,0.1,0.5,P2,carcinoma",
    "'-d.svs,ok,0.6000,0.1,0.5,P3,benign",
    "e.svs,ok,0.0000,0.1,0.5,P3,benign",
    "failed.svs,failed,0.0100,0.1,0.5,P4,carcinoma",
    "blurred.svs,ok,,,0.5,P5,carcinoma",
    "unknown.svs,ok,0.9900,0.1,0.5,P6,",
]


@pytest.fixture
def out(tmp_path):
    (tmp_path / "slides.csv").write_text("\n".join([HEADER, *ROWS]))
    return tmp_path


def evaluate(capsys, *arguments):
    code, output = run_sectio(capsys, "evaluate", "tumor", *arguments)
    return code, re.sub(r" +", " ", re.sub(r" \([\d.]+ to [\d.]+\)", "", output))


def test_slides_and_cases_get_their_figures_and_mistakes(out, capsys):
    code, output = evaluate(capsys, out, "--column", "diagnosis")
    assert code == 0, output
    for part in (
        "Slides Cases\n With tumor 2 2\n Without tumor 3 1\n AUROC 0.833 0.500\n",
        "Cut-off for 95% sensitivity 0.4000 0.4000\n Sensitivity at that cut-off 1.000 1.000\n",
        "Specificity at that cut-off 0.667 0.000\n",
        "Sensitivity at its own 0.500 0.500\n",
        "Worst mistakes with tumor\n 0.4000 c.svs\n\nWorst mistakes without tumor\n 0.6000 '-d.svs\n\n",
        "Not scored, so in no figure: 2 with tumor (failed.svs, blurred.svs).",
        "no label (1): unknown.svs.",
    ):
        assert part in output


def test_the_plot_traces_each_cut_off(out, capsys):
    evaluate(capsys, out, "--column", "diagnosis")
    slides, _ = ElementTree.parse(out / "roc.svg").iterfind(".//{*}polyline")
    assert slides.get("points") == "0.0,400.0 0.0,200.0 133.3,200.0 133.3,0.0 266.7,0.0 400.0,0.0"


def test_labels_may_come_from_a_spreadsheet_of_their_own(out, capsys):
    (out / "truth.csv").write_text("Audit;\n\nFile;Is tumor\nA;YES\nC.SVS;yes\n-d;no\nnever run;yes\n")
    code, output = evaluate(capsys, out / "slides.csv", "--labels", out / "truth.csv", "--sensitivity", 0.5)
    assert code == 0, output
    assert "AUROC 0.500\n Cut-off for 50% sensitivity 0.9000\n" in output
    assert "not among the results (1): never run." in output


def test_many_slides_of_one_case_do_not_narrow_the_interval(out, capsys):
    def interval(copies):
        rows = [f"{case}{n},{case / 9},{case},{int(case > 2)}" for case in range(6) for n in range(copies)]
        (out / "slides.csv").write_text("\n".join(["slide,tumor_score,case,tumor", *rows]))
        return re.search(r"AUROC +1\.000 \((\S+)", run_sectio(capsys, "evaluate", "tumor", out)[1])[1]

    assert interval(9) == interval(1)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ([HEADER, *ROWS], (), "has no column 'tumor'"),
        ([HEADER, *ROWS], ("--column", "case"), "line 2: tumor must be yes, no or empty, not 'P1'"),
        ([HEADER, ROWS[0]], ("--column", "diagnosis"), "both labels"),
        ([HEADER, *ROWS, ROWS[0]], ("--column", "diagnosis"), "several rows for a.svs"),
        ([HEADER, *ROWS], ("--sensitivity", 95), "at most 1"),
        ([HEADER, *ROWS], ("--model", "mine"), "--model does not apply"),
        (["slide,status,tumor", "a,ok,yes"], (), "segment --tumor"),
        (["slide,status,tumor_score,tumor", "a,ok,0.5,yes"], (), "0.2.0"),
    ],
)
def test_what_cannot_be_validated_is_refused(out, capsys, table, options, message):
    (out / "slides.csv").write_text("\n".join(table))
    code, output = evaluate(capsys, out, *options)
    assert (code, message in output, (out / "roc.svg").exists()) == (1, True, False), output


def test_the_table_that_a_run_writes_is_read(tmp_path, capsys):
    record = saved(scored(), tmp_path)
    benign = saved(replace(scored(), tumor=replace(record.tumor, tumor_score=0.25)), tmp_path)
    entries = [
        Entry("=a.svs", record=record, case="1", columns={"Is tumor": "yes"}),
        Entry("b.svs", record=benign, case="2", columns={"Is tumor": "no"}),
        Entry("c.svs", failure="Damaged.", case="2", columns={"Is tumor": "no"}),
    ]
    (tmp_path / "slides.csv").write_bytes(tables(entries)["slides.csv"])
    code, output = evaluate(capsys, tmp_path)
    assert code == 0, output
    assert "AUROC 1.000\n Cut-off for 95% sensitivity 0.7500" in output
    assert "own cut-off 0.5000" in output
    assert "1 without tumor (c.svs)" in output
