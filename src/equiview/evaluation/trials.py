"""A route over the sequences of a data set, in one order of the views or several."""

import logging
from contextvars import Context
from dataclasses import replace
from functools import partial

import numpy as np

from equiview.datasets import Frame
from equiview.errors import InputError, ReconstructionError
from equiview.evaluation.measure import measure
from equiview.evaluation.protocols import Protocol, Trial
from equiview.evaluation.routes import Route
from equiview.evaluation.scores import Scores, pooled, with_spread
from equiview.progress import stage

logger = logging.getLogger(__name__)

NOTHING_TO_MEASURE = "nothing can be measured: that takes two views with true poses, or depth on both sides"


def prepared(trials: list[Trial], sparse: bool) -> list[Trial]:
    """The trials, each asking only for what it can have. Raises now if running them would come to nothing."""
    kept, useful = [], False
    for name, frames, protocol in trials:
        if absent := next((frame for frame in frames if not (frame.file and frame.file.exists())), None):
            lack = f"its image {absent.file} is missing" if absent.file else "it has no images"
            raise InputError(f"cannot run on {name}: {lack}. To score a result, give the result first, then the truth")
        if sparse or not any(frame.read_depth for frame in frames):
            protocol = protocol.without_depth()
        posed = sum(frame.world_from_camera is not None for frame in frames)
        useful |= protocol.dense or ("angles" in protocol.measures and posed > 1)
        kept.append(Trial(name, frames, protocol))
    if not useful:
        raise InputError(NOTHING_TO_MEASURE)
    return kept


def run_trials(route: Route, trials: list[Trial], orders: int) -> list[Scores]:
    scores, shuffler = [], np.random.default_rng(0)
    with stage("Evaluating", len(trials)) as progress:
        for name, frames, protocol in trials:
            run = partial(_run, route, name, protocol)
            if len(trials) * orders > 1 or protocol.single:  # In a context of its own, so that its stages go unseen.
                run = partial(Context().run, run)
            if protocol.single:
                scores.append(pooled(name, [run([frame], [0]) for frame in frames]))
            else:
                shuffles = [shuffler.permutation(len(frames)).tolist() for _ in range(orders - 1)]
                scores.append(with_spread([run(frames, order) for order in [list(range(len(frames))), *shuffles]]))
            logger.info("%s: placed %d of %d views", name, scores[-1].placed, scores[-1].views)
            progress.advance()
    return scores


def _run(route: Route, name: str, protocol: Protocol, frames: list[Frame], order: list[int]) -> Scores:
    """The route sees the frames in `order`, but they are always measured in their own."""
    try:
        found, seconds = route([frames[index] for index in order], protocol)
    except ReconstructionError as error:
        return replace(measure(name, frames, [None] * len(frames), protocol), failure=str(error))
    scores = measure(name, frames, [found[place] for place in np.argsort(order)], protocol)
    return replace(scores, metrics=scores.metrics | {"fps": len(frames) / seconds})
