"""The options of ``skshape moving``."""

import argparse
from pathlib import Path

from skshape.cli._parser.values import TABLE_HELP, numbers


def add_moving(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="a file for each frame, or one with a stack",
    )
    add("-o", "--output", type=Path, help=TABLE_HELP)
    add("--plot", type=Path, metavar="PICTURE", help="save a picture of the tracks")
    add(
        "--stamps",
        type=Path,
        metavar="FILE",
        help="save each track's median coadd, as .npy, for skshape review and vet",
    )
    add("--key", metavar="NAME", help="which array or extension holds the frames")
    add(
        "--times",
        type=Path,
        metavar="FILE",
        help="a list of the frames' times (default: those in FITS headers, in "
        "hours; or else the frames are counted)",
    )

    add = parser.add_argument_group("what to find").add_argument
    add("--sigma", type=numbers, help="width of a source in pixels (default: found)")
    add(
        "--max-speed",
        type=float,
        metavar="V",
        help="in pixels for each unit of the times (default: a quarter of the "
        "frame in all)",
    )
    add(
        "--sign",
        choices=["positive", "negative", "both"],
        help="bright sources (default), dark ones or both",
    )
    add(
        "--false-alarms",
        type=float,
        metavar="N",
        help="false tracks to expect (default: 0.05 in pure noise; with --vet, "
        "0.5 in all)",
    )
    add(
        "--vet",
        action="store_true",
        help="learn what artefacts look like in these frames, and leave them out",
    )
    add(
        "--no-align",
        dest="align",
        action="store_false",
        help="the frames are aligned already",
    )
    add(
        "--no-subtract",
        dest="subtract",
        action="store_false",
        help="the frames are differences already",
    )
