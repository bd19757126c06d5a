from dataclasses import replace
from pathlib import Path

import numpy as np

from equiview.cli.summary import print_summary
from tests.known_capture import known


def summary(capsys, scene):
    print_summary(scene, Path("my scene"), 1.0)
    return " ".join(capsys.readouterr().out.split())


def test_a_good_run_says_so_and_what_to_do_next(capsys):
    text = summary(capsys, known().scene())
    assert text.startswith("Good: placed 6 of 6 photos")
    assert "equiview view 'my scene'" in text


def test_an_unmeasured_result_is_not_called_good(capsys):
    scene = known().scene()
    assert summary(capsys, replace(scene, report=replace(scene.report, error=None))).startswith("Done:")


def test_left_out_photos_and_a_high_error_are_spelled_out(capsys):
    poses = known().placement.world_from_camera.copy()
    poses[:3] = np.nan
    scene = known().scene(
        world_from_camera=poses, reasons={0: "a stray", 1: "apart", 2: "apart"}, other_groups=[[1, 2]]
    )
    text = summary(capsys, replace(scene, report=replace(scene.report, error=3.0)))
    assert text.startswith("Check this result: placed 3 of 6 photos")
    assert "Not placed view0.png: a stray Group 1 view1.png, view2.png: apart" in text
    assert "the error is high" in text
