"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Sequence

import numpy as np

from equiview.arrays import Floats

_MISSING = {"", "na", "n/a", "#n/a", "null", "none"}
_GROUPED = re.compile(r"[+-]?([1-9]\d{0,2}([.,]\d{3})?|0)")  # A whole number, with thousands set apart.
# Grouping that can be nothing else: by spaces or apostrophes, or by one mark with the other one after it.
_PLAINLY_GROUPED = re.compile(r"[+\-−]?\d{1,3}(?=([.,'\s]))(?:\1\d{3})+(?:(?!\1)[.,]\d+|(?<![.,]\d{3}))")


class Notation:
    """Reads numbers with a decimal point or a decimal comma, and refuses a file that leaves in doubt which it has."""

    def __init__(self, separator: str) -> None:
        self.grouping = ".," if separator == ";" else ","  # Marks that might set thousands apart.
        self.all_grouped, self.some_unmarked = True, False
        self.first: dict[str, str] = {}  # Where each mark was first seen.

    def parse(self, cells: list[str], name: str, lines: Sequence[int]) -> Floats:
        text = "".join(cells)
        if ("." in text and "," in text) or re.search(r"['\s]", text):
            text = "".join(cells := list(map(_ungrouped, cells)))
        for mark in ".,":
            if mark in text and mark not in self.first:
                line, cell = next(each for each in zip(lines, cells, strict=True) if mark in each[1])
                self.first[mark] = f"{cell!r} on line {line}"
        if len(self.first) == 2:
            raise ValueError(
                f"numbers have both points and commas ({self.first['.']}, {self.first[',']}); "
                "write them with one decimal mark and no thousands separators"
            )
        if self.all_grouped:
            self.all_grouped = all(_GROUPED.fullmatch(cell) for cell in cells if cell)
            self.some_unmarked |= any(cell.isdigit() for cell in cells)
        try:
            return np.array(list(map(float, cells)))
        except ValueError:
            return np.array([_number(cell, name, line) for cell, line in zip(cells, lines, strict=True)])

    def finish(self) -> None:
        for mark, place in self.first.items():
            if mark in self.grouping and self.all_grouped and self.some_unmarked:
                raise ValueError(
                    f"{place} could be a fraction or a number of thousands; "
                    "write numbers without thousands separators, or all with the same number of decimals"
                )


def _ungrouped(cell: str) -> str:
    return cell.replace(grouped[1], "") if (grouped := _PLAINLY_GROUPED.fullmatch(cell)) else cell


def _number(cell: str, name: str, line: int) -> float:
    try:
        return np.nan if cell.casefold() in _MISSING else float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        raise ValueError(f"line {line} has {cell[:40]!r} for {name}, which is not a number") from None
