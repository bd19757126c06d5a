"""The steps of a run, on one process or many."""

import logging
import os
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import torch
from accelerate import Accelerator
from torch import Tensor

from equiview.errors import ReconstructionError
from equiview.parallel import THREADS
from equiview.pi3 import Ranks
from equiview.pi3.hardware import keep_freed_memory
from equiview.progress import stage
from equiview.training.batch import Batch
from equiview.training.descent import Descent
from equiview.training.feed import Feed, Step
from equiview.training.folder import Record, RunFolder
from equiview.training.objective import Objective
from equiview.training.sources import Source
from equiview.training.validation import held_out, scores

logger = logging.getLogger(__name__)

_LOG_EVERY = 10  # Steps.
_SAVE_EVERY = 60.0  # Seconds, or longer if saving would take over a fiftieth of the time.
_LARGEST_LOSS = 10.0  # A scene with more is taken to have a wrong truth, and teaches nothing.
_HELD_OUT_SCENES = 32
_MOST_WORKERS = 8


@dataclass(eq=False)
class Run:
    objective: Objective
    source: Source
    unseen: Source | None  # Scenes to validate on.
    folder: RunFolder
    accelerator: Accelerator

    def __post_init__(self) -> None:
        self.recipe = self.objective.recipe
        self.ranks = Ranks(self.accelerator.process_index, self.accelerator.num_processes)
        self.replicated = self.accelerator.prepare(self.objective)
        self.descent = Descent(self.objective, self.recipe)
        self.next_save = time.monotonic() + _SAVE_EVERY
        if self.accelerator.device.type == "cpu":
            keep_freed_memory()

    def fit(self, resume: bool) -> None:
        """Do the steps that the folder lacks, or else all of them."""
        start, last = self._resume() if resume else 0, self.recipe.steps
        feed = Feed(self.source, self.recipe, self.ranks)
        history: defaultdict[str, list[Tensor | float]] = defaultdict(list)  # Since the last line of the metrics.
        with stage("Training", last) as progress:
            progress.advance(start)
            began = time.perf_counter()
            for done, step in enumerate(feed.steps(start, self.objective.encode, self._workers()), start + 1):
                measured = self._learn(step, done - 1)
                for name, value in (measured | {"seconds": time.perf_counter() - began}).items():
                    history[name].append(value)
                if done in (1, last) or done % _LOG_EVERY == 0 or self._validates(done):
                    self._report(done, history)
                    history.clear()
                progress.advance()
                began = time.perf_counter()
        if self.accelerator.is_main_process:
            self.folder.finish(self.objective.network)
        self.accelerator.wait_for_everyone()

    def _resume(self) -> int:
        start, state = self.folder.saved()
        logger.info("Resuming after step %d of %d.", start, self.recipe.steps)
        self.descent.restore(state)
        if self.accelerator.is_main_process:
            self.folder.rewind(start)
        return start

    def _learn(self, step: Step, done: int) -> dict[str, Tensor | float]:
        """One step. Gives this rank's figures, scaled so that their mean over the ranks is the whole batch's."""
        terms = self.replicated(step.batch, step.rngs, done / self.recipe.steps)
        losses, share = torch.stack(list(terms.values())).sum(0), self.ranks.count / step.scenes
        self.accelerator.backward((losses * (losses <= _LARGEST_LOSS)).sum() * share)
        gradient = torch.nn.utils.clip_grad_norm_(self.descent.parameters.values(), 1.0)
        if not gradient.isfinite():
            raise ReconstructionError(
                f"the gradient is not finite in step {done + 1}. Try a lower --learning-rate, in a new run --from the "
                "last save if there is one"
            )
        rate = self.descent.step(done)
        means = {name: values.detach().sum() * share for name, values in ({"loss": losses} | terms).items()}
        return means | {"gradient": gradient, "learning_rate": rate, "data_seconds": step.waited}

    def _report(self, done: int, history: dict[str, list[Tensor | float]]) -> None:
        """Log the means since the last time, and save if that is due."""
        means = torch.tensor([sum(map(float, values)) / len(values) for values in history.values()])
        means = self.accelerator.reduce(means.to(self.accelerator.device), "sum") / self.ranks.count
        if not self.accelerator.is_main_process:
            return
        record: Record = {"step": done}
        record |= {name: float(f"{mean:.6g}") for name, mean in zip(history, means, strict=True)}
        if self._validates(done):
            record |= scores(self.objective, self._held_out)
            message = "Step %(step)d: loss %(loss).3f; held out, AUC@30° %(auc).1f and depth error %(depth_error).3f."
            logger.info(message, record)
        if done == 1:  # Only now, so that a run which cannot take a step replaces nothing.
            self.folder.begin()
        self.folder.log(record)
        if done < self.recipe.steps and time.monotonic() >= self.next_save:
            began = time.monotonic()
            self.folder.save(self.objective.network, done, self.descent.state())
            self.next_save = time.monotonic() + max(_SAVE_EVERY, 50 * (time.monotonic() - began))

    def _validates(self, done: int) -> bool:
        every = self.recipe.validate_every
        return self.unseen is not None and every > 0 and done % every == 0

    @cached_property
    def _held_out(self) -> list[Batch]:
        assert self.unseen is not None
        sizes = self.recipe.sizes
        usual = max(sizes, key=lambda size: (sizes.count(size), size[0] * size[1]))
        return [self.objective.encode(batch) for batch in held_out(self.unseen, range(_HELD_OUT_SCENES), usual)]

    def _workers(self) -> int:
        """Processes that draw scenes ahead. On a CPU they would only take cores from the network."""
        if self.accelerator.device.type == "cpu" or self.recipe.fixed:
            return 0
        cores = THREADS // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        return max(1, min(_MOST_WORKERS, cores - 1))
