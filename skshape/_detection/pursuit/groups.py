"""The fit of each group of overlapping peaks, with all others off the data."""

import math
from typing import Any

from numpy.typing import NDArray

from skshape._detection.boxes import Box, count_in, locate, read_box
from skshape._detection.drawing import paint
from skshape._detection.forms import VALUE, Forms, evaluate
from skshape._detection.pursuit.least_squares import iterate, list_unknowns
from skshape._detection.pursuit.report import write_errors, write_residuals
from skshape._detection.pursuit.short_rows import add_multiple
from skshape._detection.pursuit.window import (
    Room,
    Setting,
    Window,
    choose_cosines,
    window_of,
    write_terms,
)
from skshape._kernels.jit import inline, jit_in_place, merged_part

MOST_WINDOWS = 4
"""A peak that outgrows its window is fitted again on a larger one, up to so often."""

OUTGROWN = 0.15
"""The share of its length by which a window must move or grow for that."""

WORTH_WINGS = 6.0
"""The signal-to-noise ratio from which a peak's form may differ from a Gaussian's."""

NARROWEST_WITH_WINGS = 0.7
"""Samples. A narrower peak has too few of them to show a form."""

WINGS_PRICE = 12.0
"""By how much wings and a tail must lower chi-square. Noise does so once in 400
fits."""

FREED = 1e-6
"""Wings are fitted if they are not 0, so this start sets them free."""


@jit_in_place
def fit_groups(
    residual: NDArray,
    weights: NDArray,
    locations: NDArray,
    forms: Forms,
    setting: Setting,
    room: Room,
    old: NDArray,
    new: NDArray,
    starts: NDArray,
    is_kept: bool,
) -> tuple[int, int]:
    """Fit the `new` peaks in place of the `old`, which are off the residual.

    Each group runs from one of the `starts` to the next. If the fits are kept, their
    windows and the residual follow them. It stops at a window for which there is too
    little room, and returns the number of groups that are done, and that window's size.
    """
    for g in range(len(starts) - 1):
        before, peaks = old[starts[g] : starts[g + 1]], new[starts[g] : starts[g + 1]]
        frame = before[0]["frame"]
        data = residual[frame]
        box = window_of(before, setting, data.shape)
        for attempt in range(MOST_WINDOWS):
            if count_in(box) > len(room.target):
                return g, count_in(box)
            n_cosines, floor = choose_cosines(setting, peaks, box, room)
            window = Window(box, count_in(box), len(setting.powers) + n_cosines)
            locate(box, locations[frame], room.points)
            read_box(residual, frame, box, room.target)
            read_box(weights, frame, box, room.scales)
            _prepare(forms, setting, before, peaks, floor, window, room)
            if setting.n_steps == 0:
                break
            _fit(forms, setting, peaks, window, room)
            wanted = window_of(peaks, setting, data.shape)
            if not is_kept or attempt == MOST_WINDOWS - 1 or _suits(box, wanted):
                break
            box = wanted
        write_residuals(forms, peaks, window, room)
        for p in range(len(peaks) if is_kept else 0):
            for peak, sign in ((before[p], 1.0), (peaks[p], -1.0)):
                amplitude = sign * peak["amplitude"]
                paint(forms, peak, amplitude, data, locations[frame], room.palette)
    return len(starts) - 1, 0


@merged_part
def _prepare(
    forms: Forms,
    setting: Setting,
    before: NDArray,
    peaks: NDArray,
    floor: float,
    window: Window,
    room: Room,
) -> None:
    """From the residual and its weights to the terms, and the data in noise levels."""
    scales, target, noise = room.scales, room.target, 0.0
    for m in range(window.size):
        scales[m] = math.sqrt(scales[m])
    write_terms(window, setting.powers, room)
    for p in range(len(peaks)):
        noise += peaks[p]["noise"] / len(peaks)
        evaluate(forms, before[p], room.points, window.size, room.rows)
        add_multiple(target, before[p]["amplitude"], room.rows[VALUE], window.size)
    per_unit = 1 / (noise * math.sqrt(floor))
    for m in range(window.size):
        scales[m] *= per_unit
        target[m] *= scales[m]


@merged_part
def _fit(
    forms: Forms, setting: Setting, peaks: NDArray, window: Window, room: Room
) -> None:
    """With the plain template, and then with wings and tails if they are worth it."""
    for p in range(len(peaks)):
        peaks[p]["wings"] = peaks[p]["tail"] = 0
    n = list_unknowns(peaks, forms.first_axis, setting, window, room)
    cost = iterate(forms, peaks, window, room, n, setting.n_steps, 0.0)
    write_errors(forms, peaks, room, n)
    price = 0.0
    for p in range(len(peaks) if setting.may_have_wings else 0):
        room.plain[p] = peaks[p]
        if cost > window.size - n and _shows_form(peaks[p], forms.first_axis):
            peaks[p]["wings"], price = FREED, price + WINGS_PRICE
    if price:
        n = list_unknowns(peaks, forms.first_axis, setting, window, room)
        winged = iterate(forms, peaks, window, room, n, setting.n_steps, price / 2)
        if winged < cost - price * max(winged / window.size, 1.0):
            write_errors(forms, peaks, room, n)
            cost = winged
        else:
            for p in range(len(peaks)):
                peaks[p] = room.plain[p]
    for p in range(len(peaks)):
        peaks[p]["cost"], peaks[p]["fit_noise"] = cost, peaks[p]["noise"]


@inline
def _shows_form(peak: Any, first_axis: int) -> bool:
    """Spots whose width is fixed share one shape, and so get no wings of their own."""
    return (
        abs(peak["amplitude"]) > WORTH_WINGS * peak["amplitude_error"]
        and min(peak["widths"][1], peak["widths"][2]) > NARROWEST_WITH_WINGS
        and (peak["is_width_free"] or first_axis == 2)
    )


@inline
def _suits(box: Box, wanted: Box) -> bool:
    for axis in range(3):
        beyond = max(box[axis] - wanted[axis], wanted[3 + axis] - box[3 + axis])
        if beyond - 1 >= OUTGROWN * (box[3 + axis] - box[axis]):
            return False
    return True
