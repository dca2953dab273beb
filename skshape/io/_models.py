"""Model files in the skops format, which, unlike a pickle, cannot run code."""

from collections import UserList
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from sklearn.impute import SimpleImputer

from skshape import templates
from skshape._extras import require
from skshape._introspection import fitted_parts
from skshape.io._contents import PathLike, check_has_bytes, reading_as
from skshape.io._write import replacing

# What skshape's models hold, beyond the plain values, arrays and scikit-learn
# estimators that skops trusts by itself.
_TRUSTED = (
    "functools.partial",
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "skshape.bayes.BayesTemplateTransformer",
    "skshape.detection.TemplateDetector",
    "skshape.divergence.KLDivergenceTransformer",
    "skshape.moving_detector.MovingDetector",
    "skshape.peak_features.PeakFeatures",
    "skshape.signals.RidgeSoftmax",
    "skshape.signals.TemplateBank",
    *(f"skshape.templates.{name}" for name in templates.__all__),
    "skshape.vetting.NetworkAndTrees",
    "skshape.vetting.ShapeFeatures",
)


def save_model(model: Any, path: PathLike) -> None:
    """Write a fitted model as a skops file, whole or not at all.

    Parameters
    ----------
    model : estimator
        Such as a Pipeline from `skshape.make_stamp_classifier`.
    path : str or path
        The file to write.

    Examples
    --------
    >>> from skshape import KLDivergenceTransformer
    >>> from skshape.io import save_model
    >>> save_model(KLDivergenceTransformer(sigma=2), "model.skops")
    """
    skops = require("skops.io")
    for part in fitted_parts(model):
        given = getattr(part, "template", None)
        if callable(given) or isinstance(given, Mapping):
            held = skops.get_untrusted_types(data=skops.dumps(given))
            if foreign := sorted(set(held) - set(_TRUSTED)):
                raise ValueError(
                    f"The template holds {foreign}, and a model file can hold no code "
                    "of your own. Give the template as an array, or use pickle."
                )
    with replacing(path) as temporary:
        skops.dump(model, temporary)


def load_model(path: PathLike, *, trusted: Sequence[str] = ()) -> Any:
    """Read a model that `save_model` or ``skshape train`` wrote.

    Parameters
    ----------
    path : str or path
        The skops file.
    trusted : sequence of str, default=()
        Full names of further types to allow. A file that holds any type but these,
        skshape's and those that skops deems safe is refused.

    Returns
    -------
    model : estimator
        As it was saved.

    Examples
    --------
    >>> from skshape import KLDivergenceTransformer
    >>> from skshape.io import load_model, save_model
    >>> save_model(KLDivergenceTransformer(sigma=2), "model.skops")
    >>> load_model("model.skops")
    KLDivergenceTransformer(sigma=2)
    """
    skops, allowed = require("skops.io"), [*_TRUSTED, *trusted]
    check_has_bytes(Path(path))
    with reading_as("a skops model; pickles are never read"):
        unknown = sorted(set(skops.get_untrusted_types(file=path)) - set(allowed))
    if newer := [name for name in unknown if name.startswith("skshape.")]:
        raise ValueError(
            f"The model holds {newer}, which this skshape does not store. If a newer "
            "one wrote it, upgrade."
        )
    if unknown:
        raise ValueError(
            f"The model holds types that skshape does not write: {unknown}. If you "
            "know them to be safe, load it in Python with load_model(path, trusted)."
        )
    try:
        with _remainder_class():
            return _with_imputers_mended(skops.load(path, trusted=allowed))
    except ValueError:  # such as that of a newer format, which says it all
        raise
    except Exception:
        with reading_as("a model"):
            raise


def _with_imputers_mended(model: Any) -> Any:
    """Give those of ``skshape train --with`` what scikit-learn 1.8 began to store."""
    for part in fitted_parts(model):
        if isinstance(part, SimpleImputer) and hasattr(part, "_fit_dtype"):
            vars(part).setdefault("_fill_dtype", part._fit_dtype)
    return model


@contextmanager
def _remainder_class() -> Iterator[None]:
    """Lend scikit-learn the private list that 1.6 put in a ColumnTransformer.

    Models of ``skshape train --with`` in format 2 hold it, and later versions lack it.
    """
    module = import_module("sklearn.compose._column_transformer")
    with ExitStack() as stack:
        if not hasattr(module, "_RemainderColsList"):
            module._RemainderColsList = UserList  # type: ignore[attr-defined]
            stack.callback(delattr, module, "_RemainderColsList")
        yield
