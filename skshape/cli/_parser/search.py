"""The options of the commands that search and measure, ``train`` among them."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from skshape.cli._parser.values import (
    TABLE_HELP,
    number_or_auto,
    numbers,
    recording,
    share,
)


def add_detect(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_files(add)
    add(
        "--plot",
        type=Path,
        metavar="PICTURE",
        help="save a picture; numbered, if there are several files",
    )

    add(
        "--regions",
        action="extend",
        nargs="+",
        metavar="NAME",
        help="search only where these labels are not 0: a file, a channel or a column, "
        "for every FILE or for each",
    )
    add(
        "--per-region",
        type=Path,
        metavar="TABLE",
        help="save the count and the summed area of each region",
    )
    add(
        "--model",
        type=Path,
        help="a detector from skshape train, which says what to look for",
    )
    add(
        "--threshold",
        type=share,
        metavar="P",
        help="with --model, the least probability to list (default: the model's)",
    )

    add = parser.add_argument_group("what to look for").add_argument
    add(
        "--sigma",
        type=numbers,
        help="rough width of a peak, or one per axis as in 1,2,2 (default: found)",
    )
    _add_shape(add)
    _add_limits(add)

    _add_how_to_read(parser)


def add_measure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_files(add)
    add(
        "--points",
        required=True,
        type=Path,
        metavar="LIST",
        help="where to measure in every file and frame: a table from ImageJ, napari or "
        "skshape detect",
    )

    add = parser.add_argument_group("what to fit").add_argument
    add(
        "--sigma",
        type=numbers,
        help="width of the peaks, or one per axis (default: found)",
    )
    add(
        "--vary",
        type=lambda text: text.split(","),
        default=(),
        metavar="NAMES",
        help="what is fitted besides the amplitudes: position, and width or "
        "common_width, as in position,width (default: nothing)",
    )
    _add_shape(add)
    _add_how_to_read(parser)


def add_features(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="one with a spectrum or an image in each row, or one for each sample",
    )
    add("-o", "--output", type=Path, help=TABLE_HELP)
    add(
        "--plot",
        type=Path,
        metavar="PICTURE",
        help="save a picture of the samples before and after alignment",
    )

    add = parser.add_argument_group("what to measure").add_argument
    add(
        "--sigma",
        type=numbers,
        help="rough width of a peak, or one per axis (default: found)",
    )
    add(
        "--features",
        type=lambda text: text.split(","),
        default=["area"],
        metavar="NAMES",
        help="columns of skshape detect, as in area,amplitude (default: area)",
    )
    add(
        "--min-share",
        type=float,
        metavar="P",
        help="of the samples, in which a peak must be found (default: 0.1)",
    )
    add(
        "--max-shift",
        type=float,
        metavar="D",
        help="the most by which peaks drift; 0 aligns nothing (default: learned)",
    )
    _add_units_and_template(add)
    _add_sign(add)
    _add_how_to_read(parser, has_noise=False)
    parser.set_defaults(noise=None, channels=None, channel_axis=None)


def add_train_detector(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    add, options = recording(parser.add_argument_group("to train a detector"))
    add(
        "--points",
        action="extend",
        nargs="+",
        type=Path,
        metavar="TABLE",
        help="the true positions in each FILE, from ImageJ, napari or skshape detect",
    )
    add(
        "--region",
        action="extend",
        nargs="+",
        help="the labelled part of every FILE, or of each: ranges as in "
        "x=0:200,y=50:100, a mask's file, or all (default)",
    )
    add(
        "--tolerance",
        type=float,
        metavar="D",
        help="how far from a point a detection may lie (default: 2 sigma, and at "
        "least 3 samples)",
    )
    add(
        "--threshold",
        type=share,
        metavar="P",
        help="the least probability to list (default: 0.5)",
    )
    _add_shape(add)
    _add_limits(add)
    _add_channels(add)
    _add_noise(add)
    _add_reading(add)
    parser.set_defaults(baseline=None)
    return options


def add_review_search(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    add, options = recording(parser.add_argument_group("to review a search"))
    add(
        "--sigma",
        type=numbers,
        help="rough width of a peak, or one per axis (default: found)",
    )
    _add_shape(add)
    _add_limits(add)
    _add_channels(add)
    _add_noise(add)
    _add_reading(add)
    parser.set_defaults(baseline=None)
    return options


def _add_files(add: Callable[..., Any]) -> None:
    add(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help=".npy, .npz, FITS, TIFF, PNG, HDF5, .xlsx or a table",
    )
    add("-o", "--output", type=Path, help=TABLE_HELP)
    add(
        "--residual",
        type=Path,
        metavar="FILE",
        help="save the data less the baseline and the peaks, as .npy, .fits, .tif or "
        ".csv; numbered, if there are several files",
    )


def _add_how_to_read(parser: argparse.ArgumentParser, has_noise: bool = True) -> None:
    add = parser.add_argument_group("how to read the files").add_argument
    add(
        "--key",
        "--column",
        metavar="NAME",
        help="which array, extension, table, column or channel holds the data",
    )
    if has_noise:
        _add_channels(add)
        add(
            "--channel-axis",
            type=int,
            metavar="AXIS",
            help="the axis of the channels, in an array that does not say",
        )
        _add_noise(add)
    add(
        "--baseline",
        metavar="LEVEL|NAME",
        help="under the peaks, such as 0 for corrected data: a number, a column, "
        "an extension or a file (default: estimated)",
    )
    _add_reading(add)


def _add_units_and_template(add: Callable[..., Any]) -> None:
    add(
        "--units",
        choices=["samples", "coordinate"],
        help="of the lengths in the options and the table: samples (default), or "
        "those of a signal's coordinate, which for dates and times are seconds",
    )
    add(
        "--template",
        help="gaussian (default), disc, lorentzian, moffat, pulse, ricker, step, "
        "learned, or an array's file; of several, as in gaussian,pulse, each peak "
        "takes the best",
    )


def _add_shape(add: Callable[..., Any]) -> None:
    _add_units_and_template(add)
    add("--width", type=numbers, help="size of the window that is fitted")
    add(
        "--background",
        type=int,
        choices=[0, 1, 2],
        help="an offset, a slope (default) or a curve under each peak",
    )


def _add_sign(add: Callable[..., Any]) -> None:
    add(
        "--sign",
        choices=["positive", "negative", "both"],
        help="peaks (default), dips or both",
    )


def _add_limits(add: Callable[..., Any]) -> None:
    add("--scales", type=numbers, help="multiples of sigma to search at, as in 1,2,4")
    _add_sign(add)
    add(
        "--false-alarms",
        type=float,
        metavar="N",
        help="detections to expect in a file of pure noise (default: 0.05)",
    )
    add(
        "--min-amplitude",
        type=number_or_auto,
        metavar="A",
        help="least amplitude in the data's units, or auto for the bright population",
    )
    add(
        "--min-distance",
        type=float,
        metavar="D",
        help="of peaks closer than this, list only the greatest",
    )


def _add_channels(add: Callable[..., Any]) -> None:
    add(
        "--channels",
        type=lambda text: text.split(","),
        metavar="NAMES",
        help="channels or columns whose peaks all count, as in red,green or 0,2; "
        "leave out a counterstain",
    )


def _add_noise(add: Callable[..., Any]) -> None:
    add(
        "--noise",
        metavar="LEVEL|NAME",
        help="the samples' noise: a number, a column, an extension or a file",
    )
    add(
        "--noise-is",
        choices=["deviation", "variance", "inverse-variance"],
        help="what that map holds; a weight is an inverse variance (default: what its "
        "name or header says)",
    )


def _add_reading(add: Callable[..., Any]) -> None:
    add(
        "--mask",
        metavar="NAME",
        help="a column, an extension or a file that is not 0 at samples to leave out",
    )
    add(
        "--frames",
        action=argparse.BooleanOptionalAction,
        help="take each row or image on its own, or all as one image or volume "
        "(default: frames if the file says so)",
    )
    add(
        "--coordinate",
        metavar="NAME",
        help="which column or array holds a signal's coordinate",
    )
    add("--sep", help="separator of a text table (default: inferred)")
    add(
        "--decimal",
        choices=".,",
        metavar="MARK",
        help="decimal mark (default: inferred)",
    )
    add(
        "--skip-rows",
        type=int,
        default=0,
        metavar="N",
        help="lines to pass over unread",
    )
    add("--encoding", help="of text, unless it is UTF-8, UTF-16 or Windows-1252")
