"""How good a run of the preset `small` is on generated scenes that it has never seen.

    python benchmarks/training.py RUN [--picture FILE]

The scenes are neither trained on nor among those that the run's own curve is drawn from.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from equiview.evaluation import accuracy, auc, depth_errors, pair_errors
from equiview.geometry import fit_similarity, make_poses, transform_points
from equiview.pi3 import Prediction, load_network
from equiview.synthetic import random_shoot
from equiview.training.batch import Batch
from equiview.training.feed import Stream
from equiview.training.losses import relative_poses
from equiview.training.sources import generated
from equiview.training.validation import held_out

SCENES, SIZE, SHOWN = range(1000, 1300), (112, 84), 5


def pose_row(found: np.ndarray, true: np.ndarray) -> str:
    errors = [pair_errors(*poses) for poses in zip(found, true, strict=True)]
    signed = [pair_errors(*poses, strict=True).worst for poses in zip(found, true, strict=True)]
    rotation, translation = np.concatenate([(e.rotation, e.translation) for e in errors], 1)
    worst = np.maximum(rotation, translation)
    return (
        f"AUC@30 {auc(worst, 30):.1f}, signed {auc(np.concatenate(signed), 30):.1f}; "
        f"RRA@30 {accuracy(rotation, 30):.1f}, RTA@30 {accuracy(translation, 30):.1f}; "
        f"medians {np.median(rotation):.1f}° and {np.median(translation):.1f}°"
    )


def best_constant(true: np.ndarray, starts: int = 8) -> np.ndarray:
    """The one set of poses with the highest AUC over all scenes (scenes, N, 4, 4), by ascent from some of their own."""
    later, earlier = np.tril_indices(true.shape[1], -1)
    wanted = relative_poses(torch.tensor(true).float())[:, later, earlier]
    first = torch.tensor(true[:starts]).float()
    turns, centres = torch.zeros(*first.shape[:2], 3, requires_grad=True), first[..., :3, 3].clone().requires_grad_()
    optimiser = torch.optim.Adam([turns, centres], 0.03)
    for _ in range(300):
        rotations = first[..., :3, :3] @ torch.matrix_exp(
            torch.linalg.cross(torch.eye(3)[None, None], turns[:, :, None])
        )
        found = relative_poses(torch.cat([rotations, centres[..., None]], -1))[:, None, later, earlier]
        turn = ((found[..., :3] * wanted[..., :3]).sum((-2, -1)) - 1) / 2
        direction = torch.cosine_similarity(found[..., 3], wanted[..., 3], dim=-1).abs()
        degrees = torch.minimum(turn, direction).clamp(-0.9999, 0.9999).acos().rad2deg()
        optimiser.zero_grad()
        (-torch.nn.functional.softplus(1 - degrees / 30, 20).mean()).backward()
        optimiser.step()
    best = (1 - degrees / 30).relu().mean((1, 2)).argmax()
    poses = make_poses(rotations[best].detach().double().numpy(), centres[best].detach().numpy())
    return np.broadcast_to(poses, true.shape)


def best_constant_depth(depth: np.ndarray) -> float:
    """The least relative error that one depth for the whole scene can have."""
    known = np.sort(depth[depth > 0])
    weights = np.cumsum(1 / known)
    return float(np.mean(np.abs(known[np.searchsorted(weights, weights[-1] / 2)] / known - 1)))


def draw(cases: list[tuple[Batch, Prediction]], file: Path) -> None:
    """For each scene: three of its views, the second one's true and found depth, and the cameras from above."""
    figure = Figure((11, 1.5 * len(cases)), dpi=100, layout="constrained")
    titles = ("Three of the 8 views", "", "", "True depth", "Found depth", "Cameras (found: red)")
    for row, (axes, (batch, found)) in enumerate(zip(figure.subplots(len(cases), 6), cases, strict=True)):
        for view in range(3):
            axes[view].imshow(batch.inputs[0, view].permute(1, 2, 0))
        true_depth, depth = batch.depth[0].numpy(), found.local_points[0, ..., 2].numpy()
        known = true_depth > 0
        depth = depth * np.median(true_depth[known]) / np.median(depth[known])
        low, high = np.log(np.percentile(true_depth[1][known[1]], (1, 99)))
        for place, values in ((3, true_depth), (4, depth)):
            axes[place].imshow(np.log(np.where(known, values, np.nan))[1], cmap="turbo_r", vmin=low, vmax=high)

        true, poses = batch.world_from_camera[0].double().numpy(), found.world_from_camera[0].double().numpy()
        corners = np.array([(-0.3, 0, 0.6), (0, 0, 0), (0.3, 0, 0.6)])
        local = (found.local_points[0].numpy(), batch.local_points[0].numpy())
        clouds = [transform_points(p[:, None, None], x)[known] for p, x in zip((poses, true), local, strict=True)]
        for cameras, color in ((true, "black"), (fit_similarity(*clouds).poses(poses), "tab:red")):
            axes[5].plot(*transform_points(cameras[:, None], corners)[..., :2].T, color=color, linewidth=1)
        axes[5].set_aspect("equal", "datalim")
        for panel, title in zip(axes, titles, strict=True):
            panel.set(xticks=[], yticks=[])
            panel.set_title(title if row == 0 else "", fontsize=10)
    figure.savefig(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--picture", type=Path, help="draw the first scenes into this file")
    arguments = parser.parse_args()

    network = load_network(arguments.run, "cpu", "float32")
    cases = [(batch, network(batch.inputs)) for batch in held_out(generated, SCENES, SIZE)]
    true = np.concatenate([batch.world_from_camera.double() for batch, _ in cases])
    print("Network:", pose_row(np.concatenate([found.world_from_camera.double() for _, found in cases]), true))
    print("Best constant poses:", pose_row(best_constant(true), true))
    in_order = np.stack([random_shoot(Stream.HELD_OUT.rng(scene), 8, *SIZE).world_from_camera for scene in SCENES])
    print("The same, if views came in the path's order:", pose_row(best_constant(in_order), in_order))

    depths = [(found.local_points[0, ..., 2].numpy(), batch.depth[0].numpy()) for batch, found in cases]
    print(f"Depth error: {np.mean([depth_errors(*pair, 'median')['abs_rel'] for pair in depths]):.3f}")
    print(f"Best constant depth: {np.mean([best_constant_depth(depth) for _, depth in depths]):.3f}")

    records = [json.loads(line) for line in (arguments.run / "metrics.jsonl").read_text().splitlines()]
    steps = np.diff([0, *(record["step"] for record in records)])
    data, whole = (steps * [record[name] for record in records] for name in ("data_seconds", "seconds"))
    print(f"{whole.sum() / 60:.0f} minutes. Generation took {data.sum() / whole.sum():.1%} of them,", end=" ")
    print(f"and at most {np.max(data / whole):.1%} between two lines of the metrics.")
    if arguments.picture:
        draw(cases[:SHOWN], arguments.picture)


if __name__ == "__main__":
    main()
