-- Removes cache entries of one tenant.
-- opt: cache_ttl, draft_ttl, only_unheld? (spares those that a flow or a run holds), with_runs? (ends the runs' holds)
-- ARGV from 2 on: their names
-- Returns how many there were.
local removed = 0
for i = 2, #ARGV do
  local name = ARGV[i]
  if not (opt.only_unheld and load_record('entry', name)) then removed = removed + evict(name) end
  for _, kind in ipairs(opt.with_runs and {'assembled', 'failed', 'unwatched'} or {}) do release_run(kind, name) end
end
return removed
