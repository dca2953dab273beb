"""Text tables as people save them: the clean result, or the cause and the cure."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skshape.io import read_data

SIGNAL, AXIS = [1.5, -2, 30], [10, 11, 12]


def read(name, text, encoding="utf-8", **options):
    Path(name).write_bytes(text.encode(encoding))
    data, coordinate = read_data(name, **options)
    return np.ma.array(data, float).filled(np.nan), coordinate


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.csv", "10,1.5\n11,-2\n12,3e1", {}),
        ("a.CSV", "\ufeff10,1.5\r\n11,-2\r\n12,30\r\n\r\n", {}),
        ("a.csv", '\nt (µs),"y, V",\r\r10, 1.5,\r"11",-2 ,\r,,\r12,+30,\r', {}),
        ("a.csv", "v,v\n10,1.5\n11,-2\n12,30", {}),
        ("a.csv", ",0\n10,1.5\n11,-2\n12,30", {}),
        ("a.txt", "Raman shift\tCounts\n10\t1.5\n 11  -2\n12\t30\t\n", {}),
        ("a", "# t y\n10 1.5\n11 -2\n12 30", {}),
        ("a.csv", "y,t\n1.5,10\n-2,11\n30,12", {"coordinate": "t"}),
        ("a.csv", "y\tt\n1.5\t10\n-2\t11\n30\t12", {"coordinate": "t", "sep": r"\t"}),
        ("a.dat", "0 10 1.5\n0 11 -2\n0 12 30", {"key": "2", "coordinate": "1"}),
        (
            "a.txt",
            'Title;"x\n\nn;t;y #1;\n0;10;1,5;\n1;11;-2;\n2;12;30;\n',
            {
                "sep": ";",
                "decimal": ",",
                "skip_rows": 1,
                "key": "y #1",
                "coordinate": "t",
            },
        ),
    ],
)
def test_two_columns_are_a_coordinate_and_a_signal(name, text, options):
    signal, coordinate = read(name, text, **options)
    assert_array_equal(signal, SIGNAL)
    assert_array_equal(coordinate, AXIS)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1.5\n-2\n30\n\n", {}),
        ("flux\r\r\n1.5\r\r\n-2\r\r\n30\r\r\n", {}),
        ("day,y\nMon,1.5\nTue,-2\nWed,30", {"key": "y"}),
    ],
)
def test_one_column_is_the_signal(text, options):
    signal, coordinate = read("a.csv", text, **options)
    assert_array_equal(signal, SIGNAL)
    assert coordinate is None


def test_empty_cells_are_missing_samples_and_keep_their_place():
    signal, coordinate = read("a.csv", "t,y\n  ,7\n4,1\n3,\n2,NA\n,5\n0,2")
    assert_array_equal(signal, [np.nan, 1, np.nan, np.nan, np.nan, 2])
    assert_array_equal(coordinate, [4, 4, 3, 2, 1, 0])


def test_other_encodings_are_read_when_named():
    text = "µs,y\n10,1.5\n11,-2\n12,30"
    assert_array_equal(read("a.csv", text, "cp1252")[0], SIGNAL)
    with pytest.raises(ValueError, match="encoding=utf-16"):
        read("a.csv", text, "utf-16")
    assert_array_equal(read_data("a.csv", encoding="utf-16")[0], SIGNAL)


@pytest.mark.parametrize(
    ("name", "text", "options", "cause"),
    [
        ("a.csv", "t;y\n10;1.5\n11;2", {}, r"Line 2 has '10;1.5'.*sep=';'"),
        ("a.csv", "10;1,5\n11;2,5", {}, r"Line 1 has '10;1'.*sep=';'"),
        ("a.csv", "1;1,5;2,5\n2;2,5;1,5\n3;0,5;1,5", {}, r"Line 1 has '1;1'"),
        ("a.txt", "10 1,5\n11 2,5", {}, r"Line 1 has '1,5'.*decimal=','"),
        ("a.txt", "1,5\n2.500\n3", {"decimal": ","}, r"Line 2 has '2.500'"),
        ("a.csv", "y\n1,5\n2,5\n3,5", {}, r"header above it has 1.*decimal=','"),
        ("a.csv", "1,5\n3,5\n2,5\n4,5", {}, r"2 follows 3.*decimal=','"),
        ("a.csv", "Run 7\n\nt,y\n1,2\n2,3", {}, r"Line 3 has 2 values.*skip_rows"),
        ("a.csv", "t,y\n\n1,2\n2,3,4", {}, r"line 4, saw 3"),
        ("a.csv", "t,y\n1,2\n2,3\nTotal,5", {}, r"Line 4 has 'Total'"),
        ("a.csv", "1\n2\n\n3\n4", {}, r"Line 3 is empty.*nan"),
        ("a.csv", 'Title\n""\n3\n4', {}, r"Line 2 is empty.*skip_rows"),
        ("a.txt", "1\t2\t3\n2\t\t4", {"key": "1"}, r"Line 2 has fewer than 3.*sep"),
        ("a.csv", "a,b,c\n1,2,3\n2,3,4", {}, r"'a' \(2,\), 'b' \(2,\), 'c'.*key="),
        ("a.csv", "t,y\n5,1\n,2", {}, "coordinate has 1 values"),
        ("a.csv", "t,y\n1,\n2,", {}, "Column 1, counted from 0, is empty"),
        ("a.txt", "#DIV/0! 1.5\n2 3\n3 4", {}, "Line 1 has '#DIV/0!'"),
        ("a.csv", "t,y\n", {}, "no rows"),
        ("a.csv", " \n", {}, "no rows"),
    ],
)
def test_what_could_be_misread_is_refused_with_the_cause(name, text, options, cause):
    with pytest.raises(ValueError, match=cause):
        read(name, text, **options)
