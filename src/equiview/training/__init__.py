"""Training the π³ and Pi3X networks: `train("small", "run")`."""

from importlib.util import find_spec

from equiview.errors import InputError

if _missing := [name for name in ("torch", "accelerate", "filelock", "matplotlib") if find_spec(name) is None]:
    raise InputError(f"training needs {', '.join(_missing)}: run `pip install '.[neural]'` in equiview's folder")

from equiview.training.api import train
from equiview.training.recipes import RECIPES, Recipe, Weights

__all__ = ["RECIPES", "Recipe", "Weights", "train"]
