"""Compression of cached objects, which take several times the memory when they are decoded."""

import functools
import zlib
from typing import Any

import msgspec

from pilotage.api.schema import Json

# Of all kinds together. It holds the objects of eight small clusters, or of one with 70 members.
UNPACKED_CACHE_SIZE = 256


class Packer:
    """Compresses the objects of one kind. They are much alike, so the first is the dictionary for all."""

    def __init__(self, model: type) -> None:
        self._model, self._sample = model, b""

    def pack(self, body: Json) -> bytes:
        """Compress the fields that the model has. Raises ValueError if the model cannot read the object."""
        plain = msgspec.json.encode(body if self._model is dict else msgspec.convert(body, self._model))
        self._sample = self._sample or plain
        compressor = zlib.compressobj(wbits=-zlib.MAX_WBITS, memLevel=4, zdict=self._sample)
        return compressor.compress(plain) + compressor.flush()

    def unpack(self, packed: bytes) -> Any:
        """Return the object that was packed. Callers share it, and must not change it."""
        return _unpack(packed, self._sample, self._model)


@functools.lru_cache(UNPACKED_CACHE_SIZE)
def _unpack(packed: bytes, sample: bytes, model: type) -> Any:
    plain = zlib.decompressobj(-zlib.MAX_WBITS, sample).decompress(packed)
    return msgspec.json.decode(plain, type=model)
