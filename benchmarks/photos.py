"""Speed, memory and accuracy of `equiview reconstruct --sparse`, beside COLMAP in the same run.

    python benchmarks/photos.py TOOLS PHOTO_SET... [--no-peer] [--first-run] [--shuffled]

A PHOTO_SET holds `images/` and `truth.npz`. TOOLS holds `run_colmap.py IMAGES OUT --mapper both`, which prints the
seconds of COLMAP's stages as JSON, and `score.py RESULT PHOTO_SET`, which prints a result's scores as JSON.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np

import equiview

MAPPERS = ("global", "incremental")


def reconstruct(images, result, **environment):
    """The seconds and peak gigabytes of the whole process."""
    command = [sys.executable, "-m", "equiview", "reconstruct", images, "-o", result, "--sparse", "--overwrite"]
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen(command, stdout=quiet, stderr=quiet, env=os.environ | environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"equiview failed on {images}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def tool(script, *arguments):
    return json.loads(subprocess.run([sys.executable, script, *arguments], capture_output=True, check=True).stdout)


def cells(scores):
    return f"{scores['registered']} | {scores['auc@1']:.1f} | {scores['auc@5']:.1f}"


def compare(tools, photo_sets, with_peer, work):
    print("| Set | Photos | Placed | AUC@1° | AUC@5° | Seconds | GB |", end="")
    print(" COLMAP placed | AUC@1° | AUC@5° | Seconds | Speed-up |" if with_peer else "")
    gains = []
    for photo_set in photo_sets:
        seconds, gigabytes = reconstruct(photo_set / "images", work / "ours")
        ours = tool(tools / "score.py", work / "ours", photo_set)
        row = f"| {photo_set.name} | {ours['views']} | {cells(ours)} | {seconds:.1f} | {gigabytes:.2f} |"
        if with_peer:
            stages = tool(tools / "run_colmap.py", photo_set / "images", work / photo_set.name, "--mapper", "both")
            mapped = [tool(tools / "score.py", work / photo_set.name / mapper, photo_set) for mapper in MAPPERS]
            best = {key: max(scores[key] for scores in mapped) for key in ("registered", "auc@1", "auc@5")}
            theirs = stages["features"] + stages["matching"] + min(stages[mapper] for mapper in MAPPERS)
            row += f" {cells(best)} | {theirs:.1f} | {theirs / seconds:.1f}× |"
            gains += [theirs / seconds] if theirs >= 10 else []
        print(row, flush=True)
    if gains:
        print(
            f"\nWhere COLMAP needs 10 s or more: {geometric_mean(gains):.1f}× (geometric mean), least {min(gains):.1f}×"
        )


def first_run(images, work):
    cold, warm = (reconstruct(images, work / "ours", NUMBA_CACHE_DIR=str(work / "cache"))[0] for _ in range(2))
    print(f"The first run takes {cold - warm:.1f} s more than the second.")


def shuffled(images, work):
    files = sorted(images.iterdir())
    order = np.random.default_rng(0).permutation(len(files))
    copies = [shutil.copy(files[index], work / f"{new:04}{files[index].suffix}") for new, index in enumerate(order)]
    plain, mixed = (equiview.reconstruct(inputs, sparse=True).world_from_camera for inputs in (files, copies))
    print(f"Shuffling and renaming changes the poses by at most {np.abs(plain[order] - mixed).max():.0e}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tools", type=Path)
    parser.add_argument("photo_sets", nargs="+", type=Path)
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--first-run", action="store_true", help="also time compiling, on the first set")
    parser.add_argument("--shuffled", action="store_true", help="also shuffle and rename the first set")
    options = parser.parse_args()
    first = options.photo_sets[0] / "images"
    with TemporaryDirectory() as folder:
        reconstruct(first, Path(folder) / "ours")  # Compiles the kernels, if need be.
        compare(options.tools, options.photo_sets, not options.no_peer, Path(folder))
        if options.first_run:
            first_run(first, Path(folder))
        if options.shuffled:
            shuffled(first, Path(folder))
