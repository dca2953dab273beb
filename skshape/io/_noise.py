"""Maps of the noise: what their names or headers say that they hold."""

import re

import numpy as np
from numpy.typing import NDArray

from skshape._validation.errors import OptionError

POWERS = {"deviation": 1, "variance": 0.5, "inverse-variance": -0.5}
"""What turns each kind of map into standard deviations."""

_BY_TYPE = {  # astropy's CCDData writes these under UTYPE
    "StdDevUncertainty": "deviation",
    "VarianceUncertainty": "variance",
    "InverseVariance": "inverse-variance",
}
_BY_WORD = {
    "inverse-variance": r"ivar|ivm|inv(erse)? ?var(iance)?|wht|wgt|wt|weight\w*",
    "variance": r"var|variances?|stat|(sigma|sig|err|error)(2|sq| sq| squared)",
    "deviation": (
        r"e|err\w*|\w+err(or)?s?|sig|sigmas?|sd|std\w*|rms\w*|noise|unc\w*|dev\w*|sem"
        r"|d[xy]|\u03c3"
    ),
}


def kind_of_map(name: str, stated_type: str, is_table: bool) -> str:
    """A key of `POWERS`.

    A table's column holds error bars unless its name says otherwise. Among images,
    variances and weights are as usual as deviations, so the name must tell.
    """
    if stated_type in _BY_TYPE:
        return _BY_TYPE[stated_type]
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name.partition(",")[0]).lower()
    for kind, words in _BY_WORD.items():
        if re.search(rf"\b({words})\d*\b", spaced):
            return kind
    is_nameless = spaced.strip().isdigit()
    if is_table and (is_nameless or not re.search("var|wht|weight", spaced)):
        return "deviation"
    raise OptionError(
        f"The name {name!r} does not say what this map of the noise holds.",
        "Pass {noise_is}, or variance, or inverse-variance.",
        noise_is="deviation",
    )


def as_deviations(values: NDArray, kind: str) -> NDArray:
    """A weight of 0 becomes an infinite deviation, which leaves the sample out."""
    if kind == "deviation":
        return values
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.ma.filled(values.astype(float), np.nan) ** POWERS[kind]
