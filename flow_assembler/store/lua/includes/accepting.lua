-- Accepts a job or refuses it. Its payload, and its request if it has one, are under their keys already.
-- includes: ending, shares, pointers
local JOB_OVERHEAD_BYTES, NEWEST_TTL = 2048, 24 * 3600

local function refuse(ref, ...)
  redis.call('UNLINK', tenant_key(ref, 'payload'), tenant_key(ref, 'request'))
  return {...}
end

-- The group that is too far behind for a save or a warm-up, and the limit.
local function group_behind()
  for _, stream in ipairs(STREAMS) do
    local fitting, most = tonumber(state['fits:' .. stream] or 0), setting('max_backlog')
    local limit = fitting > 0 and math.min(fitting, most) or most
    for _, group in ipairs(redis.call('XLEN', stream_key(stream)) >= limit and groups_of(stream) or {}) do
      if backlog(stream, group) >= limit then return group.name, limit end
    end
  end
end

-- The pointer that a run by id is to use, or else nothing and why. The fallback is there only while it is the better.
local function pointer_to_run(flow, least_revision)
  local pointers, why = read_pointers(flow), 'not-assembled'
  if not pointers.latest then return nil, 'no-verdict' end
  for _, pointer in ipairs({pointers.assembled or pointers.latest, pointers.latest}) do
    if pointer.grade ~= NOT_ASSEMBLED then
      why = pointer.revision < padded(least_revision or '') and 'older'
        or not has_entry(entry_named(flow, pointer.event)) and 'evicted'
      if not why then return pointer end
    end
  end
  return nil, why
end

-- The flow's save of this rank, if it still waits. A rank ends with the time of its submission.
local function waiting_save(ref, flow, rank)
  local start = tenant_of(ref) .. ':' .. rank:sub(20):match('^0*(.*)')
  for _, lane in ipairs({'save', 'large'}) do
    local place = redis.call('ZRANGE', P .. 'turns:' .. lane, '[' .. start .. ':', '(' .. start .. ';', 'BYLEX')[1]
    local found = place and read_job(ref_at(place))
    if found and found.flow == flow then return ref_at(place), found end
  end
end

-- Payloads cannot be evicted: if they filled Redis, outcomes would be evicted as soon as they were written.
-- Returns whose share a job would pass that takes `bytes` and frees `freed`: 'all', 'tenant' or nothing.
local function share_passed(ref, priority, bytes, freed)
  -- A tenant may hold this many times what it leaves free: two thirds if it is alone, and always some for the next.
  local TENANT_FACTOR, ALWAYS_FITS = 2, 256 * 1024
  local total = (state.queued_bytes or 0) + bytes - freed
  local limit = total > ALWAYS_FITS and bytes > freed and max_memory()
  if not limit then return nil end
  local free = room_for_jobs(limit, priority) - total
  if free < 0 then return 'all' end
  -- A tenant's first job may take all that is free, or the largest flows would never be accepted.
  local held = (redis.call('HGET', TENANT_BYTES, tenant_of(ref)) or 0) - freed
  return held > 0 and held + bytes > TENANT_FACTOR * free and 'tenant' or nil
end

-- `job` is the record so far: reason, queue, and any of flow_id, revision, rank, urgent, failure and notify_*.
-- Returns the reply that submit.lua describes.
local function accept(ref, job, by_id)
  local payload, request = tenant_key(ref, 'payload'), tenant_key(ref, 'request')
  local priority = is_urgent(job) and 'run' or job.reason
  if priority ~= 'run' then
    local group, limit = group_behind()
    if group then return refuse(ref, 'backlog', group, limit) end
  end
  local request_bytes, most = redis.call('STRLEN', request), setting('max_request_bytes')
  if request_bytes > most then return refuse(ref, 'request', most) end

  if by_id then  -- It has no verdict of its own, so it has no `flow`, and never moves the pointer.
    local flow = tenant_of(ref) .. ':' .. segment(job.flow_id)
    local pointer, why = pointer_to_run(flow, job.revision)
    if not pointer then return refuse(ref, 'unknown-flow', why) end
    job.revision, job.known_hash, job.known_environment =
      pointer.revision, pointer.event.flow_hash, pointer.event.environment
    job.known_name = type(pointer.event.name) == 'string' and pointer.event.name or nil
    redis.call('ZADD', DUE_FLOWS, 'XX', due_in(setting('pointer_ttl_seconds')), flow)
  elseif job.flow_id then
    job.flow = segment(job.flow_id)
  end
  job.submitted = digits(math.max(now, (state.clock or 0) + 1))
  job.revision = job.revision or job.submitted
  job.rank = job.rank or padded(job.revision) .. padded(job.submitted)
  job.bytes = redis.call('STRLEN', payload) + request_bytes + JOB_OVERHEAD_BYTES
  job.has_request = exists(request) and 1 or nil

  local newest_key = job.flow and job.reason == 'save' and tenant_key(ref, 'newest', job.flow)
  local newest = newest_key and (read_text(newest_key) or '')
  local is_newest, outdated_ref, outdated = newest and job.rank > newest, nil, nil
  if is_newest then outdated_ref, outdated = waiting_save(ref, job.flow, newest) end
  local passed = share_passed(ref, priority, job.bytes, outdated and tonumber(outdated.bytes) or 0)
  if passed then return refuse(ref, 'memory', passed) end

  enqueue(ref, job)
  local fields = {}
  for name, value in pairs(job) do
    table.insert(fields, name)
    table.insert(fields, value)
  end
  redis.call('HSET', tenant_key(ref, 'job'), unpack(fields))
  redis.call('HSET', STATE, 'clock', job.submitted)
  redis.call('PERSIST', payload)
  if job.has_request then redis.call('PERSIST', request) end
  count_job_bytes(ref, job.bytes)
  list_job(ref, job.flow_id)
  if by_id then hold(known_entry(ref, job), 'runs', ref) end
  if outdated then supersede(outdated_ref, outdated) end
  if is_newest then redis.call('SET', newest_key, job.rank, 'EX', NEWEST_TTL) end
  return {'accepted'}
end
