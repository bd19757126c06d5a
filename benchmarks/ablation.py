"""The π³ paper's ablation, on a short run of the preset `small`.

    python benchmarks/ablation.py [--steps N]

The three networks start from the same weights and see the same batches. Each unseen scene is then given in eight
orders, with every view first once. The spread is the standard deviation over those orders, averaged over the scenes.
"""

import argparse
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from equiview.evaluation import auc, depth_errors, pair_errors
from equiview.geometry import fit_similarity, transform_points
from equiview.pi3 import Ranks
from equiview.pi3.conditions import Hints
from equiview.pi3.encoder import learnt_tokens
from equiview.pi3.hardware import keep_freed_memory
from equiview.training import RECIPES
from equiview.training.batch import Batch
from equiview.training.descent import Descent
from equiview.training.feed import Feed
from equiview.training.losses import Comparison, relative_poses
from equiview.training.objective import Objective
from equiview.training.sources import generated
from equiview.training.start import new_objective
from equiview.training.validation import held_out

SCENES, SIZE = range(1000, 1100), (112, 84)


class InFirstView(Comparison):
    """Poses are wanted in the frame of the first view."""

    @cached_property
    def relative_poses(self) -> tuple[Tensor, Tensor]:
        true = relative_poses(self.truth.world_from_camera)
        return self.prediction.world_from_camera[:, None, :, :3].expand_as(true), true[:, :1].expand_as(true)


class InFirstViewAndScale(InFirstView):
    """Lengths too are wanted as they are, in units of the scene's mean distance."""

    @cached_property
    def found_factor(self) -> Tensor:
        return torch.ones_like(self.true_size)


class WithReference(Objective):
    """A learnt token tells the network which view is the first."""

    def __init__(self, plain: Objective, comparison: type[Comparison]) -> None:
        super().__init__(plain.network, plain.recipe)
        self.guides, self.comparison = plain.guides, comparison
        self.mark = learnt_tokens(plain.network.config.after_encoder().width, spread=0.2)
        self.network.narrow.register_forward_hook(lambda _, __, x: torch.cat([x[:, :1] + self.mark, x[:, 1:]], 1))

    def terms(self, compared: Comparison, hints: Hints) -> dict:
        return super().terms(self.comparison(compared.prediction, compared.truth), hints)


@torch.no_grad()
def measure(objective: Objective, batch: Batch) -> np.ndarray:
    """AUC@30°, depth error and point error, for each order (orders, 3). The last two are in percent."""
    true, depth, rows = batch.world_from_camera[0].double().numpy(), batch.depth[0].numpy(), []
    true_points = transform_points(true[:, None, None], batch.local_points[0].numpy())[depth > 0]
    for first in range(len(true)):
        found = objective.predict(batch.of_views(torch.arange(len(true)).roll(-first)[None]), Hints())
        poses, local, points = (
            values[0].roll(first, 0).double().numpy()
            for values in (found.world_from_camera, found.local_points, found.points)
        )
        aligned = fit_similarity(points[depth > 0], true_points).points(points[depth > 0])
        rows.append(
            (
                auc(pair_errors(poses, true).worst, 30),
                100 * depth_errors(local[..., 2], depth, "median")["abs_rel"],
                100 * np.linalg.norm(aligned - true_points, axis=1).mean() / depth[depth > 0].mean(),
            )
        )
    return np.array(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=700)
    steps = parser.parse_args().steps
    keep_freed_memory()
    recipe = replace(RECIPES["small"], steps=steps, images=16, views=(4, 4), sizes=(SIZE,), confidence_from=1)
    plain = new_objective(recipe)
    variants = {
        "A reference view, no invariance": WithReference(new_objective(recipe), InFirstViewAndScale),
        "A reference view, invariant to scale": WithReference(new_objective(recipe), InFirstView),
        "No reference, invariant to both (π³)": plain,
    }
    descents = [Descent(objective, recipe) for objective in variants.values()]
    for done, step in enumerate(Feed(generated, recipe, Ranks()).steps(0, plain.encode, workers=0)):
        for objective, descent in zip(variants.values(), descents, strict=True):
            sum(objective(step.batch, step.rngs, done / steps).values()).mean().backward()
            nn.utils.clip_grad_norm_(descent.parameters.values(), 1.0)
            descent.step(done)

    unseen = [plain.encode(batch) for batch in held_out(generated, SCENES, SIZE)]
    print("| Network | AUC@30° | Spread | Depth error, % | Spread | Point error, % | Spread |\n" + "|---" * 7 + "|")
    for name, objective in variants.items():
        scores = np.stack([measure(objective, batch) for batch in unseen])
        pairs = zip(scores.mean((0, 1)), scores.std(1).mean(0), strict=True)
        print(f"| {name} |", *(f"{mean:.1f} | {spread:.2g} |" for mean, spread in pairs))


if __name__ == "__main__":
    main()
