"""The neural route. Its geometry is tested with the true maps of a rendered scene in the network's place."""

from dataclasses import replace

import numpy as np
import pycolmap
import pytest
from PIL import Image

import equiview
from equiview import InputError, ReconstructionError, cli, synthetic
from equiview.capture import Photo
from equiview.geometry import Camera, fit_similarity, transform_points
from equiview.pi3 import save_network
from equiview.pipeline.neural import predictor
from equiview.pipeline.neural.framing import canvas_size, frame_photos
from equiview.pipeline.neural.lenses import share_lenses
from equiview.pipeline.neural.maps import ViewMap, find_edges, resize_depth
from equiview.pipeline.neural.rescaling import rescaled
from tests.pi3.stand_in import tiny_network
from tests.pipeline.stand_in import Spoiling, StandIn, Truth, reconstruct

WORLD, POSES = synthetic.clutter(0), synthetic.orbit(5, arc=70)
WIDE, TALL = Camera.centred(320, 240, 300.0), Camera.centred(240, 320, 300.0)
LENSES = [WIDE, WIDE, TALL, WIDE, WIDE]


def photographed(lenses=LENSES):
    return [Photo.from_array(f"{i}.png", WORLD.render(lens, POSES[i])[0]) for i, lens in enumerate(lenses)]


def perfect(lenses=LENSES):
    truth = {f"{i}.png": Truth(lens, POSES[i], WORLD.render(lens, POSES[i])[1]) for i, lens in enumerate(lenses)}
    return StandIn(truth, Spoiling.none(), pixels=76_800, metric=True)


def assembled(photos, lenses=LENSES, **options):
    return reconstruct(perfect(lenses), photos, refine=False, **options)


def depth_error(view, index):
    truth = WORLD.render(view.camera.resized(*view.depth.shape[::-1]), POSES[index])[1]
    both = (truth > 0) & (view.depth > 0)
    assert both.sum() > 0.8 * np.count_nonzero(truth)
    return np.quantile(np.abs(view.depth[both] / truth[both] - 1), 0.9)


@pytest.mark.parametrize(
    ("photo", "canvas"),
    [
        ((1920, 1080), (672, 378)),
        ((1080, 1920), (378, 672)),
        ((640, 480), (574, 434)),
        ((512, 512), (504, 504)),
        ((434, 350), (560, 448)),
        ((1242, 375), (924, 266)),
        ((6000, 4000), (616, 406)),
    ],
)
def test_canvases_are_the_authors(photo, canvas):
    assert canvas_size(photo[0] / photo[1], 255_000, 14) == canvas


def test_no_photo_is_stretched_and_none_sets_the_size():
    photos = []
    for width, height in [(300, 400), (400, 300), (400, 290), (900, 200), (400, 300)]:
        disc = np.linalg.norm(Camera.centred(width, height, 1).pixel_centres() - (width / 2, height / 2), axis=-1) < 90
        photos.append(Photo.from_array("disc", np.uint8(255 * disc)))
    framings = frame_photos(photos, 255_000, 14)
    assert framings[0].canvas == frame_photos(photos[::-1], 255_000, 14)[0].canvas == (574, 434)
    for framing in framings:
        rows, columns = np.nonzero(framing.image()[..., 0] > 200)
        assert rows.std() == pytest.approx(columns.std(), rel=0.01)
        assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx(framing.intrinsics[:2, 2], abs=0.2)


def test_edges_are_steps_but_not_slopes_or_corners():
    camera = Camera.centred(40, 30, 40)
    rays, everywhere = camera.rays(camera.pixel_centres()), np.ones((30, 40), bool)
    step, floor, corner = (
        np.where(rays[..., 0] < 0, 1.0, 2),
        0.1 / (rays[..., 1] + 0.4),
        1 / (1 + abs(rays[..., 0]) / 4),
    )
    assert set(np.nonzero(find_edges(rays * step[..., None], everywhere))[1]) == {19, 20}
    assert not find_edges(rays * floor[..., None], everywhere).any()
    assert not find_edges(rays * corner[..., None], everywhere).any()


def test_enlarging_invents_no_depth_between_surfaces():
    depth = np.repeat(np.float32([[1, 1, 2, 2, 0, 0]]), 4, 0)
    assert np.isclose(resize_depth(depth, 25, 17)[..., None], [0, 1, 2], atol=0.061).any(-1).all()


def test_depth_is_bent_through_measured_points_unless_its_shape_is_wrong():
    rng, true = np.random.default_rng(0), WORLD.render(WIDE, POSES[0])[1]
    row, column = rng.choice(np.argwhere(true), 400).T
    places, measured = (np.column_stack([column, row]) + 0.5) / (320, 240), true[row, column]
    measured[:40] *= rng.uniform(0.5, 2, 40)
    bent = np.float32(0.9 * true**1.05 * (1 + 0.05 * np.sin(np.arange(320) / 60)))
    assert np.quantile(np.abs(rescaled(bent, places, measured)[true > 0] / true[true > 0] - 1), 0.9) < 0.005
    assert rescaled(bent, places[:5], measured[:5]) is bent
    assert rescaled(np.float32(rng.uniform(3, 9, true.shape)), places, measured) is None


def test_mixed_shapes_give_true_lenses_depth_and_colours(tmp_path):
    scene = assembled(photographed())
    assert not scene.report.warnings
    assert scene.report.error is None
    relative = [np.linalg.inv(poses[0]) @ poses for poses in (scene.world_from_camera, POSES)]
    np.testing.assert_allclose(*relative, atol=1e-9)
    assert len({view.camera.fx for view in scene.views}) == 1
    for index, (view, lens) in enumerate(zip(scene.views, LENSES, strict=True)):
        np.testing.assert_allclose(view.camera.matrix, lens.matrix, rtol=3e-3)
        assert view.depth.shape == view.confidence.shape == (lens.height, lens.width)
        assert depth_error(view, index) < 0.005

    tall = scene.views[2]
    local = transform_points(np.linalg.inv(tall.world_from_camera), scene.points)
    x, y = np.clip(tall.camera.project(local), 0, (239, 319)).astype(int).T
    seen = np.abs(tall.depth[y, x] / local[:, 2] - 1) < 0.002
    assert seen.sum() > 5000
    assert np.median(np.abs(tall.image[y, x].astype(int) - scene.colors)[seen]) < 8
    assert len(scene.points) < 0.6 * sum(np.count_nonzero(view.depth) for view in scene.views)

    scene.save(tmp_path / "out")
    model = pycolmap.Reconstruction(tmp_path / "out/sparse/0")
    model.update_point_3d_errors()
    assert (model.num_reg_images(), model.num_points3D()) == (5, len(scene.sparse.points))
    assert model.num_points3D() > 5000
    assert model.compute_mean_track_length() > 2.5
    assert model.compute_mean_reprojection_error() < 0.01


def test_a_camera_shares_its_median_focal_length_unless_it_zoomed():
    def focals(photos):
        found = zip(frame_photos(photos, 5000, 14), (288, 300, 309, 480, 492), strict=True)
        return [lens.fx for lens in share_lenses([ViewMap(framing, None, None, focal) for framing, focal in found])]

    photos = photographed()
    assert focals(photos) == [300, 300, 300, 486, 486]
    named = [replace(photo, lens_named=True) for photo in photos]
    named[4] = replace(named[4], focal=250.0, focal_known=True)
    assert focals(named) == [304.5] * 4 + [250]


def test_given_lenses_and_two_given_poses_fix_the_frame():
    lenses = [Camera(320, 240, 300, 300, 166, 117, k1=-0.15)] * 5
    photos = [replace(photo, camera=lenses[0]) for photo in photographed(lenses)]
    photos[1], photos[3] = (replace(photos[i], world_from_camera=POSES[i]) for i in (1, 3))
    scene = assembled(photos, lenses, depth_pixels=20_000)
    np.testing.assert_allclose(scene.world_from_camera, POSES, atol=1e-9)
    assert scene.views[0].lens == lenses[0]
    assert scene.views[0].depth.size == pytest.approx(20_000, rel=0.02)
    assert depth_error(scene.views[0], 0) < 0.005


def test_a_given_pose_that_the_network_contradicts_is_named():
    given = POSES.copy()
    given[4, :3, :3] = POSES[0, :3, :3]
    photos = [replace(photo, world_from_camera=pose) for photo, pose in zip(photographed(), given, strict=True)]
    assert "disagrees with the given poses of 4.png;" in assembled(photos, sparse=True).report.warnings[0]


def test_given_depth_prevails_and_masks_hold(tmp_path):
    photos, truth = photographed(), WORLD.render(WIDE, POSES[0])[1]
    np.save(tmp_path / "depth.npy", np.where(np.arange(320) < 200, truth, 0))
    Image.fromarray(np.tile(np.arange(320) >= 100, (240, 1))).save(tmp_path / "mask.png")
    photos[0] = replace(photos[0], depth_file=tmp_path / "depth.npy")
    photos[1] = replace(photos[1], mask_file=tmp_path / "mask.png")
    views = assembled(photos).views
    np.testing.assert_allclose(views[0].depth[:, :200][truth[:, :200] > 0], truth[:, :200][truth[:, :200] > 0], 5e-3)
    assert depth_error(views[0], 0) < 0.005
    assert depth_error(views[3], 3) < 0.005
    assert not views[1].depth[:, :100].any()
    assert views[1].depth[:, 100:].any()


def test_no_confidence_is_a_refusal():
    network = perfect()
    network.logit = -4.0
    with pytest.raises(ReconstructionError, match="finds no surface"):
        reconstruct(network, photographed(), refine=False)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_network(tiny_network(), tmp_path_factory.mktemp("tiny")).parent


def test_the_command_writes_the_networks_own_answer_and_owns_up_to_noise(model, tmp_path, capsys):
    (tmp_path / "in").mkdir()
    for photo in photographed():
        Image.fromarray(photo.rgb()).save(tmp_path / "in" / photo.name)
    options = ["--model", str(model), "--fast", "--no-refine", "--window", "4"]
    with pytest.raises(SystemExit) as status:
        cli.main(["reconstruct", str(tmp_path / "in"), "-o", str(tmp_path / "out"), *options])
    assert not status.value.code
    assert "3 windows of 4 views; the photos confirm 0 of 5 poses" in " ".join(capsys.readouterr().out.split())
    scene = equiview.Scene.load(tmp_path / "out")
    assert (scene.report.route, scene.report.scale.source) == (model.name, "network")
    assert [len(window) for window in scene.report.windows] == [4, 4, 4]
    assert [view.depth.shape for view in scene.views] == [(lens.height, lens.width) for lens in LENSES]
    assert any("do not trust" in warning for warning in scene.report.warnings)


def test_the_photos_overrule_noise_or_the_run_is_refused(model):
    scene = equiview.reconstruct(photographed(), model=model, sparse=True)
    centres, true = scene.world_from_camera[:, :3, 3], POSES[:, :3, 3]
    np.testing.assert_allclose(fit_similarity(centres, true).points(centres), true, atol=0.02)
    assert "none of its answer was used" in scene.report.warnings[0]
    assert scene.report.scale.source == "none"
    with pytest.raises(ReconstructionError, match="fit no camera, and alone they give no scene"):
        equiview.reconstruct([np.full((60, 80), grey, np.uint8) for grey in (90, 120, 150)], model=model)


def test_a_mistyped_model_is_refused_before_any_photo_is_decoded(tmp_path, monkeypatch):
    monkeypatch.delattr("equiview.capture.reading._check_pixels")
    with pytest.raises(InputError, match="modle"):
        equiview.reconstruct(photographed(), model=tmp_path / "modle")


def test_shuffled_photos_give_the_same_windows_and_scene(model):
    photos, order, options = photographed(), [3, 1, 4, 0, 2], {"model": model, "window": 4, "refine": False}
    straight, shuffled = (equiview.reconstruct(some, **options) for some in (photos, [photos[i] for i in order]))
    assert shuffled.report.windows == straight.report.windows
    np.testing.assert_allclose(shuffled.world_from_camera, straight.world_from_camera[order], atol=1e-9)
    np.testing.assert_allclose(shuffled.points, straight.points, atol=1e-6)  # Fusion sums in float32.


def test_each_view_is_encoded_once_and_a_window_is_a_pass_of_its_own(model, monkeypatch):
    network, framings = predictor.NetworkPredictor(str(model), "cpu", False), frame_photos(photographed(), 5000, 14)
    windows, read = np.array([[0, 1, 2], [1, 2, 3], [0, 3, 4]]), []
    (alone,) = network.predict(framings, windows[2:])
    image = type(framings[0]).image
    monkeypatch.setattr(type(framings[0]), "image", lambda framing: read.append(framing) or image(framing))
    outputs = list(network.predict(framings, windows))
    assert len(read) == 5
    np.testing.assert_allclose(outputs[2].world_from_camera, alone.world_from_camera, rtol=0.02, atol=0.02)


@pytest.mark.parametrize("prior", ["camera", "world_from_camera", "depth_file"])
def test_each_prior_reaches_the_network(model, prior, tmp_path):
    network, photos = predictor.NetworkPredictor(str(model), "cpu", False), photographed()
    np.save(tmp_path / "depth.npy", WORLD.render(WIDE, POSES[0])[1])
    values = {"camera": [WIDE] * 2, "world_from_camera": POSES[:2], "depth_file": [tmp_path / "depth.npy"] * 2}[prior]
    told = [replace(photo, **{prior: value}) for photo, value in zip(photos, values, strict=False)] + photos[2:]
    (plain,), (guided,) = (network.predict(frame_photos(some, 5000, 14), np.arange(5)[None]) for some in (photos, told))
    assert np.abs(plain.world_from_camera - guided.world_from_camera).max() > 1e-4


def test_windows_have_a_default_size_and_one_too_large_is_refused(model, monkeypatch):
    network = predictor.NetworkPredictor(str(model), "cpu", False)
    monkeypatch.setattr("equiview.pi3.memory.views_that_fit", lambda *_: 100)
    assert [network.window(*case) for case in [(9, None), (500, None), (500, 40), (90, 200)]] == [9, 16, 40, 90]
    with pytest.raises(InputError, match="130 views at a time are more than the 100"):
        network.window(500, 130)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 8}, "--window applies only to a network"),
        ({"refine": False}, "--no-refine applies only to a network"),
        ({"window": 3, "model": "pi3"}, "4 or more, and 3 is out of range"),
    ],
)
def test_options_that_cannot_apply_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        equiview.reconstruct("nowhere", **options)
