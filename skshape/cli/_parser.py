"""The commands' options. This imports nothing heavy, so that --help is quick."""

import argparse
from pathlib import Path
from typing import Any

from skshape import __version__

_COMMANDS = {
    "detect": (
        "list the peaks in signals, images or volumes",
        "skshape detect spectrum.csv --sigma 4 --plot lines.png",
        "skshape detect *.tif --sigma 1.5 --min-amplitude auto -o spots.ecsv",
    ),
    "train": (
        "fit a classifier that tells real sources from artefacts",
        "skshape train --real real.npy --bogus bogus.npy -o model.skops",
        "skshape train labelled.npz --recall 0.95 --report report.html -o model.skops",
    ),
    "vet": (
        "give each stamp a probability and a verdict",
        "skshape vet model.skops stamps.npy -o verdicts.csv",
        "skshape vet model.skops results.parquet --key coadd_mean -o vetted.parquet",
    ),
    "demo": ("show what skshape does, on simulated data", "skshape demo"),
}
_TABLE_HELP = "a .csv, .ecsv, .parquet, .hdf5 or .fits file (default: CSV on stdout)"
_STAMPS_HELP = (
    "which array, extension or column holds the stamps; repeat it for several channels"
)


def make_parser() -> argparse.ArgumentParser:
    """The parser of the whole command line."""

    def page(description: str, *examples: str) -> dict[str, Any]:
        return {
            "description": description[0].upper() + description[1:] + ".",
            "epilog": "\n  ".join(["examples:", *examples]),
            "formatter_class": argparse.RawDescriptionHelpFormatter,
        }

    examples = [entry[1] for entry in _COMMANDS.values()]
    about = "score how much noisy data looks like a known shape"
    parser = argparse.ArgumentParser("skshape", **page(about, *examples))
    parser.add_argument("--version", action="version", version=__version__)
    group = parser.add_subparsers(dest="command", required=True)
    commands = {
        name: group.add_parser(name, help=entry[0], **page(*entry))
        for name, entry in _COMMANDS.items()
    }
    _add_detect(commands["detect"])
    _add_train(commands["train"])
    _add_vet(commands["vet"])
    for name in ("detect", "train", "vet"):
        text = "number of threads; -1 is one per core (default: 1)"
        commands[name].add_argument("--n-jobs", type=int, metavar="N", help=text)
    commands["demo"].add_argument(
        "--folder",
        type=Path,
        default=Path("skshape-demo"),
        help="where to save the pictures (default: %(default)s)",
    )
    return parser


def numbers(text: str) -> Any:
    """One number, or several with commas between them."""
    values = [int(n) if n.strip().isdigit() else float(n) for n in text.split(",")]
    return values[0] if len(values) == 1 else tuple(values)


def number_or_auto(text: str) -> float | str:
    """A number, or "auto"."""
    return text if text == "auto" else float(text)


def share(text: str) -> float:
    """A number above 0 and at most 1."""
    if not 0 < float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not above 0 and at most 1")
    return float(text)


def _add_detect(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help=".npy, .npz, FITS, TIFF, PNG or a table",
    )
    add("-o", "--output", type=Path, help=_TABLE_HELP)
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


def _add_train(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help="stamps with their labels")
    add("--real", type=Path, metavar="FILE", help="in its place, stamps of sources")
    add("--bogus", type=Path, metavar="FILE", help="and stamps of artefacts")
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="MODEL",
        help="the skops file to write",
    )
    add(
        "--report",
        type=Path,
        metavar="HTML",
        help="write a page with plots and galleries",
    )
    add(
        "--recall",
        type=share,
        help="share of real stamps to keep, as in 0.95 (default: a threshold of 0.5)",
    )
    add(
        "--sigma",
        type=numbers,
        default=1.4,
        help="rough width of a source in pixels (default: %(default)s)",
    )

    add = parser.add_argument_group("how to read the files").add_argument
    add("--key", "--column", action="append", metavar="NAME", help=_STAMPS_HELP)
    add(
        "--labels",
        metavar="NAME",
        help="which column or array holds the labels (default: label, labels or y)",
    )
    add(
        "--pos-label",
        metavar="LABEL",
        help="the label of real stamps (default: 1, True or real)",
    )
    add(
        "--groups",
        metavar="NAME",
        help="a column whose equal values stay in one fold, such as an object's id",
    )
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


def _add_vet(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a file from skshape train")
    add(
        "file",
        type=Path,
        metavar="FILE",
        help="stamps, or a table with a column of them",
    )
    add("-o", "--output", type=Path, help=_TABLE_HELP)
    add("--key", "--column", action="append", metavar="NAME", help=_STAMPS_HELP)
