"""``skshape train --points``."""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from skshape import TemplateDetector, io
from skshape._extras import require
from skshape._validation.data import as_positions
from skshape.cli import _detector, _examples, _outputs
from skshape.cli._console import about, progress
from skshape.cli._examples import Example, at
from skshape.cli._frames import arguments, read_source
from skshape.cli._points import read_points
from skshape.io._frames import Frame
from skshape.metrics import match_positions

_N_FOLDS = 5
_N_STRIPS = 3  # each costs two searches of the whole record
_TOLERANCE_IN_SIGMAS, _LEAST_TOLERANCE = 2, 3  # a click is off by a sample or two

Fold = tuple[list[Example], list[Example]]


def run(args: Namespace) -> int:
    """Cross-validate a detector, then fit it to all the points and save it."""
    tables = _for_each(args.points, args.files, "--points")
    regions = _for_each(args.region or ["all"], args.files, "--region")
    masks = map(Path, filter(_examples.is_mask_file, regions))
    inputs = [*args.files, *tables, *masks, *_detector.template_files(args)]
    _outputs.check_outputs([args.output], inputs)
    require("skops")
    if len(args.key or []) > 1:
        raise ValueError("A detector searches one channel: give --key once.")
    args.key, args.units = args.key and args.key[0], args.units or "samples"

    detector, examples = _read(args, tables, regions)
    n_points = sum(len(example.points) for example in examples)
    if n_points < _N_STRIPS:
        raise ValueError(
            f"There are {n_points} points; at least {_N_STRIPS} are needed."
        )
    split, folds = _folds(examples)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # the last fit repeats them
        counts = [_count(_fit(detector, a), b) for a, b in progress(folds, "fold")]
    n_hits, n_false = np.sum(counts, axis=0)
    detector = _fit(detector, examples)
    detector.units_ = args.units  # type: ignore[attr-defined]
    with about(args.output):
        io.save_model(detector, args.output)

    sigma = ",".join(f"{s:.3g}" for s in np.ravel(detector.sigma_))
    print(f"Files: {', '.join(path.name for path in args.files)}")
    print(f"Points: {n_points:,}\nSigma: {sigma}\nTolerance: {detector.tolerance:.3g}")
    print(f"Threshold: {detector.threshold:.3g}\nFolds: {len(folds)}, of {split}")
    print(f"Cross-validated precision: {n_hits / max(n_hits + n_false, 1):.1%}")
    print(f"Cross-validated recall: {n_hits / n_points:.1%}")
    return 0


def _for_each(values: list[Any], files: list[Path], option: str) -> list[Any]:
    if not files:
        raise ValueError("Name the data's files before --points.")
    if len(values) not in (1, len(files)):
        raise ValueError(
            f"There are {len(files)} files and {len(values)} of {option}. Give one for "
            "each file, in the same order."
        )
    return values * (len(files) // len(values))


def _read(
    args: Namespace, tables: list[Path], regions: list[str]
) -> tuple[TemplateDetector, list[Example]]:
    """The examples, and a detector whose sigma and tolerance are settled."""
    sources, readings, masks = [], [], []
    for file, table, region in zip(args.files, tables, regions, strict=True):
        with about(file):
            sources.append(source := read_source(file, args))
            masks.append(_examples.read_region(region, source))
            shapes = [s.frames[0].data.shape for s in (sources[0], source)]
            if len(shapes[0]) != len(shapes[1]):
                raise ValueError(
                    f"Its data have shape {shapes[1]}, and those of {args.files[0]} "
                    f"{shapes[0]}. One detector needs the same number of axes in all."
                )
        with about(table):
            is_shared = tables.count(table) > 1
            readings.append(read_points(table, source, file, args.units, is_shared))

    frames = [frame for source in sources for frame in source.frames]
    detector = _detector.make_detector(args)
    rules = clone(detector)
    if args.template == "learned":
        rules.set_params(template="gaussian")
    rules.fit(**arguments(frames))
    if args.tolerance is None:
        rules.tolerance = _tolerance(rules.sigma_, frames[0])
    detector.set_params(sigma=rules.sigma_, tolerance=rules.tolerance)

    examples = []
    for table, source, points, mask in zip(
        tables, sources, readings, masks, strict=True
    ):
        with about(table):
            true = _examples.check_points(points, source, rules)
            examples += _examples.as_examples(true, mask, source)
            if not args.region:
                _warn_if_partly_labelled(true, mask.shape)
    return detector, examples


def _tolerance(sigma: Any, frame: Frame) -> float:
    step = 1 if frame.places is None else np.median(np.diff(np.unique(frame.places)))
    return float(max(_TOLERANCE_IN_SIGMAS * np.max(sigma), _LEAST_TOLERANCE * step))


def _warn_if_partly_labelled(points: NDArray, shape: tuple[int, ...]) -> None:
    if len(points) >= 10 and ((np.ptp(points, axis=0) + 1) / shape).min() <= 0.5:
        warnings.warn(
            "The points span only a part of the data, and every peak without one "
            "counts as false. If only that part was labelled, name it with --region.",
            stacklevel=1,
        )


def _folds(examples: list[Example]) -> tuple[str, list[Fold]]:
    """Whole records are held out if several have points, and else strips."""
    examples = sorted(examples, key=lambda example: -len(example.points))
    n = min(sum(len(example.points) > 0 for example in examples), _N_FOLDS)
    if n == 1:
        return "strips", list(_strips(examples[0], examples[1:]))
    return "whole records", [_hold_out(examples, k, n) for k in range(n)]


def _hold_out(examples: list[Example], k: int, n: int) -> Fold:
    return [e for i, e in enumerate(examples) if i % n != k], examples[k::n]


def _strips(example: Example, empty: list[Example]) -> Iterator[Fold]:
    """They hold equal numbers of points, and lie across the axis of most spread."""
    frame, points, region = example
    axis = np.ptp(points, axis=0).argmax()
    groups = np.array_split(np.sort(points[:, axis]), _N_STRIPS)
    cuts = [(a[-1] + b[0]) / 2 for a, b in pairwise(groups)]
    strips: NDArray = np.digitize(np.indices(region.shape, sparse=True)[axis], cuts)

    def part(mask: NDArray) -> Example:
        return Example(frame, points[at(mask, points)], mask)

    for k in range(_N_STRIPS):
        train, test = _hold_out(empty, k, _N_STRIPS)
        held = strips == k
        yield [part(region & ~held), *train], [part(region & held), *test]


def _fit(detector: TemplateDetector, examples: list[Example]) -> TemplateDetector:
    return clone(detector).fit(
        y=[example.frame.to_places(example.points) for example in examples],
        region=[example.region for example in examples],
        **arguments([example.frame for example in examples]),
    )


def _count(detector: TemplateDetector, examples: list[Example]) -> NDArray:
    """The numbers of points that are found, and of false detections."""
    counts = np.zeros(2, int)
    for frame, points, region in examples:
        found = as_positions(detector.detect(**arguments([frame]))[0], "table")
        _, hits = match_positions(
            frame.to_places(points), frame.to_places(found), detector.tolerance or 0
        )
        counts += len(hits), at(region, np.delete(found, hits, axis=0)).sum()
    return counts
