-- Removes a flow: a batch of its jobs, and after the last batch its pointers, graphs, drafts and records.
-- An entry stays if another flow has it too, or until the run that names it is acknowledged.
-- includes: ending, failures, flows, records
-- opt: flow, cursor
-- Returns {the next cursor, how many pointers and jobs there were}.

-- Somebody waits for an urgent job, and a running job is a worker's. So those are only marked: they end as usual, but
-- move no pointer, and store nothing that their event does not need. A run keeps what somebody will read.
-- Returns 1 if the job was open or had failed, and else 0.
local function drop_job(ref)
  local job = read_job(ref)
  if job and (is_urgent(job) or job.state == 'running') then
    redis.call('HSET', tenant_key(ref, 'job'), 'dropped', 1)
  elseif job then
    supersede(ref, job)
  end
  for reader in pairs(readers_of(ref)) do
    local stream, id = event_in(reader)
    if stream and not is_owed_to_any(stream, id) then remove_reader(ref, reader, true) end
  end
  return job and 1 or forget_failure(ref)
end

local flow, removed = opt.flow, 0
local cursor, refs = unpack(redis.call('SSCAN', tenant_key(flow, 'jobs'), opt.cursor, 'COUNT', 100))
for _, ref in ipairs(refs) do removed = removed + drop_job(ref) end
if cursor ~= '0' then return {cursor, removed} end

local names = redis.call('LRANGE', tenant_key(flow, 'drafts'), 0, -1)
for name in pairs(entries_of(flow, read_pointers(flow))) do table.insert(names, name) end
for _, name in ipairs(names) do
  redis.pcall('HDEL', tenant_key(name, 'entry'), 'loose')
  drop_records_of(name)
end
replace_records(flow, '', true)
return {cursor, removed + forget_flow(flow)}
