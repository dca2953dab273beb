"""Noisy ratios that are alike, each drawn toward what they have in common."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

RATIO_SPREADS = np.array([0.003, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4])
"""How far the peaks' true ratios may spread about the common one: from stars that all
have one shape, to galaxies. Before the data are seen, each is as likely as the
others."""

ODD_ERRORS = 3.0
"""Standard deviations from the common ratio, beyond which a peak has another shape."""


class Estimate(NamedTuple):
    """Values, and their variances."""

    value: NDArray
    variance: NDArray


class Prior(NamedTuple):
    """What the common ratio is expected to be, before the data are seen."""

    mean: float
    spread: float


def drawn_together(ratios: Estimate, prior: Prior, is_typical: NDArray) -> Estimate:
    """Each ratio, given them all.

    True ratios spread by t about a common one, m. A measured ratio r of variance v then
    has the best estimate m + (r - m) t^2 / (t^2 + v).
    """
    typical = Estimate(ratios.value[is_typical], ratios.variance[is_typical])
    common, common_variance, squared_spread = _common_ratio(typical, prior)
    offset = ratios.value - common
    is_odd = offset**2 > ODD_ERRORS**2 * (
        squared_spread + ratios.variance + common_variance
    )
    true_variance = np.where(is_odd, offset**2, squared_spread)
    own = true_variance / (true_variance + ratios.variance)
    variance = own * ratios.variance + (1 - own) ** 2 * common_variance
    return Estimate(common + own * offset, variance)


def _common_ratio(ratios: Estimate, prior: Prior) -> tuple[float, float, float]:
    """The common ratio m, its variance, and t^2; averaged over the possible t."""
    variances = RATIO_SPREADS[:, None] ** 2 + ratios.variance  # (spreads, peaks)
    prior_weight = 1 / prior.spread**2

    def mean(weights: NDArray) -> tuple[NDArray, NDArray]:
        precision = prior_weight + weights.sum(axis=1)
        return (
            prior_weight * prior.mean + weights @ ratios.value
        ) / precision, precision

    def squared_errors(means: NDArray) -> NDArray:
        return (ratios.value - means[:, None]) ** 2 / variances

    # Peaks of another shape count less the farther off they are, in a second mean.
    means, _ = mean(1 / variances)
    means, precision = mean(
        1 / variances / np.maximum(squared_errors(means) / ODD_ERRORS**2, 1)
    )
    misfits = np.minimum(squared_errors(means), ODD_ERRORS**2) + np.log(variances)
    costs = misfits.sum(axis=1) + prior_weight * (means - prior.mean) ** 2
    odds = softmax(-(costs + np.log(precision)) / 2)
    common = odds @ means
    variance = odds @ (1 / precision + (means - common) ** 2)
    return common, variance, odds @ RATIO_SPREADS**2
