"""A clone's events become files, and those a data directory. The real server's are in tests/e2e."""

from collections import defaultdict

import pytest

from pilotage.backup.repository import pieces
from pilotage.engines.mysql.pilot.backup import clone_files
from pilotage.engines.mysql.pilot.backup.clone_protocol import Began, Block, Described, Stage, Unsupported

PAGE = 16384
FLAGS = 0x4021


def described(stage, number, name, size=2 * PAGE, deleted=False):
    return Described(stage, number, name, size, space=number, flags=FLAGS, deleted=deleted)


def block(number, page, content, size=0):
    return Block(number, page * PAGE, size, memoryview(content * PAGE))


FIRST_STAGE = [
    Began(Stage.FILES, 0),
    *(described(Stage.FILES, number, name) for number, name in enumerate(("ibdata1", "d/a", "d/b", "d/c"))),
    *(block(number, page, b"%d" % number) for number in range(4) for page in range(2)),
]


def rebuilt(events, root):
    recorder, content = clone_files.Recorder(lambda _: None), defaultdict(list)
    for piece in recorder.pieces(events):
        content[piece.file].append(bytes(piece.content))
    files, layout = recorder.result(content)
    for file in files:
        assert [len(piece) for piece in file.pieces] == [
            size for _, size in pieces.spans(file.size, file.graded)
        ]
        (root / file.path).parent.mkdir(exist_ok=True)
        (root / file.path).write_bytes(b"".join(file.pieces))
    clone_files.assemble(root, layout)
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_later_stages_overwrite_extend_rename_drop_and_create(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE", 80000)
    later = [
        described(Stage.PAGES, 1, "d/b"),
        described(Stage.PAGES, 2, "d/a"),
        Began(Stage.PAGES, 0),
        block(1, 0, b"x", size=4 * PAGE),
        block(3, 1, b"y"),
        described(Stage.REDO, 3, "d/c", deleted=True),
        described(Stage.REDO, 4, "d/c", size=0),
        Began(Stage.REDO, 0),
        Described(Stage.REDO, 0, "", 3 * PAGE, 2**32 - 16, 2**32 - 1, False),
        block(0, 1, b"r"),
        Began(Stage.DONE, 0),
    ]
    found = rebuilt([*FIRST_STAGE, *later], tmp_path)
    created = found.pop("d/c")
    assert (len(created), created[34:42], created[54:58]) == (
        7 * PAGE,
        bytes([0, 0, 0, 4]) * 2,
        FLAGS.to_bytes(4),
    )
    assert {name: content[::PAGE] for name, content in found.items()} == {
        "ibdata1": b"00",
        "d/a": b"22",
        "d/b": b"x1\0\0",
        "#innodb_redo/#ib_redo0": b"\0r\0",
        "#clone/#status_fix": b"",
    }


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        (FIRST_STAGE, "before its last stage"),
        ([*FIRST_STAGE, block(1, 2, b"x")], "out of order"),
        ([*FIRST_STAGE, Described(Stage.FILES, 4, "ibdata2", PAGE, 0, FLAGS, False)], "several files"),
    ],
)
def test_a_clone_that_is_not_as_expected_is_no_backup(tmp_path, events, cause):
    with pytest.raises(Unsupported, match=cause):
        rebuilt(events, tmp_path)
