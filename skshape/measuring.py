"""From data and known positions to a table of what is there."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skshape._detection.query import Found
from skshape._detection.records.frames import make_records
from skshape._detection.records.model import make_model, stacked
from skshape._detection.records.options import Options
from skshape._detection.records.places import (
    Places,
    check_order,
    check_vary,
    measure_places,
)
from skshape._detection.records.record import CheckedRecord
from skshape._detection.records.scale import with_sigma_settled
from skshape._detection.records.selection import runs_of_like
from skshape._detection.records.table import table_of_frames
from skshape._validation.data import (
    as_array,
    as_positions,
    check_channel_axis,
    check_frame_positions,
    check_not_colored,
    is_table,
)
from skshape._validation.parameters import Sigma, Width
from skshape._validation.template import TemplatesLike


def measure(
    data: ArrayLike,
    positions: ArrayLike,
    sigma: Sigma | None = None,
    *,
    vary: str | Iterable[str] = (),
    template: TemplatesLike = "gaussian",
    noise: ArrayLike | None = None,
    coordinate: ArrayLike | None = None,
    baseline: ArrayLike | None = None,
    width: Width | None = None,
    background: int = 1,
    frames: bool | None = None,
    channel_axis: int | None = None,
    return_model: bool = False,
    n_jobs: int | None = None,
) -> Any:
    """Measure a peak at each of the positions, whether or not one can be seen.

    It is the search of `detect`, started from these peaks, and gives the same columns.
    So peaks that overlap are fitted together, and others that are found nearby are kept
    out of the areas. Where nothing is, the amplitude is noise about zero, and its error
    gives an upper limit.

    Parameters
    ----------
    data : array-like
        A signal, an image or a volume, as in `detect`; or a stack of such frames.
    positions : array-like of shape (k, ndim) or (k,), or a table from `detect`
        In samples, or on the `coordinate` if there is one. A position outside the data
        gives NaN, and one that is given twice gives the same row twice. An array of
        shape (n_frames, k, ndim) has each frame's own, such as those along tracks.
    sigma : float or sequence of float, default=None
        Width of the peaks, or one per axis. None takes an array template as it is, or
        else a table's own widths, or else fits each peak's own.
    vary : str or sequence of str, default=()
        What is fitted besides the amplitudes: ``"position"``, and ``"width"`` or
        ``"common_width"``, which is one width on each axis for all the peaks of a
        frame.
    template : str, callable, array-like or dict, default="gaussian"
        As in `detect`.
    noise : float or array-like, default=None
        Each sample's standard deviation, broadcast to the data; see `detect`.
    coordinate : array-like of shape (n_samples,) or of the data's shape, default=None
        A signal's time, wavelength or mass; see `detect`.
    baseline : float or array-like, default=None
        The level on which the peaks stand, broadcast to the data. None estimates it.
    width : int or sequence of int, default=None
        Size of the window in which a peak and its background are fitted.
    background : {0, 1, 2}, default=1
        Degree of what is left of the background under each peak.
    frames : bool, default=None
        Whether the first axis counts frames, each of which is measured on its own. None
        means that it does if the data have one axis more than the positions.
    channel_axis : int, default=None
        The axis of markers, leads or bands. An event has one position and width, and an
        amplitude in each channel. Each channel has its own background, noise and unit.
    return_model : bool, default=False
        Whether to return the model too.
    n_jobs : int, default=None
        Number of threads; None means 1, and -1 one per core.

    Returns
    -------
    table : structured ndarray of shape (k,), or (n_frames, k)
        In the order of `positions`, with the fields of `detect`. ``snr`` is the
        amplitude's size over its error, and what was not varied has an error of 0.
    model : Bunch
        Only if `return_model` is true; see `detect`.

    Examples
    --------
    >>> import numpy as np
    >>> from skshape import measure
    >>> from skshape.templates import gaussian
    >>> signal = np.random.default_rng(0).normal(0, 0.05, 201) + 3 * gaussian(201, 4)
    >>> abs(measure(signal, [100, 150], sigma=4)["amplitude"]).round()
    array([3., 0.])
    """
    values = as_array(data, "data")
    shape = list(values.shape)
    if channel_axis is not None:
        del shape[check_channel_axis(channel_axis, values.shape, bool(frames))]
    check_not_colored(tuple(shape), "data")
    has_frames = _has_frames(tuple(shape), positions, frames)
    records = make_records(
        values, noise, coordinate, baseline, None, channel_axis, has_frames
    )
    options = Options.for_measuring(sigma, template, width, background, n_jobs)
    options, results = measure_records(options, records, positions, vary, return_model)

    table = table_of_frames(results, records, template, False)
    table = table.reshape(len(records), -1) if has_frames else table
    if not return_model:
        return table
    models = [
        make_model(options, record, found)
        for record, found in zip(records, results, strict=True)
    ]
    return table, stacked(models) if has_frames else models[0]


def measure_records(
    options: Options,
    records: list[CheckedRecord],
    positions: Any,
    vary: str | Iterable[str],
    wants_model: bool,
) -> tuple[Options, list[Found]]:
    """The options with their sigma settled, and what was measured in each record."""
    varied = check_vary(vary)
    check_order(positions)
    places: list[Places] = []
    if np.ndim(positions) == 3:
        places = list(map(Places.make, np.asarray(positions), records))
    else:
        for run in runs_of_like(records):
            places += [Places.make(positions, run[0])] * len(run)
    given_widths = places[0].widths[places[0].has_widths]
    needs_widths = options.sigma is None and not options.array_templates(records[0])
    if needs_widths and len(given_widths):
        options = options.with_sigma(np.median(given_widths, axis=0), records[0])
    else:
        options = with_sigma_settled(options, records)
        places = [each.without_widths() for each in places]
        if needs_widths and "common_width" not in varied:
            varied |= {"width"}
    return options, measure_places(options, records, places, varied, wants_model)


def _has_frames(shape: tuple[int, ...], positions: Any, frames: bool | None) -> bool:
    """Whether the first axis counts frames. Raises if the positions do not suit."""
    if frames not in (None, True, False):
        raise ValueError(f"frames must be True, False or None; got {frames!r}.")
    if frames and len(shape) < 2:
        raise ValueError(f"frames=True needs a stack, but data has shape {shape}.")
    check_order(positions)
    if is_table(positions):
        positions = as_positions(positions, "positions")
    given = np.shape(positions)
    if len(given) == 3 and frames is not False:
        check_frame_positions(given, shape)
        return True
    if given == (0,):  # an empty list suits any data
        return bool(frames)
    if frames is None and len(shape) == 2 and given == (2,):
        raise ValueError(
            "positions may be one position in an image, or two in each of several "
            "signals. Pass [[row, column]] for the one, or frames=True for the other."
        )
    ndim = given[1] if len(given) == 2 else 1
    has_frames = ndim == len(shape) - 1 if frames is None else frames
    frame_shape = shape[1:] if has_frames else shape
    if len(given) not in (1, 2) or ndim != len(frame_shape):
        raise ValueError(
            f"positions have shape {given}, and the data have shape {shape}. Give an "
            f"array of shape (k, {len(frame_shape)}), with a row for each position."
        )
    return has_frames
