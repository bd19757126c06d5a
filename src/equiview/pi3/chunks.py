"""Work on a few views at a time, so that intermediates stay in cache and their memory is reused."""

from collections.abc import Callable

from torch import Tensor

_TOKENS_ON_CUDA = 65_536
_TOKENS_TO_PIXELS_ON_CUDA = 4096  # In Pi3X's dense heads, each token takes over 100 kB.
_TOKENS_ELSEWHERE = 2048


def map_views(function: Callable[[slice], Tensor], tokens: Tensor, *, to_pixels: bool = False) -> Tensor:
    """`function(views)`, joined along axis 1, for slices that cover the views of `tokens` (B, N, T, C)."""
    scenes, views, length = tokens.shape[:3]
    on_cuda = _TOKENS_TO_PIXELS_ON_CUDA if to_pixels else _TOKENS_ON_CUDA
    step = max(1, (on_cuda if tokens.is_cuda else _TOKENS_ELSEWHERE) // (scenes * length))
    if step >= views or tokens.requires_grad:  # The backward pass keeps every intermediate anyway.
        return function(slice(None))
    return join_views(function, views, step)


def join_views(function: Callable[[slice], Tensor], views: int, step: int) -> Tensor:
    """Like concatenating `function` of each `step` views along axis 1, without holding the pieces."""
    piece = function(slice(0, step))
    whole = piece.new_empty((len(piece), views, *piece.shape[2:]))
    whole[:, :step] = piece
    del piece
    for start in range(step, views, step):
        whole[:, start : start + step] = function(slice(start, start + step))
    return whole
