import re
from functools import partial

from equiview import Scene
from tests.command import status

run = partial(status, "demo")


def test_the_demo_is_accurate_and_leaves_a_result(tmp_path, capsys):
    assert run("-o", tmp_path / "out") == 0
    printed = capsys.readouterr().out
    assert "placed 24 of 24" in printed
    assert float(re.search(r"Cameras +([\d.]+) mm", printed)[1]) < 5
    depth, coverage = re.search(r"Depth +([\d.]+) mm, found for (\d+)%", printed).groups()
    assert float(depth) < 10
    assert int(coverage) > 75
    assert len(Scene.load(tmp_path / "out").points) > 100_000


def test_the_demo_harms_no_folder(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert run("-o", tmp_path, "--overwrite") == 2
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
