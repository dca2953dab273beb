"""``skshape train``."""

from argparse import Namespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    StratifiedGroupKFold,
    StratifiedKFold,
)
from sklearn.pipeline import Pipeline

from skshape import io, make_stamp_classifier
from skshape._extras import require
from skshape._validation.layout import guess_channel_axis
from skshape._validation.parameters import Sigma
from skshape.cli import _catalogue, _outputs, _report, _signals, _train_detector
from skshape.cli._console import about, progress
from skshape.cli._labelled import Labelled, concatenate, labels_file, read_labelled
from skshape.cli._parser.values import wrong_options
from skshape.datasets import inject_sources

_N_FOLDS = 5
_SIGMA = 1.4
_INJECTED = (
    "the real stamps are sources injected into the bogus ones, so expect true "
    "sources to be kept less often"
)


def run(args: Namespace) -> int:
    """Train a detector if there are points, and else a classifier of stamps."""
    if wrong := wrong_options(args, "detector" if args.points else "stamps"):
        kind = "stamps, without" if args.points else "a detector, with"
        raise ValueError(f"{wrong[0][0]} is for {kind} --points.")
    if args.signals:
        return _signals.train(args)
    if args.points:
        return _train_detector.run(args)
    if len(args.files) > 1:
        raise ValueError("Stamps come in one FILE. For a detector, give --points.")
    args.file = args.files[0] if args.files else None
    args.sigma = _SIGMA if args.sigma is None else args.sigma
    return _train_classifier(args)


def _train_classifier(args: Namespace) -> int:
    """Cross-validate the default classifier, then fit it to all stamps and save it."""
    inputs = [path for path in (args.file, args.real, args.bogus) if path]
    _outputs.check_outputs(
        [args.output, args.report], [*inputs, *filter(None, [labels_file(args)])]
    )
    require("skops")
    if args.report:
        _outputs.pyplot()

    data = read_labelled(args)
    X = data.X
    known = np.flatnonzero([np.ma.filled(np.isfinite(x), False).any() for x in X])
    n_empty = len(X) - len(known)
    data = data.take(known)
    axis = (
        guess_channel_axis(X.shape) if args.channel_axis is None else args.channel_axis
    )
    layout = {"sample_shape": args.sample_shape, "channel_axis": axis}
    is_injected = not (args.file or args.real)
    if is_injected:
        data = _with_sources(data, args.sigma, layout)
    model = make_stamp_classifier(
        args.sigma, **layout, n_jobs=args.n_jobs, random_state=0
    )
    samples = data.X
    if data.catalogue:
        model = _catalogue.with_columns(model, data.catalogue)
        samples = _catalogue.as_table({_catalogue.STAMPS: data.X}, data.catalogue)
    probability = _cross_validate(model, samples, data.is_real, data.groups)
    threshold = _threshold(probability[data.is_real], args.recall)
    classifier = FixedThresholdClassifier(model, threshold=threshold)
    classifier.fit(samples, data.is_real.astype(int))
    classifier.keys_ = args.key or []  # for vet, to take the channels in this order

    matrix = confusion_matrix(data.is_real, probability >= threshold)
    n_bogus, n_real = matrix.sum(axis=1)
    facts = {
        "Files": ", ".join(path.name for path in inputs),
        "Stamps": f"{n_real:,} real and {n_bogus:,} bogus, of shape {X.shape[1:]}"
        + f"; {n_empty:,} with no pixels left out" * bool(n_empty),
        **({"Note": _INJECTED} if is_injected else {}),
        **({"Columns": ", ".join(data.catalogue)} if data.catalogue else {}),
        "Cross-validated AUC": f"{roc_auc_score(data.is_real, probability):.3f}",
        "Threshold": f"{threshold:.3g}",
        "Real stamps kept": f"{matrix[1, 1] / n_real:.1%}",
        "Bogus stamps rejected": f"{matrix[0, 0] / n_bogus:.1%}",
    }
    if args.report:
        page = _report.of_classifier(facts, matrix, classifier, data, probability)
        _report.save(page, args.report)
    with about(args.output):
        io.save_model(classifier, args.output)

    for name, value in facts.items():
        print(f"{name}: {value}")
    print(f"Confusion matrix:\n{'called bogus':>22}{'called real':>14}")
    for name, (rejected, kept) in zip(("bogus", "real"), matrix, strict=True):
        print(f"{name:>8}{rejected:14,}{kept:14,}")
    return 0


def _with_sources(bogus: Labelled, sigma: Sigma, layout: dict[str, Any]) -> Labelled:
    """The artefacts, after a simulated source on the background of each."""
    X = inject_sources(bogus.X, sigma=sigma, **layout, random_state=0)
    both = concatenate(bogus._replace(X=X, is_real=~bogus.is_real), bogus)
    return both._replace(rows=np.tile(bogus.rows, 2))


def _cross_validate(
    model: Pipeline, X: Any, y: NDArray, groups: NDArray | None
) -> NDArray:
    """Each stamp's probability, from a model that has not seen it."""
    if min(y.sum(), (~y).sum()) < _N_FOLDS:
        raise ValueError(
            f"There are {y.sum()} real and {(~y).sum()} bogus stamps; at least "
            f"{_N_FOLDS} of each are needed."
        )
    if groups is not None and min(len(set(groups[y == k])) for k in (0, 1)) < _N_FOLDS:
        raise ValueError(f"Each class must be spread over {_N_FOLDS} groups or more.")
    features = clone(model[0]).fit_transform(X)  # these never see the labels
    splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
    folds = splitter(_N_FOLDS, shuffle=True, random_state=0).split(features, y, groups)
    probability = np.empty(len(y))
    for train, test in progress([fold for fold in folds if len(fold[1])], "fold"):
        fitted = clone(model[1:]).fit(features[train], y[train])
        probability[test] = fitted.predict_proba(features[test])[:, 1]
    return probability


def _threshold(of_real: NDArray, recall: float | None) -> float:
    """The highest that keeps this share of the real stamps."""
    if recall is None:
        return 0.5
    return float(-np.quantile(-of_real, recall, method="inverted_cdf"))
