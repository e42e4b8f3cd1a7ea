"""Every source file and name that a page of the manual points to exists."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = ("", "src/pilotage", "src/pilotage/engines", "src/pilotage/engines/mysql")


@pytest.mark.parametrize("page", ["architecture.md", "adding-an-engine.md"])
def test_what_a_page_points_to_exists(page):
    pointers = re.findall(r"`([a-z_/0-9]+\.py)(?::(\w+))?`", (ROOT / "docs" / page).read_text())
    assert pointers
    for path, name in pointers:
        found = [file for folder in FOLDERS if (file := ROOT / folder / path).exists()]
        assert found, f"There is no {path}"
        assert re.search(rf"^(class |def )?{name}", found[0].read_text(), re.MULTILINE), (
            f"{path} has no {name}"
        )
