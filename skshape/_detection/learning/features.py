"""What a classifier is told about each candidate. Only contrasts depend on units."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from skshape._detection.channels.table import in_noise_levels
from skshape._detection.learning.bright import greatest_nearby, typical_of
from skshape._detection.records.mask import find_stuck
from skshape._detection.records.options import Options
from skshape._detection.records.record import CheckedRecord
from skshape._validation.data import computed, copy_into

FEATURES = (
    "brightness",  # its height over that of the bright population
    "dominance",  # its height over the greatest within twice `min_distance`
    "room",  # the distance to the two nearest landmarks, over its usual value
    "significance",  # its snr over the threshold
    "width",  # its fitted width over sigma
    "elongation",  # its longest axis over its shortest
    "gain",  # its fitted amplitude over the filter's
    "scatter",  # its residuals over the noise
    "is_sure",  # whether the noise test alone would list it
    "evidence",  # its ln BF
    "prominence",  # how far it stands above the median around it, over its amplitude
    "is_unfitted",  # whether only the Laplacian proposed it
    "share",  # its height over the standard deviation of its record
    "contrast",  # the Laplacian's response, over the true peaks' height in training
)

OF_EACH_CHANNEL = ("snr", "contrast")
"""With several channels, these follow for each, and then for the weakest."""

CONTRAST_KNEE = 0.5
"""Of the true peaks' height: the contrast counts linearly below, and as a log above."""

SPREAD_SAMPLES = 2**20
"""About so many of a record's samples give its standard deviation."""

RATIO_RANGE = (1e-3, 1e3)
"""Ratios are clipped to this before their logarithm is taken, so that it is finite and
no single candidate has much leverage on a linear model."""

LEAST_SCATTER = 0.5
"""Residuals that are smaller than the noise are chance, and say nothing of the peak."""

LANDMARK_SHARE = 0.2
"""Of the typical height: what a peak needs to be a landmark. It is half of what "auto"
asks, so that a weak beat of a train still leaves no gap."""

FEWEST_LANDMARKS = 4
"""Below this number there is no usual distance between them to speak of."""

LANDMARKS_NEARBY = 24
"""Landmarks behind the usual room at a place: enough for a steady median, and few
enough to follow a heart rate as it changes."""


class Units(NamedTuple):
    """The heights of the true peaks in training."""

    height: float
    by_channel: NDArray  # empty, unless there are several


def feature_names(n_channels: int) -> list[str]:
    """Those of the candidates in so many channels, where 0 is as 1."""
    owners = [f"channel_{k}" for k in range(n_channels)] + ["weakest"]
    own = [f"{name}_{owner}" for name in OF_EACH_CHANNEL for owner in owners]
    return [*FEATURES, *own] if n_channels > 1 else list(FEATURES)


def describe(
    options: Options,
    record: CheckedRecord,
    rows: NDArray,
    names: Sequence[str],
    units: Units,
) -> NDArray:
    """The named features of the candidates, of shape (len(rows), len(names))."""
    height, typical = rows["height"], typical_of(rows)
    greatest = greatest_nearby(rows, options.distance(record))
    is_landmark = (height >= greatest) & (height > LANDMARK_SHARE * typical)
    stretch = rows["widths"] / options.sigmas(record)
    if record.others:  # heights then count noise levels
        amplitude, spread = in_noise_levels(rows["channels"], "amplitude"), 1.0
    else:
        amplitude = abs(rows["amplitude"])
        spread = _spread(record, options.sigmas(record) / record.step)
    ratios = {
        "brightness": height / typical,
        "dominance": height / greatest,
        "room": _room(rows["position"], is_landmark),
        "significance": rows["significance"],
        "width": stretch.prod(axis=1) ** (1 / record.data.ndim),
        "elongation": stretch.max(axis=1) / stretch.min(axis=1),
        "gain": amplitude / height,
        "scatter": np.maximum(rows["scatter"], LEAST_SCATTER),
        "share": height / spread,
    }
    least, most = RATIO_RANGE
    features = {name: np.log(ratio.clip(least, most)) for name, ratio in ratios.items()}
    features["is_sure"] = rows["is_sure"].astype(float)
    # These may be of either sign; arcsinh is like a logarithm on both sides of 0.
    features["evidence"] = np.arcsinh(np.nan_to_num(rows["log_bayes"]))
    features["prominence"] = np.arcsinh(rows["prominence"])
    features["contrast"] = np.arcsinh(rows["contrast"] / (CONTRAST_KNEE * units.height))
    features["is_unfitted"] = rows["is_unfitted"].astype(float)
    if record.others:
        features |= _of_channels(rows["channels"], units.by_channel)
    return np.column_stack([features[name] for name in names])


def _of_channels(channels: NDArray, heights: NDArray) -> dict[str, NDArray]:
    """A channel without data counts as one in which nothing shows."""
    features: dict[str, NDArray] = {}
    sizes = channels["snr"], channels["contrast"] / heights / CONTRAST_KNEE
    for name, size in zip(OF_EACH_CHANNEL, sizes, strict=True):
        values = np.arcsinh(np.nan_to_num(size))
        features |= {f"{name}_channel_{k}": each for k, each in enumerate(values.T)}
        features[f"{name}_weakest"] = values.min(axis=1)
    return features


def _spread(record: CheckedRecord, sigma: NDArray) -> float:
    """The standard deviation of the data, peaks and background included."""
    data = record.data
    step = int(np.ceil((data.size / SPREAD_SAMPLES) ** (1 / data.ndim)))
    some = computed(data[(slice(None, None, step),) * data.ndim])
    values = copy_into(np.empty(some.shape), some)
    values[np.isinf(values)] = np.nan
    values = values[~np.isnan(values) & ~find_stuck(values, sigma / step, False)]
    unit = abs(values).max(initial=0)  # their squares may overflow
    return float(unit and unit * (values / unit).std()) or 1.0


def _room(positions: NDArray, is_landmark: NDArray) -> NDArray:
    """The summed distance to the two nearest landmarks, over its usual value, up to 1.

    A landmark is a peak that is neither faint nor beside a greater one. With beats at
    0, 10, 20 and 30, the one at 10 has 10 + 10, as is usual. A bump at 13 has 3 + 7,
    which is half of that: it is no part of the train.
    """
    if is_landmark.sum() < FEWEST_LANDMARKS:
        return np.ones(len(positions))
    landmarks = KDTree(positions[is_landmark])
    distances, _ = landmarks.query(positions, 3)
    first, second, third = distances.T
    # The landmark nearest to a landmark is itself.
    room = np.where(is_landmark, second + third, first + second)
    _, nearby = landmarks.query(positions, min(landmarks.n, LANDMARKS_NEARBY))
    usual_room = np.median(room[is_landmark][nearby], axis=1)
    return np.minimum(room / usual_room, 1)
