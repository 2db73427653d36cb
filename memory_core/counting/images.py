"""What an image costs, by OpenAI's formula for gpt-4o."""

import base64
import io
import math
import warnings
from typing import Any

_BASE, _PER_TILE, _TILE = 85, 170, 512

# An image behind a URL is never fetched, so its size is assumed.
_ASSUMED_SIZE = (1024, 1024)


def image_tokens(image: Any) -> int:
    """The cost of the `image_url` value of a content part."""
    url, detail = (image.get("url"), image.get("detail")) if type(image) is dict else (image, None)
    if detail == "low":
        return _BASE
    size = _size(url)
    scale = min(1, 2048 / max(size), 768 / min(size))
    across, down = (math.ceil(max(1, round(side * scale)) / _TILE) for side in size)
    return _BASE + _PER_TILE * across * down


def _size(url: Any) -> tuple[int, int]:
    if not isinstance(url, str) or not url.startswith("data:"):
        return _ASSUMED_SIZE
    from PIL import Image

    try:
        data = io.BytesIO(base64.b64decode(url.partition(",")[2]))
        # Only the header is read, so a warning about decoding a huge image does not apply.
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(data, formats=("PNG", "JPEG", "WEBP", "GIF")) as image,
        ):
            return image.size
    except (OSError, ValueError, Image.DecompressionBombError):
        return _ASSUMED_SIZE
