"""Tables of labels and numbers, as people and spreadsheets save them.

Our column names locate the header and the separator, and the `csv` module does the rest.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, product
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from equiview.arrays import Floats, Ints
from equiview.errors import reading
from equiview.formats.notation import Notation

_SEPARATORS = ",;\t| "
_HEADER_WITHIN = 100  # Lines.
_BATCH = 1 << 12
_FORMULA = re.compile(r"'*[=+\-@\t\n](?![\d.]+$)")  # What a spreadsheet would run, after any quotes.


class Columns(NamedTuple):
    """The names that a header must have."""

    labels: Sequence[str]
    numbers: Sequence[str] = ()
    optional: Sequence[str] = ()  # These hold numbers, and are left out when absent.

    @property
    def needed(self) -> list[str]:
        return [*self.labels, *self.numbers]


@dataclass(frozen=True, eq=False)
class Table:
    labels: dict[str, list[str]]  # Each column's distinct labels, in order of first appearance.
    codes: dict[str, Ints]  # Each row's index into those.
    numbers: dict[str, Floats]  # NaN for an empty cell.
    lines: Ints  # Each row's line in the file.


def read_table(path: Path, *kinds: Columns) -> Table:
    """Read the columns, in any case and order, of the first of `kinds` that the header fits."""
    with reading(path), path.open(encoding="utf-8-sig", newline="") as file:
        line, separator, header, kind = _find_header(file, kinds)
        numbers = [*kind.numbers, *(name for name in kind.optional if name in header)]
        return _read_rows(_rows(file, line, separator, header), header, kind.labels, numbers, Notation(separator))


def write_table(path: Path, header: Sequence[str], labels: Sequence[Sequence[str]], numbers: Floats) -> None:
    """Columns of labels, then of numbers.

    A label that a spreadsheet would run as a formula gets a leading quote, which `read_table` takes off again.
    """
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        inert = [map(_inert, column) for column in labels]
        writer.writerows(zip(*inert, *numbers.T.tolist(), strict=True))


def _inert(label: str) -> str:
    label = label.replace("\r", "\n")  # Before Python 3.13, the writer leaves the former unquoted, which ends the row.
    return f"'{label}" if _FORMULA.match(label) else label


def _unquoted(label: str) -> str:
    return label.removeprefix("'") if _FORMULA.match(label) else label


def _split(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _find_header(lines: Iterator[str], kinds: Sequence[Columns]) -> tuple[int, str, list[str], Columns]:
    closest, lacking = 0, []
    for line, text in enumerate(islice(lines, _HEADER_WITHIN), 1):
        for separator, kind in product(_SEPARATORS, kinds):
            cells: list[str] = next(_split([text[: csv.field_size_limit()].lstrip("#").rstrip("\r\n")], separator), [])
            header = [cell.strip().casefold() for cell in cells]
            absent = [name for name in kind.needed if name not in header]
            if not absent:
                if twice := [name for name in (*kind.needed, *kind.optional) if header.count(name) > 1]:
                    raise ValueError(f"line {line} has two columns named {twice[0]}")
                return line, separator, header, kind
            if len(kind.needed) - len(absent) > closest:
                closest, lacking = len(kind.needed) - len(absent), absent
    wanted = ", or ".join(f"({', '.join(kind.needed)})" for kind in kinds)
    hint = f"; the closest line lacks {', '.join(lacking)}" if lacking else ""
    raise ValueError(f"found no header with the columns {wanted}{hint}")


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
    notation: Notation,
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
        {name: [_unquoted(label) for label in known[name]] for name in labels},
        {name: whole[name] for name in labels},
        {name: whole[name] for name in numbers},
        whole["line"],
    )
