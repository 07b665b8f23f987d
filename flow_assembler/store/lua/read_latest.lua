-- Reads a flow's latest event, and renews the pointer's life.
-- opt: flow (`<tenant>:<flow id>`, as in keys), pointer_ttl?
local key = tenant_key(opt.flow, 'latest')
local pointer = read_text(key)
local ttl = opt.pointer_ttl or redis.call('HGET', STATE, 'pointer_seconds')
if pointer and ttl then
  redis.call('ZADD', FLOWS, 'XX', due_in(ttl), opt.flow)
  redis.call('EXPIRE', key, ttl, 'XX')
end
return pointer and string.sub(pointer, RANK_LENGTH + 1)
