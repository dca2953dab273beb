"""Errors that Python and the command line each spell in their own way."""

from collections.abc import Callable
from typing import NamedTuple


class Option(NamedTuple):
    """For a field that is not named after its option."""

    name: str
    value: object


class OptionError(ValueError):
    """Bad input that an option cures.

    `cure` has a field for each of the `options`, such as ``"Choose with {key}."``.
    `cause` may hold any text, and is shown as it is.
    """

    def __init__(self, cause: str, cure: str = "", **options: object) -> None:
        self.cause, self.cure, self.options = cause, cure, options
        super().__init__(self.spelled("{}={!r}".format))

    def spelled(self, spell: Callable[[str, object], str]) -> str:
        """The message, with each option as ``spell(name, value)`` writes it."""
        fields = {
            field: spell(*value) if isinstance(value, Option) else spell(field, value)
            for field, value in self.options.items()
        }
        return f"{self.cause} {self.cure.format(**fields)}".strip()
