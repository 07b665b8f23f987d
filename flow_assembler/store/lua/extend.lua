-- Restarts the idle time of an event that this consumer still holds. JUSTID keeps that from counting as a delivery.
-- includes: groups
-- opt: stream, group, consumer, id
-- Returns whether it holds the event.
local key = stream_key(opt.stream)
local pending = redis.pcall('XPENDING', key, opt.group, opt.id, opt.id, 1, opt.consumer)
return pending[1] ~= nil and #redis.call('XCLAIM', key, opt.group, opt.consumer, 0, opt.id, 'JUSTID') == 1
