-- What every job's end has in common, whether a worker gives the verdict or there is none.
-- includes: celery, queues, groups, readers
local TENANT_BYTES = P .. 'waiting-bytes'

local function count_job_bytes(ref, bytes)
  redis.call('HINCRBY', STATE, 'queued_bytes', bytes)
  if redis.call('HINCRBY', TENANT_BYTES, tenant_of(ref), bytes) <= 0 then
    redis.call('HDEL', TENANT_BYTES, tenant_of(ref))
  end
end

-- The entry that an open run by id holds.
local function known_entry(ref, job)
  return job.known_hash and tenant_of(ref) .. ':' .. job.known_environment .. ':' .. job.known_hash
end

-- Gives a run whose event has this id its readers.
local function await_readers(ref, job, stream, id, entry)
  if job.reason ~= 'run' then return end
  if job.notify_queue then add_reader(ref, 'task', due_in(setting('request_ttl_seconds')), job.flow_id, entry) end
  if not job.notify_queue or groups_of(stream)[1] then
    add_reader(ref, event_reader(stream, id), time_of(id), job.flow_id, entry)
  end
end

-- Returns false if the task's queue is no list.
local function notify(job, id, body, encoding)
  if not job.notify_queue then return true end
  local message = celery_message(job.notify_task or '', id, job.notify_routing_key or job.notify_queue, body, encoding)
  return type(redis.pcall('LPUSH', job.notify_queue, message)) == 'number'
end

-- Puts the outcome in the place of all that the open job held.
local function close_job(ref, job, event, shared_failure)
  local outcome = tenant_key(ref, 'outcome')
  redis.call('UNLINK', tenant_key(ref, 'job'), tenant_key(ref, 'payload'), outcome)
  redis.call('RPUSH', outcome, event)
  redis.call('EXPIRE', outcome, setting('outcome_ttl_seconds'))
  if redis.call('ZREM', LEASES, ref) == 0 then dequeue(ref, job) end
  count_job_bytes(ref, -job.bytes)
  if job.known_hash then release(known_entry(ref, job), 'runs', ref) end
  unlist_job(ref, job.flow_id)
  release_followers(ref, job, shared_failure)
end

-- Such an end moves no pointer. `diagnostics` is JSON.
local function end_without_verdict(ref, job, status, diagnostics)
  local text = cjson.encode({
    job_id = string.match(ref, ':(.*)$'),
    status = status,
    flow_hash = cjson.null,
    environment = state.environment or '',
    flow_id = job.flow_id or cjson.null,
    tenant = unsegment(tenant_of(ref)),
    reason = job.reason,
    cached = false,
    timings = {queue = math.max(0, (job.state == 'running' and job.started or now) - job.submitted) / 1000},
    runnable = false,
    has_request = job.has_request ~= nil,
  })
  -- cjson would round the revision, and write an empty list as an object.
  local revision = string.match(job.revision, '^0*(%d+)$')
  local event = text:sub(1, -2) .. ',"revision":' .. revision .. ',"diagnostics":' .. diagnostics .. '}'
  if status == 'failed' then
    -- This goes first: it is the one write that a key of the wrong type could stop.
    local id = redis.call('XADD', stream_key('failed'), '*', 'event', event)
    await_readers(ref, job, 'failed', id)
    notify(job, string.match(ref, ':(.*)$') .. '-' .. id, '[[' .. event .. '],{},{}]')
  end
  close_job(ref, job, event)
  redis.call('HINCRBY', STATE, 'ended:' .. status .. ':' .. job.reason, 1)  -- For news.lua.
end

local function supersede(ref, job)
  end_without_verdict(ref, job, 'superseded', '[]')
end
