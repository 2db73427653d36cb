"""Running Cypher with a deadline.

The blocking driver waits for ever on a server that has fallen silent, unless that server told it
otherwise. The asynchronous one can be cancelled, so it is run here on a thread of its own.
"""

import asyncio
import threading
from collections.abc import Coroutine, Sequence
from typing import Any, TypeVar
from urllib.parse import urlencode

from neo4j import AsyncDriver, AsyncGraphDatabase, Query, TrustCustomCAs

from memory_core.errors import InvalidInput, StoreError
from memory_core.json_data import Json
from memory_core.stores.address import Address
from memory_core.stores.retrying import ANSWER_SECONDS, CONNECT_SECONDS

_T = TypeVar("_T")

_OPTIONS: dict[str, Any] = {
    "connection_timeout": float,
    "liveness_check_timeout": float,
    "max_connection_lifetime": float,
    "max_connection_pool_size": int,
    "encrypted": {"true": True, "false": False}.__getitem__,
    "trusted_certificates": TrustCustomCAs,
}


class Session:
    """A thread-safe, blocking client. Even reads go to the leader, so they see every commit."""

    def __init__(self, address: Address) -> None:
        self._database = address.database or None
        self._driver = _driver(address)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="neo4j", daemon=True)
        self._thread.start()

    def run(self, statement: str, **parameters: Any) -> list[list[Any]]:
        """Run a statement in its own transaction, so that a client that dies holds no lock."""
        return self._wait(self._run(statement, parameters))

    def run_transaction(self, steps: Sequence[tuple[str, Json]]) -> bool:
        """Run the steps in one transaction. If any counts nothing, undo it and return False."""
        return self._wait(self._run_transaction(steps))

    def close(self) -> None:
        if self._loop.is_closed():
            return
        try:
            self._wait(self._close())
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def _wait(self, work: Coroutine[Any, Any, _T]) -> _T:
        if not self._thread.is_alive():
            work.close()
            raise StoreError(
                "The Neo4j store was closed, or was opened before a fork; open it anew."
            )
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _run(self, statement: str, parameters: Json) -> list[list[Any]]:
        async with (
            asyncio.timeout(ANSWER_SECONDS),
            self._driver.session(database=self._database) as session,
        ):
            result = await session.run(Query(statement, timeout=ANSWER_SECONDS), parameters)
            return await result.values()

    async def _run_transaction(self, steps: Sequence[tuple[str, Json]]) -> bool:
        async with (
            asyncio.timeout(ANSWER_SECONDS) as deadline,
            self._driver.session(database=self._database) as session,
            await session.begin_transaction(timeout=ANSWER_SECONDS * len(steps)) as transaction,
        ):
            for statement, parameters in steps:
                counts = await (await transaction.run(statement, parameters)).value()
                if not any(counts):
                    await transaction.rollback()
                    return False
                deadline.reschedule(self._loop.time() + ANSWER_SECONDS)
        return True

    async def _close(self) -> None:
        # Each has a deadline, and its caller would wait for ever on a loop that had stopped.
        calls = asyncio.all_tasks() - {asyncio.current_task()}
        await asyncio.gather(*calls, return_exceptions=True)
        await asyncio.wait_for(self._driver.close(), ANSWER_SECONDS)


def _driver(address: Address) -> AsyncDriver:
    config: Json = {
        "connection_timeout": CONNECT_SECONDS,
        "max_connection_pool_size": 16,
        "telemetry_disabled": True,
    }
    # What the driver does not take as a setting is its routing context.
    routing = dict(address.options)
    for name in _OPTIONS.keys() & routing.keys():
        try:
            config[name] = _OPTIONS[name](routing.pop(name))
        except (KeyError, ValueError):
            raise InvalidInput(f"The option {name} in the store's URL has a wrong value.") from None
    if routing and address.scheme.startswith("bolt"):
        raise InvalidInput(f"A bolt URL's options are prefix, create, {', '.join(_OPTIONS)}.")
    host = f"[{address.host}]" if ":" in address.host else address.host or "localhost"
    uri = f"{address.scheme}://{host}:{address.port or 7687}?{urlencode(routing)}".rstrip("?")
    auth = (address.user or "neo4j", address.password) if address.password else None
    return AsyncGraphDatabase.driver(uri, auth=auth, **config)
