"""The commands' options. This imports nothing heavy, so that --help is quick."""

import argparse
from pathlib import Path
from typing import Any

from skshape import __version__
from skshape.cli._parser.moving import add_moving
from skshape.cli._parser.search import add_detect, add_features, add_measure
from skshape.cli._parser.stamps import add_review, add_train, add_vet

_COMMANDS = {
    "detect": (
        "list the peaks in signals, images or volumes",
        "skshape detect spectrum.csv --sigma 4 --plot lines.png",
        "skshape detect *.tif --sigma 1.5 --min-amplitude auto -o spots.ecsv",
        "skshape detect curve.csv --noise error --sigma 20 --units coordinate",
        "skshape detect a.tif --key 1 --regions cells.tif --per-region counts.csv",
        "skshape detect a.tif --channels 1,2 --sigma 1.5 -o in_either_marker.csv",
        "skshape detect *.tif --model spots.skops -o spots.csv",
    ),
    "measure": (
        "measure peaks at known positions, in every file and frame",
        "skshape measure night*.fits --points stars.csv --vary position,common_width",
        "skshape measure spectrum.csv --points lines.csv --sigma 4 --residual rest.csv",
    ),
    "features": (
        "align many spectra or images, and give each a row of its peaks' areas",
        "skshape features spectra.csv -o areas.csv --plot aligned.png",
        "skshape features run*.txt --sigma 0.05 --units coordinate -o areas.csv",
    ),
    "moving": (
        "find sources that move across frames, even if no frame shows them",
        "skshape moving night/*.fits --max-speed 25 -o tracks.csv --plot tracks.png",
        "skshape moving movie.tif --sigma 1.5 --max-speed 2 --vet --stamps coadds.npy",
    ),
    "train": (
        "fit a classifier of stamps or signals, or a detector from lists of points",
        "skshape train --real real.npy --bogus bogus.npy -o model.skops",
        "skshape train labelled.npz --recall 0.95 --report report.html -o model.skops",
        "skshape train --bogus bogus.npy --recall 0.95 -o model.skops",
        "skshape train beats.csv --signals --labels kind -o beats.skops",
        "skshape train a.tif b.tif --points a.csv b.csv -o spots.skops",
        "skshape train a.tif --points a.csv --region x=0:200,y=0:150 -o spots.skops",
    ),
    "review": (
        "write a page on which to correct verdicts, for skshape train to learn from",
        "skshape review cells.tif --sigma 1.5",
        "skshape review cells.tif --model spots.skops --labels review.csv -o more.html",
        "skshape review stamps.npy --stamps",
        "skshape review stamps.npy --model model.skops",
    ),
    "vet": (
        "give each stamp or signal a probability and a verdict",
        "skshape vet model.skops stamps.npy -o verdicts.csv",
        "skshape vet model.skops results.parquet --key coadd_mean -o vetted.parquet",
    ),
    "demo": ("show what skshape does, on simulated data", "skshape demo"),
}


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
    add_detect(commands["detect"])
    add_measure(commands["measure"])
    add_features(commands["features"])
    add_moving(commands["moving"])
    add_train(commands["train"])
    add_review(commands["review"])
    add_vet(commands["vet"])
    for name in commands.keys() - {"demo"}:
        text = "number of threads; -1 is one per core (default: 1)"
        commands[name].add_argument("--n-jobs", type=int, metavar="N", help=text)
    commands["demo"].add_argument(
        "--folder",
        type=Path,
        default=Path("skshape-demo"),
        help="where to save the pictures (default: %(default)s)",
    )
    return parser
