"""``skshape features``."""

import warnings
from argparse import Namespace
from pathlib import Path

import numpy as np

from skshape import PeakFeatures, plot
from skshape._alignment.names import feature_names
from skshape.cli import _detector, _outputs, _results
from skshape.cli._console import about, describe, progress
from skshape.cli._frames import read_source
from skshape.io._frames import Frame, Source, as_one_array

_OPTIONS = ("sigma", "baseline", "sign", "max_shift", "min_share", "features", "n_jobs")
_ONE_FILE = (
    "A single file needs a sample in each row; transpose one that has them in columns."
)


def run(args: Namespace) -> int:
    """Write a row for each sample, and a column for each peak."""
    inputs = [*args.files, *_detector.option_files(args)]
    _outputs.check_outputs([args.output, args.plot], inputs)
    _outputs.check_table_format(args.output)
    if args.plot:
        _outputs.pyplot()
    if args.frames is None and len(args.files) == 1:
        args.frames = True
    sources = [_read(path, args) for path in progress(args.files, "file")]
    X, model = as_one_array([frame for source in sources for frame in source.frames])

    if args.baseline is not None:
        args.baseline = model.baseline
    options = {k: v for k, v in vars(args).items() if k in _OPTIONS and v is not None}
    template = _detector.read_template(args)
    features = PeakFeatures(coordinate=model.places, template=template, **options)
    features.fit(X)
    if not len(features.positions_):
        raise ValueError("There is no peak to measure. Check --sigma and --sign.")
    table = dict(zip(_names(features, model), features.transform(X).T, strict=True))

    with warnings.catch_warnings(action="ignore"):  # `transform` has given them
        table["alignment_quality"] = features.align(X).quality

    labels = _results.concatenate(list(map(_labels, args.files, sources)))
    kept = {
        _results.unused_name(name, table): each.values for name, each in labels.items()
    }
    if args.plot:
        display = plot.AlignmentDisplay.from_estimator(
            features, X, coordinate_label=_axis_label(sources[0], model, args)
        )
        _outputs.save_figure(display.figure_, args.plot)
    _outputs.write_result(kept | table, args.output)
    return 0


def _read(path: Path, args: Namespace) -> Source:
    with about(path):
        try:
            return read_source(path, args, is_quiet=path != args.files[0])
        except ValueError as error:
            if len(args.files) > 1:
                raise
            raise ValueError(f"{describe(error)} {_ONE_FILE}") from error


def _axis_label(source: Source, model: Frame, args: Namespace) -> str | None:
    if args.units == "coordinate":
        return source.record.coordinate_name
    return None if model.places is None else "samples"


def _names(features: PeakFeatures, model: Frame) -> list[str]:
    """By the file's own coordinate, whatever the units of the search."""
    positions, sigma = model.on_coordinate(features.positions_, np.min(features.sigma_))
    return feature_names(features.features, positions, sigma).tolist()


def _labels(path: Path, source: Source) -> _results.Columns:
    """The columns that say which sample each row is."""
    count = len(source.frames)
    columns = {"file": _results.Column(np.full(count, str(path)))}
    if source.has_frames:
        columns["frame"] = _results.Column(np.arange(count))
        for name, values in source.record.columns.items():
            columns[_results.unused_name(name, columns)] = _results.Column(
                np.asanyarray(values)
            )
    return columns
