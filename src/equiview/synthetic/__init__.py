"""Generated scenes with exact truth, for the demo, tests and training. Lengths are in metres, and +z is up.

image, depth = diorama(seed=0).render(Camera.centred(640, 480, 600), orbit(12)[0])
"""

from equiview.synthetic.diorama import diorama
from equiview.synthetic.materials import Material, Pattern
from equiview.synthetic.paths import look_at, orbit, walk
from equiview.synthetic.shapes import Solid, ball, box, cone, cylinder, gable, lathe
from equiview.synthetic.stages import clutter, plane, room
from equiview.synthetic.variety import random_shoot
from equiview.synthetic.world import Light, World

__all__ = [
    "Light",
    "Material",
    "Pattern",
    "Solid",
    "World",
    "ball",
    "box",
    "clutter",
    "cone",
    "cylinder",
    "diorama",
    "gable",
    "lathe",
    "look_at",
    "orbit",
    "plane",
    "random_shoot",
    "room",
    "walk",
]
