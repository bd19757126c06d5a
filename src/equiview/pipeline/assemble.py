"""From what a route found out about the photos to a scene of ideal views, still in the route's own frame."""

from dataclasses import replace

import numpy as np

from equiview.arrays import Floats, Pixels
from equiview.capture import Capture, Photo
from equiview.errors import some_of
from equiview.parallel import thread_map
from equiview.placement import Placement
from equiview.scene import PhotoReport, Report, Scene, SparsePoints, View
from equiview.scene.names import export_names
from equiview.scene.undistort import ideal_camera
from equiview.tracks import Tracks, group_rows

_COLOR_SIDE = 400  # Colours are read at the coarsest JPEG scale that is at least this long.


def build_scene(capture: Capture, placement: Placement) -> Scene:
    """The placed photos as undistorted views, the sparse points as the cloud, and the report."""
    photos, placed = capture.photos, np.flatnonzero(placement.placed)
    names = export_names([photo.name for photo in photos])
    ideal = {lens: ideal_camera(lens) for lens in {placement.cameras[index] for index in placed}}
    views = []
    for index in placed:
        lens, pose = placement.cameras[index], placement.world_from_camera[index]
        views.append(View(names[index], ideal[lens], pose, photo=photos[index], lens=lens))
    tracks = placement.tracks[placement.placed[placement.tracks.view]]
    tracks = Tracks(np.searchsorted(placed, tracks.view), tracks.point, tracks.xy, tracks.weight)
    sparse = _sparse_points(views, placement.points, tracks)
    return Scene(views, sparse.points, sparse.colors, sparse=sparse, report=_report(capture, placement, views, sparse))


def _sparse_points(views: list[View], points: Floats, tracks: Tracks) -> SparsePoints:
    """Move observations into the views' pixels, and keep the points that two views still see."""
    rows, starts = group_rows(tracks.view, len(views))
    xy, inside, colors = np.empty_like(tracks.xy), np.empty(len(tracks), bool), np.empty((len(tracks), 3))

    def observe(index: int) -> None:
        view, own = views[index], rows[starts[index] : starts[index + 1]]
        xy[own] = view.camera.project(view.lens.rays(tracks.xy[own]))
        inside[own] = np.all((xy[own] > 0) & (xy[own] < (view.camera.width, view.camera.height)), axis=1)
        colors[own] = _colors_at(view.photo, tracks.xy[own])

    thread_map(observe, range(len(views)), "Colouring points")
    kept = (np.bincount(tracks.point[inside], minlength=len(points)) >= 2) & np.isfinite(points).all(1)
    used = inside & kept[tracks.point]
    point = (np.cumsum(kept) - 1)[tracks.point[used]]
    mean_colors = np.column_stack([np.bincount(point, channel) / np.bincount(point) for channel in colors[used].T])
    moved = Tracks(tracks.view[used], point, xy[used], tracks.weight[used])
    return SparsePoints(points[kept], np.rint(mean_colors).astype(np.uint8), moved)


def _colors_at(photo: Photo, xy: Floats) -> Pixels:
    side = max(photo.width, photo.height)
    image = photo.rgb(side // next((step for step in (8, 4, 2) if side // step >= _COLOR_SIDE), 1))
    size = np.array(image.shape[1::-1])
    x, y = np.clip(xy * size / (photo.width, photo.height), 0, size - 1).astype(int).T
    return image[y, x]


def _report(capture: Capture, placement: Placement, views: list[View], sparse: SparsePoints) -> Report:
    errors = sparse.errors(views)
    counts, sums = (np.bincount(sparse.tracks.view, weights, len(views)) for weights in (None, errors))
    groups = {index: number for number, group in enumerate(placement.other_groups, 1) for index in group}
    rows = [
        PhotoReport(photo.name, "not placed", placement.reasons.get(index), time=photo.time, group=groups.get(index))
        for index, photo in enumerate(capture.photos)
    ]
    for index, view, count, total in zip(np.flatnonzero(placement.placed), views, counts, sums, strict=True):
        error = float(total / count) if count else None
        row = replace(rows[index], status="placed", name=view.name, lens=view.lens)
        rows[index] = replace(row, points=int(count), error=error, confirmed=bool(placement.confirmed[index]))
    rows += [PhotoReport(name, "skipped", reason) for name, reason in capture.skipped]

    warnings = list(placement.warnings)
    posed = [index for index, photo in enumerate(capture.photos) if photo.world_from_camera is not None]
    if posed and not placement.placed[posed].any():
        warnings.append("no photo with a given pose was placed, so the result is not in the given frame")
    if cropped := [v.name for v in views if v.camera.width * v.camera.height < 0.75 * v.lens.width * v.lens.height]:
        warnings.append(f"centring the principal point crops over a quarter of {some_of(cropped)}")
    return Report(photos=rows, error=float(errors.mean()) if len(errors) else None, warnings=warnings)
