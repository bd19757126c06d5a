"""A network's reach with the solver's precision: windows of views, joined into one frame and refined by the photos."""

from equiview.joining.join import join
from equiview.joining.refinement import Placed, as_joined, refine, without_network
from equiview.joining.windows import choose_windows, likeness_of

__all__ = ["Placed", "as_joined", "choose_windows", "join", "likeness_of", "refine", "without_network"]
