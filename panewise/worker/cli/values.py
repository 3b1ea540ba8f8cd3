"""The types of option values. Numbers that decide an answer are read exactly, never through a float."""

import re
from fractions import Fraction
from typing import Any

import click

LARGEST = 2**31 - 1

_DECIMAL = re.compile(r"(?P<number>(?=\.?\d)\d{0,12}(\.\d{0,18})?([eE][-+]?\d)?) ?(?P<percent>%?)", re.ASCII)


class Value(click.ParamType[Any]):
    """Non-empty text. In a variable, a repeatable option takes one value a line, since values may hold spaces."""

    name = "text"

    def split_envvar_value(self, rv: str) -> list[str]:
        return [line for line in rv.splitlines() if line.strip()]

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not isinstance(value, str):
            return value
        try:
            return self.read(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)

    def read(self, text: str) -> Any:
        """Return the value that `text` stands for, or raise `ValueError` with the reason."""
        if not text:
            raise ValueError("it is empty")
        if re.search("[\ud800-\udfff]", text):
            raise ValueError("it is not valid UTF-8")
        return text


class Count(Value):
    """A whole number."""

    name = "n"

    def __init__(self, least: int = 1, most: int = LARGEST) -> None:
        self.least, self.most = least, most

    def read(self, text: str) -> int:
        if not re.fullmatch(r"\d{1,19}(_\d{3}){0,5}", text.strip()) or not self.least <= int(text) <= self.most:
            raise ValueError(f"{text!r} is not a whole number from {self.least:,} to {self.most:,}")
        return int(text)


class Amount(Value):
    """A decimal number that is above 0, or may also be 0."""

    name = "number"

    def __init__(self, kind: type[float] | type[Fraction] = float, zero: bool = False) -> None:
        self.kind, self.zero = kind, zero

    def read(self, text: str) -> float | Fraction:
        match = _DECIMAL.fullmatch(text.strip())
        if not match or match["percent"] or not (self.zero or Fraction(match["number"])):
            raise ValueError(f"{text!r} is not a number {'of 0 or more' if self.zero else 'above 0'}, such as 2.5")
        return self.kind(match["number"])


class Share(Value):
    """A part of a whole, as `0.25` or `25%`."""

    name = "share"

    def read(self, text: str) -> Fraction:
        match = _DECIMAL.fullmatch(text.strip())
        if not match:
            raise ValueError(f"{text!r} is neither a fraction such as 0.01 nor a percentage such as 1%")
        share = Fraction(match["number"]) / (100 if match["percent"] else 1)
        if share > 1:
            meant = [] if match["percent"] else self.meanings(match["number"], share)
            raise ValueError(f"{text} is more than 100%" + (": write " + ", or ".join(meant) if meant else ""))
        return share

    def meanings(self, text: str, number: Fraction) -> list[str]:
        """Return what someone who typed a number above 1 may have meant."""
        return [f"{text}% for a percentage"] if number <= 100 else []


class Support(Share):
    """The share of a window's transactions that makes an itemset frequent."""

    def read(self, text: str) -> Fraction:
        if support := super().read(text):
            return support
        raise ValueError("it must be above 0; use --min-count 1 for all that occurs, or --top-k to need no threshold")

    def meanings(self, text: str, number: Fraction) -> list[str]:
        counts = [f"--min-count {number} for a count"] if number.denominator == 1 else []
        return counts + super().meanings(text, number)


class Pair(Value):
    """`KEY=VALUE`. It may hold a secret, so no message repeats it."""

    name = "key=value"

    def read(self, text: str) -> tuple[str, str]:
        key, equals, value = super().read(text).partition("=")
        if not equals or not re.fullmatch(r"[\w.]+", key.strip()):
            raise ValueError("write it as KEY=VALUE, such as security.protocol=SSL")
        return key.strip(), value
