"""``skshape train --points``."""

import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from skshape import TemplateDetector, cross_validate_detector, io
from skshape._extras import require
from skshape.cli import _detector, _examples, _outputs, _report
from skshape.cli._console import about
from skshape.cli._examples import Example
from skshape.cli._frames import read_source
from skshape.cli._parser.values import one_for_each
from skshape.io._frames import Frame, arguments
from skshape.io._points import read_positions

_TOLERANCE_IN_SIGMAS, _LEAST_TOLERANCE = 2, 3  # a click is off by a sample or two


def run(args: Namespace) -> int:
    """Cross-validate a detector, then fit it to all the points and save it."""
    if not args.files:
        raise ValueError("Name the data's files before --points.")
    tables = one_for_each(args.points, args.files, "--points")
    regions = one_for_each(args.region or ["all"], args.files, "--region")
    masks = map(Path, filter(_examples.is_mask_file, regions))
    inputs = [*args.files, *tables, *masks, *_detector.option_files(args)]
    _outputs.check_outputs([args.output, args.report], inputs)
    require("skops")
    if args.report:
        _outputs.pyplot()
    args.key, args.units = _detector.only_key(args), args.units or "samples"

    detector, examples, is_review = _read(args, tables, regions)
    labelled = _examples.fit_arguments(examples, is_review)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        result = cross_validate_detector(detector, **labelled)  # the last fit warns too
    detector.fit(**labelled)
    if result.recall == 0:
        _check_finds_any(detector, examples)
    detector.units_ = args.units  # type: ignore[attr-defined]
    detector.key_ = args.key  # type: ignore[attr-defined]
    if args.channels and args.channel_axis is None:
        detector.channels_ = args.channels  # type: ignore[attr-defined]

    facts = {"Files": ", ".join(path.name for path in args.files)}
    facts |= _facts(detector, examples, result, is_review)
    if args.report:
        page = _report.of_detector(facts, examples, result, detector.sigma_)
        _report.save(page, args.report)
    with about(args.output):
        io.save_model(detector, args.output)
    for name, value in facts.items():
        print(f"{name}: {value}")
    return 0


def _check_finds_any(detector: TemplateDetector, examples: list[Example]) -> None:
    frames = [example.frame for example in examples]
    y = [example.points for example in examples]
    if detector.score(y=y, **arguments(frames)) == 0:
        raise ValueError(
            "The detector finds none of its own points, and is not saved. Are they "
            "these files' points, in the right frame, channel and unit? Else check "
            "--sigma, --tolerance, and --sign for dips."
        )


def _facts(
    detector: TemplateDetector, examples: list[Example], result: Bunch, is_review: bool
) -> dict[str, str]:
    points = f"{sum(len(example.points) for example in examples):,}"
    precision = f"{result.precision:.1%}"
    if is_review:
        n_rejected = sum(len(example.rejected) for example in examples)
        points += f" real and {n_rejected:,} bogus; the figures are for these alone"
    elif detector.is_partly_labelled_:
        precision = "unknown, as the points are a sample"
    return {
        "Points": points,
        "Sigma": ",".join(f"{sigma:.3g}" for sigma in np.ravel(detector.sigma_)),
        "Tolerance": f"{detector.tolerance:.3g}",
        "Threshold": f"{detector.threshold:.3g}",
        "Folds": f"{result.n_folds}, of {result.split}",
        "Cross-validated precision": precision,
        "Cross-validated recall": f"{result.recall:.1%}",
    }


def _read(
    args: Namespace, tables: list[Path], regions: list[str]
) -> tuple[TemplateDetector, list[Example], bool]:
    """A detector with sigma and tolerance, the examples, and whether of a review."""
    sources, readings, masks = [], [], []
    for file, table, region in zip(args.files, tables, regions, strict=True):
        with about(file):
            sources.append(source := read_source(file, args))
            masks.append(_examples.read_region(region, source))
            shapes = [s.frame_shape for s in (sources[0], source)]
            if len(shapes[0]) != len(shapes[1]):
                raise ValueError(
                    f"Its data have shape {shapes[1]}, and those of {args.files[0]} "
                    f"{shapes[0]}. One detector needs the same number of axes in all."
                )
        with about(table):
            is_shared = tables.count(table) > 1
            readings.append(read_positions(table, source, file, args.units, is_shared))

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
    for file, table, source, (points, is_real), mask in zip(
        args.files, tables, sources, readings, masks, strict=True
    ):
        with about(table):
            _examples.check_points(points, source, rules)
            examples += _examples.as_examples(points, is_real, mask, source, file)
    return detector, examples, any(is_real is not None for _, is_real in readings)


def _tolerance(sigma: Any, frame: Frame) -> float:
    step = 1 if frame.places is None else np.median(np.diff(np.unique(frame.places)))
    return float(max(_TOLERANCE_IN_SIGMAS * np.max(sigma), _LEAST_TOLERANCE * step))
