"""``skshape review``."""

import shlex
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

from skshape import TemplateDetector, io
from skshape._introspection import unwrap
from skshape._review import candidates, stamps
from skshape.cli import _detector, _outputs, _vet
from skshape.cli._console import about
from skshape.cli._frames import read_source
from skshape.cli._parser.values import given_options, wrong_options
from skshape.io._frames import Source, arguments
from skshape.io._points import by_verdict, read_indices


def run(args: Namespace) -> int:
    """Write the page, and say what to do with it."""
    inputs = [args.file, *filter(None, [args.model, args.labels])]
    _outputs.check_outputs([args.output], [*inputs, *_detector.option_files(args)])
    model = None
    if args.model:
        with about(args.model):
            model = io.load_model(args.model)
    are_stamps = _are_stamps(model, args)
    if wrong := wrong_options(args, "stamps" if are_stamps else "detector"):
        kind = "a search" if are_stamps else "stamps, with --stamps"
        raise ValueError(f"{wrong[0][0]} is for {kind}.")
    given = [("--key", key) for key in args.key or []]
    given += given_options(args, "stamps" if are_stamps else "detector")
    if not are_stamps and args.channel_axis is not None:
        given.append(("--channel-axis", args.channel_axis))
    if are_stamps:
        _review_stamps(model, args)
    else:
        _review_search(model, args)
    option = "--labels" if are_stamps else "--points"
    command = ["skshape", "train", str(args.file), option, f"{args.output.stem}.csv"]
    print(f"Open {args.output} in a browser, label, and save. Then run:")
    print(shlex.join([*command, *_as_typed(given), "-o", "model.skops"]))
    if isinstance(unwrap(model), TemplateDetector):
        print("Add the options that this model was trained with, such as --sigma.")
    return 0


def _as_typed(given: list[tuple[str, Any]]) -> Iterator[str]:
    """Those that ``skshape train`` takes too."""
    for flag, value in given:
        if flag == "--frames":
            yield flag if value else "--no-frames"
        elif flag not in ("--id", "--pos-label"):
            yield f"{flag}={','.join(map(str, np.ravel(value)))}"


def _are_stamps(model: object, args: Namespace) -> bool:
    """A model says which kind of file it takes."""
    if model is None:
        return bool(args.stamps)
    return bool(args.stamps) or not isinstance(unwrap(model), TemplateDetector)


def _review_stamps(model: object, args: Namespace) -> None:
    probability, threshold = None, 0.5
    if model is None:
        with about(args.file):
            X, table, columns = io.read_stamps(args.file, args.key)
    else:
        (X, table, columns), probability, _, real = _vet.vet(model, args)
        threshold = stamps.threshold_of(model, real)
    names = {"file": np.broadcast_to(str(args.file), len(X))}
    if args.id:
        if args.id not in columns:
            raise ValueError(f"Choose --id=NAME from {list(columns)}.")
        is_in_table = table is not None and args.id in table.colnames
        names["id"] = table[args.id] if is_in_table else columns[args.id]
    labelled = None
    if args.labels:
        with about(args.labels):
            labelled = io.read_labels(args.labels, len(X), file=args.file)
    with about(args.file):
        X = stamps.by_channel(X, model, args.sample_shape, args.channel_axis)
        stamps.write_review(
            args.output, X, probability, threshold, labelled, names, args.limit
        )


def _review_search(model: object, args: Namespace) -> None:
    args.key = _detector.only_key(args)
    if model is None:
        detector = _detector.make_detector(args)
    else:
        detector, args.units = _detector.as_detector(model, args)
    with about(args.file):
        source = read_source(args.file, args)
        given = arguments(source.frames)
        if model is None:
            _check_is_no_stack_of_stamps(source, args)
            detector.fit(**given)
        _detector.check_suits(detector, source)
        records = detector._records(**given, ndim=detector.template_.ndim)
    labelled = _earlier_points(source, args) if args.labels else None
    names = {"file": np.full(len(records), str(args.file))}
    if source.has_frames:
        names["frame"] = np.arange(len(records))
    with about(args.file):
        candidates.write_review(
            args.output,
            detector,
            records,
            labelled,
            args.limit,
            names,
            lambda k, indices: source.frames[k].to_rows(indices),
        )


def _check_is_no_stack_of_stamps(source: Source, args: Namespace) -> None:
    """Nothing in an array says whether its rows are stamps."""
    shape = source.record.data.shape
    has_more_rows_than_sides = len(shape) > 2 and shape[0] > max(shape[1:])
    if args.stamps is None and args.frames is None and has_more_rows_than_sides:
        raise ValueError(
            f"The data have shape {shape}. Add --stamps if each row is one, or "
            "--no-stamps to search them."
        )


def _earlier_points(source: Source, args: Namespace) -> io.Points:
    with about(args.labels):
        points, is_real = read_indices(args.labels, source, args.file, args.units)
        true, rejected = (
            [frame.to_places(at) for frame, at in zip(source.frames, each, strict=True)]
            for each in by_verdict(points, is_real, source)
        )
    return io.Points(true, rejected)
