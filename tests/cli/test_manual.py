"""The manual's manifests are valid, its commands exist, and its links lead somewhere."""

import pytest
import typer

from pilotage.cli import main
from tests.manual import pages

MANIFESTS, VALUES = pages.manifests(), pages.values()
COMMAND = typer.main.get_command(main.application((*main.VERBS, *main.GROUPS)))


def resolve(words):
    command, words = COMMAND, main.verb_first(words)
    while words and hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    return command, words


def test_the_pages_are_read():
    assert len(MANIFESTS) >= 9 and len(VALUES) >= 2
    assert len(list(pages.commands())) >= 30 and len(list(pages.mentions())) >= 30


@pytest.mark.parametrize("place", MANIFESTS)
def test_a_manifest_is_valid(cli, tmp_path, place):
    (file := tmp_path / "shown.yaml").write_text(MANIFESTS[place])
    result = cli("check", "-f", file)
    assert (result.code, "is valid" in result.out) == (0, True), result


@pytest.mark.parametrize("place", VALUES)
def test_values_are_accepted(cli, tmp_path, place):
    (file := tmp_path / "values.yaml").write_text(VALUES[place])
    result = cli("install", "--print", "--values", file)
    assert (result.code, "kind: NetworkPolicy" in result.out) == (0, True), result.err


@pytest.mark.parametrize(("place", "words"), list(pages.commands()))
def test_a_command_parses(place, words, monkeypatch):
    monkeypatch.chdir(pages.ROOT)
    command, arguments = resolve(words)
    assert not hasattr(command, "commands")
    command.make_context(place, arguments)


def test_the_prose_names_only_verbs_and_flags_that_exist():
    for page, words in pages.mentions():
        command, arguments = resolve(words)
        known = {flag for parameter in command.params for flag in parameter.opts}
        assert {word for word in arguments if word.startswith("-")} <= known, (page, words)


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in pages.links(page):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in pages.anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_guide():
    listed = {path for path, _ in pages.links(pages.ROOT / "README.md")}
    assert {f"docs/{page.name}" for page in (pages.ROOT / "docs").glob("*.md")} <= listed
