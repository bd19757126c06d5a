"""Which frames of a video are worth keeping: the sharpest of each stretch over which the picture moved enough."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import cv2
import numpy as np

from equiview.arrays import Pixels

Frame = TypeVar("Frame")

THUMBNAIL_SIDE = 640

# Motion is measured in lengths of the picture's longer side. Stretches start short and double as the video goes on:
_USUAL_STRETCH = 0.05  # up to this, about 3° of turning,
_ENOUGH_FRAMES = 30  # whenever there are more frames than this; and beyond it only to respect the limit.


@dataclass(eq=False)
class _Candidate(Generic[Frame]):
    frame: Frame
    travel: float
    sharpness: float


class FrameChooser(Generic[Frame]):
    """Chooses in one pass and in bounded memory, without knowing how long the video is or how far it moves."""

    def __init__(self, limit: int, shrink: Callable[[Frame], None]) -> None:
        """Keep at most `limit` frames. `shrink` is called, perhaps twice, on each frame that is held for long."""
        self._limit, self._shrink = limit, shrink
        self._stretch = _USUAL_STRETCH / 16
        self._best: list[_Candidate[Frame]] = []
        self._odometer = _Odometer()

    def offer(self, frame: Frame, thumbnail: Pixels) -> None:
        """Consider the next frame, given with a grey copy at most `THUMBNAIL_SIDE` long."""
        sharpness = float(cv2.meanStdDev(cv2.Laplacian(thumbnail, cv2.CV_16S))[1].item())
        if self._admit(_Candidate(frame, self._odometer.advance(thumbnail), sharpness)) and len(self._best) > 1:
            self._shrink(self._best[-2].frame)
        while len(self._best) > (min(_ENOUGH_FRAMES, self._limit) if self._stretch < _USUAL_STRETCH else self._limit):
            candidates, self._best, self._stretch = self._best, [], 2 * self._stretch
            for candidate in candidates:
                self._admit(candidate)

    def chosen(self) -> list[Frame]:
        for candidate in self._best[-1:]:
            self._shrink(candidate.frame)
        return [candidate.frame for candidate in self._best]

    def _admit(self, candidate: _Candidate[Frame]) -> bool:
        """Let a candidate compete for its stretch, and say whether it opened a new one."""
        opens = not self._best or candidate.travel // self._stretch > self._best[-1].travel // self._stretch
        if opens:
            self._best.append(candidate)
        else:
            self._best[-1] = max(self._best[-1], candidate, key=self._merit)
        return opens

    def _merit(self, candidate: _Candidate[Frame]) -> float:
        """Sharpness, less a little towards the ends of a stretch, so that equally sharp frames come evenly spaced."""
        return candidate.sharpness * (1 - 0.3 * abs(candidate.travel / self._stretch % 1 - 0.5))


class _Odometer:
    """How far the picture has moved in all. Flow is summed as vectors, so that a shaking hand gets nowhere."""

    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._previous: np.ndarray | None = None
        self._drift: np.ndarray | float = 0.0
        self._start = self._travel = 0.0

    def advance(self, thumbnail: Pixels) -> float:
        small = cv2.resize(thumbnail, (256, 256), interpolation=cv2.INTER_AREA)
        if self._previous is not None:
            flow = self._flow.calc(self._previous, small, None)[4::8, 4::8]  # type: ignore[call-overload]
            self._drift = self._drift + flow * np.divide(thumbnail.shape[::-1], 256 * max(thumbnail.shape))
            moved = float(np.quantile(np.linalg.norm(self._drift, axis=-1), 0.8))  # Sky and blank walls show none.
            self._travel = max(self._travel, self._start + moved)
            if moved > _USUAL_STRETCH:
                self._start, self._drift = self._travel, 0.0
        self._previous = small
        return self._travel
