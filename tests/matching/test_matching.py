import cv2
import numpy as np

from equiview import Tracks, synthetic
from equiview.matching.descriptors import Compressor, match
from equiview.matching.features import detect
from equiview.matching.graph import MatchGraph
from equiview.matching.linking import link
from equiview.matching.patches import Album, Searches, find_patches
from equiview.progress import watching
from tests.sfm.shots import arc, render


def gray(image):
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def features(image, pixels=60_000):
    return detect(gray(image), None, image.shape[1::-1], pixels, 1000)


def test_matches_of_a_turned_photo_land_on_the_same_spots_without_bias():
    image = arc()[0][0]
    first, second = features(image), features(np.ascontiguousarray(image[::-1, ::-1]), 80_000)
    compress = Compressor([first, second])
    a, b = match(first, second, compress(first.descriptors), compress(second.descriptors)).T
    misses = first.xy[a] + second.xy[b] - (400, 300)
    assert len(set(a)) == len(set(b)) == len(a) > 200
    assert np.mean(np.linalg.norm(misses, axis=1) < 2) > 0.95
    assert np.abs(np.median(misses, axis=0)).max() < 0.05


def test_a_ring_is_closed_from_a_few_pairs_per_photo():
    count, stages = 48, []
    found = [features(image) for image in render(synthetic.clutter(0), synthetic.orbit(count))]
    with watching(stages.append):
        pairs = {(pair.first, pair.second) for pair in MatchGraph(found).table()[1]}
    assert {(view, view + 1) for view in range(count - 1)} | {(0, count - 1)} <= pairs
    assert stages[-1].done < 8 * count


def test_no_track_holds_two_keypoints_of_one_view():
    keypoints = Tracks([0, 0, 1, 2, 1, 2], np.arange(6), np.arange(12).reshape(6, 2))
    tracks = link(keypoints, [np.array([[1, 3]]), np.array([[0, 2], [2, 3]])])
    assert tracks.view.tolist() == [0, 1, 2]
    assert tracks.xy[:, 0].tolist() == [0, 4, 6]
    assert tracks.point.tolist() == [0, 0, 0]


def test_patches_are_found_under_slant_and_other_light_but_not_in_other_pictures():
    texture = cv2.GaussianBlur(np.random.default_rng(0).normal(128, 150, (200, 200)), (0, 0), 1.5)
    warp, shift, slant = np.array([[1.1, 0.2], [-0.2, 1.1]]), np.array([-20.3, 8.6]), np.array([[0.15, -0.1], [0, 0]])
    album = Album([(200, 200)] * 3)
    album[0][:], album[2][:] = texture.clip(1, 255), texture.T.clip(1, 255)
    flags = cv2.INTER_LANCZOS4
    album[1][:] = (0.6 * cv2.warpAffine(texture, np.c_[warp + slant, shift], (200, 200), flags=flags) + 40).clip(1, 255)

    centres = np.stack(np.meshgrid(*2 * [np.arange(60, 130, 10)]), -1).reshape(-1, 2)
    true, count = centres @ (warp + slant).T + shift + 0.5, len(centres)
    searches = Searches(
        starts=2 * np.arange(count + 1),
        picture=np.tile([1, 2], count),
        xy=np.repeat(true, 2, axis=0) + np.array([0.8, -0.6]),
        warp=np.tile(warp, (2 * count, 1, 1)),
        epipolar=np.tile([100.0, 0], (2 * count, 1)),
        required=np.ones(2 * count, bool),
    )
    xy, variance = find_patches(album, 0, centres, searches, 1 / 200)
    assert np.isfinite(variance[::2]).all()
    assert np.median(np.linalg.norm(xy[::2] - true, axis=1)) < 0.04
    assert np.isfinite(variance[1::2]).mean() < 0.05
