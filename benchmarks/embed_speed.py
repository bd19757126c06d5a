"""The time and accuracy of `embed`, once its kernels are compiled.

python benchmarks/embed_speed.py cases MESH_OR_FOLDER...   nine kinds of distances, beside the paper's method
python benchmarks/embed_speed.py scale POINTS...           noisy tracks: 20 views, 4 for each point
python benchmarks/embed_speed.py files FILE...             track tables, COLMAP models and the like
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
from embed_simulation import Setting, aligned, load_meshes, simulate
from scipy.spatial.transform import Rotation
from scipy.stats import gmean

import equiview

CASES = {
    "turntable": Setting(band=180),
    "three-views-each": Setting(seen_in=3),
    "large": Setting(points=1024, views=8, seen_in=3),
    "self-occluded": Setting(views=10, seen_in=None),
    "narrow-band": Setting(band=30),
    "known-projections": Setting(seen_in=3, known=True),
    "distance-noise": Setting(noisy=0.4),
    "matching-noise": Setting(swapped=0.3),
    "gross-outliers": Setting(views=10, seen_in=6, wrong=0.1),
}


def timed(*arguments, **options) -> tuple[equiview.Shape, float]:
    start = time.perf_counter()
    return equiview.embed(*arguments, **options), time.perf_counter() - start


def errors(shape: equiview.Shape, truth: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.subtract(*aligned(shape.points, truth)), axis=1)


def cases(paths: list[str]) -> None:
    meshes, times = load_meshes([Path(path) for path in paths]), {"robust": [], "paper": []}
    print("Medians over the meshes: milliseconds and RMS error, for our method and then the paper's")
    for name, setting in CASES.items():
        simulations, line = [simulate(mesh, setting, seed) for seed, mesh in enumerate(meshes)], f"{name:18}"
        equiview.embed(*simulations[0].arguments())
        for method, medians in times.items():
            runs = [(*timed(*each.arguments(), method=method), each.truth) for each in simulations]
            medians.append(1000 * np.median([seconds for _, seconds, _ in runs]))
            rms = np.median([np.sqrt(np.mean(errors(shape, truth) ** 2)) for shape, _, truth in runs])
            line += f"{medians[-1]:9.0f}{rms:9.1e}"
        print(line)
    print(f"{'geometric mean':18}" + "".join(f"{gmean(medians):9.0f}{'':9}" for medians in times.values()))


def scale(counts: list[str]) -> None:
    for count in (20_000, *map(int, counts)):  # The first warms up.
        rng = np.random.default_rng(0)
        truth, rows = rng.uniform(-0.5, 0.5, (count, 3)), Rotation.random(20, rng).as_matrix()[:, :2]
        view = rng.permuted(np.tile(np.arange(20, dtype=np.int8), (count, 1)), axis=1)[:, :4].ravel()
        point = np.repeat(np.arange(count), 4)
        xy = np.einsum("nij,nj->ni", rows[view], truth[point]) + rng.normal(0, 1e-3, (len(view), 2))
        shape, seconds = timed(equiview.Tracks(view, point, xy))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
        error = np.median(errors(shape, truth))
        print(f"{count:>10,} points: {seconds:5.2f} s, peak {peak:.2f} GB, median error {error:.1e}, {shape}")


def files(paths: list[str]) -> None:
    for path in paths[:1] + paths:  # The first warms up.
        shape, seconds = timed(path)
        kept = shape.kept / shape.observations
        print(f"{Path(path).name:24}{seconds:5.1f} s, kept {kept:.1%}, median error {shape.error:.2f}, {shape}")


if __name__ == "__main__":
    commands = {"cases": cases, "scale": scale, "files": files}
    if len(sys.argv) < 3 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](sys.argv[2:])
