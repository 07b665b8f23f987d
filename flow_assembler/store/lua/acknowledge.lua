-- Acknowledges an event for one group, and deletes the job's request once nobody else can need it.
-- opt: stream (its key), group, id, ref? (if the job has a request)
local stream, id, RECENT = opt.stream, opt.id, 1000

-- A run that outlasted its last delivery has succeeded after all, so a replay must not repeat it.
if redis.call('XACK', stream, opt.group, id) == 0 then
  for _, entry in ipairs(redis.call('XREVRANGE', DEAD, '+', id:match('^%d+'), 'COUNT', RECENT)) do
    local letter = as_table(entry[2])
    if letter.id == id and letter.group == opt.group and stream_key(letter.stream) == stream then
      redis.call('XDEL', DEAD, entry[1])
    end
  end
end
if not opt.ref then return end

local holders = tenant_key(opt.ref, 'holders')
redis.call('SREM', holders, 'group:' .. opt.group)
if redis.call('EXISTS', holders) == 1 then return end
for _, group in ipairs(groups_of(stream)) do
  local is_unread = redis.call('XRANGE', stream, '(' .. group['last-delivered-id'], id, 'COUNT', 1)[1]
  if is_unread or redis.call('XPENDING', stream, group.name, id, id, 1)[1] then return end
end
local request = tenant_key(opt.ref, 'request')
local bytes = footprint(length_of(request))
if redis.call('ZREM', requests_key(stream:match('[^:]*$')), opt.ref .. ' ' .. bytes) == 1 then
  account('requests', -bytes)
end
redis.call('DEL', request)
