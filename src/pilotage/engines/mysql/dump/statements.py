"""Splitting SQL text into statements, as the mysql client does, while holding one statement at a time.

Where a string ends depends on the session: on `sql_mode`, and on character sets in which the second byte of
a character can look like a backslash. So the caller sets `Splitter.dialect` after each statement that may change it.
"""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pilotage.errors import Refusal

# The first and the second byte of a character.
_DOUBLE_BYTE = {
    "big5": (rb"\xa1-\xf9", rb"\x40-\x7e\xa1-\xfe"),
    **dict.fromkeys(("gbk", "gb18030"), (rb"\x81-\xfe", rb"\x40-\x7e\x80-\xfe")),
    **dict.fromkeys(("sjis", "cp932"), (rb"\x81-\x9f\xe0-\xfc", rb"\x40-\x7e\x80-\xfc")),
}
_COMMENT = rb"\#[^\n]*+\n|--(?=[\0-\x20\x7f])[^\n]*+\n|/\*(?!!).*?\*/"
_COMMENT_START = rb"\#|--[\0-\x20\x7f]|/\*(?!!)"
# No server has version 9.99.99. MariaDB's dumps begin with such a comment, around a client command.
_BLANK = re.compile(rb"\s++|\xef\xbb\xbf|/\*!99999.*?\*/|" + _COMMENT, re.S)
_OPEN_COMMENT = re.compile(_COMMENT_START)
_DELIMITER = re.compile(rb"delimiter(?:[ \t]+(?:(['\"`])(\S+?)\1|(\S+)))?(?!\S)[^\n]*\n", re.I)
_BARE_USE = re.compile(rb"use[ \t]+(?:`[^`\n]+`|[\w\x80-\xff]+)(?=[ \t\r]*\n)", re.I)
_CLIENT_COMMAND = re.compile(
    rb"(?:source|system|connect|edit|exit|quit|tee|notee|pager|nopager|prompt|charset|status|warnings|nowarning)\b",
    re.I,
)
_PROGRAM = re.compile(
    rb"\s*(?:CREATE|ALTER)\b(?:[^(]|\(\s*\))*?\b(?:PROCEDURE|FUNCTION|TRIGGER|EVENT)\b", re.I
)
_LOOKAHEAD = 1024
_LONGEST_DELIMITER = 15  # As in the mysql client.


class Dialect(NamedTuple):
    """The settings of a session that decide where its strings end."""

    charset: str = "utf8mb4"
    backslash_escapes: bool = True
    ansi_quotes: bool = False


class Statement(NamedTuple):
    """A statement without its delimiter, and the line on which it begins."""

    line: int
    text: bytes


class LineError(Refusal):
    """A refusal that names a line of the file."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"Line {line}: {problem}")


class Splitter:
    """Iterates over the statements in chunks of SQL text. `limit` is the server's max_allowed_packet."""

    def __init__(self, chunks: Iterable[bytes], limit: int) -> None:
        self.dialect = Dialect()
        self.line = 1
        self._chunks = iter(chunks)
        self._limit = limit
        self._buffer = bytearray()
        self._delimiter = b";"
        self._ended = False

    def __iter__(self) -> Iterator[Statement]:
        while self._skip_blanks():
            line = self.line
            buffer = self._buffer
            if match := _DELIMITER.match(buffer):
                self._delimiter = match[2] or match[3] or b""
                if not 0 < len(self._delimiter) <= _LONGEST_DELIMITER or b"\\" in self._delimiter:
                    raise LineError(line, "DELIMITER needs 1 to 15 characters, and no backslash.")
                self._drop(match.end())
            elif match := _CLIENT_COMMAND.match(buffer):
                raise _client_command(line, match[0])
            else:
                match = _BARE_USE.match(buffer)
                end, ending = (match.end(), b"") if match else self._find_end()
                text = bytes(memoryview(buffer)[:end])
                self._drop(end + len(ending))
                if text:
                    yield Statement(line, text)

    def _skip_blanks(self) -> bool:
        """Drop white space and comments, and say whether anything follows."""
        while True:
            if len(self._buffer) < _LOOKAHEAD and self._read(_LOOKAHEAD):
                continue
            if match := _BLANK.match(self._buffer):
                self._drop(match.end())
            elif not _OPEN_COMMENT.match(self._buffer):
                return bool(self._buffer)
            elif not self._extend(0):
                raise LineError(self.line, "the file ends inside the comment that begins here.")

    def _find_end(self) -> tuple[int, bytes]:
        """Return the length of the statement at the buffer's start, and the delimiter that follows it."""
        buffer = self._buffer
        delimiter = self._delimiter
        at = 0
        body = _body(self.dialect, delimiter)
        is_program = False
        while True:
            match = body.match(buffer, at)
            assert match
            at = match.end()
            if at + 1 >= self._limit:
                raise self._too_long()
            if len(buffer) - at <= _LONGEST_DELIMITER and self._extend(at):
                continue
            if buffer.startswith(delimiter, at):
                return at, delimiter
            if buffer.startswith(b";", at):  # Under another delimiter, it belongs only to a stored program.
                is_program = is_program or bool(_PROGRAM.match(outline(bytes(buffer[:at]), self.dialect)))
                if not is_program:
                    return at, b";"
                at += 1
            elif buffer.startswith(b"\\", at):
                raise _client_command(self.line + buffer.count(b"\n", 0, at), bytes(buffer[at : at + 2]))
            elif not self._extend(at):
                raise LineError(
                    self.line,
                    "the file ends inside the statement that begins here: it is cut short, "
                    f"or lacks a closing quote or a last {delimiter.decode(errors='replace')}",
                )

    def _extend(self, scanned: int) -> bool:
        """Read on. What is unscanned doubles, so that a long string is not scanned again for every chunk."""
        size = len(self._buffer)
        if size > self._limit + _LOOKAHEAD:
            raise self._too_long()
        return self._read(min(2 * size - scanned, self._limit + _LOOKAHEAD) + 1)

    def _read(self, size: int) -> bool:
        """Fill the buffer to that size if the file has as much, and say whether it grew."""
        before = len(self._buffer)
        while len(self._buffer) < size and not self._ended:
            chunk = next(self._chunks, None)
            self._ended = chunk is None
            self._buffer += b"\n" * (_LONGEST_DELIMITER + 1) if chunk is None else chunk
        return len(self._buffer) > before

    def _drop(self, count: int) -> None:
        self.line += self._buffer.count(b"\n", 0, count)
        del self._buffer[:count]

    def _too_long(self) -> LineError:
        return LineError(
            self.line,
            f"the statement is longer than max_allowed_packet ({self._limit} bytes): "
            "raise that in the cluster's config, or look for a missing quote.",
        )


def outline(text: bytes, dialect: Dialect) -> bytes:
    """Return the text with only its code readable, and every byte in its place.

    Comments and the marks around versioned comments become spaces, and what is in quotes becomes `?`. So a
    pattern finds keywords only, and its offsets hold in the text itself.
    """

    def hide(match: re.Match[bytes]) -> bytes:
        found = match[0]
        if match["quoted"]:
            return found[:1] + b"?" * (len(found) - 2) + found[:1]
        return (b"_" if found[0] > 0x7F else b" ") * len(found)

    return _hidden(dialect).sub(hide, text + b"\n")[:-1]


def _client_command(line: int, word: bytes) -> LineError:
    command = word.decode(errors="replace").strip()
    return LineError(line, f"`{command}` is a command of the mysql client, and an import runs only SQL.")


def _quoted(dialect: Dialect) -> bytes:
    """Return a pattern for a string or a quoted name."""
    first, second = _DOUBLE_BYTE.get(dialect.charset, (b"", b""))
    escapes = {
        b"'": dialect.backslash_escapes,
        b'"': dialect.backslash_escapes and not dialect.ansi_quotes,
        b"`": False,
    }
    patterns = []
    for quote, escaping in escapes.items():
        special = [rb"\\."] if escaping else []
        if first:
            special.append(b"[%b][%b]?+" % (first, second))
        plain = b"[^%b%b%b]*+" % (quote, rb"\\" if escaping else b"", first)
        rest = b"(?:(?:%b)%b)*+" % (b"|".join(special), plain) if special else b""
        patterns.append(quote + plain + rest + quote)
    return b"|".join(patterns)


def _double_byte(dialect: Dialect) -> bytes:
    return b"[%b][%b]" % _DOUBLE_BYTE[dialect.charset] if dialect.charset in _DOUBLE_BYTE else b"(?!)"


@functools.lru_cache(maxsize=64)
def _body(dialect: Dialect, delimiter: bytes) -> re.Pattern[bytes]:
    """Match up to a delimiter, a semicolon, a backslash, or something of which the buffer has only a part."""
    first = _DOUBLE_BYTE.get(dialect.charset, (b"",))[0]
    plain = rb"[^'\"`\\;\#/\-%b%b]*+" % (re.escape(delimiter[:1]), first)
    single = rb"(?=.{%d})(?!%b)[^'\"`\\;]" % (max(3, len(delimiter)), _COMMENT_START)
    tokens = b"|".join((_quoted(dialect), _COMMENT, _double_byte(dialect), rb"\\N", single))
    return re.compile(b"%b(?:(?!%b)(?:%b)%b)*+" % (plain, re.escape(delimiter), tokens, plain), re.S)


@functools.lru_cache(maxsize=64)
def _hidden(dialect: Dialect) -> re.Pattern[bytes]:
    parts = (b"(?P<quoted>%b)" % _quoted(dialect), _COMMENT, rb"/\*![0-9]*|\*/", _double_byte(dialect))
    return re.compile(b"|".join(parts), re.S)
