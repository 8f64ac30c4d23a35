"""The Lua that Redis runs for `RedisHashes`. `Hashes` says what each script promises."""

from typing import Final

# What a worker or a reader left behind when it died goes after this long.
_REBUILD_TTL_SECONDS: Final = 3600
_SNAPSHOT_TTL_SECONDS: Final = 600

# From ARGV[3] on, the changes come in runs of three arguments: HDEL or HSET, the length of each item in msgpack, and
# the items end to end. As arguments of their own, the items would cost the worker more than encoding them did.
_WRITE: Final = """
local slice = string.sub

local function items_of(run)
  local items, joined, at = cmsgpack.unpack(ARGV[run + 1]), ARGV[run + 2], 1
  for i = 1, #items do
    local following = at + items[i]
    items[i] = slice(joined, at, following - 1)
    at = following
  end
  return items
end

local function write(hash, snapshots)
  for run = 3, #ARGV, 3 do
    local command, items = ARGV[run], items_of(run)
    for _, snapshot in ipairs(snapshots) do
      for i = 1, #items, command == 'HSET' and 2 or 1 do
        redis.call('HSETNX', snapshot, items[i], redis.call('HGET', hash, items[i]) or '')
      end
    end
    redis.call(command, hash, unpack(items))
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

local snapshots = {}
for _, snapshot in ipairs(redis.call('SMEMBERS', KEYS[2])) do
  if redis.call('EXISTS', snapshot) == 1 then
    table.insert(snapshots, snapshot)
  else
    redis.call('SREM', KEYS[2], snapshot)
  end
end

write(hash, snapshots)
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
write(KEYS[1], {{}})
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
