-- Invariant: an open job is in one `waiting` set or in `leases`, and `waiting` is in the order of its queue.
local function enqueue(ref, job, at_head)
  local queue, waiting = P .. 'queue:' .. job.queue, P .. 'waiting:' .. job.queue
  local job_id = string.match(ref, ':(.*)$')
  local message = cjson.encode({
    body = '[["' .. ref .. '"],{},{}]',
    ['content-type'] = 'application/json',
    ['content-encoding'] = 'utf-8',
    headers = {lang = 'py', task = '<task name>', id = job_id},
    properties = {delivery_tag = job_id, delivery_info = {exchange = '', routing_key = queue}},
  })
  local position = at_head and 0 or -1
  local neighbour = tonumber(redis.call('ZRANGE', waiting, position, position, 'WITHSCORES')[2])
  local score = tonumber(job.submitted)
  if neighbour then score = at_head and math.min(score, neighbour - 1) or math.max(score, neighbour + 1) end
  redis.call(at_head and 'RPUSH' or 'LPUSH', queue, message)
  redis.call('ZADD', waiting, score, ref)
  redis.call('ZREM', LEASES, ref)
  redis.call('HSET', tenant_key(ref, 'job'), 'state', 'queued')
end

-- Ends the flight that this job leads. Its followers go first in their queues, to find the entry or take over.
local function release_followers(ref, job, shared_failure)
  if not job.flight or redis.call('LINDEX', job.flight, 0) ~= ref then return end
  local followers = redis.call('LRANGE', job.flight, 1, -1)
  redis.call('DEL', job.flight)
  for i = #followers, 1, -1 do
    local follower = read_job(followers[i])
    if follower and follower.state == 'parked' then
      if shared_failure then redis.call('HSET', tenant_key(followers[i], 'job'), 'failure', shared_failure) end
      enqueue(followers[i], follower, true)
    end
  end
end
