"""A network and its loss as one module, which is what gets copied over the ranks."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from equiview.pi3 import Network, Prediction
from equiview.pi3.blocks import Block
from equiview.pi3.conditions import Hints
from equiview.training.batch import Batch
from equiview.training.conditioning import random_hints
from equiview.training.guides import Guides
from equiview.training.losses import Comparison
from equiview.training.recipes import Recipe

_TRAINED = {
    "all": lambda name: True,
    "decoder": lambda name: not name.startswith("encoder."),
    "confidence": lambda name: name.startswith("conf_"),
}


class Objective(nn.Module):
    """Freezes what the recipe does not train. With `mixed` precision the network runs in bfloat16, but not the loss."""

    def __init__(self, network: Network, recipe: Recipe, mixed: bool = False) -> None:
        super().__init__()
        self.network, self.recipe, self.mixed = network, recipe, mixed
        self.guides = Guides(network) if recipe.weights.matching or recipe.weights.placing else None
        for name, parameter in network.named_parameters():
            parameter.requires_grad_(_TRAINED[recipe.trains](name))
        for block in network.modules():
            if recipe.checkpointing and isinstance(block, Block) and block.attn.qkv.weight.requires_grad:
                block.forward = partial(checkpoint, block.forward, use_reentrant=False)  # type: ignore[method-assign]

    def forward(self, batch: Batch, rngs: list[Generator], progress: float) -> dict[str, Tensor]:
        """The weighted terms, each (B,), when the share `progress` of the run is done."""
        hints = random_hints(batch, rngs) if self.network.config.extended else Hints()
        with self.guides.watching(self.network) if self.guides else nullcontext():
            terms = self.terms(Comparison(self.predict(batch, hints), batch), hints)
            if progress < self.recipe.confidence_from:
                terms.pop("confidence", None)
            weights = vars(self.recipe.weights)
            return {name: weights[name] * term() for name, term in terms.items() if weights[name]}

    def terms(self, compared: Comparison, hints: Hints) -> dict[str, Callable[[], Tensor]]:
        """How to compute each term, by the name of its weight."""
        confidence = partial(compared.confidence, soft=self.network.config.extended)
        if self.recipe.trains == "confidence":
            return {"confidence": confidence}
        posed, depths = hints.get("pose_mask"), hints.get("depths")
        terms: dict[str, Callable[[], Tensor]] = {
            "points": compared.points,
            "normals": compared.normals,
            "rotation": partial(compared.rotation, posed),
            "translation": partial(compared.translation, posed, self.recipe.huber),
            "confidence": confidence,
        }
        if depths is not None:
            terms["points"] = lambda: compared.rays() + compared.depth() + compared.depth(depths > 0)
            terms["metric"] = compared.metric
        if self.guides:
            terms["matching"] = partial(self.guides.matching, compared)
            terms["placing"] = partial(self.guides.placing, compared)
        return terms

    def predict(self, batch: Batch, hints: Hints) -> Prediction:
        with self._mixed_precision():
            return self.network.decode(batch.inputs if batch.encoded else self.network.encode(batch.inputs), **hints)

    def encode(self, batch: Batch) -> Batch:
        """The batch on the network's device and, if the encoder is frozen, already through it."""
        batch = batch.to(self.network.device)
        if self.recipe.trains == "all":
            return batch
        with self._mixed_precision():
            return replace(batch, inputs=self.network.encode(batch.inputs), encoded=True)

    def _mixed_precision(self) -> torch.autocast:
        return torch.autocast(self.network.device.type, torch.bfloat16, enabled=self.mixed)
