"""Threads for a store's work alone. A claim that hangs must not use up those that look up a pilot's peers."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
_POOL = ThreadPoolExecutor(4)
_CLAIMS = ThreadPoolExecutor(4)  # Nor those that work for other stores.


async def run(function: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(_POOL, function, *arguments)


async def on_claim(function: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(_CLAIMS, function, *arguments)
