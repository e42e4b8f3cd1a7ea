"""Reading a dump file: its compression, its line endings, and whether it is complete."""

import gzip
import io
from pathlib import Path

import pytest
import zstandard

from pilotage.engines.mysql.dump import files, wire
from pilotage.errors import Refusal

DUMP = (Path(__file__).parent / "library.sql").read_bytes()
BARE = b"".join(line for line in DUMP.splitlines(keepends=True) if not line.startswith(b"--"))
zstd = zstandard.ZstdCompressor(write_checksum=True).compress


def read(data, step=7):
    chunks = (data[at : at + step] for at in range(0, len(data), step))
    return b"".join(files.read(io.BufferedReader(files.Joined(chunks))))


@pytest.mark.parametrize("step", [1, 7, 2**20])
@pytest.mark.parametrize(
    "pack",
    [
        lambda text: text,
        lambda text: b"\xef\xbb\xbf" + text,
        gzip.compress,
        zstd,
        lambda text: gzip.compress(text[:999]) + gzip.compress(text[999:]),
        lambda text: b"\x50\x2a\x4d\x18\x02\0\0\0hi" + zstd(text[:999]) + zstd(text[999:]),
    ],
)
def test_every_format_gives_the_same_text(pack, step):
    assert read(pack(DUMP), step) == DUMP


@pytest.mark.parametrize("text", [DUMP * 2, BARE, DUMP + b"DO 1;", b"DO 1;", b""])
def test_whole_files_pass(text):
    assert read(text) == text


@pytest.mark.parametrize("step", [1, 2**20])
def test_crlf_is_undone_only_in_a_file_that_is_written_with_it(step):
    text = DUMP + b"DO 'a\r\nb\r';\r"
    assert read(text, step) == text
    assert read(text.replace(b"\n", b"\r\n"), step) == text


@pytest.mark.parametrize("pack", [gzip.compress, zstd])
def test_compressed_data_that_is_cut_or_changed_is_refused(pack):
    packed = pack(b"INSERT INTO t VALUES (1);\n" * 9999)
    for length in range(4, len(packed)):
        with pytest.raises(Refusal, match="cut short"):
            read(packed[:length], 4096)
    for damaged in (packed[:-1] + bytes([packed[-1] ^ 1]), packed + b"garbage"):
        with pytest.raises(Refusal, match="damaged"):
            read(damaged)


@pytest.mark.parametrize("text", [DUMP, BARE])
def test_a_mysqldump_that_is_cut_at_a_line_is_refused(text):
    lines = text.rstrip().splitlines(keepends=True)
    for count in range(12, len(lines)):
        with pytest.raises(Refusal, match="cut short"):
            read(b"".join(lines[:count]), 4096)


def test_a_cut_dump_is_not_hidden_by_a_whole_one_after_it():
    with pytest.raises(Refusal, match="cut short"):
        read(DUMP[: DUMP.index(b"LOCK TABLES")] + DUMP)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("DO 1;".encode("utf-16"), "UTF-16"),
        ("DO 1;".encode("utf-16-le"), "UTF-16"),
        (b"BZh91AY", "bzip2"),
        (gzip.compress(b"a.sql".ljust(257, b"\0") + b"ustar\x0000"), "tar archive"),
        (gzip.compress(gzip.compress(DUMP)), "compressed twice"),
    ],
    ids=["utf-16", "utf-16-le", "bzip2", "tar", "twice"],
)
def test_other_formats_are_named(data, cause):
    with pytest.raises(Refusal, match=cause):
        read(data)


@pytest.mark.parametrize("pack", [gzip.compress, zstd])
def test_data_that_compresses_well_still_comes_in_small_chunks(pack):
    sizes = [len(chunk) for chunk in files.read(io.BytesIO(pack(b" " * 2**26)))]
    assert sum(sizes) == 2**26
    assert max(sizes) <= 2**24 + 2**17


def test_an_interrupted_stream_is_not_taken_for_the_end():
    whole = wire.frame(b"DELETE FROM t") + wire.frame(b" WHERE 0;") + wire.frame(b"")
    assert b"".join(wire.frames(io.BytesIO(whole))) == b"DELETE FROM t WHERE 0;"
    for length in range(len(whole)):
        with pytest.raises(Refusal, match="interrupted"):
            list(wire.frames(io.BytesIO(whole[:length])))
