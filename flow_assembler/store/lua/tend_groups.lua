-- Makes dead letters for consumers in other languages, drops the groups that have left events unread for too long,
-- takes back those that read again, and trims the streams.
-- includes: letters
-- opt: group_idle_seconds
-- Returns {stream, group} for each that was dropped.
local BATCH, CONSUMER_IDLE_MS = 1000, 3600 * 1000
local seen, dropped = as_table(redis.call('HGETALL', GROUPS)), {}

-- Only the oldest pending events are looked at, since it is they that hold the stream back.
local function make_letters(stream, group)
  for _, pending in ipairs(redis.call('XPENDING', stream_key(stream), group.name, '-', '+', BATCH)) do
    if pending[4] > setting('max_deliveries') then  -- The last delivery that is allowed may still be running.
      make_letter(stream, pending[1], group.name, pending[4])
      redis.call('XACK', stream_key(stream), group.name, pending[1])
    end
  end
end

local function last_active(stream, group, before)
  -- Redis 7.0 does not note a read that finds nothing, so having caught up counts as reading.
  local active = backlog(stream, group) > 0 and tonumber(before) or now
  for _, reply in ipairs(redis.call('XINFO', 'CONSUMERS', stream_key(stream), group.name)) do
    local consumer = as_table(reply)
    active = math.max(active, now - consumer.idle * 1000)
    if consumer.pending == 0 and consumer.idle > CONSUMER_IDLE_MS then
      redis.call('XGROUP', 'DELCONSUMER', stream_key(stream), group.name, consumer.name)
    end
  end
  return active
end

redis.call('DEL', GROUPS)
for _, stream in ipairs(STREAMS) do
  for _, group in ipairs(groups_of(stream, true)) do
    local field = stream .. ':' .. group.name
    local active, dropped_at = last_active(stream, group, seen[field]), seen['dropped:' .. field]
    redis.call('HSET', GROUPS, field, digits(active))
    if active < after(-opt.group_idle_seconds) then
      redis.call('HSET', GROUPS, 'dropped:' .. field, dropped_at or now_ms)
      if not dropped_at then table.insert(dropped, {stream, group.name}) end
    end
    make_letters(stream, group)
  end
  trim(stream, setting('stream_length'), BATCH)
end
return dropped
