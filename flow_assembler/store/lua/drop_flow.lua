-- Removes a flow: a batch of its jobs, and after the last batch its pointers, graphs, drafts and constructed vertices.
-- An entry stays if another flow has it too, or until the run that names it is acknowledged.
-- includes: dropping, flows
-- opt: flow, cursor
-- Returns {the next cursor, how many pointers and jobs there were}.
local flow, removed = opt.flow, 0
local cursor, refs = unpack(redis.call('SSCAN', tenant_key(flow, 'jobs'), opt.cursor, 'COUNT', 100))
for _, ref in ipairs(refs) do removed = removed + drop_job_of_flow(ref) end
if cursor ~= '0' then return {cursor, removed} end

local names = redis.call('LRANGE', tenant_key(flow, 'drafts'), 0, -1)
for name in pairs(entries_of(flow, read_pointers(flow))) do table.insert(names, name) end
for _, name in ipairs(names) do redis.pcall('HDEL', tenant_key(name, 'entry'), 'loose') end
replace_constructions(flow, '', true)
return {cursor, removed + forget_flow(flow)}
