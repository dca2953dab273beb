"""The detector that the options describe, or that a file holds."""

import datetime
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from skshape import TemplateDetector, io, templates
from skshape._introspection import unwrap
from skshape.cli._channels import has_channels
from skshape.cli._console import about
from skshape.cli._frames import map_files
from skshape.io._frames import Source

_MAY_OVERRULE_A_MODEL = {"threshold", "n_jobs"}


def option_files(args: Namespace) -> list[Path]:
    """The files that ``--template``, ``--noise`` and ``--mask`` name."""
    shapes = [Path(name) for name in _template_names(args) if _is_file(name)]
    return [*shapes, *map_files(args)]


def only_key(args: Namespace) -> str | None:
    """That of a command whose ``--key`` may be repeated for stamps."""
    if len(args.key or []) > 1:
        raise ValueError("Give --key once. For several channels, use --channels.")
    return args.key[0] if args.key else None


def make_detector(args: Namespace) -> TemplateDetector:
    """An unfitted one, with the options that were given."""
    options = {"template": read_template(args), "channel_axis": channel_axis(args)}
    return TemplateDetector(**_given(args) | options)


def channel_axis(args: Namespace) -> int | None:
    """That of the frames which are read with these options."""
    return 0 if has_channels(args) else None


def read_template(args: Namespace) -> Any:
    """What ``--template`` says: a name, a file's array, or a dict of those."""
    names = _template_names(args) or ["gaussian"]
    shapes = {name: _template(name) for name in names}
    return shapes if len(shapes) > 1 else shapes[names[0]]


def as_detector(model: Any, args: Namespace) -> tuple[TemplateDetector, str | None]:
    """The fitted one that ``--model`` holds, and the units of its lengths."""
    options = _given(args)
    if fixed := sorted(options.keys() - _MAY_OVERRULE_A_MODEL):
        raise ValueError(
            f"--{fixed[0].replace('_', '-')} is part of the model. Leave it out, or "
            "give it to skshape train."
        )
    with about(args.model):
        detector = unwrap(model)
        if hasattr(model, "predict_proba"):
            raise ValueError(
                "This model classifies stamps: apply it with skshape vet. For a "
                "detector, run skshape train with --points."
            )
        if not isinstance(detector, TemplateDetector) or not hasattr(
            detector, "sigma_"
        ):
            raise ValueError(
                f"This is a {type(model).__name__}, and no fitted detector. Make one "
                "with skshape train and --points."
            )
        if "threshold" in options and not detector.feature_names_:
            raise ValueError("--threshold needs a model that was fitted to points.")
        fitted_in = "coordinate" if detector.has_coordinate_ else args.units
        units = getattr(detector, "units_", fitted_in)
        for name in ("sigma_", "width", "min_distance"):
            length = getattr(detector, name)
            if isinstance(length, np.timedelta64 | datetime.timedelta):
                setattr(detector, name, np.timedelta64(length) / np.timedelta64(1, "s"))
                units = "coordinate"
        if args.units not in (None, units):
            raise ValueError(f"The model was trained with --units={units}.")
        if not has_channels(args):
            args.channels = getattr(detector, "channels_", None)
        if detector.channel_axis is not None and not has_channels(args):
            raise ValueError("The model takes channels: name them with --channels.")
    options = {"n_jobs": None, "channel_axis": channel_axis(args)} | options
    return detector.set_params(**options), units


def check_suits(detector: TemplateDetector, source: Source) -> None:
    """Raise unless the file's frames have as many axes as the detector's template."""
    shape = source.frame_shape
    if len(shape) != detector.template_.ndim:
        raise ValueError(
            f"The model searches {detector.template_.ndim}-D data, and these have "
            f"shape {shape}. For a stack, see --frames and --no-frames."
        )


def _given(args: Namespace) -> dict[str, Any]:
    known = TemplateDetector().get_params().keys() - {"channel_axis"}
    return {k: v for k, v in vars(args).items() if k in known and v is not None}


def _template_names(args: Namespace) -> list[str]:
    if args.template is None:
        return []
    is_one = _is_file(args.template) and Path(args.template).exists()
    return [args.template] if is_one else args.template.split(",")


def _is_file(name: str) -> bool:
    return bool(Path(name).suffix) and name not in templates.__all__


def _template(name: str) -> Any:
    if not _is_file(name):
        return name
    with about(Path(name)):
        return io.read_data(name)[0]
