"""Files as people save them give the numbers of a clean file, or an error that says why not."""

import contextlib
import csv
import io
import os
import sys
import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from jaxpoly.table import read_table, sources, write_csv

X, Y = [1.5, 2.0, 3.25], [-1200.5, 4.0, 6.0]
ROWS = "1.5,-1200.5\n2,4\n3.25,6\n"
CLEAN = "x,y\n" + ROWS


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


def saved(save, *args, **kwargs):
    stream = io.BytesIO()
    save(stream, *args, **kwargs)
    return stream.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def numeric_columns(table, missing="raise"):
    return [table.column(name, missing).tolist() for name in table.numeric_names()]


SPELLINGS = {
    "clean": CLEAN,
    "cr": CLEAN.replace("\n", "\r"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-le"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'x,y\n"1,5","-1.200,5"\n2,4\n"3,25",6\n',
    "thousands commas": CLEAN.replace("-1200.5", '"-1,200.5"'),
    "thousands spaces": "x;y\n1,5;-1\xa0200,5\n2;4\n3,25;6".encode("cp1252"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "fullwidth digits": CLEAN.replace("1.5", "１．５"),
    "exponents": "x,y\n15E-1,-1.2005D+03\n2.,+4\n.325e1,6\n",
    "aligned": "   x\t y\n 1.5   -1200.5 \n  2  4\n3.25 6\n",
    "space after comma": CLEAN.replace(",", ", "),
    "comments": '# a; "b\nx,y\n1.5,-1200.5\n# pause\n2,4\n3.25,6\n% end\n',
    "commented header": "# x y\n" + ROWS.replace(",", " "),
    "commented csv header": "# x,y\n" + ROWS,
    "titles": "Run 7; bench 2\nDate,2024-01-05\nSamples,3\n\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units": "x,y\ns,mV\n" + ROWS,
    "bracketed units": "x,y\n[furlong],(-)\n" + ROWS,
    "no units": "x,y\n-,-\n" + ROWS,
    "group names": "Input,Output\n" + CLEAN,
    "empty rows and columns": ",,,\n,x,,y,\n,1.5,,-1200.5,\n\n,2,,4,\n,3.25,,6,\n,,,\n",
    "trailing separators": "x,y\n" + ROWS.replace("\n", ",\n"),
    "text column": 'x,note,y\n1.5,"a, b\nc",-1200.5\n2,,4\n3.25,5" pipe,6\n',
    "stray remark": CLEAN.replace("2,4", "2,4,checked"),
    "r": '"x" "y"\n"1" 1.5 -1200.5\n"2" 2 4\n"3" 3.25 6\n',
    "pandas": ",x,y\n0,1.5,-1200.5\n1,2,4\n2,3.25,6\n",
    "footer": CLEAN + "Mean,-396.8\nSource: the lab\n",
    "subtotal": "g,x,y\na,1.5,-1200.5\nSubtotal,1.5,-1200.5\nb,2,4\nb,3.25,6\n",
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_give_the_clean_numbers(read, content):
    table = read(content)
    assert table.numeric_names() == ["x", "y"]
    assert numeric_columns(table) == [X, Y]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_names_survive_encodings(read, encoding):
    assert read(("T (°C),Höhe µm\n" + ROWS).encode(encoding)).names == ["T (°C)", "Höhe µm"]


@pytest.mark.parametrize("header", ["CO2,O2", "1/T,2theta", "t,V", "min,max", "% load,y"])
def test_unusual_names(read, header):
    table = read(f"{header}\n{ROWS}")
    assert len(table.names) == 2 and table.names[1] == header.split(",")[1]
    assert (numeric_columns(table), table.notes) == ([X, Y], [])


def test_options_override_detection(read):
    assert list(read("a¦b\n1¦2\n3¦4\n", delimiter="¦").column("b")) == [2, 4]
    table = read("ток:сила\n1:2\n".encode("cp1251"), encoding="cp1251", delimiter=":")
    assert table.column("сила").tolist() == [2]


@pytest.mark.parametrize("title", ["", "Calibration\n", "# made by hand\n"])
def test_headerless_file_keeps_its_first_row(read, title):
    table = read(title + ROWS)
    assert table.names == ["column 1", "column 2"]
    assert numeric_columns(table) == [X, Y]


@pytest.mark.parametrize("header", ["", "x,y\n"])
@pytest.mark.parametrize("gap", ["", "n/a", "NaN", "#DIV/0!", "#N/A"])
@pytest.mark.parametrize("other", ["7", "NA"])
def test_first_row_with_a_gap_is_data(read, header, gap, other):
    table = read(f"{header}{gap},{other}\n{ROWS}")
    assert_array_equal(table.column(1, missing="drop"), [np.nan, *X])
    with pytest.raises(ValueError, match=rf"row {1 + bool(header)}, .*'{gap}'.*--missing drop"):
        table.column(1)


@pytest.mark.parametrize("text", ["1O.5", "1O", "inf", "1e999", "1_000", "10²", "1,5", "12%"])
@pytest.mark.parametrize("row", [1, 3, 4])
def test_bad_cell_is_named_even_when_gaps_are_dropped(read, text, row):
    lines = ROWS.replace(",", ";").splitlines()
    lines.insert(row - 1, f"{text};1")
    table = read("\n".join(lines))
    assert len(table.column(2)) == 4
    with pytest.raises(ValueError, match=f"row {row}, column 'column 1': '{text}' is not a number"):
        table.column(1, missing="drop")


def lines(text):
    return text.replace(" / ", "\n")


LINE = "id,x,y / A,1,2.5 / B,2,4.1 / C,4,8.7 / D,7,15.2 / E,11,22.9"
XS = [1, 2, 4, 7, 11]
ROWS_KEPT = {
    "total": (LINE + " / Total,25,53.4", XS),
    "total first": (LINE.replace("/ A", "/ Total,25,53.4 / A"), XS),
    "total of one column": (LINE + " / Total,,53.4", XS),
    "total with no label": (LINE + " / ,,53.4", XS),
    "total in another language": (LINE + " / Yhteensä,25,53.4", XS),
    "statistics in another language": (LINE + " / Media,5,10.68 / Desv,4.06,8.42", XS),
    "rounded statistics": (LINE + " / N,5,5 / Mean,5,10.7 / CV,81,79 / Max,11,22.9", XS),
    "subtotals": (
        "id,x,y / A,1,2 / B,2,5 / N total,3,7 / C,4,9 / D,7,1 / S total,11,10 / Total,14,17",
        [1, 2, 4, 7],
    ),
    "means of groups": (
        "id,x,y / A,1,2 / B,2,5 / Mean,1.5,3.5 / C,4,9 / D,7,1 / Mean,5.5,5",
        XS[:4],
    ),
    "a group after the last mean": ("id,x,y / A1,1,2 / A2,2,5 / Mean,1.5,3.5 / A3,4,9", XS[:3]),
    "labels like statistics": (LINE.replace("B", "Min").replace("C", "SD").replace("E", "Max"), XS),
    "labels like totals": (LINE.replace("D", "Total P").replace("E", "Total N"), XS),
    "a category": ("g,x,y / Total,1,2 / Total,2,4 / Total,3,6", [1, 2, 3]),
    "a sum by chance": ("id,x,y / A,0,0 / B,1,2 / C,2,4 / D,3,6", [0, 1, 2, 3]),
    "doubling": (
        "id,x,y" + "".join(f" / S{i},{2**i},{2**i}" for i in range(12)),
        [2**i for i in range(12)],
    ),
    "duplicates": (
        "id,x,y / A,0,5 / Total P,0,5 / B,1,5 / C,1,5 / D,2,5 / N,2,5",
        [0, 0, 1, 1, 2, 2],
    ),
    "a centre point": ("x,y / 0,1 / 4,9 / 0,1 / 4,9 / 2,5", [0, 4, 0, 4, 2]),
    "one hash label": (LINE.replace("C", "#3"), XS),
    "a row commented out": (LINE.replace("C", "# C"), [1, 2, 7, 11]),
    "replicates set apart": ("x,y / 1,2 / 2,4 / 3,7 /  / 1,3 / 2,5 / 3,6", [1, 2, 3] * 2),
    "a last row set apart": ("x,y / 1,2 / 2,4 / 4,7 / 7,9 /  / 11,20", XS),
    "double spacing": ("x,y /  / 1,2 /  / 2,4 /  / 4,7 /  / 0,1", [1, 2, 4, 0]),
    "results below": ("x,y / 1,2 / 2,4 / 4,7 /  / Slope,1.6 / R2,0.99", XS[:3]),
    "a remark among the data": ("x,y / 1,2 / 2,4 / pump off / 4,7", XS[:3]),
    "a source below labels": (LINE + " / Source: the lab,,", XS),
    "a calculation beside": ("x,y,,, / 1,2,,slope,1.6 / 2,4,,, / 4,7,,,", XS[:3]),
    "a long list of settings": ("gain,7 / " * 30 + "x,y / 1,2 / 2,4", XS[:2]),
    "a line of settings like the data": ("3,2 / x,y / 1,2 / 2,4 / 4,7", XS[:3]),
    "a repeated header": ("x,y / 1,2 / x,y / 2,4 / 4,7 / x,y / 1,3", [1, 2, 4, 1]),
    "settings below": ("x,y / 1,2 / 2,4 /  / Name,Rig" + " / gain,7" * 30, XS[:2]),
    "a sum of three rows": ("id;x;y / A;1;10,2 / B;2;19,9 / C;4;33 / Summe;7;63,1", XS[:3]),
    "a maximum": (LINE + " / Max,11,22.9", XS),
    "an unknown near the mean": ("c,x / 1,0.11 / 2,0.21 / 4,0.43 / ?,0.3", [0.11, 0.21, 0.43, 0.3]),
    "a word for a value": ("c,x,site,note / 1,1,a,ok / ND,2,b,cloudy / 4,4,c,ok", XS[:3]),
    "readings like years": ("x,y / 1900,2000 / 2200,2350 / 2500,2700", [1900, 2200, 2500]),
    "a remark below the first row": ("x,y,z / 1,1, / heater on / 2,5,1 / 4,7,1", XS[:3]),
    "a word below a commented header": ("# c,x / blank,1 / 1,2 / 2,4", XS[:3]),
    "a word below a comment": ("c,x / # new / blank,1 / 1,2 / 2,4", XS[:3]),
    "settings above a commented header": ("Day,2024-01-05 / n,3 /  / # x,y / 1,2 / 2,4", XS[:2]),
    "units below a commented header": ("# x,y / s,mV / 1,2 / 2,4", XS[:2]),
    "no x in a row set apart": ("t,x / 1,1 / 2,2 /  / NA,4", XS[:3]),
    "a ruled header": ("x y / --- --- / 1 2 / 2 4", XS[:2]),
}


@pytest.mark.parametrize(("content", "expected"), ROWS_KEPT.values(), ids=ROWS_KEPT)
def test_which_rows_are_data(read, content, expected):
    assert read(lines(content)).column("x").tolist() == expected


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("world_bank", "1961", [np.nan, 22.3, 5.1, 1439]),
        ("eurostat", "2019", [4.8, 5.5, 5.2, 7.1]),
        ("weather_station", "tmax", [8.4, 3.2, 7.7, 18.9]),
        ("river_gauge", "149_00060", [5230, np.nan, 4810, 4700]),
        ("price_index", "Verbraucherpreisindex", [61.9, 65, 67.9]),
        ("commented_names", "TG", [-49, -18, -26]),
        ("logger_events", 3, [21.5, 22.1, 22.9, np.nan]),
        ("labview", "Voltage", [1.25, 1.31, 1.29]),
        ("scope_settings", "CH1", [0.24, 0.32, 0.4]),
        ("scope_channels", "2", [np.nan, 2.5, 2.6, 2.7]),
        ("spectrum", 2, [0.11, 0.12, 0.14]),
        ("plate", "2", [0.11, 0.12, 0.1]),
        ("growth_curves", "A1", [0.09, 0.11, 0.15]),
        ("qpcr", "CT", [np.nan, 33.1, 29.8, 26.4]),
        ("prices", "Close", [181.18, 181.91, 192.53]),
    ],
)
def test_layouts_of_agencies_and_instruments(name, column, expected):
    table = read_table(Path(__file__).parent / "data" / "tables" / f"{name}.txt")
    assert_array_equal(table.column(column, missing="drop"), expected)


@pytest.mark.parametrize(
    ("content", "doubt", "rows"),
    [
        (LINE + " / Total,99,99", "row 7 is named as a summary", (2, 6)),
        ("x,y / 1,2 / 2,4 / 4,7 / 7,9 / 14,22", "row 6 may be the sum", (2, 5)),
        (LINE + " / Check,5,10.68", "row 7 may be the mean", (2, 6)),
        ("x,y / 1,2 / t,u / 2,4 / 4,7", "second table may start at row 4", (2, 2)),
        ("x,y / 1,2 / 2,4 / t,u / 4,7 / 7,9", "second table may start at row 5", (2, 3)),
        ("x,y / 1,2 / 2,4 / 4,7 / Dark / 1,0 / 2,0", "second table may start at row 6", (2, 4)),
    ],
)
def test_two_readings_are_a_question_that_rows_settles(read, content, doubt, rows):
    first, last = rows
    with pytest.raises(ValueError, match=f"{doubt}.*--rows {first}:{last}$"):
        read(lines(content))
    assert read(lines(content), rows=rows).column("x").tolist() == XS[: last - first + 1]


@pytest.mark.parametrize(
    ("content", "options", "labels", "first"),
    [
        ("depth,2020 / 1,2 / 2,4", {}, ["depth", "2020"], [1, 2]),
        ("Lake,Ness / depth,2020 / 1,2 / 2,4", {"header": 2}, ["depth", "2020"], [1, 2]),
        ("2020,2010 / 1,2 / 2,4", {}, ["2020", "2010"], [1, 2]),
        ("2000,2010 / 2001,1990", {}, ["column 1", "column 2"], [2000, 2001]),
        (",0,1 / 0,1,2 / 1,3,4", {}, ["0", "1"], [1, 3]),
        (
            "n,2001,2002,2003 / A,,, / B,1,, / C,2,3,4 / D,3,4,5",
            {},
            ["2001", "2002", "2003"],
            [np.nan, 1, 2, 3],
        ),
        ("s,2024-01-01,2024-02-01 / A,1,2 / B,2,4", {}, ["2024-01-01", "2024-02-01"], [1, 2]),
        ("t,v / [h],m/s / 1,2 / 2,4", {}, ["t (h)", "v (m/s)"], [1, 2]),
        ("s,mV / t,u / 1,2 / 2,4", {}, ["t (s)", "u (mV)"], [1, 2]),
        ("# t u / # s mV / 1 2 / 2 4", {}, ["t (s)", "u (mV)"], [1, 2]),
        ("Rig,B / t (s),v (m/s) / 1,2 / 2,4", {}, ["t (s)", "v (m/s)"], [1, 2]),
        ("peak area  dose rate / 1 2 / 2 4", {}, ["peak area", "dose rate"], [1, 2]),
        ("a,b / $1.50,1e3 Pa / $2,2.5 Pa", {}, ["a ($)", "b (Pa)"], [1.5, 2]),
        ("n,t,u / RN,TS,Volts / A,1,2 / B,2,4", {}, ["t (TS)", "u (Volts)"], [1, 2]),
        ("t,u / 15s,14n / 1,2 / 2,4", {}, ["t", "u"], [1, 2]),
        ("#,t,u,event / 1,1,2,on / 2,2,4, / 3,4,7,", {}, ["t", "u"], [1, 2, 4]),
        ("points;2 / DATA / 1;2 / 2;4", {}, ["column 1", "column 2"], [1, 2]),
        ("5,6 / 1,2 / 2,4", {"header": 1}, ["5", "6"], [1, 2]),
        ("a,a / x,y / 1,2", {"header": 1}, ["a", "a"], [1]),
        ("2020,2010 / 1,2", {"header": 0}, ["column 1", "column 2"], [2020, 1]),
        ("x,y / 1,2 / 2,4 / 4,7 / 7,9", {"rows": (3, 4)}, ["x", "y"], [2, 4]),
        ("2001,2002 / 1,2 / 2,4", {"rows": (3, 9)}, ["2001", "2002"], [2]),
        ("x,y / 1,2 / a,b / 2,4 / 4,7", {"header": 3, "rows": (5, 5)}, ["a", "b"], [4]),
        (LINE + " / Total,25,53.4", {"rows": (5, 7)}, ["x", "y"], [7, 11, 25]),
    ],
)
def test_names_and_units(read, content, options, labels, first):
    table = read(lines(content), **options)
    numeric = [column for column in table.columns if column.kind != "word"]
    assert [column.label for column in numeric] == labels
    assert_array_equal(numeric[0].parse("drop", []), first)


def test_what_was_read_and_left_out_is_reported(read):
    table = read(lines('Run 7 / x,y,note / 1,2,"a / b" / # 5,6 / 2,OVER / 4,7 / Total,9 / end'))
    assert table.source == "rows 3:7, with names from row 2"
    assert_array_equal(table.column("y", "drop"), [2, np.nan, 7])
    assert table.notes == [
        "left out rows 5, 9: comments or remarks",
        "left out row 8: totals or statistics of the others",
        "left out row 6, column 'y': 'OVER'",
    ]


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        ("07:05", 25_500),
        ("01:30.5", 90.5),
        ("26:00:01,25", 93_601.25),
        ("12:30:00 AM", 1800),
        ("1:00 PM", 46_800),
        ("-0:00:30", -30),
        ("1 days 00:00:02", 86_402),
    ],
)
def test_times_are_seconds(read, cell, seconds):
    assert read(f"t;y\n{cell};1\n0:00:01;2\n").column("t").tolist() == [seconds, 1]


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("x;y\n1,234;1\n2,5;2\n", {}, [1.234, 2.5]),
        ("x;y\n1,234;1,5\n2;2\n", {}, [1.234, 2]),
        ("x;y\n1.234;1,5\n2;2\n", {}, [1234, 2]),
        ('x,y\n"1,234",1.5\n2,2\n', {}, [1234, 2]),
        ("x,y\n1.234,1\n2,2\n", {}, [1.234, 2]),
        ("x;y\n1,234;1\n2;2\n", {"decimal": "."}, [1234, 2]),
        ("x\n1,5\n2,5\n", {"decimal": ","}, [1.5, 2.5]),
        ("x y\n1,5 1\n2,5 2\n", {"decimal": ","}, [1.5, 2.5]),
        ("x\n1.5\n2\n", {}, [1.5, 2]),
        ("2020. 1\n2021. 2\n", {}, [2020, 2021]),
        ("2020 -1\n2021 -2\n", {}, [2020, 2021]),
        ("x,y\n1e−3,1\n2e−3,2\n", {}, [0.001, 0.002]),
        ("7", {}, [7]),
    ],
)
def test_decimal_mark(read, content, options, expected):
    assert read(content, **options).column(1).tolist() == expected


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["2024-02-01", "2024-02-13"], "2024-02-01"),
        (["01/02/2024", "13/02/2024"], "2024-02-01"),
        (["2/1/24", "2/13/24"], "2024-02-01"),
        (["1.2.2024 7:05", "13.2.2024 8:00"], "2024-02-01T07:05"),
        (["2024/02/01", "2024/02/02"], "2024-02-01"),
        (["1 Feb 2024", "02-Feb-24"], "2024-02-01"),
        (["February 1st, 2024 12:30 AM", "Feb 2, 2024"], "2024-02-01T00:30"),
        (["2024-02-01T00:00:01.5-03:30", "2024-02-02T00:00Z"], "2024-02-01T03:30:01.5"),
        (["Thu, 1 Feb 2024 1:05:00.5 PM UTC", "2 Feb 2024"], "2024-02-01T13:05:00.5"),
        (["01/02/2024", "13/02/2024 00:30"], "2024-02-01"),
        (["2024-02", "2024-03"], "2024-02-01"),
    ],
)
@pytest.mark.parametrize("suffix", ["", ";1"])
def test_dates(read, cells, first, suffix):
    column = read("".join(f"{cell}{suffix}\n" for cell in cells)).column(1)
    assert (column.dtype, len(column), column[0]) == ("M8[us]", 2, np.datetime64(first))


def test_date_order_option_and_gaps(read):
    column = read("t,y\n01/02/2024,1\n,2\n", dates="mdy").column("t", missing="drop")
    assert_array_equal(column, np.array(["2024-01-02", "NaT"], "M8[us]"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;y\n2;1\n1,234;2\n", "row 3, column 'x': '1,234'.*--decimal"),
        ("x;y\n1.234;1\n", "row 2.*--decimal"),
        ("x\n1,5\n2,5\n", "row 2.*--decimal ,"),
        ("1,5 2,5\n3,5 4,5\n", "row 1.*--decimal ,"),
        ("x,y\n01/02/2024,1\n", "row 2, column 'x': '01/02/2024'.*--dates dmy"),
        ("x,y\n13/02/2024,1\n02/13/2024,2\n", "row 3.*not a date"),
        ("x,y\n2024-02-28,1\n2024-02-29,1\n2024-02-30,2\n", "row 4.*not a date"),
        ("x,y\n24-02-01,1\n", "start or end with the year.*--dates"),
        (CLEAN + "4,5,6\n", "row 5 has 3 cells, not 2"),
        ("x,y\n1,5,2,5\n2,5,3,5\n", "row 1 has 2 names"),
        ("x y z\n1 2 3\n4 6\n7 8 9\n", "row 3 has 2 cells"),
        ('x,y,note\n1,2,"open\n3,4,b\n5,6,c\n', "row 2: a quote is not closed"),
        ("x,y\n1 kg,1\n900 g,2\n", "row 2, column 'x': '1 kg' is not a number"),
        ("well,1,2,3\nA,0.5,0.6,0.8\nB,0.1,0.2,0.4\n", "row 1 may be names or data.*--header 1"),
        ("x,y\nblank,2000\n1,3000\n2,4000\n", "row 2 may be names or data.*--header 2"),
        ("t,v\n0,1\n1,3\n2,5\nf,g,p\n10,7,1\n20,8,2\n30,9,3\n", "end at row 4.*--rows 6:"),
        ("x,y\n2024-02-28,1\n2024-02-29,1\ntoday,2\n", "row 4.*not a date"),
        ("blank,0.002\n1,0.11\n2,0.21\n", "row 1 may be names or data.*--header 0"),
        ("x,y\n13/02/2024,1\n14/02/2024,1\n1O/02/2024,2\n", "row 4.*not a date"),
        ("", "empty"),
        ("x,y\n", "no rows of numbers"),
        (bytes(range(256)) * 4, "not text"),
    ],
)
def test_doubtful_text_is_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content).column(1)


@pytest.mark.parametrize("option", ["sheet", "decimal", "dates", "encoding", "delimiter"])
def test_bad_option_is_named(read, option):
    with pytest.raises(ValueError, match=option):
        read(CLEAN, **{option: "nonsense"})


def test_find(read):
    table = read("Time,time,a, Load \n1,2,3,4\n5,6,7,8\n")
    assert [table.find(key) for key in ["Time", "time", " LOAD", "3", 2]] == [0, 1, 3, 2, 1]
    with pytest.raises(ValueError, match="give a number"):
        table.find("TIME")
    with pytest.raises(ValueError, match="no column 0; the columns are 1 'Time', 2 'time'"):
        table.find(0)


def test_standard_input_and_missing_files(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert numeric_columns(read_table("-")) == [X, Y]
    for path in (tmp_path, tmp_path / "absent.csv"):
        with pytest.raises(OSError, match=path.name):
            read_table(path)


def test_workbook(read):
    rows = [[], ["Calibration"], [None, "t", "x", "y"]]
    rows += [[None, date(2024, 2, i + 1), X[i], [1.234, "#DIV/0!", 6][i]] for i in range(3)]
    content = workbook(About=[["Read me"]], Data=[*rows, ["Total", None, 6.75, 7.234]], B=[[9]])
    table = read(content, "BOOK.XLSX")
    assert table.numeric_names() == ["t", "x", "y"]
    assert table.column("t")[1] == np.datetime64("2024-02-02")
    assert_array_equal(table.column("y", missing="drop"), [1.234, np.nan, 6])
    assert "'Data'" in table.notes[0]
    with pytest.raises(ValueError, match="row 5, column 'y': '#DIV/0!'"):
        table.column("y")
    assert numeric_columns(read(content, sheet="b")) == [[9]]
    with pytest.raises(ValueError, match=r"no sheet 'C'.*'About'"):
        read(content, sheet="C")


def test_times_in_a_workbook(read):
    rows = [[time(0, 0), timedelta(hours=25), datetime(2024, 2, 1)]]
    rows += [[time(7, 5, 1), timedelta(seconds=1.5), datetime(2024, 2, 1, 7, 5)]]
    assert numeric_columns(read(workbook(Log=rows))) == [
        [0, 25_501],
        [90_000, 1.5],
        [datetime(2024, 2, 1), datetime(2024, 2, 1, 7, 5)],
    ]


def test_cells_that_a_spreadsheet_shows_differently(read):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Data")
    for row in [["x", "dose", "y"], [1, 5, 3], [2, None, "=1+2*A3"], [3, 6, 7], [4, 7, 9]]:
        sheet.append([None, *row])
    sheet.merge_cells("C2:C3")
    sheet.row_dimensions[4].hidden = True
    table = read(saved(book.save))
    assert table.column("x").tolist() == [1, 2, 3, 4]
    assert "hidden rows are read like the others: row 4" in table.notes
    with pytest.raises(ValueError, match=r"row 3, column 'dose'.*merged cell"):
        table.column("dose", missing="drop")
    with pytest.raises(ValueError, match=r"row 3, column 'y'.*formula with no stored value"):
        table.column("y", missing="drop")


def test_xls_and_ods(read):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for i, row in enumerate([("x", "y"), *zip(X, Y, strict=True)]):
        sheet.write(i, 0, row[0])
        sheet.write(i, 1, row[1])
    ods = saved(pd.DataFrame({"x": X, "y": Y}).to_excel, engine="odf", index=False)
    for table in read(saved(book.save), "a.xls"), read(ods, "a.ods"):
        assert (table.names, numeric_columns(table)) == (["x", "y"], [X, Y])


@pytest.mark.parametrize("dtype", [float, bool])
def test_a_sparse_variable_is_left_out(read, dtype):
    sparse = scipy.sparse.eye(20_000, dtype=dtype, format="csc")
    table = read(saved(scipy.io.savemat, {"x": X, "links": sparse}))
    assert (table.names, table.column("x").tolist()) == (["x"], X)
    assert "'links'" in table.notes[0]


@pytest.mark.parametrize("save", [scipy.io.savemat, lambda file, arrays: np.savez(file, **arrays)])
def test_named_arrays(read, save):
    arrays = {"x": X, "short": [[1], [np.nan]], "m": [[1, 2], [3, 4]], "z": [1j, 2j]}
    table = read(saved(save, arrays))
    assert table.names == ["x", "short", "m 1", "m 2"]
    assert (table.column("x").tolist(), table.column("m 2").tolist()) == (X, [2, 4])
    assert "'z'" in table.notes[0]
    with pytest.raises(ValueError, match=r"row 2, column 'short'.*--missing drop"):
        table.column("short")


def test_npy(read):
    assert numeric_columns(read(saved(np.save, np.column_stack([X, Y])))) == [X, Y]
    assert read(saved(np.save, np.rec.fromarrays([X, Y], names="x,y"))).names == ["x", "y"]
    with pytest.raises(ValueError, match="pickle"):
        read(saved(np.save, np.array([{}, 1])))


@pytest.mark.parametrize("suffix", ["xlsx", "mat", "npy", "npz"])
def test_damaged_binary_files(read, suffix):
    whole = {
        "xlsx": workbook(Data=[X]),
        "mat": saved(scipy.io.savemat, {"x": X}),
        "npy": saved(np.save, X),
        "npz": saved(np.savez, x=X),
    }[suffix]
    for content in (whole[:-10], b"junk"):
        with pytest.raises(ValueError, match=f"data.{suffix}: cannot read it as a"):
            read(content, f"data.{suffix}")


def test_mat_file_that_crashes_scipy(read):
    content = bytearray(saved(scipy.io.savemat, {"x": X}))
    content[176] = 0  # the type code of the numbers
    with pytest.raises(ValueError, match=r"cannot read it as a \.mat file"):
        read(bytes(content))


def test_size_limits(read, tmp_path, monkeypatch):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    with pytest.raises(ValueError, match=r"cannot read it as a \.npy file"):
        read(saved(np.lib.format.write_array_header_1_0, header))
    (tmp_path / "data.csv").unlink()
    monkeypatch.setattr(sources, "MAX_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", bytes(20_000))
    scipy.io.savemat(tmp_path / "a.mat", {"x": np.zeros(2000)}, do_compression=True)
    (tmp_path / "a.csv").write_text(ROWS * 1000)
    for name in os.listdir(tmp_path):
        with pytest.raises(ValueError, match="over the limit"):
            read_table(tmp_path / name)


@pytest.mark.parametrize(
    "template", ["{i},{i}.5", "{i};{i},5\r", " {i}  {i}.5", "2024-01-05,{i}.5", "a,{i},{i}.5"]
)
@pytest.mark.parametrize(
    "odd", ["", "# a,7,8", "NA,7", "Total,7,8", "1O.5,7", "7,8,9,10", "inf,7", '"a\nb",7,8']
)
def test_long_files_read_as_short_ones_do(read, template, odd):
    def outcome(top):
        rows = [template.format(i=i) for i in range(top, 1060)]
        rows.insert(-50, odd)
        try:
            table = read("\n".join(rows))
            return [repr(column[-60:]) for column in numeric_columns(table, "drop")]
        except ValueError:
            return "refused"

    assert outcome(0) == outcome(900)


def test_long_file_is_exact(read):
    columns = np.random.default_rng(0).normal(size=(2, 30_000)) * [[1e-9], [1e9]]
    stream = io.StringIO()
    write_csv(stream, ["x", "y"], columns)
    assert numeric_columns(read(stream.getvalue())) == columns.tolist()


def test_written_text_is_no_formula():
    stream = io.StringIO()
    days = np.array(["2024-02-01", "2024-02-02"], "M8[us]")
    write_csv(stream, ["=1+1", "$x_1^$", "t"], [[-0.1, 1 / 3], ["@a", "b,c"], days])
    assert list(csv.reader(io.StringIO(stream.getvalue()))) == [
        ["'=1+1", "$x_1^$", "t"],
        ["-0.1", "'@a", "2024-02-01"],
        ["0.3333333333333333", "b,c", "2024-02-02"],
    ]


@pytest.mark.parametrize(
    ("name", "column", "count", "first"),
    [
        ("cars.csv", "speed", 50, 4),
        ("prostate.data", "lcavol", 97, -0.579818495),
        ("its90_type_t.csv", "temp_C", 671, -270),
        ("ex5data1.mat", "X", 12, -15.93675813),
        ("nist/Filip.dat", "y", 82, 0.8116),
        ("nist/Longley.dat", "y", 16, 60323),
        ("nist/NoInt2.dat", "y", 3, 3),
        ("nist/Pontius.dat", "y", 40, 0.11019),
    ],
)
def test_published_files(shared_data, name, column, count, first):
    table = read_table(shared_data / name)
    assert table.numeric_names()[0] == column
    assert (len(table.column(column)), table.column(column)[0]) == (count, pytest.approx(first))


PIECES = [*',;\t "#\n\n\r\0-.:', "1", "2.5", "1,234", "x", "NA", "Total", "1/2/24", "é", "(s)"]
PIECES += ["2001", "1:30", "3 kg", "Mean", "x,y\n", "1,2\n", "3,5\n", "2024-01-05"]


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.binary() | st.lists(st.sampled_from(PIECES), max_size=40).map("".join).map(str.encode))
def test_any_input_gives_a_result_or_a_value_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_bytes(content)
    with contextlib.suppress(ValueError):
        table = read_table(path)
        assert len({len(column) for column in numeric_columns(table, "drop")}) <= 1


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("Plate,a,b,c\nsample,400,450,500\nA,0.1,0.2,0.3\nB,0.2,0.3,0.5\n", "row 2 may be names"),
        ("ND 21\n1.5 22\n2.5 23\n3.5 25\n", "row 1 may be data"),
        ("blank;5.5\nnote here\n1;6.5\n2;7.5\n3;8.5\n", "row 1 may be data"),
    ],
)
def test_a_top_row_that_may_be_data_is_asked_about(read, text, question):
    with pytest.raises(ValueError, match=question):
        read(text)
