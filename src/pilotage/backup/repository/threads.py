"""Thread pools for the blocking work of backups.

A claim that hangs must not use up asyncio's default pool, which resolves the names of a pilot's peers.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
_POOL = ThreadPoolExecutor(4)
_CLAIMS = ThreadPoolExecutor(4)  # Apart, so that a claim that hangs stops no other store.


async def run(function: Callable[..., T], *arguments: Any) -> T:
    """Run a blocking function that does not touch a store's claim."""
    return await asyncio.get_running_loop().run_in_executor(_POOL, function, *arguments)


async def on_claim(function: Callable[..., T], *arguments: Any) -> T:
    """Run a blocking function that touches a store's claim, and so may hang."""
    return await asyncio.get_running_loop().run_in_executor(_CLAIMS, function, *arguments)
