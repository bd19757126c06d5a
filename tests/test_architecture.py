import re
from pathlib import Path

import equiview

PACKAGE = Path(equiview.__file__).parent
TABLE = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text(encoding="utf-8")
FLOORS = {
    name: int(floor)
    for floor, names in re.findall(r"^\| (\d+) \| (.*?) \|", TABLE, re.MULTILINE)
    for name in re.findall(r"`(\w+)`", names)
}


def imports(pattern):
    """Each package of ours with what it imports."""
    for file in PACKAGE.rglob("*.py"):
        home = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if not home.startswith("__"):
            source = file.read_text(encoding="utf-8")
            yield from ((home, name) for name in re.findall(rf"^\s*(?:from|import) {pattern}", source, re.MULTILINE))


def test_imports_point_down():
    upward = {
        (home, name)
        for home, name in imports(r"equiview\.(\w+)")
        if name != home and FLOORS[name] >= max(FLOORS[home], 1)
    }
    assert not upward


def test_only_the_networks_and_their_training_import_torch():
    assert {home for home, _ in imports(r"(torch)\b")} == {"pi3", "training"}


def test_no_file_is_ever_unpickled():
    unpickles = re.compile(r"import pickle|from pickle|torch\.load\(|load_state\(|allow_pickle=(?!False)")
    assert not [file for file in PACKAGE.rglob("*.py") if unpickles.search(file.read_text(encoding="utf-8"))]
