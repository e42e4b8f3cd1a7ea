"""Programs from conda-forge, installed with no conda and cut down to what an image needs."""

import asyncio
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from pilotage.errors import Refusal
from pilotage.install import cache, host

CHANNEL = "conda-forge"
MANY = 12


def install(specs: Sequence[str], prefix: Path, runs_at: str | None = None) -> None:
    """Install `specs` under `prefix`, with built-in paths that name `runs_at` if they will be moved there."""
    host.say(f"Fetching from {CHANNEL}: {_summary(specs)}")
    # Installs share packages, and the package cache takes one writer at a time.
    with cache.locked(cache.folder("conda") / ".lock"):
        try:
            asyncio.run(_install(specs, prefix, runs_at))
        except Exception as error:  # rattler's errors have no common base
            raise Refusal(f"Cannot fetch from {CHANNEL}: {' '.join(str(error).split())}") from error


def _summary(specs: Sequence[str]) -> str:
    return ", ".join(specs) if len(specs) < MANY else f"{len(specs)} packages"


def installed(prefix: Path) -> set[str]:
    """Return `name ==version build` for each package under `prefix`."""
    return {"{} =={} {}".format(*record.stem.rsplit("-", 2)) for record in prefix.glob("conda-meta/*.json")}


def resolve(specs: Sequence[str], platform: str, glibc: str) -> set[str]:
    """Return `name ==version build` for each package that `specs` would install on a platform with this glibc."""
    import rattler

    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in (("__glibc", glibc), ("__unix", "0"))
    ]
    solving = rattler.solve(
        [CHANNEL],
        specs,
        gateway=rattler.Gateway(cache_dir=cache.folder("conda/index")),
        platforms=[rattler.Platform(platform), rattler.Platform("noarch")],
        virtual_packages=system,
    )
    try:
        records = asyncio.run(solving)
    except Exception as error:  # rattler's errors have no common base
        raise Refusal(f"Cannot resolve for {platform}: {' '.join(str(error).split())}") from error
    return {f"{record.name.normalized} =={record.version} {record.build}" for record in records}


async def _install(specs: Sequence[str], prefix: Path, runs_at: str | None) -> None:
    import rattler

    records = await rattler.solve(
        [CHANNEL],
        specs,
        gateway=rattler.Gateway(cache_dir=cache.folder("conda/index")),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        target_prefix=prefix,
        alternative_target_prefix=runs_at,
        cache_dir=cache.folder("conda/packages"),
        show_progress=False,
    )


def extract(prefix: Path, target: Path, keep: Iterable[str], drop: Iterable[str] = ()) -> None:
    """Copy the globs `keep` from `prefix` to `target`, skipping the names `drop`.

    The libraries that the copied binaries load come too, and all are stripped of symbols.
    """
    for pattern in keep:
        for source in prefix.glob(pattern):
            _copy(source, target / source.relative_to(prefix), drop)
    originals = [prefix / path.relative_to(target) for path in _binaries(target)]
    for library in _libraries(originals, prefix):
        _copy(library, target / "lib" / library.name)
    host.run("strip", "--strip-unneeded", *_binaries(target))


def _copy(source: Path, target: Path, drop: Iterable[str] = ()) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, ignore=shutil.ignore_patterns(*drop))
    else:
        shutil.copy(source, target)


def _binaries(tree: Path) -> list[Path]:
    return [path for path in tree.rglob("*") if path.is_file() and _is_elf(path)]


def _is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _libraries(binaries: Sequence[Path], prefix: Path) -> set[Path]:
    """Return the shared libraries under `prefix` that these binaries load."""
    listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True, check=True).stdout
    found = (Path(path) for path in re.findall(r"=> (.+) \(0x", listing))
    return {prefix / "lib" / path.name for path in found if path.is_relative_to(prefix)}
