"""Reads a few rows of a safetensors file, which may be huge, remote or in bfloat16.

The `safetensors` package reads neither remote files nor, without torch, bfloat16.
"""

import json
import math
from typing import IO

import numpy as np
from numpy.typing import NDArray

_DTYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2", "I64": "<i8", "I32": "<i4"}


class SafetensorsFile:
    """An open safetensors file, of which only the header and the requested rows are read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        length = int.from_bytes(file.read(8), "little")
        self.header = json.loads(file.read(length))
        self._start = 8 + length

    def rows(self, name: str, rows: slice = slice(None)) -> NDArray[np.float32]:
        entry = self.header[name]
        count, *shape = entry["shape"]
        first, end, _ = rows.indices(count)
        dtype = np.dtype(_DTYPES[entry["dtype"]])
        row_bytes = math.prod(shape) * dtype.itemsize
        self._file.seek(self._start + entry["data_offsets"][0] + first * row_bytes)
        stored = np.frombuffer(self._file.read((end - first) * row_bytes), dtype)
        if entry["dtype"] == "BF16":
            stored = (stored.astype(np.uint32) << 16).view(np.float32)
        return stored.astype(np.float32).reshape(end - first, *shape)
