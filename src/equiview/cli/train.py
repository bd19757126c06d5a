"""`equiview train`"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import equiview
from equiview.cli.console import is_follower, progress_bars, say, say_row
from equiview.errors import InputError

Preset = Literal["tiny", "small", "low-resolution", "high-resolution", "confidence", "pi3x", "fine-tune"]


def train(
    preset: Annotated[Preset, Option(help="What to train, and how.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The run's folder. A run in it is resumed.")],
    data: Annotated[
        list[Path] | None,
        Option(metavar="PATH...", help="Result folders, TartanAir, ScanNet or CO3Dv2, in place of generated scenes."),
    ] = None,
    more_data: Annotated[
        list[Path] | None, Argument(metavar="PATH", hidden=True)
    ] = None,  # Those after --data's first.
    start: Annotated[str | None, Option("--from", metavar="pi3|pi3x|PATH", help="A checkpoint to go on from.")] = None,
    steps: Annotated[int | None, Option(metavar="N", help="The length of the run.")] = None,
    batch: Annotated[int | None, Option(metavar="N", help="Images in a step, over all processes.")] = None,
    learning_rate: Annotated[float | None, Option(metavar="RATE", help="At its peak.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Decides the first weights and every draw.")] = None,
    device: Annotated[Literal["auto", "cpu"], Option(help="auto takes a GPU if there is one.")] = "auto",
    precision: Annotated[
        Literal["auto", "float32", "bfloat16"], Option(help="auto is bfloat16 where the hardware has it.")
    ] = "auto",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier run, and nothing else.")] = False,
) -> None:
    """Train or fine-tune a π³ network, on one device or many."""
    if more_data and not data:
        raise InputError(f"to train on {more_data[0]}, put --data before it")
    with progress_bars():
        records = equiview.train(
            preset,
            output,
            data=[*(data or ()), *(more_data or ())],
            start=start,
            steps=steps,
            batch=batch,
            learning_rate=learning_rate,
            seed=seed,
            device=device,
            precision=precision,
            overwrite=overwrite,
        )
    if not is_follower():
        _summarize(records, output)


def _summarize(records: list[dict[str, float]], folder: Path) -> None:
    say()
    say(f"Trained to step {records[-1]['step']:,}.", "bold green")
    say_row("Loss", f"{records[0]['loss']:.3g} at first, {records[-1]['loss']:.3g} at the end")
    if scored := [record for record in records if "auc" in record]:
        last = scored[-1]
        say_row(
            "Held out", f"AUC@30° {last['auc']:.1f}, depth error {last['depth_error']:.1%} at step {last['step']:,}"
        )
    say_row("Next", f"look at {folder / 'curves.png'}; use the network with --model {folder}")
