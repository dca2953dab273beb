"""The ``skshape`` command."""

import argparse
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command; returns the exit status."""
    parser = argparse.ArgumentParser(prog="skshape")
    commands = parser.add_subparsers(required=True)
    commands.add_parser("demo", help="show what skshape does, on simulated data")
    parser.parse_args(argv)

    from skshape.cli.demo import demo

    demo()
    return 0
