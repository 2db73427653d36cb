"""Estimate the tokens of an image, a clip or a document. Nothing is ever fetched."""

import base64
import io
import math
import re
import warnings
from typing import Any, Literal

from memory_core.json_data import Json

ImageRule = Literal["tiles", "patches", "whole_patches"]
"""How a model counts an image: by tiles, as gpt-4o; by patches, from GPT-5.2; or, from GPT-5.6,
by patches of the image at its own size unless `detail` asks for less."""

_GUESS = 1000
"""The tokens of audio, video or a document, which have no formula that works offline."""

_MEDIA_TYPE = re.compile("image|audio|video|file|document|pdf|media|binary|blob|inline_?data", re.I)
_DATA_KEYS = ("url", "data", "base64", "file_data", "image_url", "image", "source")

_ASSUMED_SIZE = (1024, 1024)
_BASE, _PER_TILE, _TILE = 85, 170, 512
_PATCH = 32
# For each detail: the longest side in pixels, and the most patches.
_PATCH_LIMITS = {"low": (512, 256), "high": (2048, 2500), "original": (math.inf, 30_000)}


def is_media(part: Json) -> bool:
    return bool(_MEDIA_TYPE.search(part["type"])) or _payload(part).startswith("data:")


def media_tokens(part: Json, rule: ImageRule) -> int:
    """Estimate a content part for which `is_media` holds."""
    payload = _payload(part)
    if "image" not in part["type"] and not payload.startswith("data:image"):
        return _GUESS
    image = part.get("image_url")
    detail = (image if isinstance(image, dict) else part).get("detail")
    if detail not in ("low", "high", "original"):
        detail = "original" if rule == "whole_patches" else "high"
    if rule != "tiles" or detail == "original":  # No model that counts tiles takes that detail.
        return _patches(_size(payload), *_PATCH_LIMITS[detail])
    return _BASE if detail == "low" else _BASE + _PER_TILE * _tiles(_size(payload))


def _payload(value: Any) -> str:
    """Find a part's address or Base64, wherever its dialect keeps it."""
    if not isinstance(value, dict):
        return value if isinstance(value, str) else ""
    keys = (*_DATA_KEYS, str(value.get("type")))
    return next(filter(None, (_payload(value.get(key)) for key in keys)), "")


def _tiles(size: tuple[int, int]) -> int:
    return _squares(size, min(1, 2048 / max(size), 768 / min(size)), _TILE)


def _patches(size: tuple[int, int], longest_side: float, most: int) -> int:
    return min(_squares(size, min(1, longest_side / max(size)), _PATCH), most)


def _squares(size: tuple[int, int], scale: float, square: int) -> int:
    return math.prod(math.ceil(max(1, round(side * scale)) / square) for side in size)


def _size(payload: str) -> tuple[int, int]:
    """Read an image's size from its header. One behind an address is taken to be 1024 × 1024."""
    from PIL import Image

    try:
        data = io.BytesIO(base64.b64decode(payload.rpartition(",")[2]))
        # No pixel is decoded, so the warning about a huge image does not apply.
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(data, formats=("PNG", "JPEG", "WEBP", "GIF")) as image,
        ):
            return image.size
    except (OSError, ValueError, Image.DecompressionBombError):
        return _ASSUMED_SIZE
