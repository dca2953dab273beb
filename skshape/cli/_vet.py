"""``skshape vet``."""

import math
from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

from skshape import TemplateBank, TemplateDetector, io
from skshape._introspection import find_transformer, fitted_parts, unwrap
from skshape.cli import _catalogue, _classes, _outputs, _signals
from skshape.cli._console import about, progress, say
from skshape.cli._stamps import read_stamps

_BATCH = 8192  # stamps


class Vetted(NamedTuple):
    """A file's stamps, and what the model says of each."""

    stamps: io.Stamps
    probability: NDArray
    is_real: NDArray
    real_class: object


def run(args: Namespace) -> int:
    """Write a probability and a verdict for each stamp, in input order."""
    _outputs.check_outputs([args.output], [args.model, args.file])
    _outputs.check_table_format(args.output)
    with about(args.model):
        model = io.load_model(args.model)
    if isinstance(model, Pipeline) and isinstance(model[0], TemplateBank):
        return _signals.vet(model, args)
    (_, table, _), probability, is_real, _ = vet(model, args)
    result = {"probability": probability, "verdict": np.where(is_real, "real", "bogus")}
    if table is not None:
        table.add_columns([*result.values()], names=[*result], rename_duplicate=True)
    _outputs.write_result(result if table is None else table, args.output)
    return 0


def vet(model: Any, args: Namespace) -> Vetted:
    """Read the file as the model needs it, and judge its stamps in batches."""
    with about(args.model):
        _prepare_classifier(model, args.n_jobs)
        hint = getattr(model, "pos_label", None)
        real = _classes.is_real(model.classes_, args.pos_label, hint).argmax()
    of_stamps, of_catalogue = columns_read(model)
    trained_on = getattr(model, "keys_", of_stamps)
    _check_keys(args.key or [], trained_on)

    with about(args.file):
        stamps = read_stamps(args.file, args.key, prefer=trained_on)
        catalogue = _catalogue.select(stamps.columns, of_catalogue)
        X = stamps.X if len(of_stamps) > 1 else _as_trained(stamps.X, model)
        probability, is_real = np.empty(len(X)), np.empty(len(X), bool)
        for start in progress(range(0, len(X), _BATCH), "batch"):
            rows = slice(start, start + _BATCH)
            batch = _batch(X, of_stamps, catalogue, rows) if of_stamps else X[rows]
            probabilities, labels = _judge(model, batch)
            probability[rows] = probabilities[:, real]
            is_real[rows] = labels == model.classes_[real]
            _check_probabilities(probability[rows], start)
    return Vetted(stamps._replace(X=X), probability, is_real, model.classes_[real])


def _prepare_classifier(model: Any, n_jobs: int | None) -> None:
    """Check that it is one, and set its number of threads."""
    if isinstance(unwrap(model), TemplateDetector):
        raise ValueError(
            "This model searches whole signals or images: apply it with skshape detect "
            "--model. For stamps, run skshape train without --points."
        )
    if not hasattr(model, "predict_proba") or len(getattr(model, "classes_", ())) != 2:
        raise ValueError(
            f"This is a {type(model).__name__}, and no fitted classifier of two "
            "classes. Make one with skshape train."
        )
    for part in fitted_parts(model):
        if hasattr(part, "n_jobs"):  # to a union or a ColumnTransformer it is processes
            part.n_jobs = None if hasattr(part, "transformer_weights") else n_jobs


def columns_read(model: Any) -> tuple[list[str], list[str]]:
    """The columns of stamps, and the others, if the model picks them from a table."""
    names: dict[str, bool] = {}
    picker = next((p for p in fitted_parts(model) if hasattr(p, "transformers_")), None)
    if picker is not None and hasattr(picker, "feature_names_in_"):
        known = picker.feature_names_in_
        for _, part, chosen in picker.transformers_:
            if part != "drop":
                picked = (
                    known[chosen] if isinstance(chosen, slice) else np.ravel(chosen)
                )
                picked = picked if picked.dtype.kind not in "biu" else known[picked]
                names |= dict.fromkeys(picked.tolist(), bool(find_transformer(part)))
    return [n for n in names if names[n]], [n for n in names if not names[n]]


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
    shape = getattr(find_transformer(model), "sample_shape_", X.shape[1:])
    X = X[None] if X.shape == shape else X
    if math.prod(X.shape[1:]) != math.prod(shape):
        raise ValueError(
            f"The stamps have shape {X.shape[1:]}, and the model takes {shape}. Give a "
            "--key for each channel, cut them to that size, or train on this one."
        )
    return X


def _batch(
    X: NDArray, names: list[str], catalogue: dict[str, NDArray], rows: slice
) -> Any:
    """Some rows as a table, with the stamps in one column or a channel in each."""
    stamps = [X[rows]] if len(names) == 1 else X[rows].swapaxes(0, 1)
    if len(stamps) != len(names):
        raise ValueError(f"The model takes the stamps {names}; give a --key for each.")
    columns = {name: values[rows] for name, values in catalogue.items()}
    return _catalogue.as_table(dict(zip(names, stamps, strict=True)), columns)


def _judge(model: Any, X: Any) -> tuple[NDArray, NDArray]:
    """`predict_proba` and `predict`, with the features computed only once."""
    if isinstance(model, Pipeline) and len(model) > 1:
        return _judge(model[-1], model[:-1].transform(X))
    probabilities = model.predict_proba(X)
    is_fixed = isinstance(model, FixedThresholdClassifier)
    if not is_fixed or model.response_method == "decision_function":
        return probabilities, model.predict(X)
    label = model.pos_label
    positive = 1 if label is None else model.classes_.tolist().index(label)
    threshold = 0.5 if model.threshold == "auto" else model.threshold
    passes = probabilities[:, positive] >= threshold
    return probabilities, model.classes_[np.where(passes, positive, 1 - positive)]


def _check_probabilities(probability: NDArray, start: int) -> None:
    if not np.isfinite(probability).all():
        raise ValueError(
            f"The model gives NaN for stamp {start + np.isfinite(probability).argmin()}"
            ". It is damaged, or its fit failed: train it again."
        )
