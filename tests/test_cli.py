import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracle import noisy_sine

import jaxpoly as jp
from jaxpoly.cli import main

x, y = noisy_sine(30)
TABLES = Path(__file__).parent / "data" / "tables"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    pd.DataFrame({"load": x, "strain": y}).to_csv("data.csv", index=False)
    return tmp_path


@pytest.fixture
def run(capsys):
    def run(command, status=0):
        assert main(command.split()) == status
        output = capsys.readouterr()
        return output.err if status else output.out

    return run


def test_study_writes_figures_and_the_library_scores(run, folder):
    printed = run(
        "study --out a/b --target x^2 --noise 0.1 --n 9 --datasets 80 --degrees 0:3 "
        "--lams 1e-4:1:3 --seed 4"
    )
    study = jp.bias_variance(
        np.square, 9, noise=0.1, datasets=80, degrees=range(4), lams=[1e-4, 1e-2, 1], seed=4
    )
    assert str(study) in printed
    np.testing.assert_allclose(
        pd.read_csv("a/b/scores.csv").error, study.scores.error.values.ravel()
    )
    names = {
        "curves.png",
        "heat_maps.png",
        "sample_fits.png",
        "scores.csv",
        "settings.csv",
        "study.nc",
    }
    assert {file.name for file in (folder / "a/b").iterdir()} == names


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--degree 3", lambda: jp.fit(x, y, 3)),
        ("--degree 3 --lam 0.1 --basis monomial", lambda: jp.fit(x, y, 3, 0.1, "monomial")),
        ("--degree 7 --lam auto", lambda: jp.sweep(x, y, 7).best()),
        ("--lam 0", lambda: jp.sweep(x, y, lams=0).best()),
        ("", lambda: jp.sweep(x, y).best()),
        ("--x 2 --y LOAD --degree 1", lambda: jp.fit(y, x, 1)),
    ],
)
def test_fit_chooses_only_what_is_left_out(run, options, expected):
    record, model = json.loads(run(f"fit data.csv --json {options}")), expected()
    assert (record["degree"], record["lam"], record["n"]) == (model.degree, model.lam, 30)
    np.testing.assert_allclose([record["coef"], record["stderr"]], [model.coef, model.stderr])


def test_fit_then_predict_with_awkward_names(run, folder):
    pd.DataFrame({"=1+1": x, "$x_1^$": y}).to_csv("odd.csv", index=False)
    printed = run("fit odd.csv --degree 3 --save model.json --plot fit.svg")
    assert "Fitted $x_1^$ against =1+1, using 30 rows" in printed
    assert "$x_1^$" in (folder / "fit.svg").read_text()
    (folder / "new.txt").write_text("0.5\n2\n")
    table = pd.read_csv(io.StringIO(run("predict model.json new.txt")))
    assert table.columns[0] == "'=1+1"
    np.testing.assert_allclose(table.prediction, jp.fit(x, y, 3)([0.5, 2]))
    np.testing.assert_allclose(table.prediction_low, jp.fit(x, y, 3).interval([0.5, 2])[0])
    assert table.extrapolated.tolist() == [False, True]


def test_dates_sigma_and_gaps(run, folder):
    rows = ["13.01.2024;1,5;0,1", "14.01.2024;;0,1", "15.01.2024;3,5;0,2", "17.01.2024;5,5;0,1"]
    (folder / "log.csv").write_text("\n".join(["Tank 4", "", "day;level;error", *rows]))
    assert "row 5" in run("fit log.csv --sigma error", status=1)
    command = (
        "fit log.csv --sigma error --missing drop --degree 1 --json --save m.json --plot m.png"
    )
    record = json.loads(run(command))
    assert (record["n"], record["dropped"]) == (3, 1)
    assert record["coef"] == pytest.approx([1.5, 1])
    predicted = json.loads(run("predict m.json log.csv --json"))
    assert predicted["prediction"] == pytest.approx([1.5, 2.5, 3.5, 5.5])
    assert "confidence_low" in predicted


@pytest.mark.parametrize(
    ("command", "rows"),
    [
        ("standards.csv", 5),
        ("max_flow.csv", 4),
        ("hash_labels.csv", 4),
        ("statistics_below.csv", 5),
        ("numbers_below.csv --rows 2:6", 5),
        ("year_header.csv --x 2001 --y 2002", 5),
        ("year_header.csv --x 3 --y 4", 5),
        ("percent_header.csv --x %RH --y Cap", 4),
        ("scope.csv --x t-axis --y 2", 4),
        ("scope.csv --header 1 --rows 4: --x t-axis --y 2", 3),
        ("logger.dat --x STAMP --y Air_Avg", 4),
        ("settings_block.txt", 4),
        ("wrapped_caption.txt --x 3 --y 4", 4),
        ("repeated_header.txt --missing drop", 5),
        ("two_spectra.jdx --rows 4:6", 3),
        ("units_in_cells.csv", 3),
        ("below_limit.csv --missing drop", 3),
        ("elapsed.csv", 4),
        ("date_and_time.csv --x Date Time", 4),
    ],
)
def test_files_as_people_save_them_all_hold_one_line(run, folder, command, rows):
    name = command.split()[0]
    (folder / name).write_bytes((TABLES / name).read_bytes())
    record = json.loads(run(f"fit {command} --degree 1 --json"))
    assert (record["n"], record["coef"]) == (rows, pytest.approx([1, 2]))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("numbers_below.csv", "--rows 2:6"),
        ("two_spectra.jdx", "--rows 4:6"),
        ("below_limit.csv", "--missing drop"),
    ],
)
def test_a_question_names_the_option_that_settles_it(capsys, name, message):
    assert main(["fit", str(TABLES / name)]) == 1
    assert message in capsys.readouterr().err


def test_rows_and_units_are_shown(capsys, folder):
    assert main(["fit", str(TABLES / "units_in_cells.csv"), "--degree=1", "--plot=fit.svg"]) == 0
    printed = capsys.readouterr()
    assert printed.err.splitlines()[0] == "read rows 2:4, with names from row 1: x, y"
    assert "Fitted y (%) against x (kg)" in printed.out
    assert "x (kg)" in (folder / "fit.svg").read_text()


def test_a_log_of_times_may_pass_midnight(run, folder):
    (folder / "log.csv").write_text("t,y\n23:59:50,0\n00:00:00,20\n00:00:10,40\n")
    assert json.loads(run("fit log.csv --degree 1 --json"))["coef"][1] == pytest.approx(2)


@pytest.mark.parametrize(
    ("content", "is_usable"),
    [
        ("load\n4 kg\n", True),
        ("other,Load\n9,4\n", True),
        ("load (kg),other\n4,9\n", True),
        ("mass\n4\n", True),
        ("load\n4 g\n", False),
        ("strain\n4\n", False),
        ("sample,Strain\nA,4%\n", False),
    ],
)
def test_predict_takes_only_the_model_s_own_x(run, folder, content, is_usable):
    (folder / "gauge.csv").write_text("load,strain\n1 kg,3%\n2 kg,5%\n3 kg,7%\n")
    (folder / "new.csv").write_text(content)
    run("fit gauge.csv --degree 1 --save m.json")
    if is_usable:
        assert json.loads(run("predict m.json new.csv --json"))["prediction"] == pytest.approx([9])
    else:
        assert "the model takes load (kg)" in run("predict m.json new.csv", status=1)


def test_predict_finds_a_date_and_a_time(run, folder):
    (folder / "log.csv").write_bytes((TABLES / "date_and_time.csv").read_bytes())
    run("fit log.csv --x Date Time --degree 1 --save m.json")
    predicted = json.loads(run("predict m.json log.csv --json"))["prediction"]
    assert predicted == pytest.approx([1, 2, 3, 3.5])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit typo.csv --save kept.json", "1O.5"),
        ("fit data.csv --header 5 --rows 2:9", "ROW < A"),
        ("fit absent.csv", "absent.csv"),
        ("fit three.csv", "--x and --y"),
        ("fit data.csv --x force", "load"),
        ("fit data.csv --degree 2.5", "whole number"),
        ("fit data.csv --save data.csv", "would overwrite"),
        ("fit data.csv --save kept.json --plot nowhere/fit.png", "cannot write"),
        ("fit data.csv --plot fit.txt", ".png"),
        ("predict kept.json data.csv", "not a jaxpoly model"),
        ("study --datasets 1000000000 --out data.csv/figures", "--out: cannot write"),
        ("study --target open(x)", "it may use"),
        ("study --target sin(", "not a formula"),
        ("study --lams 0:1:5", "--lams"),
        ("study --noise -1", "noise"),
    ],
)
def test_failures_are_explained_and_touch_no_file(run, folder, command, message):
    (folder / "typo.csv").write_text("a,b\n1,2\n2,1O.5\n3,4\n")
    (folder / "three.csv").write_text("a,b,c\n5,2,3\n2,3,4\n")
    (folder / "kept.json").write_text("earlier")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    assert message in run(command, status=1)
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_the_real_process_reads_standard_input():
    command = [sys.executable, "-m", "jaxpoly", "fit", "-", "--degree", "1", "--json"]
    done = subprocess.run(command, input="0 1\n5 11\n10 21\n", capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["coef"] == pytest.approx([1, 2])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_a_long_study_cleanly(folder):
    script = (
        "import functools, signal, jaxpoly as jp, jaxpoly.cli;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "jp.bias_variance = functools.partial(jp.bias_variance, progress=True);"
        "jaxpoly.cli.run()"
    )
    command = [sys.executable, "-c", script, "study", "--datasets", "100000000", "--degrees", "0:3"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        process.stderr.read(300)  # the progress bar is moving
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 130
    assert b"interrupted" in errors
    assert b"Traceback" not in errors
    assert not (folder / "results").exists()
