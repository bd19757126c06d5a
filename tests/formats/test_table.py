import csv

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from equiview import InputError
from equiview.formats.table import Columns, read_table, write_table
from tests.chance import rngs, seeded

COLUMNS = Columns(["name"], ["x", "y"])
labels = st.text(st.characters(codec="utf-8") | st.sampled_from("=+-@'\",;\n"), min_size=1, max_size=6)
rows = st.lists(st.tuples(labels.map(str.strip).filter(bool), st.floats(), st.floats()), min_size=1, max_size=5)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("table") / "table.csv"


def read(path):
    table = read_table(path, COLUMNS)
    return [table.labels["name"][code] for code in table.codes["name"]], np.column_stack(list(table.numbers.values()))


@settings(seeded, max_examples=60)
@given(rows)
@example([(label, 1, 2) for label in ("+x", "=cmd|' /C calc'!A0", "'=1", "'quoted", "-1", "@a", "a\rb")])
def test_any_label_and_number_reads_back_and_no_label_is_a_formula(path, rows):
    names, numbers = [row[0] for row in rows], np.array([row[1:] for row in rows], float)
    write_table(path, COLUMNS.needed, [names], numbers)
    np.testing.assert_equal(read(path), ([name.replace("\r", "\n") for name in names], numbers))
    with path.open(encoding="utf-8", newline="") as file:
        assert all(name[0] not in "=+-@" or not name[1:].strip("0123456789.") for name, *_ in csv.reader(file))


@settings(seeded, max_examples=60)
@given(rngs, st.sampled_from(",;\t|"), st.sampled_from([".", ",", ".,", ",.", ",\xa0", ".'"]), st.booleans())
def test_every_way_of_saving_gives_the_same_numbers(path, rng, separator, marks, titled):
    numbers = (rng.normal(size=(6, 2)) * 10 ** rng.uniform(0, 7, (6, 2))).round(3)
    spell = str.maketrans({".": marks[0], ",": marks[1:]})
    header = [rng.choice([name, name.upper(), f" {name.title()} "]) for name in ("name", "x", "y", "note")]
    cells = [
        [f"é {n}", *(f"{value:,.3f}".translate(spell) for value in row), "1,5; x"] for n, row in enumerate(numbers)
    ]
    with path.open("w", encoding=rng.choice(["utf-8", "utf-8-sig"]), newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=rng.choice(["\n", "\r\n", "\r"]))
        writer.writerows([["Survey, day 3: x; y"], []] * titled)
        for row in np.array([header, *cells])[:, rng.permutation(4)]:
            writer.writerows([row, *[[""] * rng.integers(5)] * rng.integers(2)])
    np.testing.assert_equal(read(path), ([row[0] for row in cells], numbers))


@pytest.mark.parametrize("cells", ["1.234;5", "1,234.5;1,234", "1.234,5;1,234.5", "1.234.567;2", "12 34;1"])
def test_numbers_that_could_mean_two_things_are_refused(path, cells):
    path.write_text(f"name;x;y\na;{cells}\n")
    with pytest.raises(InputError, match="line 2"):
        read(path)
