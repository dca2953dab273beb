"""What a finished fit says of each peak. The table of peaks names the fields."""

import math

from numpy.typing import NDArray

from skshape._detection.forms import (
    BY_LOG_WIDTH,
    BY_POSITION,
    BY_WINGS,
    VALUE,
    Forms,
    evaluate,
)
from skshape._detection.pursuit.least_squares import variance_along
from skshape._detection.pursuit.short_rows import add_multiple, dot
from skshape._detection.pursuit.window import Room, Window, project_out
from skshape._kernels.jit import part

LEAST_KEPT = 0.25
"""Of a sample's noise, in its residual. A peak on one sample would leave none, and the
least misfit of it would pass for much noise."""


@part
def write_errors(forms: Forms, peaks: NDArray, room: Room, n: int) -> None:
    """From the normal matrix of the `n` unknowns."""
    factor, unknowns, gradient = room.factor, room.unknowns, room.factor[n]
    log_volume = 0.0
    for u in range(n):
        log_volume += math.log(factor[u, u])
    for p in range(len(peaks)):
        peak = peaks[p]
        # The amplitude, three positions, the sum of ln(width), and the area.
        for quantity in range(BY_LOG_WIDTH + 2):
            for u in range(n):
                row = unknowns[u, 1] if unknowns[u, 0] == p else -1
                is_width = BY_LOG_WIDTH <= row < BY_WINGS
                if quantity < BY_LOG_WIDTH:
                    gradient[u] = 1.0 if row == quantity else 0.0
                elif quantity == BY_LOG_WIDTH:
                    gradient[u] = 1.0 if is_width else 0.0
                else:
                    gradient[u] = (
                        1.0 if row == VALUE else peak["amplitude"] if is_width else 0.0
                    )
            error = math.sqrt(variance_along(factor, gradient, n))
            if quantity == VALUE:
                peak["amplitude_error"] = error
            elif quantity < BY_LOG_WIDTH:
                peak["error"][quantity - BY_POSITION] = error
            elif quantity == BY_LOG_WIDTH:
                peak["sigma_error"] = error / (3 - forms.first_axis)
            elif peak["wings"] == 0:
                widths = peak["widths"]
                volume = forms.area[peak["kind"]] * widths[0] * widths[1] * widths[2]
                peak["plain_area"] = volume * peak["amplitude"]
                peak["plain_area_error"] = abs(volume) * error
        peak["log_volume"] = log_volume


@part
def write_residuals(forms: Forms, peaks: NDArray, window: Window, room: Room) -> None:
    """From what the peaks leave of the data. All arrays are in noise levels."""
    size, columns = window.size, room.columns
    left, influence = columns[len(peaks)], room.rows[BY_POSITION]
    count = 0
    for m in range(size):
        left[m] = room.target[m]
        count += 1 if room.scales[m] > 0 else 0
    for p in range(len(peaks)):
        evaluate(forms, peaks[p], room.points, size, room.rows)
        for m in range(size):
            columns[p, m] = room.scales[m] * room.rows[VALUE, m]
        add_multiple(left, -peaks[p]["amplitude"], columns[p], size)
    project_out(left, window, room)

    for p in range(len(peaks)):
        peak, shape = peaks[p], columns[p]
        for m in range(size):
            influence[m] = shape[m]  # each sample's part in the amplitude
        project_out(influence, window, room)
        information = max(dot(shape, influence, size), 1e-300)
        lack = dot(shape, left, size) / information  # 0, unless it was not fitted

        # The sandwich estimate of White (1980), less its own error in Gaussian noise.
        sandwich = chance = 0.0
        for m in range(size):
            kept = max(1 - shape[m] * influence[m] / information, LEAST_KEPT)
            error, weight = left[m] - lack * influence[m], influence[m] / kept
            sandwich += weight * weight * (error * error - kept)
            chance += 2 * (weight * influence[m]) * (weight * influence[m])
        peak["scatter"] = math.sqrt(
            max(1 + (sandwich - math.sqrt(chance)) / information, 0.0)
        )

        # The amplitude's snr once its highest sample is left out of the regression.
        top = 0
        for m in range(size):
            top = m if shape[m] > shape[top] else top
        free = 1.0  # 1 less that sample's leverage on the background
        for t in range(window.n_terms):
            free -= room.terms[t, top] ** 2
        others = max(information - influence[top] ** 2 / free, 1e-300)
        from_others = (
            peak["amplitude"] * others
            + lack * information
            - influence[top] * left[top] / free
        )
        peak["fit_snr"] = (
            math.copysign(1.0, peak["amplitude"]) * from_others / math.sqrt(others)
        )

        norm = math.sqrt(dot(influence, influence, size))
        across = dot(influence, left, size) / norm
        peak["along"], peak["count"] = peak["amplitude"] * norm + across, count
        peak["across"] = math.sqrt(max(dot(left, left, size) - across * across, 0.0))
