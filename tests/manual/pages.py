"""Extract what the README and the guides show: manifests, values, commands and links."""

import re
import shlex
import textwrap
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
# A page's fragments are fields of this example's spec.
EXAMPLE_OF = {"mysql": "mysql", "backups": "mysql", "search": "opensearch", "cassandra": "cassandra"}


def blocks(*languages):
    """Yield the page, place and text of each fenced block in one of these languages."""
    for page in PAGES:
        text = page.read_text()
        for found in FENCE.finditer(text):
            if found[2] in languages:
                line = text.count("\n", 0, found.start()) + 1
                yield page, f"{page.name}:{line}", textwrap.dedent(found[3])


def values():
    """Return the Helm values in the install guide, by place."""
    return {place: text for page, place, text in blocks("yaml") if page.stem == "install"}


def manifests():
    """Return the manifests by place. A fragment of a spec is completed from its page's example."""
    found = {}
    for page, place, text in blocks("yaml"):
        documents = list(filter(None, yaml.safe_load_all(text)))
        if page.stem == "install" or not documents:
            continue
        if "kind" not in documents[0]:
            whole = yaml.safe_load((ROOT / f"examples/{EXAMPLE_OF[page.stem]}.yaml").read_text())
            text = yaml.safe_dump_all(whole | {"spec": whole["spec"] | fragment} for fragment in documents)
        found[place] = text
    return found


def commands():
    """Yield the place and arguments of each `pilotage` command in a shell block."""
    for _, place, text in blocks("sh", "console"):
        for line in text.replace("\\\n", "").splitlines():
            for found in re.findall(r"(?:^|\$ |\| |-- |bin/|sudo |kubectl )pilotage (?=([^|<>#]+))", line):
                yield place, shlex.split(found)


def mentions():
    """Yield the page and words of each `pilotage ...` in the prose, which may leave arguments out."""
    for page in PAGES:
        for found in re.findall(r"`(?:kubectl )?pilotage ([^`]+)`", prose(page)):
            yield page.name, found.partition(" -- ")[0].split()


def prose(page):
    """Return a page's text without its fenced blocks."""
    return FENCE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Return the path and anchor of each relative link on a page."""
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
