"""The plain rules that accept candidates, and which of them the labels bear out."""

import numpy as np
from numpy.typing import NDArray

from skshape._detection.records.options import Options
from skshape._detection.records.record import CheckedRecord
from skshape._detection.records.selection import is_accepted, is_auto

GIVEN, BRIGHT, LENIENT = RULES = "given", "bright", "lenient"
"""Given: what the user's options accept. Bright: what ``min_amplitude="auto"`` does.
Lenient: the given rule, with a lower noise threshold."""

LENIENT_SHARE = 0.8
"""Of the noise threshold. Below it, pure noise soon outnumbers the peaks."""

SWITCH_COST = 0.05
"""Another rule must beat the given one by the factor exp(this / sqrt(n_labels))."""


def accepted_by(
    rule: str, rows: NDArray, options: Options, record: CheckedRecord
) -> NDArray:
    """Mask of the candidates that this rule accepts."""
    if rule == BRIGHT:
        return is_auto(rows, options, record)
    accepted = is_accepted(rows, options, record)
    if rule == GIVEN:
        return accepted
    is_nearly_sure = (rows["significance"] > LENIENT_SHARE) & (rows["significance"] < 1)
    return accepted | (is_nearly_sure & ~rows["is_unfitted"])


def best_rule(accepted: dict[str, NDArray], is_labelled: NDArray) -> str:
    """The one with the most hits squared over rows listed.

    That is in proportion to precision times recall even if only a sample of the true
    peaks is labelled (Lee and Liu 2003, ICML).
    """

    def merit(rule: str) -> float:
        hits, listed = accepted[rule][is_labelled].sum(), accepted[rule].sum()
        cost = 0 if rule == GIVEN else SWITCH_COST / np.sqrt(is_labelled.sum())
        return hits**2 / max(listed, 1) * np.exp(-cost)

    return max(RULES, key=merit)
