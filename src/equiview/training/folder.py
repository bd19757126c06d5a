"""A run's folder. Whenever the run is killed, the folder holds what it takes to go on from the last save."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, tensor

from equiview import __version__
from equiview.errors import InputError, some_of
from equiview.pi3 import Network, save_network
from equiview.pi3.drafts import remove_drafts, replacing
from equiview.pi3.hub import WEIGHTS_FILE
from equiview.training.curves import draw_curves

Record = dict[str, float]  # One line of the metrics.

SETTINGS, STATE, METRICS, CURVES = "training.json", "state.safetensors", "metrics.jsonl", "curves.png"
_FILES = (STATE, METRICS, CURVES, WEIGHTS_FILE)  # In the order in which they can safely go.
_LOCK = ".training.lock"
_OPTIONS = {"images": "--batch", "start": "--from"}  # The settings that the command line knows by another name.


@dataclass(frozen=True)
class RunFolder:
    path: Path
    settings: dict[str, Any]  # Of the run that is to be in it.

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. The system frees the lock of a killed process, and a folder left empty goes again."""
        with self._errors():
            created = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                held = FileLock(self.path / _LOCK).acquire(timeout=0)
            except Timeout:
                raise InputError(f"another run is at work in {self.path}; stop it, or choose another folder") from None
        try:
            with held:
                try:
                    remove_drafts(self.path)
                    yield
                finally:
                    with suppress(OSError):  # While it is held, or else it might be the next run's by then.
                        (self.path / _LOCK).unlink()
        finally:
            with suppress(OSError):
                for folder in created:
                    folder.rmdir()

    def progress(self, overwrite: bool) -> Literal["new", "saved", "finished"]:
        """How far the run has come. Raises if going on would cost a file that is not its own."""
        with self._errors():
            present = [name for name in _FILES if (self.path / name).exists()]
            if not (self.path / SETTINGS).exists():
                if present:
                    raise InputError(f"{self.path} holds a {present[0]} that is not from a run; choose another folder")
                return "new"
            earlier = json.loads((self.path / SETTINGS).read_bytes())
        if not isinstance(earlier, dict) or not str(earlier.get("generator")).startswith("equiview "):
            raise InputError(f"{self.path / SETTINGS} was not written by equiview; choose another folder")
        if overwrite or (STATE not in present and WEIGHTS_FILE not in present):
            return "new"
        if changed := _differences(earlier, self.settings):
            raise InputError(
                f"{self.path} holds a run that differs in {some_of(changed)}. Repeat its command to resume it, "
                "choose another folder, or pass --overwrite to replace it"
            )
        if STATE in present:
            return "saved"
        if not any(record["step"] == self.settings["steps"] for record in self.records()):
            raise InputError(
                f"{self.path} holds a model, but no {STATE} to resume from and no {METRICS} that says it is finished. "
                "Go on --from it in another folder, or pass --overwrite to replace it"
            )
        return "finished"

    def begin(self) -> None:
        """Clear away any earlier run. Other files stay."""
        with self._errors():
            for name in _FILES:
                (self.path / name).unlink(missing_ok=True)
        with self._replacing(SETTINGS) as draft:
            draft.write_text(json.dumps({"generator": f"equiview {__version__}"} | self.settings) + "\n")

    def records(self) -> list[Record]:
        """The metrics so far, without a line that a kill cut short."""
        with self._errors():
            text = (self.path / METRICS).read_text() if (self.path / METRICS).exists() else ""
            return [json.loads(line) for line in text.split("\n")[:-1]]

    def saved(self) -> tuple[int, dict[str, Tensor]]:
        """How many steps were done at the last save, and the state then."""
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
        """The state has every trained weight, so it holds however old the model beside it is."""
        with self._replacing(STATE) as draft:
            save_file({name: value.cpu().contiguous() for name, value in state.items()} | {"step": tensor(step)}, draft)
        self._publish(network)

    def finish(self, network: Network) -> None:
        self._publish(network)
        with self._errors():
            (self.path / STATE).unlink(missing_ok=True)

    def _publish(self, network: Network) -> None:
        with self._replacing(CURVES) as draft:
            draw_curves(self.records(), draft)
        save_network(network, self.path)

    @contextmanager
    def _replacing(self, name: str) -> Iterator[Path]:
        with self._errors(), replacing(self.path / name) as draft:
            yield draft

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, SafetensorError, json.JSONDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"cannot use {self.path} as the run's folder: {error}") from error


def _differences(earlier: dict[str, Any], settings: dict[str, Any]) -> list[str]:
    return [
        _OPTIONS.get(name, name) + (f" ({earlier[name]} there)" if type(earlier.get(name)) in (int, float) else "")
        for name, value in json.loads(json.dumps(settings)).items()
        if earlier.get(name) != value
    ]
