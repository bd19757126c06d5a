"""The only real weights in the tests: Meta's DINOv2, which is the architecture of the official encoder."""

import numpy as np
import pytest
import torch
from PIL import Image

from equiview import InputError
from equiview.pi3 import PRESETS, load_dinov2
from equiview.pi3.hub import DINOV2
from equiview.pi3.inference import Runtime
from tests.pi3.stand_in import error
from tests.shared_data import shared


@pytest.mark.parametrize("preset", ["small", "pi3"])
def test_the_encoder_matches_transformers_on_photos(preset):
    transformers, config = pytest.importorskip("transformers"), PRESETS[preset]
    files = [min(shared(f"data/photos/{name}/images").iterdir()) for name in ("strecha-fountain-p11", "fox")]
    photos = np.array([Image.open(file).convert("RGB").resize((168, 112)) for file in files])
    images = (torch.from_numpy(photos).permute(0, 3, 1, 2) / 255 - 0.45) / 0.225
    try:
        encoder = load_dinov2(config).requires_grad_(False)
    except InputError as refusal:
        if "could not download" not in str(refusal):
            raise
        pytest.skip(str(refusal))
    with torch.no_grad():
        theirs = transformers.AutoModel.from_pretrained(DINOV2[config.width].repository)
        expected = theirs(pixel_values=images).last_hidden_state[None, :, 5:]

    assert error(encoder(images[None]), expected) < 5e-5
    assert error(Runtime.choose(torch.device("cpu"), "fast").prepare(encoder)(images[None]), expected) < 0.1
