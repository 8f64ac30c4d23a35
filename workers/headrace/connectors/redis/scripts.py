"""The Lua that Redis runs for `RedisHashes`. `Hashes` says what each script promises.

A script touches only the keys that it declares, as a cluster requires. An ordinary commit declares just one: while a
hash slot moves between shards, both refuse a script if one of its several keys is missing.
"""

from typing import Final

# What a worker or a reader left behind when it died goes after this long.
_REBUILD_TTL_SECONDS: Final = 3600
_SNAPSHOT_TTL_SECONDS: Final = 600

# The field of a slot's hash that lists its snapshots, in msgpack.
SNAPSHOTS: Final = b"snapshots"

_LISTING: Final = """
local function snapshots_of(hash)
  local packed = redis.call('HGET', hash, 'snapshots')
  return packed and cmsgpack.unpack(packed) or {}
end

local function keep_living(hash, listed, is_living)
  local living = {}
  for _, snapshot in ipairs(listed) do
    if is_living(snapshot) then table.insert(living, snapshot) end
  end
  if #living < #listed then
    if #living == 0 then redis.call('HDEL', hash, 'snapshots')
    else redis.call('HSET', hash, 'snapshots', cmsgpack.pack(living)) end
  end
  return living
end
"""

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

# KEYS: the hash, its snapshots. ARGV: the previous checkpoint or '', the new one, the changes.
# If a snapshot is not among the keys, it changes nothing and returns them all.
APPLY: Final = (
    _WRITE
    + _LISTING
    + """
local hash, previous, checkpoint = KEYS[1], ARGV[1], ARGV[2]
local current = redis.call('HGET', hash, 'checkpoint')
if current == checkpoint then return 1 end
if previous == '' then
  if redis.call('EXISTS', hash) == 1 then return 0 end
elseif current ~= previous then
  return 0
end

local listed, declared = snapshots_of(hash), {}
for _, key in ipairs(KEYS) do declared[key] = true end
for _, snapshot in ipairs(listed) do
  if not declared[snapshot] then return listed end
end

-- A script that fails is not rolled back, so the hash has no checkpoint until the end. This is HSET and not HDEL
-- because a full Redis judges a script by its first write: it refuses HSET, but after HDEL it would allow the rest.
redis.call('HSET', hash, 'checkpoint', '')

local snapshots = keep_living(hash, listed, function(snapshot) return redis.call('EXISTS', snapshot) == 1 end)
for _, snapshot in ipairs(snapshots) do
  redis.call('HSET', snapshot, 'seen:' .. redis.sha1hex(checkpoint), '')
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

# KEYS: the temporary hash. ARGV: the previous token, the new one, the changes.
EXTEND_REBUILD: Final = f"""{_WRITE}
if redis.call('HGET', KEYS[1], 'owner') ~= ARGV[1] then return 0 end
-- Until the write is whole, nobody owns the hash. A full Redis refuses this first write.
redis.call('HSET', KEYS[1], 'owner', '')
write(KEYS[1], {{}})
redis.call('HSET', KEYS[1], 'owner', ARGV[2])
redis.call('EXPIRE', KEYS[1], {_REBUILD_TTL_SECONDS})
return 1
"""

# KEYS: the hash, the temporary hash. ARGV: the token, the checkpoint.
# RENAME alone would free the old hash while every other client waits.
FINISH_REBUILD: Final = """
if redis.call('HGET', KEYS[2], 'owner') ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[2], 'checkpoint', ARGV[2])
redis.call('HDEL', KEYS[2], 'owner')
redis.call('PERSIST', KEYS[2])
redis.call('UNLINK', KEYS[1])
redis.call('RENAME', KEYS[2], KEYS[1])
return 1
"""

# KEYS: the hash, the snapshot.
BEGIN_SNAPSHOT: Final = f"""{_LISTING}
local checkpoint = redis.call('HGET', KEYS[1], 'checkpoint')
if not checkpoint or checkpoint == '' then return false end
redis.call('HSET', KEYS[2], 'seen:' .. redis.sha1hex(checkpoint), '')
redis.call('EXPIRE', KEYS[2], {_SNAPSHOT_TTL_SECONDS})
local snapshots = snapshots_of(KEYS[1])
table.insert(snapshots, KEYS[2])
redis.call('HSET', KEYS[1], 'snapshots', cmsgpack.pack(snapshots))
return checkpoint
"""

# KEYS: the hash, the snapshot.
END_SNAPSHOT: Final = f"""{_LISTING}
redis.call('UNLINK', KEYS[2])
keep_living(KEYS[1], snapshots_of(KEYS[1]), function(snapshot) return snapshot ~= KEYS[2] end)
"""

# KEYS: the hash. ARGV: its time to live in ms, the field, and the value unless the field is to go.
POST: Final = """
redis.call(ARGV[3] and 'HSET' or 'HDEL', KEYS[1], unpack(ARGV, 2))
redis.call('PEXPIRE', KEYS[1], ARGV[1])
"""
