-- Calls a slot for a fix that has been asked for, unless it is made or one has been called lately.
-- includes: celery
-- opt: ref (`<tenant>:<digest>`), queue (that of the environment's invitations), patience (seconds)
local key = tenant_key(opt.ref, 'fix')
if redis.call('HEXISTS', key, 'wish') == 0 or tonumber(redis.call('HGET', key, 'called_until') or 0) > now then
  return 0
end
redis.call('HSET', key, 'called_until', digits(after(opt.patience)))
local message = celery_message('flow_assembler.fix', opt.ref, opt.queue, cjson.encode({{opt.ref}, {}, {}}))
redis.call('LREM', opt.queue, 1, message)
redis.call('LPUSH', opt.queue, message)
redis.call('EXPIRE', opt.queue, opt.patience)
return 1
