"""The chosen numbers of the search's model, each with its reason.

`benchmarks/ablation.py` shows what halving and doubling each one does.
"""

# The noise.

QUANTILE = 0.35
"""Of a band's absolute values. Peaks may fill the rest without moving it much."""

CLIP = 3.0
"""Deviations beyond which a value is not noise: Gaussian noise loses 0.3% by it."""

LEVEL_SAMPLES = 240
"""Values behind each local noise level: fewer are inexact, and more are not local."""

SHARPENING = 30.0
"""The most by which fine detail outweighs a peak's own scale: no template is exact."""

CROWD_SKEW = 0.25
"""Skewness at the peaks' scale from which the data are a crowd, and not noise."""

CROWD_SLOPE = 6.0
"""The most by which noise gains in power per octave under a crowd; a drift gains 4."""

TRAIN_KURTOSIS = 2.2
"""Below it the data are a train of peaks: halfway from a sine's 1.5 to noise's 3."""

LOCAL_EXCESS = 3.0
"""A patch whose response spreads this many times wider than is usual holds a crowd."""

# The peaks.

FILTER_REACH = 4.0
"""Windows that a filter spans: it is then nine tenths as keen as an endless one."""

LENIENCY = 0.5
"""The share of the threshold that will do for a second test, or a second opinion."""

SHARE = 0.3
"""How much of an effect must show in the data for it to count as being there."""

SAG = 1.5
"""Standard errors by which the data must sag between two peaks."""

RESOLUTION = 5.0
"""Times its neighbour's flank that a peak must be: equal ones are 1.8 sigma apart."""

WIDTH_PRIOR = 0.5
"""The spread of ln(width) about `sigma`, which is meant to within a factor of two."""

WIDEST = 8.0
"""Multiple of the largest scale from which a bump counts as background."""

APERTURE = 5.0
"""Widths to which an area is summed: more holds more tail, but also more noise."""

# The selection.

BRIGHT_SHARE = 0.4
"""Of the typical height: above most P waves and texture, below most beats and spots."""

NEIGHBORS = 96
"""Peaks behind each typical height, so that it follows only slow changes."""

DIMMEST = {1: 0.1, 2: 0.5, 3: 0.5}
"""Its least share of that of the whole, by axes: a signal's gain can drift far."""

FEW_LABELS = 5.0
"""True labels at which a learned model weighs as much as the rules."""

# Bounds on the work, and on the arithmetic.

GROUP_SIZE = 4
"""Peaks that are fitted together. A longer chain is fitted link by link."""

ROUNDS = 6
"""Of any step that repeats until nothing changes."""

TILE_SIZE = 1_300_000
"""Samples that are searched at a time."""

SAMPLE_SIZE = 2**16
"""Samples on which a spectrum is measured, which gives it to a few per cent."""

PRECISION = 1e-6
"""The share of a value below which all is rounding, as in float32."""
