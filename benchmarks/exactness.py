"""Each tool's largest error on hard signals, in windows that hold no fault."""

import warnings

import cv2
import numpy as np
import stumpy
from numpy.lib.stride_tricks import sliding_window_view
from skimage.feature import match_template

from skshape import scan
from skshape.templates import gaussian

from common import publish, reference, table

WIDTH = 31
TEMPLATE = gaussian(WIDTH, 4)


def from_r(r):
    """ln BF of a peer's correlations, so that all tools share one scale."""
    r = np.clip(np.ravel(r).astype(float), -1, 1)
    return np.array([reference.log_bayes_of_r(value, WIDTH - 2) for value in r])


TOOLS = {
    "skshape": lambda x: scan(x, TEMPLATE)[WIDTH // 2 : -(WIDTH // 2)],
    "OpenCV": lambda x: from_r(
        cv2.matchTemplate(np.float32([x]), np.float32([TEMPLATE]), cv2.TM_CCOEFF_NORMED)
    ),
    "scikit-image": lambda x: from_r(
        match_template(x[None], TEMPLATE[None].astype(x.dtype))
    ),
    "`stumpy.mass`": lambda x: from_r(
        1 - stumpy.mass(TEMPLATE, x.astype(float)) ** 2 / (2 * WIDTH)
    ),
}


def main():
    warnings.simplefilter("ignore")
    noise, at = np.random.default_rng(0).normal(size=5000), np.arange(5000) == 100
    inputs = {
        "float32 noise": np.float32(noise),
        "float32, offset 3,000": np.float32(noise + 3000),
        "float32, drift of 5": np.float32(noise + np.linspace(0, 5, 5000)),
        "float32, drift of 5,000": np.float32(noise + np.arange(5000)),
        "float64, offset 1e8": noise + 1e8,
        "float32, one spike of 1e9": np.float32(np.where(at, 1e9, noise)),
        "float64, one spike of 1e9": np.where(at, 1e9, noise),
        "float32, one NaN": np.float32(np.where(at, np.nan, noise)),
        "float32, units of 1e-17": np.float32(noise * 1e-17),
    }
    clean = ~sliding_window_view(at, WIDTH).any(axis=1)
    rows = []
    for name, x in inputs.items():
        exact = reference.scan(x, TEMPLATE)[WIDTH // 2 : -(WIDTH // 2)]
        errors = [
            abs(tool(x) - exact) / np.maximum(1, abs(exact)) for tool in TOOLS.values()
        ]
        rows.append([name, *(f"{error[clean].max():.0e}" for error in errors)])
    publish("performance.md", "exactness", table(["largest error", *TOOLS], rows))


if __name__ == "__main__":
    main()
