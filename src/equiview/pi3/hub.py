"""Finding weights: on disk, in the Hugging Face cache, or on the Hub."""

import logging
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub

from equiview.errors import InputError

logger = logging.getLogger(__name__)

WEIGHTS_FILE = "model.safetensors"
_NON_COMMERCIAL = "CC BY-NC 4.0, for non-commercial use only"


@dataclass(frozen=True)
class Published:
    repository: str
    gigabytes: float
    licence: str


OFFICIAL = {
    "pi3": Published("yyfz233/Pi3", 3.8, _NON_COMMERCIAL),
    "pi3x": Published("yyfz233/Pi3X", 5.4, _NON_COMMERCIAL),
}
DINOV2 = {  # By width.
    384: Published("facebook/dinov2-with-registers-small", 0.1, "Apache-2.0"),
    1024: Published("facebook/dinov2-with-registers-large", 1.2, "Apache-2.0"),
}


def find_weights(model: str | Path) -> Path:
    """The file that an official name, a file or a folder stands for."""
    if isinstance(model, str) and model in OFFICIAL:
        return fetch(OFFICIAL[model])
    path = Path(model).expanduser()
    if path.is_dir():
        if not (path / WEIGHTS_FILE).is_file():
            raise InputError(f"the folder {path} holds no {WEIGHTS_FILE}")
        return path / WEIGHTS_FILE
    if not path.is_file():
        raise InputError(f"the model '{model}' is neither {' nor '.join(OFFICIAL)}, nor a file or folder that exists")
    return path


def fetch(published: Published) -> Path:
    """The cached file, which is downloaded if there is none."""
    repository = published.repository
    if isinstance(cached := huggingface_hub.try_to_load_from_cache(repository, WEIGHTS_FILE), str):
        return Path(cached)
    logger.warning("Downloading %s: %.1f GB, licensed under %s.", repository, published.gigabytes, published.licence)
    try:
        return Path(huggingface_hub.hf_hub_download(repository, WEIGHTS_FILE))
    except Exception as error:  # The Hub's client passes on the errors of several transports, with no common base.
        by_hand = (
            f"fetch https://huggingface.co/{repository}/resolve/main/{WEIGHTS_FILE} on another machine and give that "
            "file's path instead of the model's name"
            if published in OFFICIAL.values()  # No option takes the path of an encoder.
            else f"run `hf download {repository} {WEIGHTS_FILE}` on another machine and copy its Hugging Face cache"
        )
        raise InputError(
            f"could not download {repository} ({type(error).__name__}). Check the connection and the free disk space "
            f"and try again, or {by_hand}"
        ) from error
