"""Dense quality, time and memory, beside a baseline of optical flow on the same cameras.

    python benchmarks/dense.py PHOTO_SET... [-o DIR] [--no-baseline]

A PHOTO_SET holds `images/`. With DIR, the results are saved there, to be scored or looked at.
"""

import argparse
import resource
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

import equiview
from equiview.geometry import invert_poses, transform_points
from equiview.parallel import thread_map
from equiview.stereo import DEPTH_PIXELS, densify
from equiview.stereo.frames import Frame
from equiview.stereo.neighbours import survey_views


def flow_baseline(scene):
    """DIS flow to three neighbours, triangulated and kept where two agree to 1%. Nothing is merged."""
    frames = [Frame(view.camera, view.world_from_camera).shrunk(DEPTH_PIXELS) for view in scene.views]
    images = [view.image_at(*frame.size) for view, frame in zip(scene.views, frames, strict=True)]
    grays = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in images]
    surroundings = survey_views(frames, scene.sparse, range(len(frames)))

    def triangulate(index):
        frame, depths = frames[index], []
        pixels = frame.camera.pixel_centres()
        rays = frame.camera.rays(pixels)
        for neighbour in surroundings[index].neighbours(5)[:3]:
            other = frames[neighbour.index]
            flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(
                grays[index], grays[neighbour.index], None
            )
            motion, theirs = (
                invert_poses(other.world_from_camera) @ frame.world_from_camera,
                other.camera.rays(pixels + flow),
            )
            turned = rays @ motion[:3, :3].T
            a, b = turned[..., :2] - theirs[..., :2] * turned[..., 2:], theirs[..., :2] * motion[2, 3] - motion[:2, 3]
            depths.append(np.sum(a * b, axis=-1) / np.sum(a * a, axis=-1))
        depth = np.median(depths, axis=0)
        kept = np.sum(np.abs(depths - depth) < 0.01 * depth, axis=0) >= 2
        return transform_points(frame.world_from_camera, rays[kept] * depth[kept, None]), images[index][kept]

    points, colors = map(np.concatenate, zip(*thread_map(triangulate, range(len(frames))), strict=True))
    return replace(scene, points=points, colors=colors)


def measure(method, sparse, photo_set, output):
    start, cpu_start = time.perf_counter(), time.process_time()
    scene = method(sparse)
    seconds, cpu_seconds, views = time.perf_counter() - start, time.process_time() - cpu_start, len(scene.views)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{photo_set.name}, {method.__name__}: {views} views, {len(scene.points):,} points, ", end="")
    print(f"{seconds / views:.2f} s a view ({cpu_seconds / views:.2f} of CPU), peak so far {peak:.2f} GB", flush=True)
    if output:
        scene.save(output / f"{photo_set.name}-{method.__name__}", overwrite=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photo_sets", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path)
    parser.add_argument("--no-baseline", action="store_true")
    options = parser.parse_args()
    for photo_set in options.photo_sets:
        sparse = equiview.reconstruct(photo_set / "images", sparse=True)
        for method in [densify] if options.no_baseline else [densify, flow_baseline]:
            measure(method, sparse, photo_set, options.output)
