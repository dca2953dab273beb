"""Straight stretches of a signal, in white noise plus a first-order autoregression.

The noise is given as rows, with a column for each sample t:

    noise[t] = slow[t] + white noise of variance WHITE[t]
    slow[t] = DECAY[t] slow[t - 1] + white noise of variance KICK[t]

A Kalman filter turns it into independent innovations, at a fixed cost per sample.
"""

import math

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit

WHITE, DECAY, KICK, START, TYPICAL = range(5)
"""The rows of `noise`. The last two are priors, for a stretch that holds the sample:
the variance of `slow` if it begins there, and the factor on all its variances."""

PRIOR_WIDTH = 20.0
"""The range, in standard deviations of the noise, in which a level or a rise may lie.

One that lies farther out is so plain that its prior does not matter.
"""

PRIOR_DOF = 3.0
"""The samples that the typical noise is worth: a few may agree by chance, not more."""

# What is known of a stretch so far. First the filter's variance, and its estimates of
# the slow noise in the constant (1), in the time (T) and in the values (X). Then the
# sums of ln(variance of the innovation), of TYPICAL, and of products of innovations.
_VARIANCE, _SLOW_1, _SLOW_T, _SLOW_X, _LOG_DET, _TYPICAL = range(6)
_11, _1T, _1X, _TT, _TX, _XX = range(6, 12)
_STATE_SIZE = 12


@inline
def _extend(
    state: NDArray, values: NDArray, times: NDArray, noise: NDArray, first: int, t: int
) -> None:
    """Add sample t to the stretch that begins at `first`.

    Times and values count from the first sample's, so that the sums keep their digits.
    """
    decay = noise[DECAY, t]
    variance = decay * decay * state[_VARIANCE] + noise[KICK, t]
    if t == first:
        variance = noise[START, t]
    total = variance + noise[WHITE, t]
    weight = 1 / total
    gain = variance * weight
    one = 1 - decay * state[_SLOW_1]
    time = times[t] - times[first] - decay * state[_SLOW_T]
    value = values[t] - values[first] - decay * state[_SLOW_X]
    state[_VARIANCE] = gain * noise[WHITE, t]
    state[_SLOW_1] = decay * state[_SLOW_1] + gain * one
    state[_SLOW_T] = decay * state[_SLOW_T] + gain * time
    state[_SLOW_X] = decay * state[_SLOW_X] + gain * value
    state[_LOG_DET] += math.log(total)
    state[_TYPICAL] += noise[TYPICAL, t]
    state[_11] += weight * one * one
    state[_1T] += weight * one * time
    state[_1X] += weight * one * value
    state[_TT] += weight * time * time
    state[_TX] += weight * time * value
    state[_XX] += weight * value * value


@inline
def _student_factor(dimension: int) -> float:
    """The part of ln(Student's density) that depends only on its dimension."""
    ratio = math.lgamma((dimension + PRIOR_DOF) / 2) - math.lgamma(PRIOR_DOF / 2)
    return ratio - dimension / 2 * math.log(math.pi)


@inline
def _student_tail(squares: float, dof: float, least: float) -> float:
    """The part that the residuals set; normal where their variance is below `least`."""
    floor = dof * least
    if squares < floor:
        return -dof / 2 * (math.log(floor) + squares / floor - 1)
    return -dof / 2 * math.log(squares)


@inline
def _judge(
    state: NDArray,
    count: int,
    duration: float,
    least: float,
    flat_factor: float,
    sloped_factor: float,
) -> tuple[float, float, float, float]:
    """A row of `fit_stretches`, from the sums."""
    typical = state[_TYPICAL] / count
    prior_squares, prior_range = PRIOR_DOF * typical, PRIOR_WIDTH**2 * typical
    shared = PRIOR_DOF * math.log(prior_squares) - state[_LOG_DET]
    shared = (shared - math.log(1 + state[_11] * prior_range)) / 2

    squares = max(state[_XX] - state[_1X] ** 2 / state[_11], 0.0) + prior_squares
    dof = count - 1 + PRIOR_DOF
    flat = shared + flat_factor + _student_tail(squares, dof, least)
    if count > 2:
        spread = state[_TT] - state[_1T] ** 2 / state[_11]
        slope = (state[_TX] - state[_1T] * state[_1X] / state[_11]) / spread
        left = max(squares - slope * slope * spread, prior_squares)
        sloped = shared + sloped_factor + _student_tail(left, dof - 1, least)
        sloped -= math.log(1 + spread * prior_range / duration**2) / 2
        if sloped > flat:
            return sloped, slope, max(left / (dof - 1), least), dof - 1
    return flat, 0.0, max(squares / dof, least), dof


@jit
def fit_stretches(
    values: NDArray, times: NDArray, noise: NDArray, least: float, spans: NDArray
) -> NDArray:
    """ln evidence, slope, variance and its degrees of freedom, for each (start, stop).

    A stretch has a level, a slope if that adds to its evidence, and a variance of at
    least `least`, which multiplies those of `noise`. All three are integrated out.
    Neighbouring rows with the same start share their sums, if their stops rise.
    """
    fits, state = np.empty((len(spans), 4)), np.empty(_STATE_SIZE)
    start = done = -1
    for k in range(len(spans)):
        stop = spans[k, 1]
        if spans[k, 0] != start or stop < done:
            start = done = spans[k, 0]
            for j in range(_STATE_SIZE):
                state[j] = 0.0
        for t in range(done, stop):
            _extend(state, values, times, noise, start, t)
        done, count = stop, stop - start
        fits[k, 0], fits[k, 1], fits[k, 2], fits[k, 3] = _judge(
            state, count, times[stop - 1] - times[start], least,
            _student_factor(count - 1), _student_factor(count - 2),
        )  # fmt: skip
    return fits


@jit
def best_partition(
    values: NDArray,
    times: NDArray,
    noise: NDArray,
    least: float,
    penalty: float,
    closeness: float,
) -> NDArray:
    """For each t, where the last stretch starts in the best partition of samples 0..t.

    That has the greatest sum of `fit_stretches`' ln evidence, less `penalty` for each.

    Trying every start would take n^2 steps. Instead, of two starts that lie closer
    together than `closeness` times their age, only the better one is kept. That
    leaves about ln(n) / closeness of them; a closeness of 0 gives the exact optimum.
    """
    n = len(values)
    room = n if closeness == 0 else int(2 * math.log(n) / math.log1p(closeness)) + 8
    states, starts = np.empty((room, _STATE_SIZE)), np.empty(room, np.int64)
    before, scores = np.empty(room), np.empty(room)
    factors, last_start = np.empty(n + 1), np.empty(n, np.int64)
    for count in range(n + 1):
        factors[count] = _student_factor(count - 1)
    best, kept = 0.0, 0
    for t in range(n):
        starts[kept], before[kept], last_start[t] = t, best - penalty, 0
        for j in range(_STATE_SIZE):
            states[kept, j] = 0.0
        best, n_starts, kept = -np.inf, kept + 1, 0
        for k in range(n_starts):
            start, state = starts[k], states[k]
            _extend(state, values, times, noise, start, t)
            count, duration = t + 1 - start, times[t] - times[start]
            fit = _judge(
                state, count, duration, least, factors[count], factors[count - 1]
            )
            score = before[k] + fit[0]
            if score > best:
                best, last_start[t] = score, start
            is_close = kept > 0 and start - starts[kept - 1] < closeness * (t - start)
            if is_close or (closeness > 0 and kept == room - 1):
                if score <= scores[kept - 1]:
                    continue
                kept -= 1
            starts[kept], before[kept], scores[kept] = start, before[k], score
            if kept < k:
                for j in range(_STATE_SIZE):
                    states[kept, j] = state[j]
            kept += 1
    return last_start


@jit
def whiten(rows: NDArray, noise: NDArray) -> NDArray:
    """Each row's innovations, over their standard deviations."""
    white, slow = np.empty(rows.shape), np.zeros(len(rows))
    variance = noise[START, 0]
    for t in range(rows.shape[1]):
        if t > 0:
            variance = noise[DECAY, t] ** 2 * variance + noise[KICK, t]
        total = variance + noise[WHITE, t]
        gain, scale = variance / total, 1 / math.sqrt(total)
        for k in range(len(rows)):
            forecast = noise[DECAY, t] * slow[k]
            white[k, t] = scale * (rows[k, t] - forecast)
            slow[k] = forecast + gain * (rows[k, t] - forecast)
        variance = gain * noise[WHITE, t]
    return white


@jit
def match_steps(white: NDArray, noise: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Products of whitened rows with the whitened unit step that begins at each sample.

    Also gives that step's product with itself, and the same for a unit spike. One pass
    backwards serves all the steps: from sample t on, a step's sum of squares is a
    quadratic a s^2 + 2 b s + c in the filter's forecast s, which is 0 where it begins.
    """
    m, n = white.shape
    totals, variance = np.empty(n), noise[START, 0]
    for t in range(n):
        if t > 0:
            variance = noise[DECAY, t] ** 2 * variance + noise[KICK, t]
        totals[t] = variance + noise[WHITE, t]
        variance *= noise[WHITE, t] / totals[t]
    products, steps, spikes = np.empty((m, n)), np.empty(n), np.empty(n)
    later, sums = np.zeros(m), np.zeros(m)
    a = b = c = 0.0
    for t in range(n - 1, -1, -1):
        decay = noise[DECAY, t + 1] if t + 1 < n else 0.0
        weight = 1 / totals[t]
        keep = decay * noise[WHITE, t] * weight
        gain = decay - keep
        for k in range(m):
            own = white[k, t] * math.sqrt(weight)
            sums[k] += own - gain * later[k]
            later[k] = own + keep * later[k]
            products[k, t] = sums[k]
        spikes[t] = weight + gain * gain * a
        c += spikes[t] + 2 * gain * b
        b = keep * (gain * a + b) - weight
        a = weight + keep * keep * a
        steps[t] = c
    return products, steps, spikes
