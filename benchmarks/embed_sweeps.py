"""The experiments of the 3DMPE paper, for its method and ours.

    python benchmarks/embed_sweeps.py MESH_OR_FOLDER... -o OUT [--only SWEEP...] [--seeds N]

Each sweep leaves OUT/SWEEP.json. One plot per score is then drawn from all the sweeps that OUT holds.
"""

import argparse
import json
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from embed_simulation import Setting, load_meshes, scores, simulate
from matplotlib.figure import Figure

import equiview
from equiview.embedding import PaperMethod

BASE = Setting(points=256)
SWEEPS = {  # Each has an axis label, its values, and the setting for a value.
    "points": ("Points", [128, 256, 512, 1024, 2048], lambda n: replace(BASE, points=n)),
    "views": ("Views, hidden by ray casting", range(2, 9), lambda k: replace(BASE, views=k, seen_in=None)),
    "seen-in": ("Views per point, of 8", range(1, 9), lambda m: replace(BASE, views=8, seen_in=m)),
    "band": ("Band, degrees", [10, 30, 60, 90, 135, 180], lambda degrees: replace(BASE, band=degrees)),
    "noise-share": ("Distance noise: q (p = 0.05)", [0.05, 0.1, 0.2, 0.4, 0.7, 1], lambda q: replace(BASE, noisy=q)),
    "noise-size": (
        "Distance noise: p (q = 0.2)",
        [0.01, 0.05, 0.1, 0.2],
        lambda p: replace(BASE, noisy=0.2, variance=p),
    ),
    "swap-share": ("Matching noise: q (p = 0.1)", [0.05, 0.1, 0.2, 0.4, 0.6], lambda q: replace(BASE, swapped=q)),
    "swap-reach": ("Matching noise: p (q = 0.2)", [0.05, 0.1, 0.3, 1], lambda p: replace(BASE, swapped=0.2, reach=p)),
}
METHODS = {  # The method, whether it gets the projections, and its line.
    "ours": ("robust", False, "C0o-"),
    "paper": ("paper", False, "C1s-"),
    "paper, fixed projections": ("paper", True, "C2^--"),
    "paper, random start": (PaperMethod(start="random"), False, "C3v--"),
    "MDS baseline": ("mds", False, "C7.:"),
}
ONLY_THE_MAIN_TWO = {"points"}  # The others would take most of the time here, and show nothing new.
SCORES = {"roa": "ROA", "chamfer": "Chamfer × 100", "emd": "EMD × 100", "seconds": "CPU seconds", "placed": "Placed"}
FLOOR = 1e-9


def run(sweep: str, meshes: list, seeds: int) -> list[dict]:
    _, values, setting = SWEEPS[sweep]
    rows, names = [], list(METHODS)[: 2 if sweep in ONLY_THE_MAIN_TWO else None]
    for value, (seed, (mesh, _)) in product(values, enumerate(product(meshes, range(seeds)))):
        case = simulate(mesh, replace(setting(value), known=True), seed)
        for name in names:
            method, known, _ = METHODS[name]
            row, start = {"value": value, "method": name}, time.process_time()
            try:
                shape = equiview.embed(case.distances, case.visible, case.projections if known else None, method=method)
                row |= {"seconds": time.process_time() - start, **scores(shape.points, case.truth)}
            except equiview.ReconstructionError:
                row |= {"placed": 0.0}
            rows.append(row)
    return rows


def median(rows: list[dict], method: str, value: float, score: str) -> float:
    """Over meshes and seeds. NaN where most runs were refused."""
    found = [row.get(score, np.inf) for row in rows if (row["method"], row["value"]) == (method, value)]
    return float(np.nan_to_num(np.median(found), posinf=np.nan)) if found else np.nan


def plot(results: dict[str, list[dict]], score: str, path: Path) -> None:
    figure, lines = Figure(figsize=(11, 5.4), layout="constrained"), {}
    for axes, (sweep, rows) in zip(figure.subplots(2, 4, sharey=True).flat, results.items(), strict=False):
        label, values, _ = SWEEPS[sweep]
        for name, (*_, style) in METHODS.items():
            medians = np.maximum([median(rows, name, value, score) for value in values], FLOOR)
            (lines[name],) = axes.plot(values, medians, style, markersize=4, linewidth=1.2)
        axes.set(xlabel=label, yscale="linear" if score == "placed" else "log")
        axes.grid(alpha=0.25)
    figure.supylabel(f"{SCORES[score]}, median" + f" (cut off at {FLOOR:g})" * (score in ("roa", "chamfer", "emd")))
    figure.legend(lines.values(), lines.keys(), loc="outside upper center", ncols=len(lines), frameon=False)
    figure.savefig(path, dpi=85)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("meshes", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--only", nargs="*", choices=SWEEPS, default=list(SWEEPS))
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    meshes, files = load_meshes(options.meshes), {sweep: options.output / f"{sweep}.json" for sweep in SWEEPS}
    for sweep in options.only:
        rows = run(sweep, meshes, options.seeds)
        files[sweep].write_text(json.dumps(rows))
        label, values, _ = SWEEPS[sweep]
        print(f"\nMedian ROA by {label}\n{'':26}" + "".join(f"{value:>9}" for value in values))
        for name in METHODS:
            print(f"{name:26}" + "".join(f"{median(rows, name, value, 'roa'):9.1e}" for value in values))
    results = {sweep: json.loads(file.read_text()) for sweep, file in files.items() if file.exists()}
    for score in SCORES:
        plot(results, score, options.output / f"{score}.png")


if __name__ == "__main__":
    main()
