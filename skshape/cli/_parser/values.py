"""The kinds of value that options take."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

TABLE_HELP = "a .csv, .ecsv, .parquet, .hdf5 or .fits file (default: CSV on stdout)"


def numbers(text: str) -> Any:
    """One number, or several with commas between them."""
    values = [int(n) if n.strip().isdigit() else float(n) for n in text.split(",")]
    return values[0] if len(values) == 1 else tuple(values)


def number_or_auto(text: str) -> float | str:
    """A number, or "auto"."""
    return text if text == "auto" else float(text)


def share(text: str) -> float:
    """A number above 0 and at most 1."""
    if not 0 < float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not above 0 and at most 1")
    return float(text)


def recording(group: Any) -> tuple[Callable[..., None], list[argparse.Action]]:
    """The group's `add_argument`, and a list that gains the options that it adds."""
    options: list[argparse.Action] = []
    return lambda *a, **k: options.append(group.add_argument(*a, **k)), options


def given_options(args: argparse.Namespace, group: str) -> list[tuple[str, Any]]:
    """The flags of this recorded group that the user gave, with their values."""
    return [
        (option.option_strings[0], getattr(args, option.dest))
        for option in args.options_of[group]
        if getattr(args, option.dest) != option.default
    ]


def wrong_options(args: argparse.Namespace, group: str) -> list[tuple[str, Any]]:
    """Those that do not suit this group, which is "stamps" or "detector"."""
    other = "detector" if group == "stamps" else "stamps"
    return [each for each in given_options(args, other) if each[0] != "--channel-axis"]


def one_for_each(values: list[Any], files: list[Path], option: str) -> list[Any]:
    """The values of an option that is given once, or once for each file."""
    if len(values) not in (1, len(files)):
        raise ValueError(
            f"There are {len(files)} files and {len(values)} of {option}. Give one for "
            "each file, in the same order."
        )
    return values * (len(files) // len(values))
