"""The options of ``skshape detect``."""

import argparse
from pathlib import Path

from skshape.cli._parser.values import TABLE_HELP, number_or_auto, numbers


def add_detect(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help=".npy, .npz, FITS, TIFF, PNG, HDF5, .xlsx or a table",
    )
    add("-o", "--output", type=Path, help=TABLE_HELP)
    add(
        "--frames",
        action=argparse.BooleanOptionalAction,
        help="search each image of a stack on its own, or the stack as a volume "
        "(default: frames if the file says so)",
    )
    add(
        "--plot",
        type=Path,
        metavar="PICTURE",
        help="save a picture; numbered, if there are several files",
    )

    add = parser.add_argument_group(
        "what to look for; lengths are in samples"
    ).add_argument
    add(
        "--sigma",
        type=numbers,
        help="rough width of a peak, or one per axis as in 1,2,2 (default: found)",
    )
    add(
        "--template",
        default="gaussian",
        help="gaussian (default), lorentzian, moffat, ricker, step, or an array's file",
    )
    add("--width", type=numbers, help="size of the window that is fitted")
    add("--scales", type=numbers, help="multiples of sigma to search at, as in 1,2,4")
    add(
        "--sign",
        choices=["positive", "negative", "both"],
        default="positive",
        help="peaks (default), dips or both",
    )
    add(
        "--background",
        type=int,
        choices=[0, 1, 2],
        default=1,
        help="an offset, a slope (default) or a curve under each peak",
    )
    add(
        "--false-alarms",
        type=float,
        default=0.05,
        metavar="N",
        help="detections to expect in a file of pure noise (default: %(default)s)",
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

    add = parser.add_argument_group("how to read the files").add_argument
    add(
        "--key",
        "--column",
        metavar="NAME",
        help="which array, extension, table, column or channel holds the data",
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
    add("--encoding", default="utf-8-sig", help="encoding of text (default: UTF-8)")
