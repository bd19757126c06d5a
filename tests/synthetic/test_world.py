import cv2
import numpy as np
import pytest
import trimesh

from equiview import synthetic
from equiview.geometry import Camera, invert_poses, transform_points

PINHOLE = Camera.centred(320, 240, 300)
DISTORTING = Camera(320, 240, 250, 260, 150, 125, k1=-0.2, k2=0.04, p1=0.002, p2=-0.001)


def surface_points(camera, pose, depth):
    return transform_points(pose, camera.rays(camera.pixel_centres()) * depth[..., None])


@pytest.mark.parametrize("camera", [PINHOLE, DISTORTING])
@pytest.mark.parametrize(
    ("make", "pose"), [(synthetic.diorama, synthetic.orbit(5)[1]), (synthetic.room, synthetic.walk(3)[0])]
)
def test_depth_is_that_of_an_independent_ray_caster(camera, make, pose):
    world = make(1)
    _, depth = world.render(camera, pose)
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(world.triangles))
    rays = camera.rays(camera.pixel_centres()[::4, ::4].reshape(-1, 2)) @ pose[:3, :3].T
    points, ray, _ = mesh.ray.intersects_location(np.tile(pose[:3, 3], (len(rays), 1)), rays, multiple_hits=False)
    expected = np.zeros(len(rays))
    expected[ray] = transform_points(invert_poses(pose), points)[:, 2]
    assert np.mean(np.abs(depth[::4, ::4].ravel() - expected) < 1e-5) > 0.999


def test_a_room_has_no_cracks():
    world = synthetic.room()
    assert all((world.render(PINHOLE, pose)[1] > 0).all() for pose in synthetic.walk(8, pan=300))


def test_a_plane_is_flat_and_looks_the_same_from_two_places():
    world, (first, second) = synthetic.plane(), synthetic.orbit(2, radius=3, elevation=70, arc=40)
    image, depth = world.render(PINHOLE, first)
    points = surface_points(PINHOLE, first, depth)
    assert np.abs(points[..., 2]).max() < 1e-5
    pixels = DISTORTING.project(transform_points(invert_poses(second), points)) - 0.5
    warped = cv2.remap(world.render(DISTORTING, second)[0], pixels.astype(np.float32), None, cv2.INTER_CUBIC)
    assert np.abs(warped.astype(float) - image)[60:180, 80:240].mean() < 4


def test_an_image_is_close_to_a_larger_one_scaled_down():
    world, pose = synthetic.diorama(), synthetic.orbit(1)[0]
    large = world.render(PINHOLE.resized(1280, 960), pose)[0]
    error = cv2.resize(large, (320, 240), interpolation=cv2.INTER_AREA).astype(float) - world.render(PINHOLE, pose)[0]
    assert np.sqrt(np.mean(error**2)) < 8


@pytest.mark.parametrize("make", [synthetic.diorama, synthetic.clutter, synthetic.plane])
def test_a_seed_repeats_its_scene_and_shares_no_features_with_another(make):
    poses = synthetic.orbit(2, arc=20)
    image, again, moved, other = (make(s).render(PINHOLE, poses[p])[0] for s, p in [(0, 0), (0, 0), (0, 1), (1, 0)])
    np.testing.assert_array_equal(image, again)

    def matches(a, b):
        descriptors = [cv2.SIFT_create().detectAndCompute(picture, None)[1] for picture in (a, b)]
        return sum(best.distance < 0.7 * second.distance for best, second in cv2.BFMatcher().knnMatch(*descriptors, 2))

    assert matches(image, moved) > 80
    assert matches(image, other) < 10


def test_a_rooms_texture_can_be_turned_down():
    ceiling = synthetic.look_at((0, 0, 1.5), (0, 0, 3))
    spreads = [synthetic.room(texture=t).render(PINHOLE, ceiling)[0][..., 1].std() for t in (0, 0.2, 1)]
    assert spreads[0] == 0
    assert spreads[1] == pytest.approx(spreads[2] / 5, rel=0.15)


def test_look_at_centres_its_target_with_the_sky_on_top():
    target = np.array([1.0, 2.0, 0.5])
    for roll, side in [(0, -1), (180, 1)]:
        camera_from_world = invert_poses(synthetic.look_at((4, -1, 2), target, roll))
        centre, above = PINHOLE.project(transform_points(camera_from_world, target + np.array([[0, 0, 0], [0, 0, 1]])))
        np.testing.assert_allclose(centre, (160, 120))
        assert np.sign(above[1] - 120) == side
        assert np.linalg.det(camera_from_world) == pytest.approx(1)
