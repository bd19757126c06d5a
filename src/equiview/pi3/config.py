"""The sizes of a network. The two published models and the small ones are presets of one configuration."""

from dataclasses import dataclass, replace

from equiview.errors import InputError

PATCH = 14  # Pixels along a side of the square that one token stands for.


@dataclass(frozen=True)
class Config:
    """The defaults describe Pi3."""

    width: int = 1024
    heads: int = 16
    encoder_depth: int = 24
    decoder_depth: int = 36  # Even blocks attend within a view, odd ones across all views.
    branch_depth: int = 5
    extended: bool = False  # Pi3X: convolutional heads, metric scale and conditioning.
    pixels: int = 255_000  # The largest image that the weights were trained on.
    decoder_width: int | None = None  # Of all that follows the encoder, where that is narrower than `width`.
    decoder_heads: int | None = None

    def __post_init__(self) -> None:
        sizes = (self.width, self.heads, self.encoder_depth, self.decoder_depth, self.branch_depth, self.pixels)
        if not all(isinstance(size, int) and size > 0 for size in sizes):
            raise InputError(f"a network's sizes must be positive whole numbers: {self}")
        if self.heads % 2 or self.decoder_depth % 2 or self.width % (8 * self.heads):
            raise InputError(f"`heads` and `decoder_depth` must be even, and `width` a multiple of 8 heads: {self}")
        if self.decoder_width is not None or self.decoder_heads is not None:
            self.after_encoder()

    def after_encoder(self) -> "Config":
        """The sizes of the decoder, the branches and the heads."""
        width = self.width if self.decoder_width is None else self.decoder_width
        heads = self.heads if self.decoder_heads is None else self.decoder_heads
        return replace(self, width=width, heads=heads, decoder_width=None, decoder_heads=None)


PRESETS = {
    "pi3": Config(),
    "pi3x": Config(extended=True),
    "small": Config(width=384, heads=6, encoder_depth=12, decoder_depth=8, branch_depth=1, pixels=224 * 224),
    "tiny": Config(width=128, heads=4, encoder_depth=2, decoder_depth=4, branch_depth=1, pixels=112 * 112),
}
