"""The Lua that Redis runs for `RedisHashes`. `Hashes` says what each script promises."""

from typing import Final

# What a worker or a reader left behind when it died goes after this long.
_REBUILD_TTL_SECONDS: Final = 3600
_SNAPSHOT_TTL_SECONDS: Final = 600

# The changes are a list: each key to write followed by its value, then the keys to delete. ARGV[3] is the number of
# records to write, ARGV[4] the length of each item in msgpack, and ARGV[5] the items end to end. Sent as arguments
# of their own, they would cost the worker more than encoding them did.
_WRITE: Final = """
local last_written, items, at = 2 * tonumber(ARGV[3]), cmsgpack.unpack(ARGV[4]), 1
local joined, slice = ARGV[5], string.sub
for i = 1, #items do
  local following = at + items[i]
  items[i] = slice(joined, at, following - 1)
  at = following
end

-- In slices, since `unpack` fails on more than about 8000 values.
local function write(hash)
  for i = last_written + 1, #items, 2000 do
    redis.call('HDEL', hash, unpack(items, i, math.min(i + 1999, #items)))
  end
  for i = 1, last_written, 2000 do
    redis.call('HSET', hash, unpack(items, i, math.min(i + 1999, last_written)))
  end
end
"""

# KEYS: the hash, the set of its snapshots. ARGV: the previous checkpoint or '', the new one, the changes.
APPLY: Final = (
    _WRITE
    + """
local hash, previous, checkpoint = KEYS[1], ARGV[1], ARGV[2]
local current = redis.call('HGET', hash, 'checkpoint')
if current == checkpoint then return 1 end
if previous == '' then
  if redis.call('EXISTS', hash) == 1 then return 0 end
elseif current ~= previous then
  return 0
end

-- A script that fails is not rolled back, so the hash has no checkpoint until the end. This is HSET and not HDEL
-- because a full Redis judges a script by its first write: it refuses HSET, but after HDEL it would allow the rest.
redis.call('HSET', hash, 'checkpoint', '')

for _, snapshot in ipairs(redis.call('SMEMBERS', KEYS[2])) do
  if redis.call('EXISTS', snapshot) == 1 then
    local function save(key) redis.call('HSETNX', snapshot, key, redis.call('HGET', hash, key) or '') end
    for i = 1, last_written, 2 do save(items[i]) end
    for i = last_written + 1, #items do save(items[i]) end
  else
    redis.call('SREM', KEYS[2], snapshot)
  end
end

write(hash)
redis.call('HSET', hash, 'checkpoint', checkpoint)
return 1
"""
)

# KEYS: the hash, the temporary hash. ARGV: the token, the stale checkpoint or ''.
BEGIN_REBUILD: Final = f"""
if (redis.call('HGET', KEYS[1], 'checkpoint') or '') == ARGV[2] then redis.call('UNLINK', KEYS[1]) end
redis.call('UNLINK', KEYS[2])
redis.call('HSET', KEYS[2], 'owner', ARGV[1])
redis.call('EXPIRE', KEYS[2], {_REBUILD_TTL_SECONDS})
"""

# KEYS: the temporary hash. ARGV: the token, nothing, the changes.
EXTEND_REBUILD: Final = f"""{_WRITE}
if redis.call('HGET', KEYS[1], 'owner') ~= ARGV[1] then return 0 end
-- Until the write is whole, nobody owns the hash. A full Redis refuses this first write.
redis.call('HSET', KEYS[1], 'owner', '')
write(KEYS[1])
redis.call('HSET', KEYS[1], 'owner', ARGV[1])
redis.call('EXPIRE', KEYS[1], {_REBUILD_TTL_SECONDS})
return 1
"""

# KEYS: the hash, the set of its snapshots, the temporary hash. ARGV: the token, the checkpoint.
FINISH_REBUILD: Final = """
if redis.call('HGET', KEYS[3], 'owner') ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[3], 'checkpoint', ARGV[2])
redis.call('HDEL', KEYS[3], 'owner')
redis.call('PERSIST', KEYS[3])
redis.call('UNLINK', KEYS[1], KEYS[2], unpack(redis.call('SMEMBERS', KEYS[2])))
redis.call('RENAME', KEYS[3], KEYS[1])
return 1
"""

# KEYS: the hash, the set of its snapshots, the snapshot.
BEGIN_SNAPSHOT: Final = f"""
local checkpoint = redis.call('HGET', KEYS[1], 'checkpoint')
if not checkpoint or checkpoint == '' then return false end
redis.call('HSET', KEYS[3], 'checkpoint', checkpoint)
redis.call('EXPIRE', KEYS[3], {_SNAPSHOT_TTL_SECONDS})
redis.call('SADD', KEYS[2], KEYS[3])
redis.call('EXPIRE', KEYS[2], {_SNAPSHOT_TTL_SECONDS})
return checkpoint
"""
