"""Compression of cached objects, which take several times the memory when they are decoded."""

import functools
import zlib
from typing import Any

import msgspec

from pilotage.api.schema import Json

UNPACKED_CACHE_SIZE = 64


class Packer:
    """Compresses the objects of one kind. They are much alike, so the first is the dictionary for all."""

    def __init__(self, model: type) -> None:
        self._model, self._sample = model, b""
        self.unpack = functools.lru_cache(UNPACKED_CACHE_SIZE)(self._unpack)

    def pack(self, body: Json) -> bytes:
        """Compress the fields that the model has. Raises ValueError if the model cannot read the object."""
        plain = msgspec.json.encode(body if self._model is dict else msgspec.convert(body, self._model))
        self._sample = self._sample or plain
        compressor = zlib.compressobj(wbits=-zlib.MAX_WBITS, memLevel=4, zdict=self._sample)
        return compressor.compress(plain) + compressor.flush()

    def _unpack(self, packed: bytes) -> Any:
        plain = zlib.decompressobj(-zlib.MAX_WBITS, self._sample).decompress(packed)
        return msgspec.json.decode(plain, type=self._model)
