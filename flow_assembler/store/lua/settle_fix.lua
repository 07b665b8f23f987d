-- A slot says that it is still at a fix, or that it has made it. Nothing is left of one that was dropped meanwhile.
-- opt: ref, token, patience (seconds), is_made? (its fields have just been written)
-- Returns 1 if the fix is wanted, and is this slot's to make.
local key = tenant_key(opt.ref, 'fix')
local wish, token, held = redis.call('HEXISTS', key, 'wish') == 1, unpack(redis.call('HMGET', key, 'token', 'held_until'))
if opt.is_made and redis.call('TTL', key) == -1 then redis.call('DEL', key) end
if opt.is_made then redis.call('HDEL', key, 'wish', 'saved') end
if opt.is_made or not wish or (token and token ~= opt.token and tonumber(held) > now) then return 0 end
local due = digits(after(opt.patience))
redis.call('HSET', key, 'token', opt.token, 'held_until', due, 'called_until', due)
return 1
