"""A lab's day on the command line: standards in, a curve saved, unknowns out."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracle import assert_close

import jaxpoly as jp
from jaxpoly.cli import main

x = np.repeat([1, 2, 5, 10, 20, 50, 100.0], 3)
y = 2 * x * (1 + 0.02 * np.random.default_rng(0).normal(size=21))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"conc": x, "area": y}).to_csv("standards.csv", index=False)

    def run(command, status=0):
        assert main(command.split()) == status
        return capsys.readouterr()

    return run


def frame(text):
    return pd.read_csv(io.StringIO(text), dtype={"sample": str})


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        (
            "--degree 1 --through 0,0 --weights 1/x^2",
            {"degree": 1, "through": (0, 0), "weights": "1/x**2"},
        ),
        ("--spline --monotone increasing", {"basis": jp.Spline(), "monotone": "increasing"}),
        ("--knots 4 --robust huber", {"basis": jp.Spline(4), "robust": "huber"}),
        ("--robust --log xy", {"robust": True, "log": "xy"}),
        ("--degrees 2:3 --errors hc3", {"degree": [2, 3], "errors": "hc3"}),
    ],
)
def test_fit_then_invert_and_predict_as_the_library_does(run, options, settings):
    model = jp.fit(x, y, **settings)
    record = json.loads(run(f"fit standards.csv {options} --json --save curve.json").out)
    assert_close([record["coef"], record["stderr"]], [model.coef, model.stderr], 1e-10)

    Path("unknowns.csv").write_text("sample,area,note\nS-07,30,=bad()\nS-08,150,\n")
    table = frame(run("invert curve.json unknowns.csv").out)
    assert_close(table[["estimate", "low", "high"]].to_numpy().T, model.invert([30, 150]), 1e-9)
    assert (table["sample"].tolist(), table.note[0]) == (["S-07", "S-08"], "'=bad()")

    Path("wanted.csv").write_text("sample,conc\n007,3\n010,60\n")
    table = frame(run("predict curve.json wanted.csv").out)
    assert_close(
        table[["prediction_low", "prediction_high"]].to_numpy().T, model.interval([3, 60]), 1e-9
    )
    assert table["sample"].tolist() == ["007", "010"]


def test_a_long_file_keeps_its_sample_names_as_written(run):
    jp.fit(x, y, 1).save("line.json")
    names = [f"{i:020}" for i in range(10**18, 10**18 + 3000)]
    Path("long.csv").write_text("sample,y\n" + "".join(f"{name},50.5\n" for name in names))
    assert frame(run("invert line.json long.csv").out)["sample"].tolist() == names


def test_outliers_and_faults_are_named_by_their_row_in_the_file(run):
    rows = [f"{a},{b}" for a, b in zip(x, np.where(np.arange(21) == 9, 900, y), strict=True)]
    Path("spike.csv").write_text("\n".join(["Run of 3 May", "conc,area", "0,", *rows]))
    assert "Outliers: row 13 (x = 10)" in run("fit spike.csv --missing drop --residuals r.csv").out
    table = pd.read_csv("r.csv")
    assert table.row[table.outlier].tolist() == [13]
    assert_close(table.fitted + table.residual, table.area, 1e-14)

    Path("blank.csv").write_text("conc,area\n1,2\n0,0.1\n2,4\n3,6\n")
    assert "row 3: a log axis needs positive x" in run("fit blank.csv --log x", 1).err
    assert "row 3: weights of 1/x" in run("fit blank.csv --weights 1/x", 1).err
    assert "contradictory" in run("fit blank.csv --through 0,0 --through 0,1", 1).err


def test_an_ambiguous_reading_is_named_and_a_branch_can_be_picked(run):
    jp.fit(x, (x - 50) ** 2, 2).save("bowl.json")
    Path("seen.csv").write_text("y\n2450\n100\n")
    assert "row 3: several solutions" in run("invert bowl.json seen.csv", 1).err
    assert frame(run("invert bowl.json seen.csv --within 50 100").out).estimate[1] == pytest.approx(
        60
    )


def test_formula_prints_nothing_else_and_compare_adds_a_table(run):
    for style in ("python", "spreadsheet", "c"):
        printed = run(f"fit standards.csv --degree 2 --formula {style}").out
        assert printed == jp.fit(x, y, 2).formula(style) + "\n"
    printed = run("fit standards.csv --degree 2 --compare").out
    assert str(jp.compare_degrees(x, y, range(4))) in printed


def test_one_bad_group_spoils_no_other(run):
    parts = {"A": (x, y), "tiny": ([1], [2]), "B/2": (x, 3 * y), "gap": (x, [np.nan, *y[1:]])}
    tables = [pd.DataFrame({"plate": name, "conc": a, "area": b}) for name, (a, b) in parts.items()]
    pd.concat(tables).to_csv("plates.csv", index=False)
    files = "--plot plates.svg --save curve.json --residuals r.csv"
    result = run(f"fit plates.csv --by plate --degree 1 {files}", 1)
    table = frame(result.out).set_index("plate")
    assert_close(
        table["coef conc"][["A", "B/2"]], jp.fit(x, y, 1).coef[1] * np.array([1, 3]), 1e-12
    )
    assert table.error.notna().tolist() == [False, True, False, True]
    assert "plate 'tiny': too small" in result.err and "plate 'gap': row 45" in result.err
    assert jp.load("curve-B_2.json")(10) == pytest.approx(3 * jp.load("curve-A.json")(10))
    assert pd.read_csv("r.csv").plate.tolist() == ["A"] * 21 + ["B/2"] * 21
    assert Path("plates.svg").read_text().count('id="axes_') == 4
    record = json.loads(run("fit plates.csv --by plate --missing drop --json", 1).out)
    assert [group.get("n") for group in record["groups"]] == [21, None, 21, 20]
