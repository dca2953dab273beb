"""Score how much noisy data looks like a known shape."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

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
    from skshape.vetting import ShapeFeatures, make_stamp_classifier

__all__ = [
    "BayesTemplateTransformer",
    "KLDivergenceTransformer",
    "ShapeFeatures",
    "TemplateDetector",
    "cut_stamps",
    "datasets",
    "detect",
    "io",
    "kl_divergence",
    "log_bayes_factor",
    "log_evidence_flat",
    "log_evidence_shape",
    "make_stamp_classifier",
    "metrics",
    "plot",
    "scan",
    "templates",
]

# Names load on first use, so that `skshape --help` need not import scikit-learn.
_HOMES = {
    "BayesTemplateTransformer": "bayes",
    "log_bayes_factor": "bayes",
    "log_evidence_flat": "bayes",
    "log_evidence_shape": "bayes",
    "scan": "bayes",
    "TemplateDetector": "detection",
    "cut_stamps": "detection",
    "detect": "detection",
    "KLDivergenceTransformer": "divergence",
    "kl_divergence": "divergence",
    "ShapeFeatures": "vetting",
    "make_stamp_classifier": "vetting",
}


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return getattr(import_module(f"skshape.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"skshape.{name}")
    raise AttributeError(f"module 'skshape' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
