"""Decodes Smile, the binary JSON in which the servers describe their snapshots. No I/O."""

import struct
from typing import Any

_HEADER = b":)\n"
_SHARED_VALUES = 0x02  # A flag in the header's last byte.
_MOST_SHARED = 1024
_END_OF_TEXT, _END_OF_ARRAY, _END_OF_OBJECT = 0xFC, 0xF9, 0xFB
_CONSTANTS = {0x20: "", 0x21: None, 0x22: False, 0x23: True}


def decode(content: bytes) -> Any:
    """Return the document's value, or raise ValueError. Numbers beyond 64 bits are left as bytes."""
    if not content.startswith(_HEADER):
        raise ValueError("it is not Smile")
    try:
        return _Reader(content).value()
    except (IndexError, struct.error, RecursionError):
        raise ValueError("its Smile is cut short or malformed") from None


class _Reader:
    """A position in a document, and the keys and values that later ones may refer back to."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._at = len(_HEADER)
        self._shares_values = self._byte() & _SHARED_VALUES
        self._keys: list[str] = []
        self._values: list[str] = []

    def value(self) -> Any:
        token = self._byte()
        if token in _CONSTANTS:
            return _CONSTANTS[token]
        if 0x01 <= token < 0x20:
            return self._values[token - 1]
        if 0x40 <= token < 0xC0:
            text = self._take((token & 0x3F) + (1 if token < 0x80 else 2)).decode()
            return _remember(self._values, text) if self._shares_values else text
        if 0xC0 <= token < 0xE0:
            return _signed(token & 0x1F)
        match token:
            case 0x24 | 0x25:
                return _signed(self._unsigned())
            case 0x28:
                return struct.unpack(">f", (self._septets(5) & 2**32 - 1).to_bytes(4))[0]
            case 0x29:
                return struct.unpack(">d", (self._septets(10) & 2**64 - 1).to_bytes(8))[0]
            case 0x2A:
                self._unsigned()  # The scale.
                return self._packed()
            case 0x26 | 0xE8:
                return self._packed()
            case 0xE0 | 0xE4:
                return self._long_text()
            case 0xEC | 0xED | 0xEE | 0xEF:
                return self._values[(token & 3) << 8 | self._byte()]
            case 0xF8:
                items = []
                while not self._skip(_END_OF_ARRAY):
                    items.append(self.value())
                return items
            case 0xFA:
                fields = {}
                while not self._skip(_END_OF_OBJECT):
                    key = self._key()
                    fields[key] = self.value()
                return fields
            case 0xFD:
                return self._take(self._unsigned())
        raise ValueError(f"its Smile has the unknown token {token:#x}")

    def _key(self) -> str:
        token = self._byte()
        if token == 0x20:
            return ""
        if 0x30 <= token < 0x34:
            return self._keys[(token & 3) << 8 | self._byte()]
        if token == 0x34:
            return _remember(self._keys, self._long_text())
        if 0x40 <= token < 0x80:
            return self._keys[token & 0x3F]
        if 0x80 <= token < 0xF8:
            return _remember(self._keys, self._take((token & 0x3F) + (1 if token < 0xC0 else 2)).decode())
        raise ValueError(f"its Smile has the unknown key token {token:#x}")

    def _byte(self) -> int:
        self._at += 1
        return self._content[self._at - 1]

    def _skip(self, token: int) -> bool:
        found = self._content[self._at] == token
        self._at += found
        return found

    def _take(self, count: int) -> bytes:
        if self._at + count > len(self._content):
            raise IndexError
        self._at += count
        return self._content[self._at - count : self._at]

    def _long_text(self) -> str:
        return self._take(self._content.index(_END_OF_TEXT, self._at) + 1 - self._at)[:-1].decode()

    def _unsigned(self) -> int:
        """Read a number of any length: seven bits from each byte, and six from the last, whose top bit is set."""
        number = 0
        while (byte := self._byte()) < 0x80:
            number = number << 7 | byte
        return number << 6 | byte & 0x3F

    def _septets(self, count: int) -> int:
        return sum(byte << 7 * place for place, byte in enumerate(reversed(self._take(count))))

    def _packed(self) -> bytes:
        """Read bytes that are stored seven bits to the byte, and return them as they are stored."""
        return self._take((self._unsigned() * 8 + 6) // 7)


def _signed(zigzag: int) -> int:
    return zigzag >> 1 ^ -(zigzag & 1)


def _remember(table: list[str], text: str) -> str:
    if len(table) == _MOST_SHARED:
        table.clear()
    table.append(text)
    return text
