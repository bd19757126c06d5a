"""Once the cameras are roughly known: measure every track again in the pixels, and follow it into more views."""

from dataclasses import dataclass

import numpy as np

from equiview.arrays import Bools, Floats, Ints
from equiview.geometry import unit
from equiview.matching.patches import RADIUS, Album, Searches, find_patches
from equiview.mpe import Estimate
from equiview.mpe.pinhole import Pinhole, lens_block, pose_blocks
from equiview.parallel import thread_map
from equiview.sfm.model import Model
from equiview.tracks import Tracks, group_rows, sum_rows

_NEIGHBOURS = 32  # Views in which a view's points are looked for.
_EXTRA = 6  # Views that a track may gain.
_WIDEST = np.radians(40)  # Between the rays of a patch's own view and of one that it gains.
_LEAST_NOISE = 0.15  # Pixels. Interpolation and the lens model's own errors set this floor.
_NOISE_PER_DEVIATION = 4.0


def sharpened_tracks(model: Model, album: Album, pictures: Ints) -> Tracks:
    """The model's tracks, as patches find them in `album[pictures[view]]`. Where a patch fails, the keypoint stays."""
    seen = model.tracks[model.used]
    sizes = np.array([(lens.camera.width, lens.camera.height) for lens in model.lenses])
    poses = np.where(model.placed[:, None, None], model.world_from_camera, np.eye(4))
    estimate = Estimate(
        np.vstack([pose_blocks(poses), [lens_block(lens.camera) for lens in model.lenses]]), model.points
    )
    frames = _Frames(
        estimate, model.tangential, poses[:, :3, 3], album.layout[pictures, 1:], album.layout[pictures, 1:] / sizes
    )

    shared = seen.shared_points(model.view_count).toarray().astype(np.float32)
    shared += 1e-9 * (shared @ (shared > 0))  # Then the neighbours' neighbours.
    rows, starts = group_rows(_central_views(model, seen)[seen.point], model.view_count)

    def of_view(view: int) -> Tracks:
        neighbours = np.argsort(-shared[view], kind="stable")[:_NEIGHBOURS]
        own = seen[rows[starts[view] : starts[view + 1]]]
        return _follow(view, own, neighbours[shared[view, neighbours] > 0], frames, album, pictures)

    tracks = Tracks.stacked(thread_map(of_view, np.flatnonzero(np.diff(starts)).tolist(), "Sharpening tracks"))
    return tracks[np.argsort(tracks.point, kind="stable")]


@dataclass(frozen=True, eq=False)
class _Frames:
    """The model, as seen in the album's pictures."""

    estimate: Estimate  # A pose block for each view, then a lens block for each.
    tangential: Floats
    centres: Floats
    sizes: Ints
    zoom: Floats  # (views, 2) picture pixels per photo pixel

    def project(self, view: Ints, point: Ints) -> tuple[Floats, Floats]:
        """Positions (M, 2), and their derivatives by the points (M, 2, 3)."""
        count = len(self.centres)
        pinhole = Pinhole(
            Tracks(view, point, np.zeros((len(view), 2))), count + np.arange(count), tangential=self.tangential
        )
        xy, by_point, _ = pinhole.linearize(self.estimate, np.arange(len(view)))
        return xy * self.zoom[view], by_point * self.zoom[view, :, None]


def _central_views(model: Model, seen: Tracks) -> Ints:
    """For each point, the view whose look at it differs least from the others', in direction and in magnification."""
    offsets = model.points[seen.point] - model.world_from_camera[seen.view, :3, 3]
    focals = np.array([lens.camera.fx for lens in model.lenses])
    looks = np.column_stack([unit(offsets), 0.5 * np.log(np.linalg.norm(offsets, axis=1) / focals[seen.view])])
    means = sum_rows(seen.point, looks, len(model.points))[seen.point]
    oddness = np.linalg.norm(looks - means / model.track_lengths()[seen.point, None], axis=1)
    # Both views of a two-view track are equally odd; rounding must not be what picks one.
    order = np.argsort(-np.round(oddness, 6), kind="stable")
    central = np.zeros(len(model.points), np.int64)
    central[seen.point[order]] = seen.view[order]
    return central


def _follow(source: int, seen: Tracks, neighbours: Ints, frames: _Frames, album: Album, pictures: Ints) -> Tracks:
    """New tracks for the observations `seen`, of points whose patches are cut from the view `source`."""
    home, views = seen[seen.view == source], np.union1d(neighbours, seen.view)
    row_in_seen = np.full((len(home), len(views)), -1)
    row_in_seen[np.searchsorted(home.point, seen.point), np.searchsorted(views, seen.view)] = np.arange(len(seen))

    rays = frames.estimate.points[home.point] - frames.centres[source]
    others = frames.estimate.points[home.point, None] - frames.centres[views]
    cosine = np.einsum("pk,pvk->pv", unit(rays), unit(others))
    patch, column = np.nonzero(((row_in_seen >= 0) | (cosine > np.cos(_WIDEST))) & (views != source))
    order = np.lexsort((-cosine[patch, column], patch))  # Near views first: they learn the slant for the far ones.
    patch, view, row = patch[order], views[column[order]], row_in_seen[patch, column][order]

    home_xy, home_slope = frames.project(home.view, home.point)
    xy, slope = frames.project(view, home.point[patch])
    inside = ((xy > RADIUS) & (xy < frames.sizes[view] - RADIUS)).all(1)
    chosen = (row >= 0) | _evenly(patch, inside & (row < 0), _EXTRA)
    patch, view, row, xy, slope = patch[chosen], view[chosen], row[chosen], xy[chosen], slope[chosen]

    per_pixel = home_slope.swapaxes(1, 2) @ np.linalg.inv(home_slope @ home_slope.swapaxes(1, 2))
    warp, keypoints = slope @ per_pixel[patch], home.xy * frames.zoom[source]
    centres = np.floor(keypoints) + 0.5  # A patch is cut on whole pixels, so the track moves to the nearest one.
    searches = Searches(
        starts=np.searchsorted(patch, np.arange(len(home) + 1)),
        picture=pictures[view],
        xy=xy + np.einsum("mij,mj->mi", warp, (centres - home_xy)[patch]),
        warp=warp,
        epipolar=np.einsum("mij,mj->mi", slope, rays[patch]),
        required=row >= 0,
    )
    focal = frames.estimate.blocks[len(frames.centres) + source, 0] * frames.zoom[source, 0]
    found_xy, variance = find_patches(album, pictures[source], centres.astype(np.int64), searches, 1 / focal)

    weight = frames.zoom[view, 0] ** 2 / (_LEAST_NOISE**2 + _NOISE_PER_DEVIATION**2 * variance)
    found = weight > np.where(row >= 0, seen.weight[row], home.weight[patch]) / 4
    keypoint_xy = seen.xy[row] + np.einsum("mij,mj->mi", warp, (centres - keypoints)[patch]) / frames.zoom[view]
    xy = np.where(found[:, None], found_xy / frames.zoom[view], keypoint_xy)
    weight = np.where(found, weight, seen.weight[row] / 4)
    home_weight = home.weight / 4
    np.maximum.at(home_weight, patch[found], weight[found])
    kept = found | (row >= 0)
    return Tracks(
        np.concatenate([home.view, view[kept]]),
        np.concatenate([home.point, home.point[patch[kept]]]),
        np.concatenate([centres / frames.zoom[source], xy[kept]]),
        np.concatenate([home_weight, weight[kept]]),
    )


def _evenly(group: Ints, eligible: Bools, most: int) -> Bools:
    """At most `most` eligible rows of each group, evenly spaced among them. `group` is sorted."""
    rows = np.flatnonzero(eligible)
    rank, size = np.arange(len(rows)) - np.searchsorted(group[rows], group[rows]), np.bincount(group[rows])[group[rows]]
    chosen = np.zeros(len(group), bool)
    chosen[rows] = (rank + 1) * most // size > rank * most // size
    return chosen
