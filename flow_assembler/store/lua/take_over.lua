-- Hands a consumer the group's next pending event, unless that has been delivered often enough to be a dead letter.
-- includes: letters
-- opt: stream, group, consumer, after (an id), idle_ms? (without it, only this consumer's own events)
-- Returns nothing at the end, or {id, 'claimed', entries} or {id, 'dead', ref}.
local key, group, from = stream_key(opt.stream), opt.group, '(' .. opt.after
local pending = opt.idle_ms and redis.call('XPENDING', key, group, 'IDLE', opt.idle_ms, from, '+', 1)
  or redis.call('XPENDING', key, group, from, '+', 1, opt.consumer)
if not pending[1] then return false end

local id, deliveries = pending[1][1], pending[1][4]
if deliveries < setting('max_deliveries') then
  return {id, 'claimed', redis.call('XCLAIM', key, group, opt.consumer, 0, id)}
end
redis.call('XACK', key, group, id)
return {id, 'dead', make_letter(opt.stream, id, group, deliveries)}
