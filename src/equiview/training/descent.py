"""The optimisers of a run, and their schedule."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from equiview.training.muon import Muon
from equiview.training.recipes import Recipe

_WEIGHT_DECAY = 0.05
_EPSILON = 1e-6  # With the usual 1e-8, a gradient that is only rounding error would take whole steps.
_OUTPUTS = ("_head.proj.", "fc_rot.", "fc_t.", "metric_head.", "guides.")  # Their rows are no hidden space, for Muon.


class Descent:
    def __init__(self, module: nn.Module, recipe: Recipe) -> None:
        self.recipe = recipe
        self.parameters = {name: value for name, value in module.named_parameters() if value.requires_grad}
        hidden, decayed, plain = list[Tensor](), list[Tensor](), list[Tensor]()
        for name, value in self.parameters.items():
            if recipe.quick and value.ndim == 2 and not any(part in name for part in _OUTPUTS):
                hidden.append(value)
            else:
                (decayed if value.ndim > 1 else plain).append(value)
        groups: list[dict[str, Any]] = [{"params": decayed}, {"params": plain, "weight_decay": 0}]
        self.adam = torch.optim.AdamW(groups, betas=(0.9, 0.95), eps=_EPSILON, weight_decay=_WEIGHT_DECAY, fused=True)
        self.optimisers: list[torch.optim.Optimizer] = [self.adam]
        if hidden:
            self.optimisers.append(Muon(hidden, recipe.learning_rate, _WEIGHT_DECAY))

    def step(self, done: int) -> float:
        """Apply and clear the gradients, after `done` earlier steps. Gives the learning rate."""
        recipe, progress = self.recipe, done / self.recipe.steps
        cosine = (1 + math.cos(math.pi * progress)) / 2
        decay = min(1, (1 - progress) / 0.7) if recipe.quick else 1e-5 + (1 - 1e-5) * cosine
        rate = recipe.learning_rate * decay * min(1, (done + 1) / (recipe.warm_up + 1))
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate / 2 if recipe.quick and optimiser is self.adam else rate
                if not recipe.quick:
                    group["betas"] = (0.95 - 0.1 * cosine, 0.999)
            optimiser.step()
            optimiser.zero_grad()
        return rate

    def state(self) -> dict[str, Tensor]:
        """All that changes from step to step: the trained weights, and what the optimisers remember of each."""
        tensors = {f"weights/{name}": value.detach() for name, value in self.parameters.items()}
        for index, optimiser in enumerate(self.optimisers):
            for place, memory in optimiser.state_dict()["state"].items():
                tensors |= {f"{index}/{place}/{name}": value for name, value in memory.items()}
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        for name, parameter in self.parameters.items():
            parameter.detach().copy_(tensors[f"weights/{name}"])
        for index, optimiser in enumerate(self.optimisers):
            state: dict[int, dict[str, Tensor]] = {}
            for key, value in tensors.items():
                if key.startswith(f"{index}/"):
                    _, place, name = key.split("/")
                    state.setdefault(int(place), {})[name] = value
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
