from dataclasses import replace

import numpy as np

from equiview.capture import Capture, Skipped
from equiview.pipeline.assemble import build_scene
from tests.known_capture import LENS, known


def test_photos_that_were_left_out_are_reported_and_get_no_view():
    poses = known().placement.world_from_camera.copy()
    poses[[0, 2, 3]] = np.nan
    reasons = {0: "a stray", 2: "apart", 3: "apart"}
    placement = replace(known().placement, world_from_camera=poses, reasons=reasons, other_groups=[[2, 3]])
    scene = build_scene(Capture(known().photos(), [Skipped("cut.jpg", "damaged")]), placement)

    assert [view.name for view in scene.views] == ["view1.png", "view4.png", "view5.png"]
    assert [(row.status, row.reason, row.group, row.lens) for row in scene.report.photos[:3]] == [
        ("not placed", "a stray", None, None),
        ("placed", None, None, LENS),
        ("not placed", "apart", 1, None),
    ]
    assert (scene.report.photos[-1].source, scene.report.photos[-1].status) == ("cut.jpg", "skipped")
    assert scene.sparse.errors(scene.views).max() < 1e-5
    assert np.bincount(scene.sparse.tracks.point, minlength=len(scene.points)).min() >= 2


def test_a_far_off_centre_lens_is_honoured_with_a_warning():
    scene = known(replace(LENS, cx=60.0), 3).scene()
    tracks, camera = scene.sparse.tracks, scene.views[0].camera
    assert np.all((tracks.xy > 0) & (tracks.xy < (camera.width, camera.height)))
    assert scene.report.error < 1e-5
    assert "crops over a quarter" in scene.report.warnings[0]
