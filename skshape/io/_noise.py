"""Maps of the noise: what their names or headers say that they hold."""

import re

import numpy as np
from numpy.typing import NDArray

from skshape._extras import require
from skshape._validation.errors import OptionError

POWERS = {"deviation": 1, "variance": 0.5, "inverse-variance": -0.5}
"""What turns each kind of map into standard deviations."""

_BY_TYPE = {  # astropy's CCDData writes these under UTYPE
    "StdDevUncertainty": "deviation",
    "VarianceUncertainty": "variance",
    "InverseVariance": "inverse-variance",
}
_ERROR = re.compile(
    r"\b(e|err(or)?s?|\w+err(or)?s?|sig|sigmas?|sd|std\w*|rms\w*|noise|unc\w*|dev\w*|sem"
    r"|d[xy]|\u03c3)\b"
)
_VARIANCE = re.compile(r"\bvar(iances?)?\b|^stat$")  # the last is MUSE's
_WEIGHT = re.compile(r"\b(ivar|ivm|invvar|wht|wgt|wt|weights?|weightmap)\b")
_INVERSE = re.compile(r"^1 ?/|\^ ?-|(?<![a-z])inv(erse)?(?![a-z])", re.I)
_SQUARE = re.compile(
    r"\^ ?-?2|\*\*2|²|(?<![a-z])(sq|squared?)(?![a-z])|sig(ma)?2", re.I
)


def kind_of_map(name: str, stated_type: str, is_table: bool) -> str:
    """A key of `POWERS`.

    A table's column holds error bars unless its name says otherwise. Among images,
    variances and weights are as usual as deviations, so the name must tell.
    """
    kind = _BY_TYPE.get(stated_type) or _kind_by_name(name, is_table)
    if kind is None:
        raise OptionError(
            f"The name {name!r} does not say what this map of the noise holds.",
            "Pass {noise_is}, or variance, or inverse-variance.",
            noise_is="deviation",
        )
    return kind


def names_noise(name: str) -> bool:
    """Whether the name says that it holds errors, variances or weights."""
    return _kind_by_name(name, is_table=False) is not None


def _kind_by_name(name: str, is_table: bool) -> str | None:
    bare = re.sub(r" ?[(\[].*|,.*", "", name)  # without a unit or a version
    bare = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare)
    words = re.sub(r"[\W\d_²]+", " ", bare).lower().strip()
    is_error, is_inverse = _ERROR.search(words), _INVERSE.search(bare)
    if _VARIANCE.search(words) or (is_error and _SQUARE.search(bare)):
        return "inverse-variance" if is_inverse else "variance"
    if _WEIGHT.search(words):
        return None if is_error or is_inverse else "inverse-variance"
    may_be_other = is_inverse or re.search("var|wht", words)
    return "deviation" if (is_error or is_table) and not may_be_other else None


def as_deviations(values: NDArray, kind: str, unit: str, data_unit: str) -> NDArray:
    """In the data's unit. A weight of 0 becomes inf, which leaves a sample out."""
    factor = _conversion(unit, POWERS[kind], data_unit)
    if kind == "deviation" and factor == 1:
        return values
    with np.errstate(divide="ignore", invalid="ignore"):
        return factor * np.ma.filled(values.astype(float), np.nan) ** POWERS[kind]


def _conversion(unit: str, power: float, data_unit: str) -> float:
    """It is 1 unless astropy knows both units. A variance often states the data's."""
    if not unit or not data_unit or unit == data_unit:
        return 1
    units = require("astropy.units")
    own, wanted = (units.Unit(u, parse_strict="silent") for u in (unit, data_unit))
    if any(isinstance(each, units.UnrecognizedUnit) for each in (own, wanted)):
        return 1
    if not (own**power).is_equivalent(wanted):
        raise ValueError(
            f"The noise is in {unit}, and the data are in {data_unit}. Convert it."
        )
    return float((own**power).to(wanted))
