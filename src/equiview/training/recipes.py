"""What a run trains, on what, and for how long."""

import math
from dataclasses import astuple, dataclass, field, replace
from typing import Literal, get_args

from equiview.errors import InputError
from equiview.pi3 import PATCH, PRESETS, Config

Size = tuple[int, int]  # Width and height.
Part = Literal["all", "decoder", "confidence"]

HUBER = 0.1
_MOST_STEPS = 10_000_000
_COUNTS = {
    "steps": (1, _MOST_STEPS),
    "images": (2, 100_000),
    "reuse": (1, 100),
    "warm_up": (0, _MOST_STEPS),
    "validate_every": (0, _MOST_STEPS),
    "seed": (0, 2**32 - 1),
}


@dataclass(frozen=True)
class Weights:
    """Of the loss's terms. The defaults are the authors'."""

    points: float = 1.0  # For Pi3X, of its rays, depths and given depths.
    normals: float = 1.0
    rotation: float = 0.1
    translation: float = 10.0
    confidence: float = 0.05
    metric: float = 1.0  # Pi3X only.
    matching: float = 0.0  # These two are ours, for a network that starts from scratch.
    placing: float = 0.0


@dataclass(frozen=True)
class Recipe:
    """The defaults are those that the authors' stages share."""

    steps: int
    images: int  # In one step, on each process.
    network: Config | None = None  # What to build if no checkpoint is given. None: one must be.
    trains: Part = "decoder"  # All that follows the encoder. A frozen encoder starts as DINOv2.
    sizes: tuple[Size, ...] = ()  # One is drawn for each step. None at all: those that suit the checkpoint.
    views: tuple[int, int] = (2, 24)  # The fewest and the most of a scene.
    augment: float = 1.0  # The strength of changes in colour, compression and blur.
    reuse: int = 1  # In how many steps a drawn scene serves, each time with another choice of its views.
    fixed: bool = False  # Whether every step sees the same generated scenes.
    weights: Weights = field(default_factory=Weights)
    huber: float = HUBER  # The error in translation from which its loss is linear.
    confidence_from: float = 0.0  # The share of the steps before the confidence term joins.
    learning_rate: float = 5e-5
    warm_up: int = 0  # In steps.
    quick: bool = False  # Muon, and first weights that already match patches: for small networks on small budgets.
    checkpointing: bool = True  # Whether blocks are run again in the backward pass, to save memory.
    validate_every: int = 800  # In steps; 0 for never.
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (least, most) in _COUNTS.items():
            if not isinstance(value := getattr(self, name), int) or not least <= value <= most:
                label = "the batch, `images`," if name == "images" else f"`{name}`"
                raise InputError(f"{label} must be a whole number from {least} to {most:,}, not {value!r}")
        if not all(0 < value < math.inf for value in (self.learning_rate, self.huber)):
            raise InputError(f"the learning rate and `huber` must be positive: {self.learning_rate}, {self.huber}")
        if not (0 <= self.augment <= 1 and all(0 <= weight < math.inf for weight in astuple(self.weights))):
            raise InputError(f"`augment` must lie in [0, 1], and no weight be negative: {self.augment}, {self.weights}")
        if not 2 <= self.views[0] <= self.views[1]:
            raise InputError(f"`views` must be the fewest and the most views of a scene, from 2 on, not {self.views}")
        if any(side < PATCH or side % PATCH for size in self.sizes for side in size):
            raise InputError(f"the sides in `sizes` must be multiples of {PATCH}, unlike {self.sizes}")
        if self.trains not in get_args(Part):
            raise InputError(f"`trains` must be one of {', '.join(get_args(Part))}, not {self.trains!r}")


def variable_sizes(pixels: int) -> tuple[Size, ...]:
    """All sizes from 1:2 to 2:1 with at most `pixels`, and at least the share of them that the authors allow."""
    sides = range(PATCH, math.isqrt(2 * pixels) + 1, PATCH)
    sizes = [(w, h) for w in sides for h in sides if pixels / 2.55 <= w * h <= pixels and max(w, h) <= 2 * min(w, h)]
    return tuple(sizes) or ((PATCH, PATCH),)


_GEOMETRY = Weights(confidence=0)
_GUIDED = Weights(normals=0, rotation=1, translation=200, matching=0.3, placing=2)
_QUICK = Recipe(1, 2, weights=_GUIDED, huber=0.01, learning_rate=2.5e-3, quick=True, checkpointing=False)

RECIPES = {
    "tiny": replace(
        _QUICK,
        steps=150,
        images=9,
        network=PRESETS["tiny"],
        trains="all",
        sizes=((56, 42),),
        views=(3, 3),
        augment=0,
        fixed=True,
        warm_up=10,
        validate_every=0,
    ),
    "small": replace(
        _QUICK,
        steps=5000,
        images=24,
        # The tokens after 8 of DINOv2's 12 blocks match better between views than its last, and cost less.
        network=replace(PRESETS["small"], encoder_depth=8, decoder_width=128, decoder_heads=4),
        sizes=((112, 84),) * 7 + ((126, 70), (84, 112), (70, 126)),
        views=(3, 8),
        augment=0.25,
        reuse=8,
        confidence_from=0.8,
        warm_up=50,
        validate_every=250,
    ),
    "low-resolution": Recipe(64_000, 64, PRESETS["pi3"], sizes=((224, 224),), weights=_GEOMETRY),
    "high-resolution": Recipe(64_000, 24, sizes=variable_sizes(255_000), weights=_GEOMETRY),
    "confidence": Recipe(16_000, 48, trains="confidence"),
    "pi3x": Recipe(64_000, 24, PRESETS["pi3x"], sizes=variable_sizes(255_000), warm_up=1000),
    "fine-tune": Recipe(1000, 16, views=(2, 8), warm_up=20, validate_every=200),
}
