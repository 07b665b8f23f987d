-- Makes dead letters for consumers that do not do so themselves: those of release 0.1, and those in other languages.
-- Only a group's oldest pending events are looked at, since it is they that hold the stream back.
-- opt: max_deliveries, max_backlog
-- Returns {group, job id} for each.
local BATCH, made = 1000, {}
local most = tonumber(redis.call('HGET', STATE, 'max_deliveries') or opt.max_deliveries)
for _, name in ipairs(STREAMS) do
  local stream = stream_key(name)
  for _, group in ipairs(groups_of(stream)) do
    for _, pending in ipairs(redis.call('XPENDING', stream, group.name, '-', '+', BATCH)) do
      -- The last delivery that is allowed may still be running.
      local job_id = pending[4] > most and make_dead_letter(stream, group.name, pending)
      if job_id then table.insert(made, {group.name, job_id}) end
    end
  end
end
return made
