-- Ends a job: event, cache entry, outcome, pointer and notification at once. Only the first call finds the
-- record, so a job that ran twice publishes once.
-- opt: ref, token, stream?, stream_length, cache_ttl, outcome_ttl, pointer_ttl, request_ttl, shared_failure?
-- ARGV: 2 the event, 3 the Celery message for `notify`, then keys and values to cache
-- Returns 'ended', 'not-notified' or 'gone'.
local ref, event = opt.ref, ARGV[2]
local job = read_job(ref)
if not job or job.token ~= opt.token then return 'gone' end
-- A verdict is good however late it comes. A failure may only be due to whatever cost the worker its lease.
local has_failed = opt.shared_failure ~= nil
if has_failed and job.state ~= 'running' then return 'gone' end

-- Within one revision a verdict outranks a failure, and otherwise the later submission wins.
local revision = job.rank:sub(1, 19)
local function outranks(other)
  if not other then return true end
  if other.revision == revision and (other.event.status == 'failed') ~= has_failed then return not has_failed end
  return job.rank > other.rank
end

-- What the policy forbids in a flow's latest revision may be in its earlier ones too.
local function is_forbidden(verdict)
  for _, found in ipairs(type(verdict.diagnostics) == 'table' and verdict.diagnostics or {}) do
    if found.code == 'blocked-component' or found.code == 'custom-code-forbidden' then return true end
  end
end

-- While a flow's latest verdict is bad, `assembled` keeps the newest good one of an earlier revision, for runs by id.
local function move_pointers()
  local latest_key, good_key = tenant_key(ref, 'latest', job.flow), tenant_key(ref, 'assembled', job.flow)
  local latest, good = read_pointer(latest_key), read_pointer(good_key)
  local is_latest, is_assembled = outranks(latest), opt.stream == 'assembled'
  if is_latest then redis.call('SET', latest_key, job.rank .. event, 'EX', opt.pointer_ttl) end

  if is_latest and (is_assembled or is_forbidden(cjson.decode(event))) then
    redis.call('DEL', good_key)
  elseif is_latest and latest and latest.is_assembled and latest.revision < revision then
    redis.call('SET', good_key, latest.text, 'EX', opt.pointer_ttl)
  elseif not (is_latest or latest.is_assembled or is_forbidden(latest.event)) and outranks(good) then
    if is_assembled and revision < latest.revision then
      redis.call('SET', good_key, job.rank .. event, 'EX', opt.pointer_ttl)
    elseif good and good.revision == revision then
      redis.call('DEL', good_key)
    end
  end
end

-- This goes first: it is the one write that a key of the wrong type could stop.
if opt.stream then
  redis.call('XADD', stream_key(opt.stream), '*', 'event', event)
  trim(stream_key(opt.stream), opt.stream_length, 10)
end

for i = 4, #ARGV, 2 do
  -- Most sources are there already, and writing them again would fill the append-only file.
  if read_text(ARGV[i]) == ARGV[i + 1] then
    redis.call('EXPIRE', ARGV[i], opt.cache_ttl)
  else
    redis.call('SET', ARGV[i], ARGV[i + 1], 'EX', opt.cache_ttl)
  end
end

if opt.stream and job.flow and not was_dropped(ref, job) then move_pointers() end

if job.has_request then
  redis.call('EXPIRE', tenant_key(ref, 'request'), opt.request_ttl)
  -- No consumer group's acknowledgement may take the request from the Celery task.
  if job.notify_queue then hold_request(ref, 'notify') end
end

local outcome = tenant_key(ref, 'outcome')
close_job(ref, job, opt.shared_failure)
redis.call('DEL', outcome)
redis.call('RPUSH', outcome, event)
redis.call('EXPIRE', outcome, opt.outcome_ttl)

if opt.stream and job.notify_queue and type(redis.pcall('LPUSH', job.notify_queue, ARGV[3])) ~= 'number' then
  return 'not-notified'
end
return 'ended'
