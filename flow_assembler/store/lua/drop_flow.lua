-- Removes flows of one tenant with their pointers, graphs, drafts and constructed vertices. An entry stays if another
-- flow has it too, or until the run that names it is acknowledged.
-- opt: cache_ttl, draft_ttl, pointer_ttl, with_jobs?
-- ARGV from 2 on: the flows
-- Returns how many pointers and open jobs there were.
local removed, awaited = 0, {}
for _, name in ipairs(STREAMS) do
  awaited[name] = milliseconds_of(oldest_awaited(stream_key(name), groups_of(stream_key(name))))
end

local function drop(flow)
  local changed = {}
  if not load_record('flow', flow) then adopt(flow) end
  local record = flow_record(flow)
  for _, role in ipairs({'pointers', 'drafts'}) do
    for _, name in ipairs(record[role]) do
      for kind, oldest in pairs(awaited) do
        if tonumber(redis.call('ZSCORE', runs_key(kind), name) or math.huge) < oldest then release_run(kind, name) end
      end
      changed[name] = entry_record(name)
      changed[name].is_loose = nil
    end
  end
  replace_instances(flow, '', true)
  return forget_flow(flow, changed) and 1 or 0
end

for i = 2, #ARGV do
  removed = removed + drop(ARGV[i]) + (opt.with_jobs and drop_jobs(ARGV[i]) or 0)
end
return removed
