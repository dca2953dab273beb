"""``skshape vet``."""

from argparse import Namespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape import io
from skshape.cli import _outputs
from skshape.cli._console import about, progress

_BATCH = 8192  # stamps


def run(args: Namespace) -> int:
    """Write a probability and a verdict for each stamp, in input order."""
    _outputs.check_outputs([args.output], [args.model, args.file])
    _outputs.check_table_format(args.output)
    with about(args.model):
        model = _load_classifier(args)
    with about(args.file):
        X, table, _ = io.read_stamps(args.file, args.key)
        probability = _probabilities(model, X)

    # `predict` would compute all features again.
    threshold = getattr(model, "best_threshold_", getattr(model, "threshold", "auto"))
    is_real = probability >= (0.5 if threshold == "auto" else threshold)
    columns = {
        "probability": probability,
        "verdict": np.where(is_real, "real", "bogus"),
    }
    if table is None:
        table = columns
    else:
        table.add_columns(
            list(columns.values()), names=list(columns), rename_duplicate=True
        )
    _outputs.write_result(table, args.output)
    return 0


def _load_classifier(args: Namespace) -> Any:
    model = io.load_model(args.model)
    if not hasattr(model, "predict_proba") or len(getattr(model, "classes_", ())) != 2:
        raise ValueError(
            f"This is a {type(model).__name__}, and no fitted classifier of two "
            "classes. Make one with skshape train."
        )
    inner = getattr(model, "estimator_", model)
    jobs = [name for name in inner.get_params() if name.endswith("n_jobs")]
    inner.set_params(**dict.fromkeys(jobs, args.n_jobs))
    return model


def _probabilities(model: Any, X: NDArray) -> NDArray:
    pos_label = getattr(model, "pos_label", None)
    column = 1 if pos_label is None else model.classes_.tolist().index(pos_label)
    probability = np.empty(len(X))
    for start in progress(range(0, len(X), _BATCH), "batch"):
        batch = slice(start, start + _BATCH)
        probability[batch] = model.predict_proba(X[batch])[:, column]
    return probability
