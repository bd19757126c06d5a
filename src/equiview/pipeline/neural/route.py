"""From photos to placed views with depth: windows, the network, the join, and refinement."""

from dataclasses import replace

import numpy as np

from equiview import joining
from equiview.capture import Capture
from equiview.matching.graph import MatchGraph
from equiview.parallel import blas_threads
from equiview.pipeline.assemble import build_scene
from equiview.pipeline.neural.assemble import with_maps
from equiview.pipeline.neural.framing import frame_photos
from equiview.pipeline.neural.passes import Predictor, run_windows
from equiview.progress import stage
from equiview.scene import Scale, Scene
from equiview.sfm.pictures import Pictures


def place_with(predictor: Predictor, capture: Capture, window: int | None, refine: bool) -> Scene:
    """A scene whose views carry the network's depth, at its size; or none, where the photos have overruled it."""
    size = predictor.window(len(capture.photos), window)
    with blas_threads(1):
        pictures = Pictures(capture.photos)
        count = len(pictures.views)
        graph = MatchGraph(pictures.features) if refine or count > size else None
        likeness = joining.likeness_of(pictures, graph) if graph else np.ones((count, count))
        windows, home = joining.choose_windows(likeness, size)

    framings = frame_photos(pictures.views, predictor.pixels, predictor.patch)
    view_maps, cameras, maps = run_windows(predictor, framings, windows, home)

    with blas_threads(1):
        if graph and refine and sum(view_map.focal is None for view_map in view_maps) >= count / 2:
            placed = joining.without_network(pictures, graph, "the network's points fit no camera")
        else:
            with stage("Joining windows"):
                scaffold = joining.join(maps, home)
            if graph and refine:
                placed = joining.refine(pictures, graph, scaffold, cameras)
            else:
                placed = joining.as_joined(pictures, scaffold, cameras)

    scene = build_scene(capture, placed.placement)
    names = [sorted(pictures.views[view].name for view in members) for members in windows]
    report = replace(scene.report, route=predictor.name, windows=names)
    if placed.depths is None:
        return replace(scene, report=report)
    scale = Scale("network", "metres, roughly, as the network estimates them") if predictor.metric else Scale()
    units = np.median(placed.depths / maps.in_windows(home).depth, axis=1)
    in_world = [replace(each, depth=each.depth * np.float32(unit)) for each, unit in zip(view_maps, units, strict=True)]
    view_of = pictures.view_of_photo[placed.placement.placed]
    return with_maps(replace(scene, report=replace(report, scale=scale)), in_world, view_of)
