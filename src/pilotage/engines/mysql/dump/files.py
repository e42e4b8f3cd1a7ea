"""A dump file as chunks of SQL text: decompressed, and refused if it is damaged or cut short."""

import codecs
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator

import zstandard

from pilotage.errors import Refusal

CHUNK = 2**18
_GZIP = re.compile(rb"\x1f\x8b")
_ZSTD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # pzstd begins with a skippable frame.
_ZSTD_STEP = 512  # Its decompressor has no limit on output, and this much can become 16 MiB.
_UNREADABLE = {
    rb"\xff\xfe|\xfe\xff|[^\0]\0[^\0]\0|\0[^\0]\0[^\0]": (
        "is UTF-16, as PowerShell's > writes it, which also damages binary data: use mysqldump --result-file"
    ),
    rb"BZh[1-9]": "is compressed with bzip2: pipe it from `bzip2 -dc` into -f -",
    rb"\xfd7zXZ": "is compressed with xz: pipe it from `xz -dc` into -f -",
    rb"PK\x03\x04": "is a zip archive: pipe it from `unzip -p` into -f -",
    rb"(?s).{257}ustar(\0|  \0)": "is a tar archive: pipe it from `tar -xOf` into -f -",
    rb"\x1f\x8b|\x28\xb5\x2f\xfd": "is compressed twice: decompress it once",
}
# How mysqldump begins, and how it then ends. With --skip-comments it writes only the second pair.
_ENDINGS = {"comment": "-- Dump completed", "notes": "/*!40111 SET SQL_NOTES=@OLD_SQL_NOTES */;"}
_MARK = re.compile(
    rb"\n(?:(?P<comment>-- (?:MySQL|MariaDB) dump [0-9.]{4,5}[ -])|(?P<comment_end>-- Dump completed)"
    rb"|(?P<notes>/\*!40111 SET @OLD_SQL_NOTES=)|(?P<notes_end>/\*!40111 SET SQL_NOTES=))"
)
_LONGEST_MARK = 64


def read(file: io.BufferedIOBase) -> Iterator[bytes]:
    """Yield the text. A refusal comes in place of the end, so a statement that was cut is never run."""
    chunks = _decompressed(file)
    head = b""
    while len(head) < 512 and (chunk := next(chunks, b"")):
        head += chunk
    for start, problem in _UNREADABLE.items():
        if re.match(start, head):
            raise Refusal(f"The file {problem}.")
    chunks = itertools.chain([head.removeprefix(codecs.BOM_UTF8)], chunks)
    yield from _require_complete(_undo_crlf(chunks) if re.match(rb"[^\n]*\r\n", head) else chunks)


class Joined(io.RawIOBase):
    """A readable file made of chunks."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, target: memoryview) -> int:  # type: ignore[override]
        rest = self._rest or memoryview(next(self._chunks, b""))
        count = min(len(rest), len(target))
        target[:count], self._rest = rest[:count], rest[count:]
        return count


def _decompressed(file: io.BufferedIOBase) -> Iterator[bytes]:
    magic = file.read(4)
    chunks = itertools.chain([magic], iter(lambda: file.read1(CHUNK), b""))
    try:
        if _GZIP.match(magic):
            unzipped = gzip.GzipFile(fileobj=io.BufferedReader(Joined(chunks)))
            yield from iter(lambda: unzipped.read(CHUNK), b"")
        elif _ZSTD.match(magic):
            yield from _unzstd(chunks)
        else:
            yield from chunks
    except EOFError:
        raise Refusal("The file is cut short: its compressed data has no end.") from None
    except (gzip.BadGzipFile, zlib.error, zstandard.ZstdError) as error:
        if "too much memory" in str(error):
            raise Refusal(
                "The file needs a zstd window over 128 MiB: pipe it from `zstd -dc --long=31`."
            ) from None
        raise Refusal(f"The file is damaged: {error}.") from None


def _unzstd(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Decompress frame by frame, because the library's reader takes a truncated frame for a whole one."""
    decompressor = zstandard.ZstdDecompressor()
    frame = decompressor.decompressobj()
    for chunk in chunks:
        for at in range(0, len(chunk), _ZSTD_STEP):
            data = chunk[at : at + _ZSTD_STEP]
            while data:
                if frame.eof:
                    frame = decompressor.decompressobj()
                if text := frame.decompress(data):
                    yield text
                data = frame.unused_data
    if not frame.eof:
        raise EOFError


def _undo_crlf(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Turn CRLF back into LF, or a string that spans lines would gain a character on each."""
    held = b""
    for chunk in chunks:
        text = (held + chunk).replace(b"\r\n", b"\n")
        held = b"\r" if text.endswith(b"\r") else b""
        yield text.removesuffix(held)
    yield held


def _require_complete(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Pass the chunks on, and refuse a mysqldump that begins and does not end."""
    begun: set[str] = set()
    tail = b"\n"
    for chunk in chunks:
        text = tail + chunk
        for mark in _MARK.finditer(text):
            pair, _, end = str(mark.lastgroup).partition("_")
            if mark.end() <= len(tail):
                continue
            if end:
                begun.discard(pair)
            elif pair == "comment" and pair in begun:
                raise Refusal("The file is cut short: one dump in it begins before the last has ended.")
            else:
                begun.add(pair)
        tail = text[-_LONGEST_MARK:]
        yield chunk
    if begun:
        raise Refusal(
            f"The file is cut short: it begins as a mysqldump, and lacks the line `{_ENDINGS[min(begun)]}`. "
            "Dump again, or add that line if you shortened the file on purpose."
        )
