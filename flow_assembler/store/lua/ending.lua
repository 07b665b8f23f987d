-- Ends a job for which no worker has a verdict: it was superseded or cancelled. It moves no pointer.
local DEFAULT_TTL = 24 * 3600

local function event_without_verdict(ref, job, status, diagnostics)
  local tenant = tenant_of(ref):gsub('%%(%x%x)', function(hex) return string.char(tonumber(hex, 16)) end)
  local text = cjson.encode({
    job_id = string.match(ref, ':(.*)$'),
    status = status,
    flow_hash = cjson.null,
    environment = redis.call('HGET', STATE, 'environment') or '',
    flow_id = job.flow_id or cjson.null,
    tenant = tenant,
    reason = job.reason,
    cached = false,
    timings = {queue = math.max(0, (job.state == 'running' and job.started or now) - job.submitted) / 1000},
    runnable = false,
    has_request = job.has_request ~= nil,
  })
  -- cjson would round the revision, and write an empty list as an object.
  local revision = string.match(job.revision, '^0*(%d+)$')
  return text:sub(1, -2) .. ',"revision":' .. revision .. ',"diagnostics":' .. diagnostics .. '}'
end

local function end_without_verdict(ref, job, status, diagnostics)
  local event, outcome = event_without_verdict(ref, job, status, diagnostics), tenant_key(ref, 'outcome')
  local lives = redis.call('HMGET', STATE, 'outcome_ttl', 'request_ttl')
  close_job(ref, job)
  redis.call('DEL', outcome)
  redis.call('RPUSH', outcome, event)
  redis.call('EXPIRE', outcome, lives[1] or DEFAULT_TTL)
  if job.has_request then redis.call('EXPIRE', tenant_key(ref, 'request'), lives[2] or DEFAULT_TTL) end
  -- The next worker that looks adds this to its metrics.
  redis.call('HINCRBY', STATE, 'ended:' .. status .. ':' .. job.reason, 1)
  return event
end

local function supersede(ref, job)
  end_without_verdict(ref, job, 'superseded', '[]')
end
