"""What a photo's tags say about its lens and its place. Tags that are missing or malformed count as absent."""

import math
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from equiview.capture.photo import Gps

_FULL_FRAME_DIAGONAL = math.hypot(36, 24)  # Millimetres.
_MILLIMETRES_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}  # By FocalPlaneResolutionUnit.
_PLAUSIBLE_FOCALS = (0.2, 60.0)  # In units of the longer side.


def focal_length(exif: Image.Exif, size: tuple[int, int]) -> float | None:
    """The focal length in pixels of an image of `size`, which may have been scaled since it was taken."""
    tags = exif.get_ifd(IFD.Exif)
    from_equivalent = _number(tags.get(Base.FocalLengthIn35mmFilm)) / _FULL_FRAME_DIAGONAL * math.hypot(*size)

    recorded_side = max(_number(tags.get(Base.ExifImageWidth)), _number(tags.get(Base.ExifImageHeight))) or max(size)
    unit = _MILLIMETRES_PER_UNIT.get(tags.get(Base.FocalPlaneResolutionUnit, 2), math.inf)
    pixels_per_millimetre = _number(tags.get(Base.FocalPlaneXResolution)) / unit * max(size) / recorded_side
    sensor_width = max(size) / pixels_per_millimetre if pixels_per_millimetre else 0
    from_sensor = _number(tags.get(Base.FocalLength)) * pixels_per_millimetre if 3 < sensor_width < 60 else 0

    low, high = _PLAUSIBLE_FOCALS
    return next((focal for focal in (from_equivalent, from_sensor) if low < focal / max(size) < high), None)


def lens_identity(exif: Image.Exif) -> tuple[str | float, ...]:
    """The camera body, lens and zoom; empty unless the tags give both a model and a focal length."""
    tags = exif.get_ifd(IFD.Exif)
    texts = exif.get(Base.Model), exif.get(Base.Make), tags.get(Base.BodySerialNumber), tags.get(Base.LensModel)
    names = [str(text or "").strip("\0 ") for text in texts]
    focals = [round(_number(tags.get(tag)), 2) for tag in (Base.FocalLength, Base.FocalLengthIn35mmFilm)]
    zoom = round(_number(tags.get(Base.DigitalZoomRatio)), 2) or 1.0
    return (*names, *focals, zoom) if names[0] and any(focals) else ()


def position(exif: Image.Exif) -> Gps | None:
    tags = exif.get_ifd(IFD.GPSInfo)
    latitude = _degrees(tags.get(GPS.GPSLatitude), tags.get(GPS.GPSLatitudeRef) == "S")
    longitude = _degrees(tags.get(GPS.GPSLongitude), tags.get(GPS.GPSLongitudeRef) == "W")
    if not (latitude and longitude and abs(latitude) <= 90 and abs(longitude) <= 180):  # Zeros mean "no fix".
        return None
    below_sea = tags.get(GPS.GPSAltitudeRef) in (1, b"\x01")
    altitude = _number(tags[GPS.GPSAltitude]) * (-1 if below_sea else 1) if GPS.GPSAltitude in tags else None
    return Gps(latitude, longitude, altitude)


def _degrees(parts: Any, negative: bool) -> float:
    parts = parts if isinstance(parts, tuple) else (parts,)
    return sum(_number(part) / 60**place for place, part in enumerate(parts)) * (-1 if negative else 1)


def _number(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        return 0.0
    return number if math.isfinite(number) else 0.0
