"""`equiview evaluate`"""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import equiview
from equiview.cli.console import is_follower, progress_bars, say


def evaluate(
    subject: Annotated[Path, Argument(metavar="RESULT|DATASET", help="A result to score, or a data set to run on.")],
    truth: Annotated[
        Path | None,
        Argument(metavar="[TRUTH]", help="A result or truth folder, COLMAP model, transforms.json or TUM trajectory."),
    ] = None,
    json_file: Annotated[Path | None, Option("--json", metavar="FILE", help="Write all scores there too.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace FILE if it exists.")] = False,
    alignment: Annotated[
        str | None, Option(metavar="scale|scale-shift|median|metric", help="How depth is fitted to the truth.")
    ] = None,
    model: Annotated[str | None, Option(metavar="pi3|pi3x|PATH", help="Run a network's route.")] = None,
    no_refine: Annotated[bool, Option("--no-refine", help="Leave the network's answer unrefined.")] = False,
    raw: Annotated[bool, Option("--raw", help="Run the network alone and unfiltered, as its paper does.")] = False,
    fast: Annotated[bool, Option("--fast", help="As for reconstruct.")] = False,
    device: Annotated[str | None, Option(metavar="NAME", help="As for reconstruct.")] = None,
    window: Annotated[int | None, Option(metavar="N", help="As for reconstruct.")] = None,
    sparse: Annotated[bool, Option("--sparse", help="Find and score only the cameras.")] = False,
    depth_pixels: Annotated[int | None, Option(metavar="N", help="As for reconstruct.")] = None,
    every: Annotated[int | None, Option(metavar="K", help="Use frames 0, K, 2K and so on.")] = None,
    views: Annotated[int | None, Option(metavar="N", help="Use N frames, drawn at random.")] = None,
    frames: Annotated[Path | None, Option(metavar="FILE", help="Use the frames that a JSON file lists.")] = None,
    sequences: Annotated[int | None, Option(metavar="N", help="Stop after N sequences.")] = None,
    single: Annotated[bool, Option("--single", help="Score depth from each image on its own.")] = False,
    orders: Annotated[int, Option(metavar="N", help="Run N input orders, and give the spread.")] = 1,
) -> None:
    """Score a result against a truth, or run a route over a data set and score that."""
    from equiview.evaluation.table import table
    from equiview.scene.folder import new_file

    options: dict[str, Any] = {"alignment": alignment, "model": model, "refine": not no_refine, "raw": raw}
    options |= {"fast": fast, "device": device, "window": window, "sparse": sparse, "depth_pixels": depth_pixels}
    options |= {"every": every, "views": views, "frames": frames, "sequences": sequences, "single": single}
    with new_file(json_file, overwrite) if json_file and not is_follower() else nullcontext() as draft:
        with progress_bars():
            evaluation = equiview.evaluate(subject, truth, orders=orders, **options)
        if is_follower():
            return
        for line in table(evaluation):
            say(line)
        if draft:
            draft.write_text(json.dumps(evaluation.to_json(), indent=1) + "\n")
