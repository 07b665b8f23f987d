-- Reads a flow's latest event, and renews the pointer's life.
-- includes: kept, pointers
-- opt: flow
local pointer = read_text(tenant_key(opt.flow, 'latest'))
if pointer then redis.call('ZADD', DUE_FLOWS, 'XX', due_in(setting('pointer_ttl_seconds')), opt.flow) end
return pointer and pointer:sub(RANK_LENGTH + 1)
