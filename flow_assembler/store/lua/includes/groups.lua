-- The result streams and their consumer groups. A group that was *dropped* for being idle stays in Redis, so that it
-- can go on where it was. But it holds no event back, and is owed none that came later.
local STREAMS, GROUPS = {'assembled', 'failed'}, P .. 'groups'

local function stream_key(stream)
  return P .. 'results:' .. stream
end

local function time_of(id)
  return tonumber(string.match(id, '^%d+'))
end

local function is_before(id, other)
  if time_of(id) ~= time_of(other) then return time_of(id) < time_of(other) end
  return tonumber(string.match(id, '%d+$')) < tonumber(string.match(other, '%d+$'))
end

local function groups_of(stream, with_dropped)
  local groups, key = {}, stream_key(stream)
  for _, reply in ipairs(exists(key) and redis.call('XINFO', 'GROUPS', key) or {}) do
    local group = as_table(reply)
    group.dropped_at = tonumber(redis.call('HGET', GROUPS, 'dropped:' .. stream .. ':' .. group.name))
    if with_dropped or not group.dropped_at then table.insert(groups, group) end
  end
  return groups
end

local function has_acknowledged(stream, group, id)
  return not is_before(group['last-delivered-id'], id)
    and not redis.call('XPENDING', stream_key(stream), group.name, id, id, 1)[1]
end

local function is_owed(stream, group, id)
  return time_of(id) <= (group.dropped_at or math.huge) and not has_acknowledged(stream, group, id)
end

local function is_owed_to_any(stream, id)
  for _, group in ipairs(groups_of(stream, true)) do
    if is_owed(stream, group, id) then return true end
  end
end

-- The id of the oldest event that one of the groups has yet to acknowledge.
local function oldest_awaited(stream, groups)
  local key, oldest = stream_key(stream), nil
  for _, group in ipairs(groups) do
    local id = group.pending > 0 and redis.call('XPENDING', key, group.name, '-', '+', 1)[1]
      or redis.call('XRANGE', key, '(' .. group['last-delivered-id'], '+', 'COUNT', 1)[1]
    if id and (not oldest or is_before(id[1], oldest)) then oldest = id[1] end
  end
  return oldest
end

-- The events that the stream keeps for this group. One old event left pending keeps all that came after it.
local function backlog(stream, group)
  local key, awaited = stream_key(stream), oldest_awaited(stream, {group})
  if not awaited then return 0 end
  local length = redis.call('XLEN', key)
  if not redis.call('XRANGE', key, '-', '(' .. awaited, 'COUNT', 1)[1] then return length end
  return math.min(length, group.pending + (group.lag or length))
end
