-- Shows that a worker is alive. Readers go by the newest live worker, so one that came and went leaves no mark.
-- opt: name, worker (JSON), ttl, since? (what its first beat returned), state (fields of the state hash),
--      submit_sha1 (of the submit script)
-- ARGV: 2 that script, if the last beat asked for it
-- Returns the time of this worker's first beat, or nothing to ask for the script.
local workers, since, is_newest = P .. 'workers', tonumber(opt.since) or now, true
for name, stored in pairs(as_table(redis.call('HGETALL', workers))) do
  local other = cjson.decode(stored)
  if other.expires < now then
    redis.call('HDEL', workers, name)
  elseif other.since > since then
    is_newest = false
  end
end
local beat = string.format('{"since":%.0f,"expires":%.0f,"worker":%s}', since, after(opt.ttl), opt.worker)
redis.call('HSET', workers, opt.name, beat)
redis.call('EXPIRE', workers, opt.ttl)

-- Only what differs is written, for the sake of the append-only file.
if is_newest then
  for field, value in pairs(opt.state) do
    if state[field] ~= value then redis.call('HSET', STATE, field, value) end
  end
  if redis.sha1hex(read_text(P .. 'submit-script') or '') ~= opt.submit_sha1 then
    if not ARGV[2] then return false end
    redis.call('SET', P .. 'submit-script', ARGV[2])
  end
end
return digits(since)
