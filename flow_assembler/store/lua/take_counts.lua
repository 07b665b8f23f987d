-- Hands one worker the count of the jobs that ended without any, for its metrics.
-- Returns {{status, reason, count}, ...}.
local counts = {}
for field, count in pairs(as_table(redis.call('HGETALL', STATE))) do
  local status, reason = string.match(field, '^ended:(%a+):(%a+)$')
  if status then
    table.insert(counts, {status, reason, tonumber(count)})
    redis.call('HDEL', STATE, field)
  end
end
return counts
