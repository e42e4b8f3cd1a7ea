"""Splitting SQL text into statements."""

import itertools
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymysql.converters import escape_string

from pilotage.engines.mysql.dump.statements import Dialect, Splitter, outline
from pilotage.errors import Refusal

PLAIN = Dialect()


def split(text, dialect=PLAIN, step=1, limit=2**20):
    splitter = Splitter((text[at : at + step] for at in range(0, len(text), step)), limit)
    splitter.dialect = dialect
    return list(splitter)


@pytest.mark.parametrize(
    ("text", "dialect"),
    [
        (rb"""DO 'a;\';', "b;\";", `c;\`, 'it''s;', \N""", PLAIN),
        (b"DO 1 -- it's; so\n, 2 # and's;\n, /* this';\n */ 3--4, 5/6", PLAIN),
        (b"/*!50003 DO ';' */ /*+ hint's; */", PLAIN),
        (b"DO '\r\n\0\x1a\xff'\r\n", PLAIN),
        (b"DO '\nDELIMITER //\nsource x\n\\! ls'", PLAIN),
        (b"CREATE TABLE t (\ndelimiter INT,\nsource INT,\nstatus INT)", PLAIN),
        (rb"""DO 'C:\', "D:\" """, Dialect(backslash_escapes=False)),
        (rb"""DO 'a\';' AS "D:\" """, Dialect(ansi_quotes=True)),
        ("DO '表', 表, `チ`".encode("sjis"), Dialect("sjis")),
        ("DO '許'".encode("big5"), Dialect("big5")),
        (b"DO '\xbf\\', '\\\xbf\\';', '\xbf'", Dialect("gbk")),
    ],
)
def test_a_statement_stays_byte_for_byte_wherever_the_buffer_ends(text, dialect):
    for padding in range(1024 - len(text) - 20, 1030):
        long = b"DO" + b" " * padding + text
        found = split(long + b";DO 2;", dialect)
        assert found == [(1, long), (1 + text.count(b"\n"), b"DO 2")]
    assert len(outline(text, dialect)) == len(text)
    assert b";" not in outline(text, dialect)


@given(st.lists(st.text("'\"`\\;-#/*! \n\r\0a$", max_size=400), max_size=9), st.integers(1, 3000))
def test_any_escaped_value_stays_in_its_statement(values, step):
    texts = [f"INSERT INTO t VALUES ('{escape_string(value)}')".encode() for value in values]
    assert split(b"".join(text + b";\n" for text in texts), step=step) == list(enumerate(texts, 1))


@pytest.mark.parametrize("delimiter", [b";;", b"//", b"$$", b"|"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_custom_delimiter_keeps_a_stored_program_whole(delimiter, newline):
    program = b"CREATE DEFINER=CURRENT_USER() PROCEDURE p() BEGIN DO '%b'; DO 1/2; END" % delimiter
    lines = (
        b"delimiter " + delimiter,
        b"SET sql_log_bin=0; DO 1;",
        program + delimiter,
        b"DELIMITER ;",
        b"DO 3;",
    )
    assert split(newline.join(lines)) == [(2, b"SET sql_log_bin=0"), (2, b"DO 1"), (3, program), (5, b"DO 3")]


def test_comments_between_statements_are_dropped_and_their_lines_counted():
    text = b"/*!999999\\- enable the sandbox mode */\n--\n# a\n/* b\n*/;;\nuse shop\n\xef\xbb\xbfDO 1; -- end"
    assert split(text) == [(6, b"use shop"), (7, b"DO 1")]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (b"DO 1;\nsource other.sql\n", "Line 2: `source` is a command of the mysql client"),
        (b"SYSTEM ls;", "Line 1: `SYSTEM` is a command"),
        (b"DO\n1 \\! ls\n;", r"Line 2: `\\!` is a command"),
        (b"/*!50000 \\. other.sql */;", r"`\\.` is a command"),
        (b"DO 1;\nDELETE FROM t", "Line 2: the file ends inside the statement"),
        (b"\n\nDO 'a;\n", "Line 3: the file ends inside the statement"),
        (b"DO 1; /* a", "ends inside the comment"),
        (b"DELIMITER\nDO 1;", "DELIMITER needs"),
        (b"\nDO '" + b"a" * 5000 + b"';", "Line 2: the statement is longer than max_allowed_packet"),
    ],
)
def test_text_that_cannot_be_split_is_refused_with_its_line(text, problem):
    with pytest.raises(Refusal, match=problem):
        split(text, limit=4096)


def test_a_missing_quote_does_not_read_the_file_to_its_end():
    with pytest.raises(Refusal, match="max_allowed_packet"):
        list(Splitter(itertools.chain([b"DO '"], itertools.repeat(b"a" * 1000)), 2**20))


def test_memory_does_not_grow_with_the_file_even_if_it_has_one_line():
    statement = b"INSERT INTO t VALUES " + b"(1,'it\\'s some text')," * 5000 + b"(2,'');"
    tracemalloc.start()
    count = sum(1 for _ in Splitter(itertools.repeat(statement, 100), 2**26))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 100
    assert peak < 10 * len(statement)
