"""``skshape train --signals``, and ``skshape vet`` with the model that it writes."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import classification_report
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from skshape import io, make_signal_classifier
from skshape._extras import require
from skshape.cli import _outputs, _results
from skshape.cli._console import about, say

_N_FOLDS = 5
_LABEL_NAMES = ("label", "labels", "class", "y")


def train(args: Namespace) -> int:
    """Cross-validate the classifier, then fit it to all signals and save it."""
    if len(args.files) != 1:
        raise ValueError("--signals takes one FILE, with a signal in each row.")
    unused = (
        "points",
        "report",
        "sigma",
        "real",
        "bogus",
        "recall",
        "catalogue",
        "groups",
    )
    if any(getattr(args, name) for name in unused):
        raise ValueError(
            "With --signals, only --labels, --key and --channel-axis apply."
        )
    _outputs.check_outputs([args.output], args.files)
    require("skops")
    record = _read(args.files[0], args)
    labels = _labels(record, args.labels)
    classes, counts = np.unique(labels, return_counts=True)
    if len(classes) < 2 or counts.min() < 2:
        raise ValueError(
            f"There are {len(classes)} classes, and the least has {counts.min()} "
            "signals. At least two of each are needed."
        )
    axis = args.channel_axis if record.data.ndim == 2 else args.channel_axis or 1
    model = make_signal_classifier(
        channel_axis=axis, random_state=0, n_jobs=args.n_jobs
    )
    folds = StratifiedKFold(min(_N_FOLDS, counts.min()), shuffle=True, random_state=0)
    held_out = cross_val_predict(model, record.data, labels, cv=folds)
    with about(args.output):
        io.save_model(model.fit(record.data, labels), args.output)
    print(f"Cross-validated, in {folds.n_splits} folds:")
    print(classification_report(labels, held_out, digits=3, zero_division=0))
    return 0


def vet(model: Any, args: Namespace) -> int:
    """Write each signal's other columns, its likeliest class, and the probabilities."""
    record = _read(args.file, args)
    model[0].n_jobs = args.n_jobs
    with about(args.file):
        signals = _padded(record.data, model[0].signal_shape_)
        probabilities = model.predict_proba(signals)
    result = {"verdict": model.classes_[probabilities.argmax(axis=1)]}
    for name, column in zip(model.classes_, probabilities.T, strict=True):
        result[f"probability_{name}"] = column
    kept = {_results.unused_name(k, result): v for k, v in record.columns.items()}
    _outputs.write_result(kept | result, args.output)
    return 0


def _read(path: Path, args: Namespace) -> io.Record:
    with about(path):
        record = io.read_record(path, *(args.key or [])[:1], in_rows=True)
    shape = " x ".join(f"{length:,}" for length in record.data.shape[1:])
    say(f"read {path}: {len(record.data):,} signals of {shape}")
    return record


def _padded(signals: NDArray, shape: tuple[int, ...]) -> NDArray:
    """A table's longest signal may be shorter than those that the model knows."""
    if signals.ndim != 2 or len(shape) != 1:
        return signals
    lack = max(shape[0] - signals.shape[1], 0)
    filled = np.ma.filled(signals.astype(float), np.nan)
    return np.pad(filled, [(0, 0), (0, lack)], constant_values=np.nan)


def _labels(record: io.Record, name: str | None) -> NDArray:
    names = [name] if name else [n for n in record.columns if n.lower() in _LABEL_NAMES]
    if len(names) != 1 or names[0] not in record.columns:
        raise ValueError(
            f"Name the column of the classes with --labels; the file has "
            f"{list(record.columns)} beside its signals."
        )
    labels = np.ma.asarray(record.columns[names[0]])
    if np.ma.is_masked(labels) or np.any(labels != labels) or "" in labels.tolist():
        raise ValueError(f"Some rows have no {names[0]!r}. Leave them out.")
    return np.array(labels.tolist())
