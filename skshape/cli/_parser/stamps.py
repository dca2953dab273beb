"""The options of the commands that take stamps: ``train``, ``review`` and ``vet``."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from skshape.cli._parser.search import add_review_search, add_train_detector
from skshape.cli._parser.values import TABLE_HELP, numbers, recording, share

_STAMPS_HELP = (
    "which array, extension or column holds the stamps; repeat it for several channels"
)
_KEY_HELP = (
    "which array, extension or column holds the data; for stamps, repeat it for "
    "several channels"
)
_POS_LABEL_HELP = "the label of real stamps (default: 1, True, real, or not bogus)"


def add_train(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="stamps with their labels or, with --points, signals, images or volumes",
    )
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="MODEL",
        help="the skops file to write",
    )
    add(
        "--sigma",
        type=numbers,
        help="rough width of a peak in samples (default: 1.4 for stamps, else found)",
    )
    add(
        "--key",
        "--column",
        action="append",
        metavar="NAME",
        help=_KEY_HELP,
    )
    add(
        "--report",
        type=Path,
        metavar="HTML",
        help="write a page with plots, and pictures of the mistakes",
    )
    add(
        "--signals",
        action="store_true",
        help="classify signals: FILE has one in each row, and a column of classes",
    )
    options = {
        "detector": add_train_detector(parser),
        "stamps": _add_train_stamps(parser),
    }
    parser.set_defaults(options_of=options)


def _add_train_stamps(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    add, options = recording(parser.add_argument_group("to train a stamp classifier"))
    add("--real", type=Path, metavar="FILE", help="in place of FILE, stamps of sources")
    add(
        "--bogus",
        type=Path,
        metavar="FILE",
        help="and stamps of artefacts; given alone, sources are injected into them",
    )
    add(
        "--recall",
        type=share,
        help="share of real stamps to keep, as in 0.95 (default: a threshold of 0.5)",
    )
    add(
        "--with",
        dest="catalogue",
        action="extend",
        nargs="+",
        default=[],
        metavar="COLUMN",
        help="columns of numbers or text to learn from too; vet then needs them",
    )
    add(
        "--labels",
        metavar="NAME|CSV",
        help="which column or array holds the labels (default: label, labels, "
        "user_class or y), or the file that a review saved",
    )
    add("--pos-label", metavar="LABEL", help=_POS_LABEL_HELP)
    add(
        "--groups",
        metavar="NAME",
        help="a column whose equal values stay in one fold, such as an object's id",
    )
    _add_layout(add)
    return options


def _add_layout(add: Callable[..., Any]) -> None:
    add(
        "--channel-axis",
        type=int,
        metavar="AXIS",
        help="the array's axis of channels (default: one shorter than 7)",
    )
    add(
        "--sample-shape",
        type=numbers,
        metavar="SHAPE",
        help="shape of a stamp in flat rows, as in 31,31",
    )


def add_review(parser: argparse.ArgumentParser) -> None:
    add: Callable[..., Any] = parser.add_argument
    add("file", type=Path, metavar="FILE", help="stamps, or data to search")
    add(
        "-o",
        "--output",
        type=Path,
        default=Path("review.html"),
        metavar="HTML",
        help="the page to write (default: %(default)s)",
    )
    add("--model", type=Path, help="a classifier or a detector from skshape train")
    add(
        "--stamps",
        action=argparse.BooleanOptionalAction,
        help="whether each row of FILE is a stamp (default: if the model takes stamps)",
    )
    add(
        "--labels",
        type=Path,
        metavar="CSV",
        help="an earlier review, which is not shown again and is saved with the new",
    )
    add(
        "--limit",
        type=int,
        default=5000,
        metavar="N",
        help="the most cards on the page (default: %(default)s)",
    )
    add("--key", "--column", action="append", metavar="NAME", help=_KEY_HELP)
    of_search = add_review_search(parser)
    add, of_stamps = recording(parser.add_argument_group("to review stamps"))
    add("--id", metavar="NAME", help="a column of names to show and to save")
    add("--pos-label", metavar="LABEL", help=_POS_LABEL_HELP)
    _add_layout(add)
    parser.set_defaults(options_of={"detector": of_search, "stamps": of_stamps})


def add_vet(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a file from skshape train")
    add(
        "file",
        type=Path,
        metavar="FILE",
        help="stamps, or a table with a column of them",
    )
    add("-o", "--output", type=Path, help=TABLE_HELP)
    add("--key", "--column", action="append", metavar="NAME", help=_STAMPS_HELP)
    add("--pos-label", metavar="LABEL", help=_POS_LABEL_HELP)
