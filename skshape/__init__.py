"""Score how much noisy data looks like a known shape."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.4.0"

if TYPE_CHECKING:
    from skshape import datasets, io, metrics, plot, templates
    from skshape.bayes import (
        BayesTemplateTransformer,
        log_bayes_factor,
        log_evidence_flat,
        log_evidence_shape,
        scan,
    )
    from skshape.detection import TemplateDetector, cut_stamps, detect
    from skshape.divergence import KLDivergenceTransformer, kl_divergence
    from skshape.measuring import measure
    from skshape.model_selection import cross_validate_detector
    from skshape.moving import detect_moving, difference_frames
    from skshape.moving_detector import MovingDetector
    from skshape.peak_features import PeakFeatures
    from skshape.regions import count_by_region
    from skshape.review import review_detections, review_stamps
    from skshape.signals import TemplateBank, make_signal_classifier
    from skshape.vetting import ShapeFeatures, make_stamp_classifier

__all__ = [
    "BayesTemplateTransformer",
    "KLDivergenceTransformer",
    "MovingDetector",
    "PeakFeatures",
    "ShapeFeatures",
    "TemplateBank",
    "TemplateDetector",
    "count_by_region",
    "cross_validate_detector",
    "cut_stamps",
    "datasets",
    "detect",
    "detect_moving",
    "difference_frames",
    "io",
    "kl_divergence",
    "log_bayes_factor",
    "log_evidence_flat",
    "log_evidence_shape",
    "make_signal_classifier",
    "make_stamp_classifier",
    "measure",
    "metrics",
    "plot",
    "review_detections",
    "review_stamps",
    "scan",
    "templates",
]

_HOMES = (
    "divergence",
    "bayes",
    "vetting",
    "signals",
    "detection",
    "measuring",
    "regions",
    "peak_features",
    "moving",
    "moving_detector",
    "model_selection",
    "review",
)


def __getattr__(name: str) -> object:
    """Load names on first use: `skshape --help` need not import scikit-learn."""
    if name in ("datasets", "io", "metrics", "plot", "templates"):
        return import_module(f"skshape.{name}")
    if name in __all__:
        for home in _HOMES:
            if name in vars(module := import_module(f"skshape.{home}")):
                return vars(module)[name]
    raise AttributeError(f"module 'skshape' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
