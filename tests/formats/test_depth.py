import numpy as np
import pytest
from PIL import Image

from equiview import InputError
from equiview.formats.depth import read_depth


def test_integers_are_millimetres_and_nonsense_is_unknown(tmp_path):
    Image.fromarray(np.array([[0, 1500], [65535, 2]], np.uint16)).save(tmp_path / "a.png")
    np.save(tmp_path / "a.npy", [[[np.nan, 1.5], [np.inf, -1]]])
    np.testing.assert_allclose(read_depth(tmp_path / "a.png"), [[0, 1.5], [65.535, 0.002]])
    np.testing.assert_array_equal(read_depth(tmp_path / "a.npy"), [[0, 1.5], [0, 0]])


def test_pictures_of_depth_and_pickles_are_refused(tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "a.png")
    np.save(tmp_path / "a.npy", np.array([{}], object))
    with pytest.raises(InputError, match="16-bit millimetres"):
        read_depth(tmp_path / "a.png")
    with pytest.raises(InputError, match="allow_pickle=False"):
        read_depth(tmp_path / "a.npy")
