-- Hands one worker what has happened without any, for its metrics and its log.
-- includes: letters
-- Returns {{status, reason, count} for the jobs that ended so, {group, ref} for each new dead letter}.
local counts, letters = {}, {}
for field, count in pairs(state) do
  local status, reason = string.match(field, '^ended:(%a+):(%a+)$')
  if status then
    table.insert(counts, {status, reason, tonumber(count)})
    redis.call('HDEL', STATE, field)
  end
end
for _, found in ipairs(redis.call('XRANGE', DEAD, '(' .. (state.letters_logged or '0-0'), '+', 'COUNT', 500)) do
  local letter = as_table(found[2])
  table.insert(letters, {letter.group or '', job_of(letter.event) or ''})
  redis.call('HSET', STATE, 'letters_logged', found[1])
end
return {counts, letters}
