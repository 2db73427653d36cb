"""Opens MongoDB as a store, with the same code for a single node and a replica set."""

import json
import re
from typing import TYPE_CHECKING, Any

from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.stores.address import Address
from memory_core.stores.base import Store
from memory_core.stores.nosql import needs_setup
from memory_core.stores.retrying import ANSWER_SECONDS, CONNECT_SECONDS, NO_PERMISSION, ErrorKind

if TYPE_CHECKING:
    from pymongo.database import Database

LAYOUT = 1

_DATABASE = "memory_lab"
_INDEXES: tuple[tuple[str, dict[str, int], Json], ...] = (
    ("heads", {"tenant": 1, "kind": 1, "updated_at": -1, "origin": 1}, {"name": "recent"}),
    ("heads", {"tenant": 1, "kind": 1, "expires_at": 1}, {"name": "expiry"}),
    ("entries", {"life": 1, "seq": 1, "position": 1}, {"name": "order"}),
    ("entries", {"pending.name": 1}, {"name": "pending", "sparse": True}),
)
_DEFAULTS = {
    "connectTimeoutMS": CONNECT_SECONDS * 1000,
    "serverSelectionTimeoutMS": CONNECT_SECONDS * 1000,
    "socketTimeoutMS": ANSWER_SECONDS * 1000,
    "waitQueueTimeoutMS": ANSWER_SECONDS * 1000,
    "maxPoolSize": 32,
    "retryReads": False,
    "retryWrites": False,
}
# Not for a URL that sets w or journal: a majority read could then miss its own write.
_MAJORITY = {"w": "majority", "readConcernLevel": "majority"}

# The driver follows the cause with its timeouts and all that it knows of the servers.
_DRIVER_DETAILS = re.compile(r"( \(configured|, Timeout).*", re.DOTALL)

_AUTHENTICATION_FAILED, _UNAUTHORIZED, _ATLAS_ERROR = 18, 13, 8000
_WRITE_CONFLICT = 112
# A cursor or an operation that was ended by a shutdown or an election.
_INTERRUPTED = {43, 64, 91, 175, 189, 237, 10107, 11600, 11602, 13435, 13436}


def connect(address: Address) -> Store:
    from pymongo import MongoClient, ReadPreference

    from memory_core.stores.mongodb.backend import MongoBackend, MongoStore

    given = {name.lower(): value for name, value in address.options.items()}
    if given.get("w") == "0":
        raise InvalidInput("A commit must be acknowledged, so a MongoDB URL cannot have w=0.")
    options: dict[str, Any] = {k: v for k, v in _DEFAULTS.items() if k.lower() not in given}
    if not given.keys() & {"w", "journal"}:
        options |= {k: v for k, v in _MAJORITY.items() if k.lower() not in given}
    if not given.keys() & {"journal", "fsync"}:
        options["journal"] = True
    client: MongoClient[Json] = MongoClient(address.url, **options)
    try:
        # A secondary may lack the entries of a head that was read elsewhere.
        database = client.get_database(
            address.database or _DATABASE, read_preference=ReadPreference.PRIMARY
        )
        if _is_standalone(database):
            database = _without_majority(database)
        layout = database[f"{address.prefix}layout"]
        found = layout.find_one({"_id": "layout"})
        if needs_setup(address, found["version"] if found else None, LAYOUT):
            for collection, keys, more in _INDEXES:
                database[address.prefix + collection].create_index(list(keys.items()), **more)
            layout.update_one({"_id": "layout"}, {"$max": {"version": LAYOUT}}, upsert=True)
    except BaseException:
        client.close()
        raise
    return MongoStore(MongoBackend(database, address.prefix))


def _is_standalone(database: "Database[Json]") -> bool:
    """Tell whether the server is neither in a replica set nor a sharded cluster's router."""
    database.command("ping")  # The driver knows nothing of the server until it has connected.
    servers = database.client.topology_description.server_descriptions().values()
    return any(server.server_type_name == "Standalone" for server in servers)


def _without_majority(database: "Database[Json]") -> "Database[Json]":
    """Replace w=majority by w=1, which on a standalone server is the stronger of the two.

    For w=majority, mongod only starts the journal's flush, even with j=true, and leaves the waiting
    to replication. A standalone server has none, and so answers before the write is on its disk.
    """
    from pymongo import WriteConcern
    from pymongo.read_concern import ReadConcern

    concern = database.write_concern.document
    if concern.get("w") != "majority":
        return database
    concern["w"] = 1
    alone = WriteConcern(**concern)
    return database.with_options(write_concern=alone, read_concern=ReadConcern("local"))


def diagnose(error: Exception) -> tuple[ErrorKind, str]:
    from pymongo import errors

    if isinstance(error, errors.NotPrimaryError):
        return ErrorKind.UNREACHABLE, "it is not the primary"
    if isinstance(error, errors.ConnectionFailure):
        return ErrorKind.UNREACHABLE, _DRIVER_DETAILS.sub("", str(error))
    if isinstance(error, errors.ConfigurationError | errors.InvalidOperation):
        return ErrorKind.OTHER, str(error)
    if not isinstance(error, errors.OperationFailure):
        return ErrorKind.OTHER, type(error).__name__
    # The server's own words repeat the command, so only the code is told.
    details = error.details or {}
    first = [*details.get("writeErrors", ()), *details.get("writeConcernErrors", ()), details][0]
    code = first.get("code", error.code)
    message = f"{first.get('codeName', 'error')}, code {code}"
    if code == _AUTHENTICATION_FAILED or (code == _ATLAS_ERROR and "bad auth" in str(error)):
        return ErrorKind.LOGIN, message
    if code == _UNAUTHORIZED:
        if "requires authentication" in str(error):
            return ErrorKind.LOGIN, message
        return ErrorKind.OTHER, NO_PERMISSION
    # An unconfirmed write may still land, like one whose answer was lost.
    is_unconfirmed = isinstance(error, errors.WriteConcernError)
    if code in _INTERRUPTED or is_unconfirmed or details.get("writeConcernErrors"):
        return ErrorKind.UNREACHABLE, message
    return ErrorKind.BUSY if code == _WRITE_CONFLICT else ErrorKind.OTHER, message


def schema(address: Address) -> str:
    prefix = address.prefix
    lines = [
        "// For mongosh. With create=false, a user then needs only find, insert, update and remove",
        f"// on {prefix}heads and {prefix}entries, and find on {prefix}layout.",
        f"db = db.getSiblingDB({json.dumps(address.database or _DATABASE)});",
        *(
            f"db.{prefix}{collection}.createIndex({json.dumps(keys)}, {json.dumps(more)});"
            for collection, keys, more in _INDEXES
        ),
        f'db.{prefix}layout.updateOne({{"_id": "layout"}}, {{"$max": {{"version": {LAYOUT}}}}}, '
        '{"upsert": true});',
    ]
    return "\n".join(lines) + "\n"
