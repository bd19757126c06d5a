"""`train`: from a recipe to a folder with a model."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs

from equiview.errors import InputError
from equiview.memory import require_memory
from equiview.pi3 import Ranks
from equiview.pi3.hardware import choose_device, has_bfloat16
from equiview.pi3.hub import OFFICIAL, WEIGHTS_FILE
from equiview.pi3.memory import out_of_memory_as
from equiview.training.folder import Record, RunFolder
from equiview.training.loop import Run
from equiview.training.recipes import RECIPES, Recipe
from equiview.training.sources import open_sources
from equiview.training.start import new_objective

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


def train(
    preset: str | Recipe,
    output: PathLike,
    *,
    data: PathLike | Iterable[PathLike] = (),
    start: str | Path | None = None,
    steps: int | None = None,
    batch: int | None = None,
    learning_rate: float | None = None,
    seed: int | None = None,
    device: Literal["auto", "cpu"] = "auto",
    precision: Literal["auto", "float32", "bfloat16"] = "auto",
    overwrite: bool = False,
) -> list[Record]:
    """Train a network into the folder `output`, or resume the same run there. Gives the lines of `metrics.jsonl`.

    `data` are result folders or data sets; without any, scenes are generated. `start` is a checkpoint to fine-tune.
    `batch` is the number of images in a step over all processes; by default, each process adds the preset's.
    """
    if isinstance(preset, str) and preset not in RECIPES:
        raise InputError(f"unknown preset {preset!r}: choose from {', '.join(RECIPES)}")
    if device not in ("auto", "cpu"):
        raise InputError(f"unknown device {device!r}: choose auto or cpu, and pick GPUs with CUDA_VISIBLE_DEVICES")
    if precision not in ("auto", "float32", "bfloat16"):
        raise InputError(f"unknown precision {precision!r}: choose auto, float32 or bfloat16")
    recipe = RECIPES[preset] if isinstance(preset, str) else preset
    path = Path(output).expanduser()
    origin = start if start is None or start in OFFICIAL else str(Path(start).expanduser().resolve())
    if origin in (str(path.resolve()), str(path.resolve() / WEIGHTS_FILE)):
        raise InputError(f"{output} holds the checkpoint to start from; choose another folder for the new one")
    paths = [Path(each).expanduser().resolve() for each in ([data] if isinstance(data, str | os.PathLike) else data)]
    source, unseen = open_sources(paths)

    Ranks.join(hardware := choose_device(device))  # Unlike Accelerate, this also closes the group at the end.
    unused = DistributedDataParallelKwargs(find_unused_parameters=True)
    accelerator = Accelerator(cpu=hardware.type == "cpu", mixed_precision="no", kwargs_handlers=[unused])
    gentler = 10 if start is not None and recipe.quick else 1  # A quick recipe's rate is meant for random weights.
    recipe = replace(
        recipe,
        steps=recipe.steps if steps is None else steps,
        images=recipe.images * accelerator.num_processes if batch is None else batch,
        learning_rate=recipe.learning_rate / gentler if learning_rate is None else learning_rate,
        seed=recipe.seed if seed is None else seed,
        fixed=recipe.fixed and not paths,
    )
    folder = RunFolder(path, asdict(recipe) | {"data": list(map(str, paths)), "start": origin})
    with _reserved(folder, accelerator):
        if (progress := folder.progress(overwrite)) == "finished":
            logger.info("The run in %s is already finished.", output)
            return folder.records()
        resume = progress == "saved"
        mixed = precision == "bfloat16" or (precision == "auto" and has_bfloat16(accelerator.device))
        objective = new_objective(recipe, path if resume and (path / WEIGHTS_FILE).exists() else start, mixed)
        if accelerator.device.type == "cpu":  # A trained weight comes with a gradient and two averages.
            needed = sum(weight.nbytes * (4 if weight.requires_grad else 1) for weight in objective.parameters())
            require_memory(needed, "the weights and their averages", "use a GPU, or the preset small")
        logger.info("Training on %s, with a batch of %d images.", accelerator.device.type.upper(), recipe.images)
        with out_of_memory_as(f"a step does not fit in the memory of {accelerator.device}; lower --batch"):
            Run(objective, source, unseen, folder, accelerator).fit(resume)
        return folder.records()


@contextmanager
def _reserved(folder: RunFolder, accelerator: Accelerator) -> Iterator[None]:
    """The first process locks the folder for all of them. The others wait for that, and give up if it does."""
    with ExitStack() as stack:
        failures = torch.ones(1, device=accelerator.device)
        try:
            if accelerator.is_main_process:
                stack.enter_context(folder.locked())
            failures.zero_()
        finally:
            failures = accelerator.reduce(failures, "sum")
        if failures:
            raise InputError(f"the first process could not use {folder.path}")
        yield
