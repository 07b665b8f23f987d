-- Drops the consumer groups that have held events back, unread, for too long, and trims what they held.
-- opt: stream_length, group_idle_seconds
-- Returns {stream, group} for each that was dropped.
local GROUPS, CONSUMER_IDLE_MS = P .. 'groups', 3600 * 1000
local seen, dropped = as_table(redis.call('HGETALL', GROUPS)), {}
redis.call('DEL', GROUPS)

for _, name in ipairs(STREAMS) do
  local stream = stream_key(name)
  for _, group in ipairs(groups_of(stream)) do
    local field = name .. ':' .. group.name
    -- Redis 7.0 does not note a read that finds nothing, so having caught up counts as reading.
    local active = backlog(stream, group) > 0 and tonumber(seen[field]) or now
    for _, reply in ipairs(redis.call('XINFO', 'CONSUMERS', stream, group.name)) do
      local consumer = as_table(reply)
      active = math.max(active, now - consumer.idle * 1000)
      if consumer.pending == 0 and consumer.idle > CONSUMER_IDLE_MS then
        redis.call('XGROUP', 'DELCONSUMER', stream, group.name, consumer.name)
      end
    end
    if active < after(-opt.group_idle_seconds) then
      redis.call('XGROUP', 'DESTROY', stream, group.name)
      table.insert(dropped, {name, group.name})
    else
      redis.call('HSET', GROUPS, field, active)
    end
  end
  trim(stream, opt.stream_length, 10000)
end
return dropped
