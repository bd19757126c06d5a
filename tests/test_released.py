"""Results that version 0.1.0 saved still open whole. Each `.npz` is what that version exported from its folder."""

import json
import shutil
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import equiview

RELEASED = Path(__file__).with_name("released")


def assert_holds(found, saved):
    """Later versions may add fields."""
    if isinstance(saved, dict):
        for key, value in saved.items():
            assert_holds(found[key], value)
    elif isinstance(saved, list):
        for pair in zip(found, saved, strict=True):
            assert_holds(*pair)
    else:
        np.testing.assert_equal(found, saved)


@pytest.mark.parametrize("name", ["scene", "orthographic", "pinhole"])
def test_every_array_is_as_it_was(tmp_path, name):
    equiview.export(RELEASED / name, tmp_path / "now.npz")
    now = np.load(tmp_path / "now.npz")
    for key, saved in np.load(RELEASED / f"{name}.npz").items():
        compare = (
            partial(np.testing.assert_allclose, atol=1e-12) if saved.dtype.kind == "f" else np.testing.assert_equal
        )
        compare(now[key], saved, err_msg=key)


def test_a_scene_has_its_pictures_and_report_and_can_be_replaced(tmp_path):
    scene = equiview.Scene.load(RELEASED / "scene")
    assert [view.image.shape for view in scene.views] == [(120, 160, 3)] * 3
    assert [view.mask.all() for view in scene.views] == [True, False, True]
    saved = json.loads((RELEASED / "scene/report.json").read_text())
    assert_holds(
        asdict(scene.report), {key: saved[key] for key in saved.keys() - {"generator", "format", "kind", "files"}}
    )
    scene.save(shutil.copytree(RELEASED / "scene", tmp_path / "copy"), overwrite=True)
    assert json.loads((tmp_path / "copy/report.json").read_text())["files"] == saved["files"]


def test_a_shape_has_its_diagnosis():
    shape = equiview.Shape.load(RELEASED / "orthographic")
    assert (shape.rejected.tolist(), shape.determined, shape.mirror_ambiguous) == ([[1, 3]], True, True)
