"""Models that read a catalogue's columns beside the stamps: ``train --with``."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer

from skshape._extras import require

STAMPS = "stamps"  # the column that holds them, in the table that such a model takes
_MOST_QUANTILES = 100
_MOST_CATEGORIES = 20


def select(columns: Mapping[str, NDArray], names: Sequence[str]) -> dict[str, NDArray]:
    """These columns, as floats with NaN where a value is missing, or as text."""
    if absent := [name for name in names if name not in columns]:
        raise ValueError(
            f"The model needs the columns {absent}. Those with one value for each "
            f"stamp are {list(columns)}."
        )
    return {name: _plain(np.ma.asarray(columns[name])) for name in names}


def _plain(values: np.ma.MaskedArray) -> NDArray:
    if values.dtype.kind in "biuf":
        return (
            np.ma.masked_invalid(values.astype(float)).filled(np.nan).view(np.ndarray)
        )
    return np.strings.strip(np.asarray(np.ma.filled(values.astype(str), "")))


def as_table(stamps: Mapping[str, NDArray], columns: Mapping[str, NDArray]) -> Any:
    """A DataFrame of the columns, and of others whose cells are the stamps."""
    cells = {name: list(X) for name, X in stamps.items()}
    return require("pandas").DataFrame({**columns, **cells})


def with_columns(model: Pipeline, columns: Mapping[str, NDArray]) -> Pipeline:
    """`model`, with the columns joined to its features.

    Numbers become ranks, since fluxes span decades and -999 may stand for "unknown".
    """
    if STAMPS in columns:
        raise ValueError(f"The name {STAMPS!r} is taken; rename that column.")
    numbers = [name for name, values in columns.items() if values.dtype == float]
    n_rows = len(next(iter(columns.values())))
    ranks = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        QuantileTransformer(n_quantiles=min(n_rows, _MOST_QUANTILES), random_state=0),
    )
    categories = OneHotEncoder(
        handle_unknown="infrequent_if_exist",
        max_categories=_MOST_CATEGORIES,
        sparse_output=False,
    )
    parts = [
        ("shape", model[0], STAMPS),
        ("numbers", ranks, numbers),
        ("text", categories, [name for name in columns if name not in numbers]),
    ]
    features = ColumnTransformer(parts)
    if features.get_params().get("force_int_remainder_cols") is True:
        # Else scikit-learn 1.6 stores a private class, which later versions lack.
        features.set_params(force_int_remainder_cols=False)
    return Pipeline([("features", features), *model.steps[1:]])
