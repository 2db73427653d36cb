"""The store on Redis or Valkey. It needs no modules, and does not support Redis Cluster."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, unquote

from memory_core.errors import InvalidInput
from memory_core.stores.address import OR_ALLOW_LOSS, Address
from memory_core.stores.base import Entry, Head, Key, Store
from memory_core.stores.nosql import (
    LARGEST,
    check_layout,
    from_sortable,
    pack_head,
    sortable,
    unpack_head,
)
from memory_core.stores.retrying import ANSWER_SECONDS, CONNECT_SECONDS, NO_PERMISSION, ErrorKind

LAYOUT = 1

_CONNECTIONS = 16
_NO_CLUSTER = "it is a Redis Cluster, which is not supported; use a single primary"
_WOULD_LOSE = {
    "NOAOF": "it has no append-only file, so a crash would lose acknowledged turns; set "
    "appendonly yes and appendfsync always",
    "NOFSYNC": "it answers before it has written its file, so a crash would lose acknowledged "
    "turns; set appendfsync always",
    "EVICTS": "it evicts keys when it is full, and so would lose conversations; set "
    "maxmemory-policy noeviction",
}

# The server does one thing at a time, so a long read is asked for in batches.
_BATCH = 200

# The Lua scripts, each of which runs atomically on the server. Lua's numbers and a sorted set's
# scores are doubles, so ids and times travel as text, and sorted sets are ordered by their members
# alone. Every script but `_SET_UP` is given the same keys.

_COMMANDS = (
    "evalsha script|load exists get set type multi exec hget hmget hset unlink "
    "sadd srem smembers zadd zrem zcard zscore zrange zrangebylex zlexcount select info config|get"
)
"""The commands that a user must be allowed."""

_KEYS = "local head, entries, order, recent, expiry, scopes = unpack(KEYS)\n"

# An error undoes nothing, so whatever could refuse a later write is asked before the first.
_BEFORE_WRITING = """
for i, wanted in ipairs({'hash', 'hash', 'zset', 'zset', 'zset', 'set'}) do
  local found = redis.call('TYPE', KEYS[i]).ok
  if found ~= wanted and found ~= 'none' then
    return redis.error_reply('WRONGTYPE another program has a key with this prefix')
  end
end
for _, command in ipairs({'HSET', 'UNLINK', 'ZADD', 'ZREM', 'ZCARD', 'SADD', 'SREM'}) do
  local words = ({HSET = 4, ZADD = 4, UNLINK = 2, ZCARD = 2})[command] or 3
  if redis.acl_check_cmd and not redis.acl_check_cmd(unpack({command, head, 0, 0}, 1, words)) then
    return redis.error_reply('NOPERM the user may not run ' .. command)
  end
end
"""

# The first argument is 0 if the write need not last, and 2 if the server is known to delay its
# fsync, which a script cannot ask. For the rest it is asked each time, since a restart undoes
# CONFIG SET. One that refuses INFO reports nothing, and is taken on trust.
_UNLESS_IT_LOSES_DATA = """
local function reports(section, pattern)
  local report = redis.pcall('INFO', section)
  return type(report) == 'string' and report:find(pattern)
end
if ARGV[1] ~= '0' then
  if reports('persistence', 'aof_enabled:0') then return redis.error_reply('NOAOF refused') end
  if reports('memory', 'maxmemory:[1-9].*maxmemory_policy:allkeys') then
    return redis.error_reply('EVICTS refused')
  end
  if ARGV[1] == '2' then return redis.error_reply('NOFSYNC refused') end
end
"""

_SET_UP = f"""{_UNLESS_IT_LOSES_DATA}
redis.call('SET', KEYS[1], ARGV[2], 'NX')
"""

_COMMIT = f"""{_KEYS}
local expected, version, origin, scope, listed, due, packed = unpack(ARGV, 2, 8)
local old = redis.call('HMGET', head, 'version', 'listed', 'due')
if (old[1] or '') ~= expected then
  return old[1] and redis.call('ZSCORE', order, ARGV[#ARGV - 1]) and 1 or 0
end
{_UNLESS_IT_LOSES_DATA}
{_BEFORE_WRITING}
-- A full server refuses only a script's first write, and only one that takes memory.
redis.call('HSET', head, 'version', version, 'origin', origin, 'listed', listed, 'due', due,
           'head', packed)
if old[1] then
  redis.call('ZREM', recent, old[2])
  redis.call('ZREM', expiry, old[3])
else
  redis.call('UNLINK', entries, order)  -- Left behind, if someone removed a head by hand.
  redis.call('SADD', scopes, scope)
end
redis.call('ZADD', recent, 0, listed)
if due ~= '' then redis.call('ZADD', expiry, 0, due) end
for i = 9, #ARGV, 3 do
  redis.call('ZADD', order, 0, ARGV[i + 1])
  redis.call('HSET', entries, ARGV[i], ARGV[i + 2])
end
return 1
"""

_DELETE = f"""{_KEYS}
local expected, scope = unpack(ARGV)
local old = redis.call('HMGET', head, 'version', 'listed', 'due')
if not old[1] or (expected ~= '' and old[1] ~= expected) then return 0 end
{_BEFORE_WRITING}
redis.call('UNLINK', head, entries, order)
redis.call('ZREM', recent, old[2])
redis.call('ZREM', expiry, old[3])
if redis.call('ZCARD', recent) == 0 then redis.call('SREM', scopes, scope) end
return 1
"""

# A member of `order` begins with its entry's seq, so counting members is a binary search.
_FIND_RANGE = f"""{_KEYS}
local origin, length, after_start, stop = unpack(ARGV)
if redis.call('HGET', head, 'origin') ~= origin then return {{}} end
local function below(seq)
  return math.min(redis.call('ZLEXCOUNT', order, '-', '(' .. seq), tonumber(length))
end
local at = math.max(below(after_start) - 1, 0)
local floor, last = redis.call('ZRANGE', order, at, at)[1], below(stop)
if not floor or last == 0 then return {{}} end
return redis.call('ZRANGE', order, below(floor:sub(1, 16)), last - 1)
"""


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
    store = RedisStore(client, address.prefix, must_persist=not address.allows_data_loss)
    try:
        # A cluster refuses two keys at once, which is better learnt now than at the first commit.
        client.exists(layout, f"{address.prefix}scopes")
        found = client.get(layout)
        check_layout(address, int(found) if found else None, LAYOUT)
        if not found and address.creates:
            try:
                client.register_script(_SET_UP)([layout], [store.durability(), LAYOUT])
            except redis.ResponseError as error:
                # A server that would lose data can still be read.
                if not str(error).startswith(tuple(_WOULD_LOSE)):
                    raise
    except BaseException:
        pool.disconnect()
        raise
    return store


def diagnose(error: Exception) -> tuple[ErrorKind, str]:
    from redis import exceptions as errors

    # After these words come the arguments of the command that was refused.
    message = re.sub(r"(?s)^Command # .* caused error: |,? with args beginning.*", "", str(error))
    if isinstance(error, errors.AuthenticationError | errors.AuthenticationWrongNumberOfArgsError):
        return ErrorKind.LOGIN, message
    if isinstance(error, errors.ConnectionError | errors.TimeoutError | OSError):
        return ErrorKind.UNREACHABLE, message
    if isinstance(error, errors.ClusterCrossSlotError | errors.AskError | errors.ClusterDownError):
        return ErrorKind.OTHER, _NO_CLUSTER
    if isinstance(error, errors.NoPermissionError):
        return ErrorKind.OTHER, NO_PERMISSION
    if isinstance(error, errors.ResponseError):
        if cause := _WOULD_LOSE.get(message.partition(" ")[0]):
            return ErrorKind.OTHER, f"{cause}, {OR_ALLOW_LOSS}"
        kind = ErrorKind.BUSY if message.startswith("BUSY") else ErrorKind.OTHER
        return kind, message.partition(" script: ")[0]
    if isinstance(error, TypeError | ValueError) and re.search("keyword argument|URL", message):
        return ErrorKind.OTHER, f"an option in its URL is wrong ({message})"
    return ErrorKind.OTHER, type(error).__name__


def schema(address: Address) -> str:
    prefix, allowed = address.prefix, " ".join(f"+{name}" for name in _COMMANDS.split())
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


class RedisStore:
    """Keeps logs as hashes, with sorted sets to find them. `schema` describes the keys."""

    def __init__(self, client: Any, prefix: str, must_persist: bool) -> None:
        self._client, self._prefix, self._must_persist = client, prefix, must_persist
        self._commit = client.register_script(_COMMIT)
        self._delete = client.register_script(_DELETE)
        self._find_range = client.register_script(_FIND_RANGE)
        self._syncs_always = False

    def durability(self) -> int:
        """Return a writing script's first argument. Ask about fsync until the answer is good."""
        from redis import ResponseError

        if self._must_persist and not self._syncs_always:
            try:
                setting = self._client.config_get("appendfsync").get("appendfsync")
            except ResponseError:  # Hosted servers hide CONFIG, and are taken on trust.
                setting = None
            self._syncs_always = setting in (None, "always")
        return 0 if not self._must_persist else 1 if self._syncs_always else 2

    def head(self, key: Key) -> Head | None:
        stored = self._client.hget(self._redis_key("head", *key), "head")
        return unpack_head(stored) if stored else None

    def commit(self, head: Head, entries: Sequence[Entry], expected: int | None) -> bool:
        key, id = head.key, _encode(head.key.id)
        arguments: list[str | int | bytes] = [
            self.durability(),
            "" if expected is None else expected,
            head.version,
            head.origin,
            _encode(key.tenant, key.kind),
            f"{sortable(-head.updated_at)}{sortable(head.origin)}:{id}",
            "" if head.expires_at is None else f"{sortable(head.expires_at)}:{id}",
            pack_head(head),
        ]
        for position, seq, body in entries:
            # With the version in it, the member also tells a repeated commit that it has landed.
            member = f"{sortable(seq)}:{sortable(position)}:{head.version}"
            arguments += (position, member, bytes(body))
        return bool(self._commit(self._script_keys(key), arguments))

    def read(self, head: Head, start: int = 0, stop: int | None = None) -> list[Entry]:
        names, origin = self._script_keys(head.key), b"%d" % head.origin
        bounds = sortable(start + 1), sortable(LARGEST if stop is None else stop)
        members = [x.split(b":") for x in self._find_range(names, (origin, head.length, *bounds))]
        places = [(from_sortable(position), from_sortable(seq)) for seq, position, _ in members]
        entries = []
        for first in range(0, len(places), _BATCH):
            batch = places[first : first + _BATCH]
            transaction = self._client.pipeline(transaction=True)
            transaction.hget(names[0], "origin").hmget(
                names[1], [position for position, _ in batch]
            )
            found, bodies = transaction.execute()
            if found != origin:
                return []
            entries += [Entry(*at, body or b"") for at, body in zip(batch, bodies, strict=True)]
        return entries

    def heads(
        self, tenant: str, kind: str, limit: int | None = None, offset: int = 0
    ) -> list[Head]:
        if limit == 0:
            return []
        last = -1 if limit is None else min(offset + limit - 1, LARGEST)
        members = self._client.zrange(self._redis_key("recent", tenant, kind), offset, last)
        return self._read_heads(tenant, kind, members)

    def expired(self, tenant: str, kind: str, now: int, limit: int) -> list[Head]:
        name, bound = self._redis_key("expiry", tenant, kind), f"({sortable(now + 1)}"
        heads = self._read_heads(tenant, kind, self._client.zrangebylex(name, "-", bound, 0, limit))
        # One may have been renewed since it was listed.
        return [head for head in heads if head.expires_at is not None and head.expires_at <= now]

    def scopes(self) -> list[tuple[str, str]]:
        pairs = (member.split(b":") for member in self._client.smembers(f"{self._prefix}scopes"))
        return [(_decode(tenant), _decode(kind)) for tenant, kind in pairs]

    def delete(self, key: Key, expected: int | None = None) -> None:
        scope = _encode(key.tenant, key.kind)
        self._delete(self._script_keys(key), ("" if expected is None else expected, scope))

    def close(self) -> None:
        self._client.connection_pool.disconnect()

    def _read_heads(self, tenant: str, kind: str, members: list[bytes]) -> list[Head]:
        keys = [Key(tenant, kind, _decode(member.partition(b":")[2])) for member in members]
        heads = []
        for first in range(0, len(keys), _BATCH):
            pipeline = self._client.pipeline(transaction=False)
            for key in keys[first : first + _BATCH]:
                pipeline.hget(self._redis_key("head", *key), "head")
            heads += [unpack_head(stored) for stored in pipeline.execute() if stored]
        return heads

    def _redis_key(self, what: str, *parts: str) -> str:
        return f"{self._prefix}{what}:{_encode(*parts)}"

    def _script_keys(self, key: Key) -> list[str]:
        """List a log's Redis keys, in the order that the scripts take them."""
        log, scope, prefix = _encode(*key), _encode(key.tenant, key.kind), self._prefix
        return [
            *(f"{prefix}{what}:{log}" for what in ("head", "entries", "order")),
            *(f"{prefix}{what}:{scope}" for what in ("recent", "expiry")),
            f"{prefix}scopes",
        ]


def _encode(*parts: str) -> str:
    return ":".join(quote(part, safe="", errors="surrogatepass") for part in parts)


def _decode(part: bytes) -> str:
    return unquote(part.decode(), errors="surrogatepass")
