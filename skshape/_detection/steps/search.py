"""The search of one signal for steps: its stages, in their order."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, stdtr

from skshape._detection.measuring.quality import BLEND
from skshape._detection.peaks import joined, peak_table
from skshape._detection.query import Query
from skshape._detection.samples import Samples
from skshape._detection.steps.partition import find_color, find_stretches
from skshape._detection.steps.plateaus import (
    SHORTEST_PLATEAU,
    find_plateaus,
    is_abrupt,
    shortest_plateau,
    without_ledges,
    without_needless_cuts,
)
from skshape._detection.steps.splitting import Splitter, excess_kurtosis
from skshape._detection.steps.trace import Trace
from skshape._detection.steps.transition import Transition


def find_steps(query: Query, samples: Samples) -> NDArray:
    """A row for each step in a stack of signals.

    The query's sigma is the edges' rough width; 1 serves if it is not known.
    """
    tables = [peak_table(0)]
    for frame in range(len(samples)):
        tables.append(
            _find_in_signal(query, samples.take(np.arange(len(samples)) == frame))
        )
        tables[-1]["frame"] = frame
    return joined(*tables)


def _find_in_signal(query: Query, samples: Samples) -> NDArray:
    sigma, sign = query.shapes.sigma[-1], query.sign
    threshold_share, values = query.threshold_share, samples.values
    n_present = (
        np.count_nonzero(samples.weights) if samples.has_weights else values.size
    )
    if n_present < SHORTEST_PLATEAU or not values.any():
        return peak_table(0)
    trace = Trace.make(samples)
    share = min(values.size / query.size[-1], 1)  # of all the data
    n_signs = 2 if sign == 0 else 1
    of_each_sign = query.false_alarms * share / n_signs
    # The stages run from left to right. So that mirrored data give the mirrored table,
    # the data themselves say which end is the left one.
    if changes_late(trace):
        rows = _mirrored(
            _search(trace.mirrored(), sigma, of_each_sign, threshold_share)
        )
    else:
        rows = _search(trace, sigma, of_each_sign, threshold_share)
    rows = rows[rows["amplitude"] * sign >= 0]
    if sign == 0:  # the prior is shared between two signs
        rows["log_bayes"] -= np.log(2)
    rows = rows[rows["position"][:, -1].argsort()]
    position, width = rows["position"][:, -1], np.maximum(rows["widths"][:, -1], 1)
    overlaps_next = np.diff(position) < BLEND * (width[:-1] + width[1:])
    rows["is_blended"][:-1] |= overlaps_next
    rows["is_blended"][1:] |= overlaps_next
    return rows


def changes_late(trace: Trace) -> bool:
    """Whether more of the signal's changes lie in its second half than in its first."""
    changes = abs(np.diff(trace.values))
    return bool(changes @ np.linspace(-1, 1, len(changes)) > 0)


def _search(
    trace: Trace, sigma: float, false_alarms: float, threshold_share: float
) -> NDArray:
    """The rows of both signs, with `false_alarms` for each sign."""
    trace = replace(trace, color=find_color(trace))
    plateaus = find_plateaus(trace, find_stretches(trace), sigma)
    if not plateaus:
        return peak_table(0)
    trace = replace(trace, kurtosis=excess_kurtosis(trace, plateaus))
    splitter = Splitter(trace, shortest_plateau(sigma))
    plateaus = splitter.split(plateaus, false_alarms)
    threshold = splitter.threshold(plateaus, false_alarms)
    plateaus = without_ledges(trace, plateaus)
    plateaus = without_needless_cuts(trace, plateaus, threshold)

    rows = [peak_table(0)]
    least_snr = threshold_share * threshold
    for before, after in pairwise(plateaus):
        transition = Transition.make(trace, before, after)
        if transition.snr >= least_snr:
            is_sure = transition.snr >= threshold and _is_abrupt(transition, sigma)
            rows.append(_row(trace, transition, threshold, is_sure))
    if threshold_share == 1:  # no doubtful candidates are wanted
        return np.concatenate([peak_table(0), *(row[row["is_sure"]] for row in rows)])
    # The fainter candidates come last, so that they change no other row.
    for plateau in plateaus:
        for before, after in pairwise(splitter.split_at([plateau], least_snr)):
            transition = Transition.make(trace, before, after)
            if transition.snr >= least_snr:
                rows.append(_row(trace, transition, threshold, is_sure=False))
    return np.concatenate(rows)


def _is_abrupt(transition: Transition, sigma: float) -> bool:
    time_to_end = abs(transition.times[[0, -1]] - transition.geometry.position).min()
    return is_abrupt(transition.geometry.width, time_to_end, sigma)


def _row(
    trace: Trace, transition: Transition, threshold: float, is_sure: bool
) -> NDArray:
    """A table of one row, in the data's units."""
    geometry, fit = transition.geometry, transition.level_fit
    before = transition.values[: transition.between.start]
    after = transition.values[transition.between.stop :]
    columns = {
        "position": (0, 0, geometry.position),
        "error": geometry.error,
        "widths": (1, 1, geometry.width),
        "sigma_error": geometry.width_error / geometry.width,
        "amplitude": trace.unit * fit.amplitude,
        "amplitude_error": trace.unit * fit.error,
        "height": trace.unit * abs(fit.amplitude),
        "contrast": trace.unit * abs(fit.amplitude),
        "baseline": trace.unit * fit.trend[0],
        "snr": transition.snr,
        "significance": transition.snr / threshold,
        "is_sure": is_sure,
        "log_bayes": _log_bayes(abs(fit.amplitude) / fit.error, transition.dof.sum()),
        "scatter": np.sqrt(transition.variances.max()),
        "misfit": np.sqrt(transition.variances.max()),
        "prominence": (np.median(after) - np.median(before)) / fit.amplitude,
        "area": np.nan,
        "area_error": np.nan,
        "shape_probability": 1.0,
    }
    row = peak_table(1)
    for name, value in columns.items():
        row[name] = value
    return row


def _log_bayes(t: float, dof: float) -> float:
    """The ln BF of `skshape.bayes`, for t standard errors of a known sign."""
    odds = dof / 2 * np.log1p(t**2 / dof)
    return betaln(1 / 2, dof / 2) + odds + np.log(stdtr(dof, t))


def _mirrored(rows: NDArray) -> NDArray:
    """The same steps, as met from the other end."""
    rows = rows.copy()
    rows["position"][:, -1] *= -1
    rows["baseline"] += rows["amplitude"]
    rows["amplitude"] *= -1
    return rows
