"""``skshape vet``."""

import math
from argparse import Namespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape import io
from skshape.cli import _outputs
from skshape.cli._console import about, progress, say

_BATCH = 8192  # stamps


def run(args: Namespace) -> int:
    """Write a probability and a verdict for each stamp, in input order."""
    _outputs.check_outputs([args.output], [args.model, args.file])
    _outputs.check_table_format(args.output)
    with about(args.model):
        model = _load_classifier(args)
    trained_on = getattr(model, "keys_", [])
    _check_keys(args.key or [], trained_on)
    with about(args.file):
        X, table, _ = io.read_stamps(args.file, args.key, prefer=trained_on)
        probability = _probabilities(model, _as_trained(X, model))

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


def _check_keys(keys: list[str], trained_on: list[str]) -> None:
    """Other names may hold the same channels; the same ones in another order do not."""
    given, known = ([key.lower() for key in names] for names in (keys, trained_on))
    if given and known and given != known:
        options = " ".join(f"--key {key!r}" for key in trained_on)
        if any(k in known and k != old for k, old in zip(given, known, strict=False)):
            raise ValueError(f"The model was trained with {options}, in that order.")
        say(f"warning: the model was trained with {options}, not on {', '.join(keys)}.")


def _as_trained(X: NDArray, model: Any) -> NDArray:
    """The stamps, checked to have the size that the model was fitted on."""
    steps = getattr(getattr(model, "estimator_", model), "steps", [(None, None)])
    shape = getattr(steps[0][1], "sample_shape_", X.shape[1:])
    X = X[None] if X.shape == shape else X
    if math.prod(X.shape[1:]) != math.prod(shape):
        raise ValueError(
            f"The stamps have shape {X.shape[1:]}, and the model takes {shape}. Give a "
            "--key for each channel, cut them to that size, or train on this one."
        )
    return X


def _probabilities(model: Any, X: NDArray) -> NDArray:
    pos_label = getattr(model, "pos_label", None)
    column = 1 if pos_label is None else model.classes_.tolist().index(pos_label)
    probability = np.empty(len(X))
    for start in progress(range(0, len(X), _BATCH), "batch"):
        batch = slice(start, start + _BATCH)
        probability[batch] = model.predict_proba(X[batch])[:, column]
    return probability
