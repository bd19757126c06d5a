"""Two starts for the solver: the network's poses, or the photos' own with the network's between them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from equiview.arrays import Floats, Ints
from equiview.errors import ReconstructionError
from equiview.geometry import Camera, invert_poses, transform_points
from equiview.joining.guidance import is_foreseen
from equiview.joining.join import aligned
from equiview.joining.trust import believed_windows, explains, photo_groups
from equiview.matching.linking import FIRM, Pair, link
from equiview.sfm import verdict
from equiview.sfm.adjustment import adjust
from equiview.sfm.lenses import GUESSED, Lens
from equiview.sfm.mapping import PER_VIEW, agreeing_matches, map_views, tighten
from equiview.sfm.maps import Maps, cells_at
from equiview.sfm.model import FITS, Model
from equiview.sfm.scaffold import Scaffold
from equiview.tracks import Tracks

_FIRST_MISS = np.radians(7)  # The most by which a ray may miss its point before anything is adjusted.
_PHOTO_TRUST = 100.0
_FOCAL_DOUBT = 0.08


def on_scaffold(scaffold: Scaffold, lenses: list[Lens], tracks: Tracks) -> Model:
    return replace(Model.unplaced(lenses, tracks), world_from_camera=scaffold.own.pose, scaffold=scaffold)


def rough_model(scaffold: Scaffold, table: Model, cameras: list[Camera], pairs: Sequence[Pair]) -> Model | None:
    """Start from the network, with its `cameras`, unless the matches object. None if they discredit it altogether.

    `table` has the lenses as the files tell them, and as its tracks the keypoints that `pairs` refer to.
    """
    keypoints, places, believed = table.tracks, table.places(), scaffold.windows
    lenses = [_as_the_network_sees(lens, camera) for lens, camera in zip(table.lenses, cameras, strict=True)]
    if all(is_foreseen(pair, places, scaffold.own) for pair in pairs if len(pair.inliers) >= FIRM):
        model = _from_scaffold(scaffold, lenses, keypoints, pairs)
        believed = believed_windows(scaffold.windows, model.world_from_camera, photo_groups(model))
        if len(believed) == len(scaffold.windows) and explains(model, keypoints, pairs):
            return model

    if groups := list(_map_groups(table.lenses, keypoints, pairs)):
        believed = believed_windows(scaffold.windows, *_side_by_side(groups, table.view_count))
    if not len(believed) or not len((scaffold := _around_groups(believed, scaffold.own, groups)).windows):
        return None
    return _from_scaffold(scaffold, _calibrated(lenses, groups), keypoints, pairs)


def _as_the_network_sees(lens: Lens, camera: Camera) -> Lens:
    if lens.doubt != GUESSED:
        return lens
    return replace(lens.with_focal(camera.fx), optics=(lens.optics, camera.fx), doubt=_FOCAL_DOUBT)


def _from_scaffold(scaffold: Scaffold, lenses: list[Lens], keypoints: Tracks, pairs: Sequence[Pair]) -> Model:
    """Adjust from the scaffold's poses and depth until the tracks fit."""
    model = on_scaffold(scaffold, lenses, link(keypoints, [pair.inliers for pair in pairs])).lifted(_FIRST_MISS)
    model = tighten(adjust(model, 8, PER_VIEW, 1e-2).triangulated(10 * FITS))
    return model.triangulated(2 * FITS, link(keypoints, agreeing_matches(model, keypoints, pairs)))


def _map_groups(lenses: list[Lens], keypoints: Tracks, pairs: Sequence[Pair]) -> Iterator[Model]:
    """A model of each group of views that the photos can place with no network, the largest first."""
    while any(len(pair.inliers) >= FIRM for pair in pairs):
        model = map_views(lenses, keypoints, pairs)
        if not model.used.any():
            return
        try:
            verdict.check(model, keypoints, pairs)
        except ReconstructionError:
            pass  # A camera that only turned has false depths, which the network's are to replace.
        else:
            yield model
        placed = model.placed
        pairs = [pair for pair in pairs if not (placed[pair.first] or placed[pair.second])]


def _side_by_side(groups: list[Model], count: int) -> tuple[Floats, Ints]:
    """Every view's pose in its own group's frame, and that group's number; -1 for none."""
    poses, labels = np.full((count, 4, 4), np.nan), np.full(count, -1)
    for number, group in enumerate(groups):
        poses[group.placed], labels[group.placed] = group.world_from_camera[group.placed], number
    return poses, labels


def _around_groups(windows: Maps, own: Maps, groups: list[Model]) -> Scaffold:
    """The windows, joined with each group as one more window, which wins wherever they differ."""
    first = int(windows.window.max()) + 1
    parts = [_as_window(group, own, first + number) for number, group in enumerate(groups)]
    scaffold = aligned(Maps.stacked([windows, *parts]), own)
    return replace(scaffold, windows=scaffold.windows[scaffold.windows.window < first])


def _calibrated(lenses: list[Lens], groups: list[Model]) -> list[Lens]:
    """Each view's lens as the largest group that has it found it, and else as in `lenses`."""
    found = list(lenses)
    for group in reversed(groups):
        known = {group.lenses[view].optics for view in np.flatnonzero(group.placed)}
        found = [new if new.optics in known else old for new, old in zip(group.lenses, found, strict=True)]
    return found


def _as_window(group: Model, own: Maps, number: int) -> Maps:
    """The group's poses, with the network's depth maps in its unit."""
    seen, views = group.tracks[group.used], np.flatnonzero(group.placed)
    depth = transform_points(invert_poses(group.world_from_camera)[seen.view], group.points[seen.point])[:, 2]
    ratios = depth / own.depth[seen.view, cells_at(group.places()[group.used])]
    scales = np.array([np.median(ratios[seen.view == view]) for view in views])
    maps = replace(own[views], pose=group.world_from_camera[views], depth=scales[:, None] * own.depth[views])
    return replace(maps, window=np.full(len(views), number), trust=np.full(len(views), _PHOTO_TRUST))
