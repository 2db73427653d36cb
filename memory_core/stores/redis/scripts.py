"""The Lua that runs on the server, each script atomically.

Lua's numbers and a sorted set's scores are doubles, so ids and times travel as text, and sorted
sets are ordered by their members alone. Every script but `SET_UP` is given the same keys.
"""

COMMANDS = (
    "evalsha script|load exists get set type multi exec hget hmget hset unlink "
    "sadd srem smembers zadd zrem zcard zscore zrange zrangebylex zlexcount select info"
)
"""All that a user must be allowed."""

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

# The first argument says whether the write must last. The server is asked each time, since a
# restart undoes CONFIG SET. One that refuses INFO reports nothing, and is taken on trust.
_UNLESS_IT_LOSES_DATA = """
local function reports(section, pattern)
  local report = redis.pcall('INFO', section)
  return type(report) == 'string' and report:find(pattern)
end
if ARGV[1] == '1' then
  if reports('persistence', 'aof_enabled:0') then return redis.error_reply('NOAOF refused') end
  if reports('memory', 'maxmemory:[1-9].*maxmemory_policy:allkeys') then
    return redis.error_reply('EVICTS refused')
  end
end
"""

SET_UP = f"""{_UNLESS_IT_LOSES_DATA}
redis.call('SET', KEYS[1], ARGV[2], 'NX')
"""

COMMIT = f"""{_KEYS}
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

DELETE = f"""{_KEYS}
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
COVER = f"""{_KEYS}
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
