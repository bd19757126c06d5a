import os
import shutil
from functools import partial

import numpy as np
import pytest
from PIL import Image

import equiview
from equiview import Camera, Scene
from equiview.formats.nerfstudio import write_transforms
from equiview.geometry import fit_similarity, invert_poses
from equiview.progress import watching
from tests.command import status
from tests.known_capture import known, save_turned

LENS = Camera.centred(400, 300, 380)


@pytest.fixture(scope="module")
def truth():
    return known(LENS, 6, 60)


@pytest.fixture(scope="module")
def photos(truth, tmp_path_factory):
    return truth.write(tmp_path_factory.mktemp("input") / "photos", ".png")


run = partial(status, "reconstruct")


def centre_errors(scene, truth, align=False):
    found, true = scene.world_from_camera[:, :3, 3], truth.placement.world_from_camera[:, :3, 3]
    return np.linalg.norm((fit_similarity(found, true).points(found) if align else found) - true, axis=1)


def test_a_default_run_gives_depth_and_names_a_damaged_file(tmp_path, truth, photos, capsys):
    (tmp_path / "cut [red].jpg").write_bytes(b"\xff\xd8\xff")
    assert run(photos, tmp_path / "cut [red].jpg", "-o", tmp_path / "out", "--depth-pixels", 30_000) == 0
    out, err = capsys.readouterr()
    assert "placed 6 of 6 photos" in out
    assert "cut [red].jpg" in out
    assert "Reading photos" in err

    scene = Scene.load(tmp_path / "out")
    assert centre_errors(scene, truth, align=True).max() < 0.03
    assert all(view.depth.size == pytest.approx(30_000, rel=0.1) for view in scene.views)
    assert len(scene.points) > 5 * len(scene.sparse.points)


def test_order_names_and_orientation_tags_do_not_matter(tmp_path, truth, photos):
    order = [4, 0, 5, 2, 1, 3]
    for place, index in enumerate(order):
        save_turned(tmp_path / f"é {place}.PNG", truth.images[index], tag=(1, 6, 3, 8, 2, 5)[place])
    plain = equiview.reconstruct(photos, sparse=True)
    for inputs in (tmp_path, [truth.images[index] for index in order]):
        scene = equiview.reconstruct(inputs, sparse=True)
        np.testing.assert_allclose(scene.world_from_camera, plain.world_from_camera[order], atol=1e-6)


def test_given_cameras_put_the_rest_in_their_frame(tmp_path, truth, photos):
    given = [(f"view{index}", LENS, truth.placement.world_from_camera[index]) for index in (0, 2, 5)]
    write_transforms(tmp_path / "given.json", given, None, "")
    assert run(photos, "-o", tmp_path / "out", "--sparse", "--cameras", tmp_path / "given.json") == 0
    scene = Scene.load(tmp_path / "out")
    assert centre_errors(scene, truth).max() < 0.02
    assert centre_errors(scene, truth)[[0, 2, 5]].max() < 1e-9
    assert (scene.report.scale.source, scene.report.warnings) == ("cameras", [])
    assert not (tmp_path / "out/depth").exists()


def test_inverted_poses_are_refused_and_a_wrong_focal_length_is_reported(tmp_path, truth, photos, capsys):
    given = [(f"view{index}", LENS, pose) for index, pose in enumerate(invert_poses(truth.placement.world_from_camera))]
    write_transforms(tmp_path / "given.json", given, None, "")
    assert run(photos, "-o", tmp_path / "out", "--sparse", "--cameras", tmp_path / "given.json") == 2
    assert "contradict" in capsys.readouterr().err
    assert run(photos, "-o", tmp_path / "out", "--sparse", "--focal", 480) == 0
    assert "Check this result" in capsys.readouterr().out
    assert "focal length" in Scene.load(tmp_path / "out").report.warnings[0]


def test_masks_a_focal_length_and_a_distance_together(tmp_path, photos):
    keep = np.ones((300, 400), bool)
    keep[150:, :150] = False
    (tmp_path / "masks").mkdir()
    Image.fromarray(keep).save(tmp_path / "masks/view2.png")
    priors = ["--masks", tmp_path / "masks", "--focal", 380, "--distance", "view0.png", "view5.png", 2.5]
    assert run(photos, "-o", tmp_path / "out", "--depth-pixels", 20_000, *priors) == 0
    scene = Scene.load(tmp_path / "out")
    view, (x, y) = scene.views[2], scene.sparse.tracks.xy[scene.sparse.tracks.view == 2].astype(int).T
    assert view.mask[y, x].mean() > 0.995
    assert not view.depth[-40:, :50].any()
    assert view.camera.fx == pytest.approx(380)
    assert np.linalg.norm(np.subtract(*scene.world_from_camera[[0, 5], :3, 3])) == pytest.approx(2.5)


def test_given_depth_sets_the_unit_and_is_kept(tmp_path, truth, photos):
    Image.fromarray(np.rint(1000 * truth.depths[1]).astype(np.uint16)).save(tmp_path / "view1.png")
    scene = equiview.reconstruct(photos, depths=tmp_path, depth_pixels=20_000)
    for index, share in ((1, 0.97), (2, 0.7)):
        view = scene.views[index]
        true = view.resample(truth.depths[index], *view.depth.shape[::-1])
        assert np.isclose(view.depth, true, rtol=0.02)[true > 0].mean() > share


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--fast"], "add --model"),
        (["--device", "cpu"], "add --model"),
        (["--sparse", "--depth-pixels", 50_000], "--sparse skips"),
        (["--depth-pixels", 800], "counts all pixels"),
        (["--masks", "nowhere"], "cannot read nowhere"),
        (["nowhere"], "cannot read nowhere"),
    ],
)
def test_bad_options_exit_with_2(tmp_path, photos, capsys, options, cause):
    assert run(photos, "-o", tmp_path / "out", *options) == 2
    assert cause in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_depth_maps_too_large_for_the_memory_are_refused(photos, monkeypatch):
    monkeypatch.setattr(os, "sysconf", lambda name: 1000, raising=False)
    with watching(pytest.fail), pytest.raises(equiview.InputError, match="lower --depth-pixels"):
        equiview.reconstruct(photos)


def test_a_mistyped_prior_is_refused_before_any_photo_is_read(photos):
    with watching(pytest.fail), pytest.raises(equiview.InputError, match="does not exist"):
        equiview.reconstruct(photos, cameras="nowhere")


def test_one_photo_exits_with_2_and_unrelated_photos_with_1(tmp_path, photos, capsys):
    shutil.copy(photos / "view0.png", tmp_path)
    assert run(tmp_path / "view0.png", "-o", tmp_path / "out") == 2
    assert "only view0.png is usable" in capsys.readouterr().err
    Image.fromarray(np.random.default_rng(0).integers(256, size=(300, 400), dtype=np.uint8)).save(tmp_path / "b.png")
    assert run(tmp_path, "-o", tmp_path / "out") == 1
    assert "overlap" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_output_is_checked_before_any_work(photos, capsys):
    assert run(photos, "-o", photos.parent, "--overwrite") == 2
    assert capsys.readouterr().err.startswith(f"Error: the output folder {photos.parent} holds the input")


def test_under_torchrun_only_the_first_process_reports_and_saves(tmp_path, photos, capsys, monkeypatch):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "none")
    monkeypatch.setenv("RANK", "1")
    assert run(photos / "view0.png", photos / "view1.png", "-o", tmp_path / "out", "--sparse") == 0
    assert capsys.readouterr() == ("", "")
    assert not (tmp_path / "out").exists()
