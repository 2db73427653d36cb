"""Redis and Valkey, without modules. Redis Cluster is not supported."""

import re

from memory_core.errors import InvalidInput
from memory_core.stores.address import OR_ALLOW_LOSS, Address
from memory_core.stores.base import Store
from memory_core.stores.layout import refuse_newer
from memory_core.stores.redis.scripts import COMMANDS, SET_UP
from memory_core.stores.redis.store import RedisStore
from memory_core.stores.retrying import ANSWER_SECONDS, CONNECT_SECONDS, NO_PERMISSION, Trouble

LAYOUT = 1

_CONNECTIONS = 16
_NO_CLUSTER = "it is a Redis Cluster, which is not supported; use a single primary"
_WOULD_LOSE = {
    "NOAOF": "it has no append-only file, so a crash would lose acknowledged turns; set "
    "appendonly yes",
    "EVICTS": "it evicts keys when it is full, and so would lose conversations; set "
    "maxmemory-policy noeviction",
}


def connect(address: Address) -> Store:
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    if not re.fullmatch(r"[0-9]*", address.database):
        raise InvalidInput("A Redis database is a number, as in redis://localhost:6379/0.")
    if "decode_responses" in address.options:
        raise InvalidInput("A Redis store keeps bytes, so its URL cannot have decode_responses.")
    # Otherwise each connection reports the driver's name and version.
    unnamed = ("driver_info",) if hasattr(redis, "DriverInfo") else ("lib_name", "lib_version")
    pool = redis.BlockingConnectionPool.from_url(
        re.sub(r"^valkey", "redis", address.url),
        max_connections=_CONNECTIONS,
        timeout=ANSWER_SECONDS,
        socket_connect_timeout=CONNECT_SECONDS,
        socket_timeout=ANSWER_SECONDS,
        retry=Retry(NoBackoff(), 0),
        protocol=2,
        **dict.fromkeys(unnamed),
    )
    client, layout = redis.Redis(connection_pool=pool), f"{address.prefix}layout"
    must_last = not address.allows_data_loss
    try:
        # A cluster refuses two keys at once, which is better learnt now than at the first commit.
        client.exists(layout, f"{address.prefix}scopes")
        found = client.get(layout)
        refuse_newer(address, int(found) if found else None, LAYOUT)
        if not found and address.creates:
            try:
                client.register_script(SET_UP)([layout], [int(must_last), LAYOUT])
            except redis.ResponseError as error:
                if not str(error).startswith(
                    tuple(_WOULD_LOSE)
                ):  # Such a server can still be read.
                    raise
    except BaseException:
        pool.disconnect()
        raise
    return RedisStore(client, address.prefix, must_last)


def diagnose(error: Exception) -> tuple[Trouble, str]:
    from redis import exceptions as errors

    # After these words come the arguments of the command that was refused.
    words = re.sub(r"(?s)^Command # .* caused error: |,? with args beginning.*", "", str(error))
    if isinstance(error, errors.AuthenticationError | errors.AuthenticationWrongNumberOfArgsError):
        return Trouble.LOGIN, words
    if isinstance(error, errors.ConnectionError | errors.TimeoutError | OSError):
        return Trouble.UNREACHABLE, words
    if isinstance(error, errors.ClusterCrossSlotError | errors.AskError | errors.ClusterDownError):
        return Trouble.OTHER, _NO_CLUSTER
    if isinstance(error, errors.NoPermissionError):
        return Trouble.OTHER, NO_PERMISSION
    if isinstance(error, errors.ResponseError):
        if cause := _WOULD_LOSE.get(words.partition(" ")[0]):
            return Trouble.OTHER, f"{cause}, {OR_ALLOW_LOSS}"
        trouble = Trouble.BUSY if words.startswith("BUSY") else Trouble.OTHER
        return trouble, words.partition(" script: ")[0]
    if isinstance(error, TypeError | ValueError) and re.search("keyword argument|URL", words):
        return Trouble.OTHER, f"an option in its URL is wrong ({words})"
    return Trouble.OTHER, type(error).__name__


def schema(address: Address) -> str:
    prefix, allowed = address.prefix, " ".join(f"+{name}" for name in COMMANDS.split())
    return f"""\
# Redis needs no schema. These keys are made as they are needed; their parts are percent-encoded.
#   {prefix}layout                  string: the layout's number, {LAYOUT}
#   {prefix}scopes                  set: each TENANT:KIND that has a log
#   {prefix}recent:TENANT:KIND      sorted set: its logs, the latest written first
#   {prefix}expiry:TENANT:KIND      sorted set: those that expire, the earliest first
#   {prefix}head:TENANT:KIND:ID     hash: a log's head
#   {prefix}entries:TENANT:KIND:ID  hash: its entries, by position
#   {prefix}order:TENANT:KIND:ID    sorted set: the seq, position and commit of each entry
# No key has a time to live, and none may be evicted. To lose no acknowledged turn in a crash:
#   CONFIG SET maxmemory-policy noeviction appendonly yes appendfsync always
# A user with no more rights than it needs:
#   ACL SETUSER NAME on >PASSWORD ~{prefix}* {allowed}
"""
