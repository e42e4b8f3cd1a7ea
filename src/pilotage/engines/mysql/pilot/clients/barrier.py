"""Holding back statements that write, for the few milliseconds in which idle connections are closed.

A client may send a statement just as its connection is killed. Under autocommit that statement could commit,
while the client sees only an error. Behind the barrier it waits for a lock, and is killed having done nothing.

Each statement that writes takes a global intention lock, and queues behind any request for the global read
lock. So one session holds the first, and another asks for the second and never gets it. `COMMIT` needs
neither, and reads go on too.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from pilotage.engines.mysql.pilot.server import sql, threads


@contextlib.asynccontextmanager
async def writes_held_back(
    holder: sql.Session, requester: sql.Session, free: sql.Session
) -> AsyncIterator[None]:
    """Hold back new writes within the context. The caller may use the session `free` meanwhile."""
    ((waiter,),) = await requester.run("SELECT CONNECTION_ID()")
    await holder.run("LOCK TABLES mysql.help_keyword WRITE")
    request = asyncio.create_task(requester.attempt("FLUSH LOCAL TABLES WITH READ LOCK"))
    try:
        queued = f"PROCESSLIST_ID = {waiter} AND PROCESSLIST_STATE = 'Waiting for global read lock'"
        while not await threads.find(free, queued):
            if request.done():
                raise sql.Error("writes cannot be held back")
        yield
        await threads.kill_all(free, [waiter], "QUERY")
        await request
        await holder.run("UNLOCK TABLES")
    except BaseException:
        request.cancel()
        requester.close()  # mysqld frees a session's locks when it ends.
        holder.close()
        raise
