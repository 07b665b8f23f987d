-- Restarts the idle time of an event that this consumer still holds. JUSTID keeps that from counting as a delivery.
-- opt: stream (its key), group, consumer, id
-- Returns whether it holds the event.
local pending = redis.pcall('XPENDING', opt.stream, opt.group, opt.id, opt.id, 1, opt.consumer)
return pending[1] ~= nil and #redis.call('XCLAIM', opt.stream, opt.group, opt.consumer, 0, opt.id, 'JUSTID') == 1
