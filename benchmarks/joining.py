"""Windows, joining and refinement. Run it from the checkout: all parts but `operations` use the tests' stand-in.

    python benchmarks/joining.py sets PHOTO_SET... [--model PATH]    # needs truth with depth, unless given a model
    python benchmarks/joining.py scenes --model PATH                 # generated, of the kind that `small` learns from
    python benchmarks/joining.py walk                                # rooms with blank corridors between them
    python benchmarks/joining.py loop --views 250 1000 [--refine]
    python benchmarks/joining.py operations --views 128

The stand-in is the truth, spoiled at random, so its figures are simulated. Each is the mean over `--seeds` spoilings.
"""

import argparse
import logging
import resource
import sys
import time
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

import equiview
from equiview import joining, synthetic
from equiview.datasets import open_sequences
from equiview.evaluation import auc, pair_errors, trajectory_errors
from equiview.matching.graph import MatchGraph
from equiview.pipeline.neural.framing import frame_photos
from equiview.pipeline.neural.passes import run_windows
from equiview.sfm.pictures import Pictures

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.pipeline import walks
from tests.pipeline.stand_in import StandIn, Truth, reconstruct


def scores(run, photos, truth):
    """Views placed and confirmed, and AUC at 1° and 30°."""
    try:
        scene = run(photos, sparse=True)
    except equiview.ReconstructionError:
        return np.zeros(4)
    found = {view.photo.name: view.world_from_camera for view in scene.views}
    poses = np.array([found.get(photo.name, np.full((4, 4), np.nan)) for photo in photos])
    errors = pair_errors(poses, np.array([truth[photo.name].world_from_camera for photo in photos]), strict=True).worst
    curves = [auc(errors, limit, strict=True) for limit in (1, 30)]
    return np.array([len(found), sum(bool(row.confirmed) for row in scene.report.photos), *curves])


def compare(name, photos, truth, options):
    networks = [partial(reconstruct, StandIn(truth, seed=seed)) for seed in range(options.seeds)]
    networks = [partial(equiview.reconstruct, model=options.model)] if options.model else networks
    routes = {"geometric": [equiview.reconstruct], "network alone": [partial(run, refine=False) for run in networks]}
    for route, runs in (routes | {"refined": networks}).items():
        table = np.array([scores(run, photos, truth) for run in runs])
        cells = " | ".join(f"{mean:.1f} ({least:.1f})" for mean, least in zip(table.mean(0), table.min(0), strict=True))
        print(f"| {name} | {len(photos)} | {route} | {cells} |", flush=True)


def sets(options):
    print("| Set | Photos | Route | Placed (least) | Confirmed | AUC@1° | AUC@30° |")
    for folder in options.sets:
        frames = open_sequences(folder)[0].frames
        truth = {frame.photo.name: Truth(frame.camera, frame.world_from_camera, frame.depth) for frame in frames}
        compare(folder.name, [frame.photo for frame in frames], truth, options)


def scenes(options):
    for seed in range(options.seeds):
        shoot = synthetic.random_shoot(np.random.default_rng(seed), 8, 448, 336)
        compare(f"Generated {seed}", *walks.photographed(shoot.world, shoot.world_from_camera, shoot.camera), options)


def walk(options):
    compare("Three rooms", *walks.photographed(*walks.rooms()), options)


def loop(options):
    for count in options.views:
        photos, truth = walks.photographed(*walks.loop(count))
        pictures = Pictures(photos)
        graph = MatchGraph(pictures.features)
        windows, home = joining.choose_windows(joining.likeness_of(pictures, graph), 16)
        true = np.array([truth[photo.name].world_from_camera for photo in pictures.views])
        for seed in range(options.seeds):
            network = StandIn(truth, pixels=64 * 48, seed=seed)
            _, cameras, maps = run_windows(network, frame_photos(pictures.views, network.pixels, 2), windows, home)
            start = time.perf_counter()
            scaffold = joining.join(maps, home)
            seconds = time.perf_counter() - start
            paths = {"chained": walks.chained(maps), "joined": scaffold.own.pose}
            if options.refine and not seed:
                placement = joining.refine(pictures, graph, scaffold, cameras).placement
                paths["refined"] = placement.world_from_camera[pictures.photo_of_view]
            errors = ", ".join(f"{way} {trajectory_errors(path, true)['ate']:.3f} m" for way, path in paths.items())
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
            print(f"{count} views, {len(windows)} windows: {errors}; joined in {seconds:.1f} s; {peak:.2f} GB")


def operations(options):
    """Counted by PyTorch on tensors that have shapes but no values, at 378×672."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from equiview import pi3

    with torch.device("meta"):
        network = pi3.Network(pi3.PRESETS["pi3"])

    def count(function, *shape):
        no_values = mock.patch("equiview.pi3.heads.nearest_rotations", lambda matrices: matrices)
        with FlopCounterMode(display=False) as counter, no_values, mock.patch("torch.autocast"):
            function(torch.empty(shape, device="meta", requires_grad=True))
        return counter.get_total_flops() / 1e12

    encoding, window = count(network.encode, 1, 1, 3, 378, 672), count(network.decode, 1, 16, 27, 48, 1024)
    for views in options.views:
        whole = views * encoding + count(network.decode, 1, views, 27, 48, 1024)
        windowed = views * encoding + len(joining.choose_windows(np.ones((views, views)), 16)[0]) * window
        print(f"{views} views: one pass {whole:.0f} TFLOP, in windows {windowed:.0f}: {whole / windowed:.2f}× fewer")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parts = {part.__name__: part for part in (sets, scenes, walk, loop, operations)}
    parser.add_argument("part", choices=parts)
    parser.add_argument("sets", nargs="*", type=Path)
    parser.add_argument("--model", help="a checkpoint, in place of the stand-in")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--views", nargs="+", type=int, default=[128])
    parser.add_argument("--refine", action="store_true")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    parts[arguments.part](arguments)
