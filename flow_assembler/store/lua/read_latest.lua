-- Reads a flow's latest event, and renews the pointer's TTL.
-- opt: key, pointer_ttl?
local pointer = read_text(opt.key)
local ttl = opt.pointer_ttl or redis.call('HGET', STATE, 'pointer_ttl')
if pointer and ttl then redis.call('EXPIRE', opt.key, ttl) end
return pointer and string.sub(pointer, RANK_LENGTH + 1)
