-- Gives a dead letter back to the one group that left it, with its deliveries counted from 0.
-- opt: id (the letter's)
-- Returns whether the letter was still there.
local entry = redis.call('XRANGE', DEAD, opt.id, opt.id)[1]
if not entry then return false end
local letter = as_table(entry[2])
local stream = stream_key(letter.stream)

-- While the event is still on its stream, it becomes pending again, and overdue. No other group sees that.
local claimed = redis.pcall('XCLAIM', stream, letter.group, 'replay', 0, letter.id, 'TIME', 1, 'RETRYCOUNT', 0,
                            'FORCE', 'JUSTID')
if not claimed[1] then redis.call('XADD', stream, '*', 'event', letter.event, 'group', letter.group) end
redis.call('XDEL', DEAD, opt.id)
return true
