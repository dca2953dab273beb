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
        help=".npy, .npz, FITS, TIFF, PNG or a table",
    )
    add("-o", "--output", type=Path, help=TABLE_HELP)
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--frames",
        action="store_true",
        help="search each image of a stack on its own, not the stack as a volume",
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
        help="which array, extension, column or colour holds the data",
    )
    add(
        "--coordinate",
        metavar="NAME",
        help="which column or array holds a signal's coordinate",
    )
    add("--sep", help="separator (default: a comma in .csv, and else whitespace)")
    add("--decimal", default=".", help="decimal mark (default: %(default)s)")
    add("--skip-rows", type=int, default=0, metavar="N", help="lines above the header")
    add("--encoding", default="utf-8-sig", help="encoding of text (default: UTF-8)")
