local STREAMS = {'assembled', 'failed'}

local function stream_key(name)
  return P .. 'results:' .. name
end

local function groups_of(stream)
  local groups = {}
  if redis.call('EXISTS', stream) == 0 then return groups end
  for i, reply in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
    groups[i] = as_table(reply)
    groups[i].oldest_pending = redis.call('XPENDING', stream, groups[i].name)[2]
  end
  return groups
end

-- Up to `most` of the oldest entries that the group is done with.
local function acknowledged(stream, group, most)
  local last = group.oldest_pending and '(' .. group.oldest_pending or group['last-delivered-id']
  return #redis.call('XRANGE', stream, '-', last, 'COUNT', most)
end

-- The entries that the stream keeps for this group. One old entry left pending keeps all that came after it.
local function backlog(stream, group)
  local length = redis.call('XLEN', stream)
  if acknowledged(stream, group, 1) == 0 then return length end
  return math.min(length, group.pending + (group.lag or length))
end

local function trim(stream, length, most)
  local excess = math.min(redis.call('XLEN', stream) - length, most)
  if excess <= 0 then return end
  for _, group in ipairs(groups_of(stream)) do
    excess = acknowledged(stream, group, excess)
    if excess == 0 then return end
  end
  redis.call('XTRIM', stream, 'MAXLEN', redis.call('XLEN', stream) - excess)
end

-- Keeps a job's request for a reader that is not waiting for the event in a consumer group.
local function hold_request(ref, holder)
  local milliseconds = redis.call('PTTL', tenant_key(ref, 'request'))
  if milliseconds == -1 then milliseconds = (redis.call('HGET', STATE, 'request_ttl') or 24 * 3600) * 1000 end
  if milliseconds > 0 then
    redis.call('SADD', tenant_key(ref, 'holders'), holder)
    redis.call('PEXPIRE', tenant_key(ref, 'holders'), milliseconds)
  end
end

local function milliseconds_of(id)
  return id and tonumber(string.match(id, '^%d+')) or math.huge
end

-- The id of the oldest entry that one of the groups has yet to acknowledge.
local function oldest_awaited(stream, groups)
  local oldest
  for _, group in ipairs(groups) do
    local unread = not group.oldest_pending
      and redis.call('XRANGE', stream, '(' .. group['last-delivered-id'], '+', 'COUNT', 1)[1]
    local id = group.oldest_pending or unread and unread[1]
    if milliseconds_of(id) < milliseconds_of(oldest) then oldest = id end
  end
  return oldest
end
