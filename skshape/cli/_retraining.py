"""The command that trains on a review's labels, as the reviewed model was trained."""

from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from skshape import TemplateDetector
from skshape._introspection import find_transformer, unwrap
from skshape.cli._vet import columns_read

_OF_REVIEW_ALONE = ("--id", "--pos-label")
_OF_SEARCH = (
    "width scales sign background false_alarms min_amplitude min_distance tolerance "
    "threshold"
)


def training_command(
    file: Path, labels: str, are_stamps: bool, given: dict[str, Any], model: Any
) -> list[str]:
    """Its words. The flags that were `given` go before the model's own."""
    flags = {}
    if model is not None:
        flags = _of_classifier(model) if are_stamps else _of_detector(unwrap(model))
    flags |= {flag: value for flag, value in given.items() if value is not None}
    words = ["skshape", "train", str(file), "--labels" if are_stamps else "--points"]
    words.append(labels)
    for flag, value in flags.items():
        if flag == "--frames":
            words.append(flag if value else "--no-frames")
        elif flag in ("--key", "--with"):
            words += [f"{flag}={name}" for name in value if name]
        elif value is not None and flag not in _OF_REVIEW_ALONE:
            words.append(f"{flag}={','.join(map(_as_typed, np.ravel(value).tolist()))}")
    names = ("model.skops" if k == 1 else f"model-{k}.skops" for k in count(1))
    return [*words, "-o", next(name for name in names if not Path(name).exists())]


def _as_typed(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _of_detector(detector: TemplateDetector) -> dict[str, Any]:
    usual, template = TemplateDetector().get_params(), detector.template
    flags = {
        f"--{name.replace('_', '-')}": getattr(detector, name)
        for name in _OF_SEARCH.split()
        if not np.array_equal(getattr(detector, name), usual[name])
    }
    shapes = list(template.values()) if isinstance(template, Mapping) else [template]
    if not all(isinstance(shape, str) for shape in shapes):
        shapes = ["learned"]  # an array cannot be typed
    fitted_in = "coordinate" if detector.has_coordinate_ else None
    return flags | {
        "--sigma": detector.sigma_,
        "--template": None if shapes == [usual["template"]] else shapes,
        "--units": getattr(detector, "units_", fitted_in),
        "--key": [getattr(detector, "key_", None)],
        "--channels": getattr(detector, "channels_", None),
    }


def _of_classifier(model: Any) -> dict[str, Any]:
    features, (of_stamps, others) = find_transformer(model), columns_read(model)
    return {
        "--sigma": getattr(features, "sigma", None),
        "--sample-shape": getattr(features, "sample_shape", None),
        "--channel-axis": getattr(features, "channel_axis", None),
        "--key": getattr(model, "keys_", of_stamps),
        "--with": others,
    }
