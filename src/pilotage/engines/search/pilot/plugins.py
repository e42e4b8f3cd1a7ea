"""Installs the plugins that the image lacks. Its file system is read-only, so they go into a second home
folder.
"""

import asyncio
import shutil
from collections.abc import Mapping
from pathlib import Path

from pilotage.api.search import Plugin
from pilotage.engines.search.flavours import Flavour
from pilotage.engines.search.pilot import tools
from pilotage.pilot.children import Children

HOME = Path("/tmp/home")
_COPIED = ("bin", "plugins")  # The scripts find their home from their own real path.


class Failure(Exception):
    """A plugin cannot be installed."""


async def provide(
    children: Children, flavour: Flavour, plugins: tuple[Plugin, ...], env: Mapping[str, str]
) -> Path:
    """Install the missing plugins, and return the home folder to run from. A pod installs each list once."""
    stock = Path(flavour.home)
    missing = [plugin for plugin in plugins if not (stock / "plugins" / plugin.name).is_dir()]
    if not missing:
        return stock
    receipt = HOME / "installed"
    if not receipt.exists() or receipt.read_text() != repr(missing):
        await asyncio.to_thread(_mirror, stock)
        for plugin in missing:
            await _install(children, flavour, plugin, env)
        receipt.write_text(repr(missing))
    return HOME


def _mirror(stock: Path) -> None:
    """Make a writable home folder, of copies of and links to what is in the image's."""
    shutil.rmtree(HOME, ignore_errors=True)
    HOME.mkdir()
    for entry in stock.iterdir():
        if entry.name in _COPIED:
            shutil.copytree(entry, HOME / entry.name)
            (HOME / entry.name).chmod(0o755)
        else:
            (HOME / entry.name).symlink_to(entry)


async def _install(children: Children, flavour: Flavour, plugin: Plugin, env: Mapping[str, str]) -> None:
    argv = [str(HOME / "bin" / f"{flavour.name}-plugin"), "install", "--batch", plugin.url or plugin.name]
    if cause := await tools.run(children, argv, env):
        raise Failure(f"the plugin {plugin.name} cannot be installed: {cause}")
