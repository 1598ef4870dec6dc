"""Pictures that lie inside a page."""

import base64
import io

from PIL import Image

from aesweep.data.dataset import Array


def data_url(pixels: Array) -> str:
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "png", compress_level=3)
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
