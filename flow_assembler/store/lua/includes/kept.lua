-- What is *kept* has no TTL, so that Redis cannot evict it. Its size is counted here, and a `due` set says when
-- tidy.lua is to remove it. Those sets are in milliseconds.
local SIZES = P .. 'sizes'
local DUE_FLOWS, DUE_GRAPHS = P .. 'due:flows', P .. 'due:graphs'

local function due_in(seconds)
  return now_ms + seconds * 1000
end

-- Notes the length of what is kept under a name, or with no length, that nothing is.
local function count_kept(kind, name, length)
  local field = kind .. ':' .. name
  local bytes = length and math.floor(length * 1.12) + 1024 or 0  -- With the allocator's rounding, and its records.
  local change = bytes - (redis.call('HGET', SIZES, field) or 0)
  if change == 0 then return end
  redis.call('HINCRBY', STATE, 'bytes:' .. kind, change)
  if length then redis.call('HSET', SIZES, field, bytes) else redis.call('HDEL', SIZES, field) end
end
