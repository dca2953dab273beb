"""Text tables as people save them: the clean result, or the cause and the cure."""

import gzip
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skshape.io import (
    _outline,
    _text,
    read_data,
    read_record,
    read_stamps,
    write_table,
)

pytest.importorskip("pandas")
pytest.importorskip("charset_normalizer")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SIGNAL, AXIS = [1.5, -2, 30, 4], [10, 11, 12, 13]
ROWS = "10,1.5\n11,-2\n12,30\n13,4\n"
SPACED = ROWS.replace(",", " ")
GERMAN = ROWS.replace(",", ";").replace(".", ",")


def read(text, name="a.csv", **options):
    Path(name).write_bytes(text.encode())
    return read_record(name, **options)


def each_row(pattern):
    rows = enumerate(zip(AXIS, SIGNAL, strict=True))
    return "".join(pattern.format(i=i, t=t, y=y) + "\n" for i, (t, y) in rows)


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        SPACED,
        GERMAN,
        GERMAN.replace(";", "\t"),
        GERMAN.replace(";", " "),
        ROWS.replace(",", " | "),
        ROWS.replace(",", ",\t"),
        ROWS.replace("-", "\u2212").replace("30", "3.0D+01"),
        "\ufeff" + ROWS.replace("\n", "\r\n") + "\r\n",
        '\nt (µs),"y, V",\r\r10, 1.5,\r"11",-2 ,\r,,\r12,+30,\r13,4,',
        '"10","1,5"\n"11","-2"\n"12","30"\n"13","4"',
        "sep=;\nt;y\n" + GERMAN,
        "v,v\n" + ROWS,
        "Gain,2\n" * 12 + "t,y\n" + ROWS,
        "x,2\n\n" + each_row("{t},{y},ok"),
        ",0\n" + ROWS,
        "Raman shift\tCounts\n10\t1.5\n 11  -2\n12\t30\t\n13 4",
        "# 1 2\n# t y\n10 1.5 # first\n# paused 5 s\n11 -2\n12 30\n13 4",
        "Run 7, Tuesday\n\nGain,2\nOperator,Kim\nt,y\n" + ROWS + "\nEnd of export",
        "Exposure 5 s\n>>>>>Begin<<<<<\n" + ROWS.replace(",", "\t") + ">>>>>End<<<<<",
        "t y\n--- ---\n" + SPACED,
        "2024-01-31,\nt,y\n" + ROWS,
        each_row("{y},{t}"),
        each_row("{i},{t},{y}"),
        each_row("{t},,{y},7"),
        each_row("{t},{y},run {i} of 12; fine"),
        each_row('a{i},{t},{y},"two\nlines, ""quoted"""'),
        each_row("{t} {y} a remark"),
        "t,valves,y\n" + each_row("{t},0; 0; {i},{y}"),
        "Made by: X1\0\0\0\0\nt;y\n" + GERMAN + "\0\0",
        "t,10,11,12,13\ny,1.5,-2,30,4",
    ],
)
def test_a_coordinate_and_a_signal_need_no_option(name, text):
    record = read(text, name)
    assert_array_equal(record.data, SIGNAL)
    assert_array_equal(record.coordinate, AXIS)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("y,t\n" + each_row("{y},{t}"), {"coordinate": "T"}),
        (ROWS.replace(",", "\t"), {"sep": r"\t"}),
        (ROWS.replace(",", "::"), {"sep": "::"}),
        (ROWS.replace(",", "||"), {"sep": "||"}),
        (each_row("{y} {t} {y}"), {"key": "2", "coordinate": "1"}),
        ("t,e,y\n" + each_row("{t},{y}1,{y}"), {"key": "y"}),
        ("t,y,e\n" + each_row("{t},{y},{y}1"), {"others": ["e"]}),
        ("5,5\n" + ROWS, {"skip_rows": 1}),
        ('Title;"x\nt;y #1\n' + GERMAN, {"skip_rows": 1, "decimal": ",", "sep": ";"}),
        ("t,y\n1,2\n2,7\n[B]\nt,y\n" + ROWS, {"key": "table2"}),
        ("t,y\n" + ROWS + "[B]\nt,y\n1,2\n2,7", {"key": "table1/y"}),
    ],
)
def test_options_choose_and_win(text, options):
    record = read(text, **options)
    assert_array_equal(record.data, SIGNAL)
    assert_array_equal(record.coordinate, AXIS)


@pytest.mark.parametrize(
    ("text", "name", "units"),
    [
        ("time (s),y [mV]\n" + ROWS, "time (s)", ("s", "mV")),
        ("time,y\ns,mV\n" + ROWS, "time", ("s", "mV")),
        ("time,y\n# exposure 30 s, filter V\n" + ROWS, "time", ("", "")),
        ("#\ttime\ty\n" + ROWS.replace(",", "\t"), "time", ("", "")),
        ("#\ttime\ty\tnote\n" + each_row("{i}\t{t}\t{y}\tok"), "time", ("", "")),
        ("Operator,Kim\ntime,y\n" + ROWS, "time", ("", "")),
        ("# a log\n# time (s) y (a.u.)\n" + SPACED, "time (s)", ("s", "a.u.")),
    ],
)
def test_names_and_units_come_from_the_header(text, name, units):
    record = read(text, key="y")
    assert record.coordinate_name == name
    assert (record.coordinate_unit, record.unit) == units


@pytest.mark.parametrize(
    "text",
    [
        "1.5\n-2\n30\n4\n\n",
        "flux\r\r\n1.5\r\r\n-2\r\r\n30\r\r\n4\r\r\n",
        "Run 7\nflux\n1,5\n-2,0\n30,0\n4,0",
        "day,y\nMon,1.5\nTue,-2\nWed,30\nThu,4",
        "1.5,-2,30,4",
        "flux;1,5;-2;30;4;",
    ],
)
def test_one_column_or_row_is_the_signal(text):
    record = read(text)
    assert_array_equal(record.data, SIGNAL)
    assert record.coordinate is None


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ('1,"1,234.5"\n2,7.5\n3,9.5', {}, [1234.5, 7.5, 9.5]),
        ("1;1.234,5\n2;7,5\n3;1\xa0000,5", {}, [1234.5, 7.5, 1000.5]),
        ("1,5;1,234\n2;1,100\n3;2,500", {}, [1.234, 1.1, 2.5]),
        ("1.5\t1,234\n2\t987\n3\t2,500", {}, [1234, 987, 2500]),
        ("1,1.234\n2,1.100\n3,2.500", {}, [1.234, 1.1, 2.5]),
        ("1;1.234\n2;1.100\n3;2.500", {"sep": ";"}, [1.234, 1.1, 2.5]),
        ("1;0,234\n2;1,100\n3;0,500", {}, [0.234, 1.1, 0.5]),
        ("y\n1,234\n1,100\n2,500", {"decimal": "."}, [1234, 1100, 2500]),
        ("1,234\n1,100\n2,500", {"decimal": ","}, [1.234, 1.1, 2.5]),
    ],
)
def test_the_rest_of_the_file_tells_thousands_from_decimals(text, options, expected):
    assert_array_equal(read(text, **options).data, expected)


def test_the_footer_of_a_long_file_is_named_with_its_line():
    with pytest.warns(UserWarning, match="Line 40002, 'Total 5'"):
        record = read(f"t,y\n{ROWS * 10_000}Total,5", coordinate="t")
    assert_array_equal(record.data, SIGNAL * 10_000)


def test_of_two_rising_columns_a_name_tells_the_coordinate():
    record = read("flux,time\n1.5,10\n2,11\n30,12\n31,14")
    assert (record.name, record.coordinate_name) == ("flux", "time")


def test_empty_cells_are_missing_samples_and_keep_their_place():
    record = read("t,y\n  ,7\n4,1\n3,\n2,NA\n,5\n0,2\n-1,#DIV/0!")
    signal = np.ma.filled(record.data, np.nan)
    assert_array_equal(signal, [np.nan, 1, np.nan, np.nan, np.nan, 2, np.nan])
    assert_array_equal(record.coordinate, [4, 4, 3, 2, 1, 0, -1])
    assert_array_equal(read('y\n""\n1\n""\n2').data, [np.nan, 1, np.nan, 2])
    assert_array_equal(read("nan,1,,2").data, [np.nan, 1, np.nan, 2])


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d.%m.%y %H:%M:%S",
        "%d/%m/%Y,%H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d %b %Y %H:%M",
        '"%B %d, %Y %H:%M"',
    ],
)
def test_dates_are_the_coordinate(spelling):
    times = [datetime(2024, 1, 31, 9), *(datetime(2024, 2, d, 15) for d in (1, 2, 3))]
    rows = zip(SIGNAL, times, strict=True)
    record = read("".join(f"{y},{t.strftime(spelling)}\n" for y, t in rows))
    assert_array_equal(record.data, SIGNAL)
    assert record.coordinate.tolist() == times


def test_times_run_on_past_midnight_and_zones_become_utc():
    clock = read("23:59:58,1\n23:59:59.5,3\n00:00:01,2").coordinate
    assert_array_equal(clock / np.timedelta64(1, "s"), [86398, 86399.5, 86401])
    zoned = read("2024-10-27 02:30+02:00,1\n2024-10-27 02:00+01:00,3").coordinate
    assert_array_equal(zoned, np.array(["2024-10-27T00:30", "2024-10-27T01"], "M8[m]"))


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (f"t,y\n{ROWS}Total,33.5", 6),
        (each_row("a,{t},{y}") + "Sum,46,33.5", 5),
        (f"Gain,2.5\n{ROWS}", 1),
        (f"4\n{ROWS}", 1),
        (f"4 rows\n\n{SPACED}", 1),
        (f"{SPACED}\n4 rows exported", 6),
        ("0,1\n" + each_row("{t:.1f},{y:.1f}"), 1),
    ],
)
def test_a_row_with_a_number_is_left_out_only_with_a_warning(text, line):
    with pytest.warns(UserWarning, match=f"Line {line}, .* not for data"):
        assert_array_equal(read(text).data, SIGNAL)


@pytest.mark.parametrize("seed", range(60))
def test_any_mixture_of_habits_gives_the_clean_result(seed):
    rng = np.random.default_rng(seed)
    pick = lambda *choices: choices[rng.integers(len(choices))]  # noqa: E731
    sep, spelling = pick(",", ";", "\t", "  ", ", "), pick("{:.2f}", "{:.9e}", "{:g}")
    mark, order = pick(".", "." if "," in sep else ","), pick(1, -1)
    axis = (pick(1, -1) * np.arange(pick(30, 300)) + 1000) / 4
    signal = rng.normal(0, pick(1, 500), len(axis)).round(2)
    signal[rng.integers(len(axis), size=pick(0, 5))] = np.nan
    numbers = zip(axis, signal, strict=True)
    rows = [[spelling.format(x).replace(".", mark) for x in row] for row in numbers]
    rows = pick([], [["t", "y"]], [["t", "y"], ["s", "mV"]]) + rows
    last = pick([], [""], ["ok"])
    lines = [sep.join(row[::order] + last) for row in rows]
    lines.insert(rng.integers(len(lines)), pick("", "# 5 s later", sep))
    title = pick([], ["Run 12 of 2024-01-31", ""], [f"Gain{sep}2", "[Data]"])
    record = read(pick("\n", "\r\n").join(title + lines + pick([], ["", "The end"])))
    assert_array_equal(record.data, signal)
    assert_array_equal(record.coordinate, axis)


def test_a_spoilt_cell_deep_in_a_file_is_named_with_its_line():
    rows = [f"{i};{i % 7},5" for i in range(100)]
    with pytest.raises(ValueError, match=r"Line 52 has '3\.25' where a number"):
        read("\n".join(["t;y", *rows[:50], "50;3.25", *rows[51:]]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("n_repeats", [1, 20_000])
def test_the_usual_encodings_need_no_option(encoding, n_repeats):
    Path("a.csv").write_bytes(f"t (°),I (µA)\n{ROWS * n_repeats}".encode(encoding))
    record = read_record("a.csv", coordinate="t")
    assert_array_equal(record.data, SIGNAL * n_repeats)
    assert (record.coordinate_unit, record.unit) == ("°", "µA")


def test_another_encoding_is_read_when_named():
    Path("a.csv").write_bytes(f"時間、,y\n{ROWS}".encode("shift-jis"))
    with pytest.raises(ValueError, match="name its encoding"):
        read_data("a.csv")
    assert read_record("a.csv", encoding="shift-jis").coordinate_name == "時間、"


def test_gzip_is_read_unless_it_is_cut_short_or_unpacks_too_large(monkeypatch):
    packed = gzip.compress((ROWS + "\n" * 10**4).encode())
    Path("a.csv.gz").write_bytes(packed)
    assert_array_equal(read_data("a.csv.gz")[0], SIGNAL)
    Path("cut.csv.gz").write_bytes(packed[:-20])
    with pytest.raises(ValueError, match="cut short"):
        read_data("cut.csv.gz")
    monkeypatch.setattr(_text, "_LARGEST", 1000)
    with pytest.raises(MemoryError):
        read_data("a.csv.gz")


@pytest.mark.parametrize("sep", [",", ";", "\t", "  "])
@pytest.mark.parametrize(
    "middle",
    [
        "{0}",
        "# a remark\n{0}",
        "\n{0}",
        "75.0|nan|a",
        "75.0||a",
        "75.0|#N/A|a",
        "#N/A|2|a",
        '75.0|2|"\n75.1|3|b\n75.2|4|"',
        "75.0|ERR|a",
        "75.0|1,500|a",
        "75.0|1|5|a",
        "||\n{0}",
        "t|y|note\n{0}",
        '75.0|2|"open',
        "75.0|1\x002|a",
    ],
)
def test_a_long_file_is_read_as_it_would_be_line_by_line(monkeypatch, sep, middle):
    rows = [f"{i / 4}|{i % 7 - 2.5}|a" for i in range(600)]
    rows[300] = middle.format(rows[300])
    text = "\r\n".join(["A title", "t|y|note", *rows, "", "The end"]).replace("|", sep)
    text = text.replace(".", ",") if sep == ";" else text

    def outcome():
        try:
            record = read(text)
        except ValueError as error:
            return str(error)
        return str([record.data.tolist(), record.coordinate.tolist(), record.name])

    in_outline = outcome()
    monkeypatch.setattr(_outline, "SAMPLED", 1000)
    assert outcome() == in_outline


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("y\n1,234\n1,100\n2,500", {}, "Line 2 has '1,234'.*thousands.*decimal=','"),
        ("1;2.000\n2;1.234", {}, "Line 1 has '2.000'.*thousands"),
        ("1\t987\n2\t1.234\n3\t990", {}, "Line 2 has '1.234'.*thousands"),
        ("1,5\n2.500\n3", {"decimal": ","}, "Line 2 has '2.500' where a number"),
        ("1,5\n3,7\n2,5\n4,6", {}, "2 follows 3.*decimal=','"),
        ("01/02/2024,1\n01/03/2024,5\n01/04/2024,2", {}, "Line 1 .* day or month"),
        ("2024-01-30,1\n2024-01-32,5\n2024-02-01,2", {}, "Line 2 .* where a date"),
        ("t,y\n1,1,234.5\n2,1,100.5\n3,1,300.5", {}, "Line 2 has 3 cells.* has 2"),
        ("1,987.5\n2,1,100.5\n3,990.5\n4,980.5", {}, "Line 2 has 3 cells.* has 2"),
        ("t,y\nabout 9,1\n" + ROWS, {}, "Line 2 has 'about 9' where a number"),
        ("t,y\n9,ERR\n" + ROWS, {}, "Line 2 has 'ERR' where a number"),
        (ROWS + "14,ERR", {}, "Line 5 has 'ERR' where a number"),
        ("1\n2\nERR\n3\n4\n1", {}, "Line 3 has 'ERR' where a number.*skip_rows=3"),
        ("1\n2\n\n3\n4", {}, "Line 3 is empty.*nan"),
        ('1,2,"open\n2,5,b\n3,1,"c\n4,4,d', {}, "quotation mark in line 1"),
        ("1 2 3\n2 4\n3 1 1", {"key": "1"}, "Line 2 has 2 cells, where most have 3"),
        ("t,a,b\n1,2,3\n2,7,9\n3,1,1", {}, r"'a' \(3,\), 'b' \(3,\).*key='NAME'"),
        (f"t,a\n{ROWS}t,b\n{ROWS}", {}, "several.*'table1/a'.*'table2/b'"),
        ("t,y\n1,\n2,", {}, "'t' looks like a coordinate, and 'y' holds no numbers"),
        ("t,y\n1,5 mV\n2,6 mV", {"key": "y"}, "'y' holds no numbers.*'5 mV'"),
        ("t,y\n5,1\n,2\n,1", {}, "coordinate has 1 values"),
        ("Run of\n2024\n" + "1.5\n2.5\n", {}, "'2024', which may end the title"),
        ("Run of\n2024\n" + "7\n9\n8", {}, "skip_rows=2 if it is no sample"),
        ("a,b\n1.5,1\n1.6,2\n3.9,3\n4.1,4", {}, "Both .* rise or fall"),
        ("y\n<LOD\n7.5\n2.5\n9.5", {}, "Line 2 has '<LOD' where a number"),
        ("y\n7.5\n2.5\n9.5\nOVER", {}, "Line 5 has 'OVER' where a number"),
        pytest.param(
            "1;987\n" * 9000 + "2;1.234\n" + "3;987\n" * 9000,
            {"key": "1"},
            "Line 9001 has '1.234'.*thousands",
            id="long",
        ),
        ("t,y\n", {}, "no rows of numbers"),
        (" \n", {}, "no rows of numbers"),
    ],
)
def test_what_could_be_misread_is_refused_with_the_cause(text, options, cause):
    with pytest.raises(ValueError, match=cause):
        read(text, **options)


def test_a_workbook_is_read_like_text_and_its_sheets_are_listed():
    book = pytest.importorskip("openpyxl").Workbook()
    days = [datetime(2024, 1, day) for day in AXIS]
    for row in [["A title"], [], ["day", "y"], *zip(days, SIGNAL, strict=True)]:
        book.active.append(row)
    book.create_sheet("Notes").append(["nothing here"])
    book.save("a.xlsx")
    data, coordinate = read_data("a.xlsx")
    assert (data.tolist(), coordinate.tolist()) == (SIGNAL, days)

    sheet = book.create_sheet("Blank run")
    for value in ["y", 1, None, 0.1 + 0.7, 2]:
        sheet.append([None, value])
    book.save("a.xlsx")
    with pytest.raises(ValueError, match=r"'Sheet/y'.*'Blank run/y'"):
        read_data("a.xlsx")
    assert_array_equal(read_data("a.xlsx", "blank run")[0], [1, np.nan, 0.1 + 0.7, 2])


PIXELS, LABELS = np.random.default_rng(0).normal(size=(2, 9)).round(2), [1, 0]


@pytest.mark.parametrize("header", ["", "label," + ",".join(f"p{i}" for i in range(9))])
def test_stamps_may_be_rows_of_pixels_beside_a_label(header):
    np.savetxt("a.csv", np.c_[LABELS, PIXELS], "%g", ",", header=header)
    X, _, columns = read_stamps("a.csv")
    assert_array_equal(X, PIXELS)
    assert columns["label"].tolist() == LABELS


def test_pixels_are_taken_in_the_order_of_their_numbers():
    np.savetxt("a.csv", PIXELS[:, ::-1], header=" ".join(f"p{8 - i}" for i in range(9)))
    assert_array_equal(read_stamps("a.csv").X, PIXELS)


def test_a_spoilt_column_beside_stamps_is_named_and_kept_as_text():
    write_table({"stamp": np.ones((3, 3, 3)), "mag": ["1.5", ">20", "2"]}, "a.csv")
    with pytest.warns(UserWarning, match="'mag' cannot be used. Line 3 has '>20'"):
        _, table, columns = read_stamps("a.csv")
    assert (columns, table["mag"].tolist()) == ({}, ["1.5", ">20", "2"])


def test_stamps_come_back_from_the_csv_that_is_written():
    stamps = PIXELS.reshape(2, 3, 3)
    write_table({"id": ["007", "12"], "stamp": stamps, "label": ["a", "b"]}, "a.csv")
    X, table, columns = read_stamps("a.csv")
    assert_array_equal(X, stamps)
    assert (table["id"].tolist(), columns["label"].tolist()) == (
        ["007", "12"],
        ["a", "b"],
    )
