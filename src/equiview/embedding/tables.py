"""What tables of tracks, distances and projections mean."""

import unicodedata
from contextlib import suppress
from pathlib import Path

import numpy as np

from equiview.arrays import Floats, Ints
from equiview.embedding import limits
from equiview.embedding.given import Given, Labels
from equiview.errors import InputError
from equiview.formats.table import Columns, Table, read_table
from equiview.tracks import Tracks

PROJECTION_COLUMNS = ["p11", "p12", "p13", "p21", "p22", "p23"]
_TRACKS = Columns(["view", "point"], ["x", "y"], ["weight"])
_DISTANCES = Columns(["view", "from", "to"], ["distance"])


def read_given(path: Path) -> Given:
    table = read_table(path, _TRACKS, _DISTANCES)
    return _distances(table, path) if "distance" in table.numbers else _tracks(table, path)


def read_projections(path: Path, labels: Labels) -> Floats:
    table = read_table(path, Columns(["view"], PROJECTION_COLUMNS))
    views, (view,) = _numbered(table, "view")
    rows: dict[str, Floats] = {}
    for line, index, row in zip(table.lines, view, np.column_stack(list(table.numbers.values())), strict=True):
        if rows.setdefault(_meaning(views[index]), row) is not row:
            raise InputError(f"{path}: line {line} gives view {views[index]} a second projection")
    wanted = labels.views or [str(index) for index in range(len(rows))]
    if lacking := [label for label in wanted if _meaning(label) not in rows]:
        raise InputError(f"{path} has no projection for view {lacking[0]}")
    return np.reshape([rows[_meaning(label)] for label in wanted], (-1, 2, 3))


def _tracks(table: Table, path: Path) -> Given:
    x, y, weight = (table.numbers.get(name, np.ones(len(table.lines))) for name in ("x", "y", "weight"))
    for name, lacks in ("x", np.isnan(x) > np.isnan(y)), ("y", np.isnan(y) > np.isnan(x)):
        if lacks.any():
            raise InputError(f"{path}: line {table.lines[lacks.argmax()]} has no {name}")
    (views, (view,)), (points, (point,)) = _numbered(table, "view"), _numbered(table, "point")
    weight = np.where(np.isnan(weight), 1, weight)
    return Given(Tracks(view, point, np.column_stack([x, y]), weight), Labels(views, points))


def _distances(table: Table, path: Path) -> Given:
    (views, (view,)), (points, ends) = _numbered(table, "view"), _numbered(table, "from", "to")
    limits.check_matrices(len(views), len(points))
    known = ~np.isnan(table.numbers["distance"])
    values, lines = table.numbers["distance"][known], table.lines[known]
    places = view[known], ends[0][known], ends[1][known]
    matrices = np.full((len(views), len(points), len(points)), np.nan)
    matrices[places] = values
    if (differs := matrices[places] != values).any():
        row = int(differs.argmax())
        other = matrices[places][row]
        raise InputError(f"{path}: line {lines[row]} gives {values[row]:g} for a pair that is also given as {other:g}")
    return Given(matrices, Labels(views, points))


def _numbered(table: Table, *names: str) -> tuple[list[str], list[Ints]]:
    """The labels that some columns share, and each column as indices into them.

    Labels that are all whole numbers go by value, and others by first appearance.
    """
    meanings = {name: list(map(_meaning, table.labels[name])) for name in names}
    spellings: dict[str, str] = {}
    for name in names:
        for meaning, label in zip(meanings[name], table.labels[name], strict=True):
            spellings.setdefault(meaning, label)
    ordered = list(spellings)
    with suppress(ValueError):
        ordered = sorted(ordered, key=int)
    number = {meaning: index for index, meaning in enumerate(ordered)}
    renumbering = {name: np.array([number[meaning] for meaning in meanings[name]], np.int64) for name in names}
    return [spellings[meaning] for meaning in ordered], [renumbering[name][table.codes[name]] for name in names]


def _meaning(label: str) -> str:
    """Programs write 12 as 12.0, and an accented letter as one character or as two."""
    whole = label.removesuffix(".0")
    return whole if whole.lstrip("-").isdecimal() else unicodedata.normalize("NFC", label)
