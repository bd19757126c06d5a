"""How much input is accepted. Anything more is refused before the work starts."""

from equiview.errors import InputError

MAX_PHOTOS = 3000
MAX_MEGAPIXELS = 150
MIN_SIDE = 32
MAX_VIDEO_MINUTES = 60
MAX_FRAMES_PER_VIDEO = 300  # Not a refusal: a longer video is sampled more thinly.


def check_count(count: int) -> None:
    if count > MAX_PHOTOS:
        raise InputError(f"{count:,} photos are more than the limit of {MAX_PHOTOS:,}; split them or use fewer")


def check_size(name: object, width: int, height: int) -> None:
    if width * height > MAX_MEGAPIXELS * 1e6:
        raise too_large(name, width * height)


def check_duration(name: object, seconds: float) -> None:
    if seconds > 60 * MAX_VIDEO_MINUTES:
        raise InputError(f"{name} lasts {seconds / 60:.0f} minutes, above the limit of {MAX_VIDEO_MINUTES}; trim it")


def too_large(name: object, pixels: int) -> InputError:
    return InputError(
        f"{name} has {pixels / 1e6:,.0f} megapixels, above the limit of {MAX_MEGAPIXELS} megapixels; "
        "scale it down or leave it out"
    )


def too_small(width: int, height: int) -> str | None:
    """Why a picture of this size is skipped, if it is."""
    return f"too small: {width}×{height} pixels, and a side needs {MIN_SIDE}" if min(width, height) < MIN_SIDE else None


def frames_per_video(videos: int, photos: int) -> int:
    """Many videos share what room the photos leave."""
    return min(MAX_FRAMES_PER_VIDEO, (MAX_PHOTOS - photos) // max(1, videos))
