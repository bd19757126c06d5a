"""`evaluate`: a result against a truth, or a route over a data set."""

import os
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

from equiview.datasets import Sequence, open_sequences, scene_frames
from equiview.errors import InputError
from equiview.evaluation.depth import Alignment, check_alignment
from equiview.evaluation.estimates import estimate_of
from equiview.evaluation.measure import measure
from equiview.evaluation.pairing import Entry, entries_of, pair_up
from equiview.evaluation.protocols import choose_frames, choose_protocol
from equiview.evaluation.routes import RawNetwork, Route, reconstruction
from equiview.evaluation.scores import Evaluation
from equiview.evaluation.trials import NOTHING_TO_MEASURE, prepared, run_trials
from equiview.progress import stage
from equiview.scene import Scene
from equiview.scene.folder import find_report

PathLike: TypeAlias = str | os.PathLike[str]

_UNPLACED = "Views that were not placed fail every percentage and lengthen completion. Other errors pass them over."


def evaluate(
    subject: Scene | PathLike,
    truth: Scene | PathLike | None = None,
    *,
    alignment: Alignment | None = None,
    model: PathLike | None = None,
    refine: bool = True,
    raw: bool = False,
    fast: bool = False,
    device: str | None = None,
    window: int | None = None,
    sparse: bool = False,
    depth_pixels: int | None = None,
    every: int | None = None,
    views: int | None = None,
    frames: PathLike | None = None,
    sequences: int | None = None,
    single: bool = False,
    orders: int = 1,
) -> Evaluation:
    """Score the result `subject` against `truth`; or without a truth, run a route over the data set `subject`.

    The options are those of `equiview evaluate`. Raises `InputError` for unusable input. A sequence that cannot be
    reconstructed raises nothing: its views count as failures.
    """
    given = {name: value for name, value in locals().items() if name in _DEFAULTS and value != _DEFAULTS[name]}
    _check(given, truth is not None)
    if truth is not None:
        evaluation = _against_truth(subject, truth, alignment)
    elif isinstance(subject, Scene):
        raise InputError("a scene needs a truth to be scored against")
    else:
        found = open_sequences(subject, "test")
        plans = [(sequence, choose_protocol(sequence.dataset, alignment, every, views, single)) for sequence in found]
        trials = list(islice(choose_frames(plans, None if frames is None else Path(frames)), sequences))
        if not trials:
            raise InputError(
                f"no sequence of {subject} is {f'listed in {frames}' if frames else 'fit for its protocol'}"
            )
        trials = prepared(trials, sparse)
        alone = any(trial.protocol.single for trial in trials)
        if alone and model is None:
            raise InputError("depth from single images needs a network; add --model")
        route: Route = partial(reconstruction, {name: given[name] for name in given.keys() & _RECONSTRUCT})
        route = RawNetwork(str(model), device, fast) if raw or alone else route
        how = "The geometric route" if model is None else Path(model).absolute().name + (", raw," * (raw or alone))
        layouts = ", ".join(dict.fromkeys(sequence.dataset for sequence in found))
        title = f"{how} on {Path(subject).absolute().name} ({layouts})"
        evaluation = Evaluation(title, run_trials(route, trials, orders))
    total = evaluation.total
    if not total.metrics.keys() - {"fps"}:
        raise InputError(NOTHING_TO_MEASURE)
    settings = {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in given.items()}
    return replace(evaluation, notes=evaluation.notes + [_UNPLACED] * (total.placed < total.views), settings=settings)


_DEFAULTS = evaluate.__kwdefaults__ or {}
_RECONSTRUCT = {"model", "refine", "fast", "device", "window", "sparse", "depth_pixels"}
_CLASHES = {
    "raw": ("refine", "window", "depth_pixels"),
    "single": ("refine", "window", "depth_pixels", "sparse", "orders"),
    "frames": ("every", "views"),
    "sparse": ("alignment", "depth_pixels"),
}


def _check(given: dict[str, Any], has_truth: bool) -> None:
    """Refuse options that would have no effect."""

    def flag(name: str) -> str:
        return "--no-refine" if name == "refine" else f"--{name.replace('_', '-')}"

    check_alignment(given.get("alignment", "scale"))
    for name, value in given.items():
        if has_truth and name != "alignment":
            raise InputError(f"{flag(name)} is for a run over a data set, not for a result against a truth")
        if name in ("every", "views", "sequences", "orders") and value < 1:
            raise InputError(f"{flag(name)} must be at least 1, not {value}")
        if name in ("raw", "single", "refine", "fast", "device", "window") and "model" not in given:
            raise InputError(f"{flag(name)} applies only to a network; add --model, or leave it out")
        if other := next((other for other in _CLASHES.get(name, ()) if other in given), None):
            raise InputError(f"{flag(other)} has no effect with {flag(name)}; leave one of them out")


def _against_truth(result: Scene | PathLike, truth: Scene | PathLike, alignment: Alignment | None) -> Evaluation:
    known = Sequence("result", "the truth", partial(scene_frames, truth)) if isinstance(truth, Scene) else _one(truth)
    name = "The scene" if isinstance(result, Scene) else Path(result).absolute().name
    if isinstance(result, Scene) or find_report(Path(result)):
        scene = result if isinstance(result, Scene) else Scene.load(result)
        entries, complete = entries_of(scene), bool(scene.report.photos)
    else:
        entries, complete = [Entry(frame.name, frame) for frame in _one(result).frames], False
    pairs, notes = pair_up(entries, known.frames, complete=complete)
    protocol = choose_protocol(known.dataset, alignment)
    if not any(found.read_depth for found, _ in pairs):
        protocol = protocol.without_depth()
    with stage("Measuring"):
        scores = measure(name, [true for _, true in pairs], [estimate_of(*pair) for pair in pairs], protocol)
    return Evaluation(f"{name} against {known.name}", [scores], notes)


def _one(path: PathLike) -> Sequence:
    first, *others = open_sequences(path)
    if others:
        raise InputError(f"{path} holds {len(others) + 1:,} sequences; name one of them, such as {first.name}")
    return first
