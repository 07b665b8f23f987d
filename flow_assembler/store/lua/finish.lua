-- Ends a job: event, cache entry, outcome, pointer and notification at once. Only the first call finds the
-- record, so a job that ran twice publishes once.
-- opt: ref, token, stream?, stream_length, cache_ttl, outcome_ttl, pointer_ttl, shared_failure?
-- ARGV: 2 the event, 3 the Celery message for `notify`, then keys and values to cache
-- Returns 'ended', 'not-notified' or 'gone'.
local ref, event = opt.ref, ARGV[2]
local job = read_job(ref)
if not job or job.token ~= opt.token then return 'gone' end
-- A verdict is good however late it comes. A failure may only be due to whatever cost the worker its lease.
local has_failed = opt.shared_failure ~= nil
if has_failed and job.state ~= 'running' then return 'gone' end

-- Within one revision a verdict outranks a failure, and otherwise the later submission wins.
local function outranks(pointer)
  local rank = string.match(pointer, '^' .. string.rep('%d', RANK_LENGTH)) or ''
  if rank:sub(1, 19) == job.rank:sub(1, 19) then
    local is_json, other = pcall(cjson.decode, pointer:sub(RANK_LENGTH + 1))
    if is_json and (other.status == 'failed') ~= has_failed then return not has_failed end
  end
  return job.rank > rank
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

if opt.stream and job.flow and not was_dropped(ref, job) then
  local latest = tenant_key(ref, 'latest', job.flow)
  if outranks(read_text(latest) or '') then redis.call('SET', latest, job.rank .. event, 'EX', opt.pointer_ttl) end
end

local outcome = tenant_key(ref, 'outcome')
redis.call('DEL', tenant_key(ref, 'job'), tenant_key(ref, 'payload'), outcome)
redis.call('RPUSH', outcome, event)
redis.call('EXPIRE', outcome, opt.outcome_ttl)
redis.call('ZREM', LEASES, ref)
redis.call('ZREM', P .. 'waiting:' .. job.queue, ref)
redis.call('HINCRBY', STATE, 'queued_bytes', -job.bytes)
release_followers(ref, job, opt.shared_failure)

if opt.stream and job.notify_queue and type(redis.pcall('LPUSH', job.notify_queue, ARGV[3])) ~= 'number' then
  return 'not-notified'
end
return 'ended'
