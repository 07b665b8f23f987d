-- Shows that a worker is alive. A starting worker's environment becomes the one that readers use; later beats
-- only fill in what a Redis without persistence has lost.
-- opt: name, worker (JSON), ttl, is_first, state (fields of the state hash)
-- ARGV: 2 the submit script
local workers = P .. 'workers'
for name, worker in pairs(as_table(redis.call('HGETALL', workers))) do
  if cjson.decode(worker).expires < now then redis.call('HDEL', workers, name) end
end
redis.call('HSET', workers, opt.name, string.format('{"expires":%.0f,"worker":%s}', after(opt.ttl), opt.worker))
redis.call('EXPIRE', workers, opt.ttl)

for field, value in pairs(opt.state) do
  redis.call(opt.is_first and 'HSET' or 'HSETNX', STATE, field, value)
end
redis.call(opt.is_first and 'SET' or 'SETNX', P .. 'submit-script', ARGV[2])
