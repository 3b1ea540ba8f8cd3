"""The options that say how a file is laid out."""

from dataclasses import dataclass
from pathlib import PurePath

INPUT_FORMATS = ("fimi", "basket", "long", "onehot", "jsonl")

_BY_EXTENSION = {".csv": "basket", ".tsv": "basket", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl"}


@dataclass(frozen=True)
class FileOptions:
    """How to read a file. With no `input_format`, its name decides, and a file of another shape is refused."""

    input_format: str | None = None
    basket_columns: tuple[str, ...] = ()
    """Header names, or numbers from 1, as is `item_column`."""
    item_column: str | None = None
    separator: str | None = None
    encoding: str | None = None
    skip_lines: int = 0

    def format_of(self, path: str, otherwise: str = "fimi") -> str:
        """Return the format that was asked for, or else the one that the other options or the file's name imply."""
        if self.input_format:
            return self.input_format
        if self.basket_columns or self.item_column:
            return "long"
        return _BY_EXTENSION.get(extension(path), "basket" if self.separator else otherwise)


def extension(path: str) -> str:
    """Return a file's extension in lower case, looking past `.gz`."""
    return PurePath(path.lower().removesuffix(".gz")).suffix
