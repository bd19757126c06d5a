"""A run's folder. Whenever the run is killed, the folder holds what it takes to go on from the last save."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, tensor

from equiview import __version__
from equiview.errors import InputError
from equiview.pi3 import Network, save_network
from equiview.pi3.hub import WEIGHTS_FILE
from equiview.training.curves import draw_curves

Record = dict[str, float]  # One line of the metrics.

SETTINGS, STATE, METRICS, CURVES = "training.json", "state.safetensors", "metrics.jsonl", "curves.png"
_FILES = (STATE, METRICS, CURVES, WEIGHTS_FILE)  # In the order in which they can safely go.


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def check(self, settings: dict[str, Any], overwrite: bool) -> None:
        """Raise if a run with these settings would cost a file that is not its own."""
        with self._errors():
            if not (self.path / SETTINGS).exists():
                if taken := [name for name in _FILES if (self.path / name).exists()]:
                    raise InputError(f"{self.path} holds a {taken[0]} that is not from a run; choose another folder")
                return
            earlier = json.loads((self.path / SETTINGS).read_bytes())
        if not isinstance(earlier, dict) or not str(earlier.get("generator")).startswith("equiview "):
            raise InputError(f"{self.path / SETTINGS} was not written by equiview; choose another folder")
        changed = [name for name, value in json.loads(json.dumps(settings)).items() if earlier.get(name) != value]
        if changed and not overwrite and (self.path / WEIGHTS_FILE).exists():
            raise InputError(
                f"{self.path} holds a run that differs in {', '.join(changed)}. Repeat its command to resume it, "
                "choose another folder, or pass --overwrite to replace it"
            )

    def begin(self, settings: dict[str, Any]) -> None:
        """Clear away any earlier run. Other files stay."""
        with self._errors():
            self.path.mkdir(parents=True, exist_ok=True)
            for name in _FILES:
                (self.path / name).unlink(missing_ok=True)
        with self._replacing(SETTINGS) as draft:
            draft.write_text(json.dumps({"generator": f"equiview {__version__}"} | settings) + "\n")

    def records(self) -> list[Record]:
        """The metrics so far, without a line that a kill cut short."""
        with self._errors():
            text = (self.path / METRICS).read_text() if (self.path / METRICS).exists() else ""
            return [json.loads(line) for line in text.split("\n")[:-1]]

    @property
    def resumable(self) -> bool:
        return (self.path / STATE).exists()

    def finished(self, steps: int) -> bool:
        complete = (self.path / WEIGHTS_FILE).exists() and not self.resumable
        return complete and any(record["step"] == steps for record in self.records())

    def saved(self) -> tuple[int, dict[str, Tensor]]:
        """How many steps were done at the last save, and the state then."""
        if not self.resumable:
            return 0, {}
        with self._errors():
            state = load_file(self.path / STATE)
        return int(state.pop("step")), state

    def rewind(self, step: int) -> None:
        """Forget the metrics after `step`, which will be measured again."""
        lines = [json.dumps(record) + "\n" for record in self.records() if record["step"] <= step]
        with self._replacing(METRICS) as draft:
            draft.write_text("".join(lines))

    def log(self, record: Record) -> None:
        with self._errors(), (self.path / METRICS).open("a") as file:
            file.write(json.dumps(record) + "\n")

    def save(self, network: Network, step: int, state: dict[str, Tensor]) -> None:
        """The state has every trained weight, so it holds whether the model beside it is as new or newer."""
        with self._errors():
            save_network(network, self.path)
        with self._replacing(STATE) as draft:
            save_file({name: value.cpu().contiguous() for name, value in state.items()} | {"step": tensor(step)}, draft)
        with self._replacing(CURVES) as draft:
            draw_curves(self.records(), draft)

    def finish(self) -> None:
        (self.path / STATE).unlink()

    @contextmanager
    def _replacing(self, name: str) -> Iterator[Path]:
        draft = self.path / f"{name}.partial"
        with self._errors():
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.replace(self.path / name)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, SafetensorError, json.JSONDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"cannot use {self.path} as the run's folder: {error}") from error
