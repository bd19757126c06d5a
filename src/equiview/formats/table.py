"""Tables of labels and numbers, as people and spreadsheets save them.

Our column names locate the header and the separator, and the `csv` module does the rest.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from equiview.arrays import Floats, Ints
from equiview.errors import InputError

_SEPARATORS = ",;\t| "
_HEADER_WITHIN = 100  # Lines.
_BATCH = 1 << 12
_MISSING = {"", "na", "n/a", "#n/a", "null", "none"}
_GROUPED = re.compile(r"[+-]?([1-9]\d{0,2}([.,]\d{3})?|0)")  # A whole number, with thousands set apart.
_FORMULA = re.compile(r"[=+\-@\t\r](?![\d.]+$)")


@dataclass(frozen=True, eq=False)
class Table:
    labels: dict[str, list[str]]  # Each column's distinct labels, in order of first appearance.
    codes: dict[str, Ints]  # Each row's index into those.
    numbers: dict[str, Floats]  # NaN for an empty cell.
    lines: Ints  # Each row's line in the file.


def read_table(path: Path, labels: Sequence[str], numbers: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """Read the named columns, in any case and order. `optional` ones hold numbers, and are left out when absent."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            line, separator, header = _find_header(file, [*labels, *numbers], optional)
            numbers = [*numbers, *(name for name in optional if name in header)]
            return _read_rows(_rows(file, line, separator, header), header, labels, numbers, _Notation(separator))
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def write_table(path: Path, header: Sequence[str], labels: Sequence[Sequence[str]], numbers: Floats) -> None:
    """Columns of labels, then of numbers. A label that a spreadsheet would run as a formula gets a leading quote."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        inert = [[f"'{label}" if _FORMULA.match(label) else label for label in column] for column in labels]
        writer.writerows(zip(*inert, *numbers.T.tolist(), strict=True))


def _split(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _find_header(lines: Iterator[str], needed: Sequence[str], optional: Sequence[str]) -> tuple[int, str, list[str]]:
    nearest: list[str] = []
    for line, text in enumerate(islice(lines, _HEADER_WITHIN), 1):
        for separator in _SEPARATORS:
            cells: list[str] = next(_split([text[: csv.field_size_limit()].lstrip("#").rstrip("\r\n")], separator), [])
            header = [cell.strip().casefold() for cell in cells]
            nearest = max(nearest, [name for name in needed if name in header], key=len)
            if len(nearest) == len(needed):
                if twice := [name for name in (*needed, *optional) if header.count(name) > 1]:
                    raise ValueError(f"line {line} has two columns named {twice[0]}")
                return line, separator, header
    lacking = f"; the closest line lacks {', '.join(name for name in needed if name not in nearest)}" if nearest else ""
    raise ValueError(f"found no header with the columns {', '.join(needed)}{lacking}")


def _rows(lines: Iterable[str], offset: int, separator: str, header: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds anything, with its line."""
    reader, width = _split(lines, separator), len(header)
    named = max(index for index, name in enumerate(header) if name) + 1
    try:
        for row in reader:
            if len(row) != named or not row[0].strip():
                if not "".join(row).strip():
                    continue
                if "".join(row[width:]).strip():
                    hint = "; quote numbers with decimal commas, or separate by semicolons" * (separator == ",")
                    raise ValueError(f"line {offset + reader.line_num} has more cells than the header{hint}")
            yield offset + reader.line_num, row
    except csv.Error as error:
        raise ValueError(f"line {offset + reader.line_num} is unreadable: {error}") from error


def _read_rows(
    rows: Iterator[tuple[int, list[str]]],
    header: list[str],
    labels: Sequence[str],
    numbers: Sequence[str],
    notation: "_Notation",
) -> Table:
    known: dict[str, dict[str, int]] = {name: {} for name in labels}
    parts: dict[str, list[np.ndarray]] = {name: [np.zeros(0, int)] for name in ("line", *labels, *numbers)}
    while batch := list(islice(rows, _BATCH)):
        lines, cells = zip(*batch, strict=True)
        parts["line"].append(np.array(lines))
        for name in chain(labels, numbers):
            index = header.index(name)
            try:
                column = list(map(str.strip, map(itemgetter(index), cells)))
            except IndexError:
                raise ValueError(f"line {next(n for n, row in batch if len(row) <= index)} has no {name}") from None
            if name in numbers:
                parts[name].append(notation.parse(column, name, lines))
            elif "" in column:
                raise ValueError(f"line {lines[column.index('')]} has no {name}")
            else:
                parts[name].append(np.array([known[name].setdefault(cell, len(known[name])) for cell in column]))
    notation.finish()
    whole = {name: np.concatenate(pieces) for name, pieces in parts.items()}
    return Table(
        {name: list(known[name]) for name in labels},
        {name: whole[name] for name in labels},
        {name: whole[name] for name in numbers},
        whole["line"],
    )


class _Notation:
    """Reads numbers with a decimal point or a decimal comma, and refuses a file that leaves in doubt which it has."""

    def __init__(self, separator: str) -> None:
        self.grouping = ".," if separator == ";" else ","  # Marks that might set thousands apart.
        self.all_grouped, self.some_unmarked = True, False
        self.first: dict[str, str] = {}  # Where each mark was first seen.

    def parse(self, cells: list[str], name: str, lines: Sequence[int]) -> Floats:
        text = "".join(cells)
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


def _number(cell: str, name: str, line: int) -> float:
    try:
        return np.nan if cell.casefold() in _MISSING else float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        raise ValueError(f"line {line} has {cell[:40]!r} for {name}, which is not a number") from None
