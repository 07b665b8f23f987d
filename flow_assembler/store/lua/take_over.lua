-- Hands a consumer the group's next pending event, unless that has been delivered often enough to be a dead letter.
-- opt: stream (its key), group, consumer, after (an id), idle_ms? (without it, only this consumer's own events),
--      max_deliveries, max_backlog (both only for as long as no worker has stated its own)
-- Returns nothing at the end, or {id, 'claimed', entries} or {id, 'dead', job id}.
local stream, group, from = opt.stream, opt.group, '(' .. opt.after
local pending = opt.idle_ms and redis.call('XPENDING', stream, group, 'IDLE', opt.idle_ms, from, '+', 1)
  or redis.call('XPENDING', stream, group, from, '+', 1, opt.consumer)
if not pending[1] then return false end

local id, deliveries = pending[1][1], pending[1][4]
if deliveries >= tonumber(redis.call('HGET', STATE, 'max_deliveries') or opt.max_deliveries) then
  return {id, 'dead', make_dead_letter(stream, group, pending[1])}
end
return {id, 'claimed', redis.call('XCLAIM', stream, group, opt.consumer, 0, id)}
