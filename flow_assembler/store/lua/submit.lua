-- Accepts a job. Its payload, and its request if it has one, were set just before, with a TTL, so a refusal or an
-- error leaves nothing behind.
-- opt: ref, reason, large?, flow_id?, revision?, by_id?, notify_task?, notify_queue?, notify_keyprefix?, max_backlog?,
--      max_request_bytes?, refusal?, urgent?, explain?, packed?
-- Returns {'accepted'}, {'backlog', group, limit}, {'memory'}, {'request', limit} or {'unknown-flow', why}.
-- With `explain`, 'memory' is followed by whose budget is spent: 'all' or 'tenant'.
-- With `packed`, it returns {'plain'} while a worker of release 0.1 is alive, which could not read the payload.
local ref = opt.ref
local payload, request = tenant_key(ref, 'payload'), tenant_key(ref, 'request')
local JOB_OVERHEAD_BYTES, NEWEST_TTL, LONGEST_NAME = 2048, 24 * 3600, 512

local function refuse(...)
  redis.call('DEL', payload, request)
  return {...}
end

local function is_well_formed_ref()
  local tenant, job_id = string.match(ref, '^([%w%%_.~-]+):([%w_-]+)$')
  local characters = tenant and tenant:gsub('%%[89AB]%x', ''):gsub('%%%x%x', '.')
  return tenant and #characters <= LONGEST_NAME and #job_id <= LONGEST_NAME
end

if not ({run = true, save = true, warmup = true})[opt.reason] or not is_well_formed_ref()
    or (opt.revision and not (type(opt.revision) == 'string' and #opt.revision <= 19 and opt.revision:match('^%d+$')))
    or type(opt.flow_id or '') ~= 'string' or redis.call('EXISTS', payload) == 0 then
  refuse()
  return redis.error_reply('ERR the job needs a payload and a well-formed ref, reason, flow_id and revision')
end
local has_request = redis.call('EXISTS', request) == 1
if (opt.reason ~= 'run' and (has_request or opt.by_id)) or (opt.by_id and not opt.flow_id) then
  refuse()
  return redis.error_reply('ERR a request and by_id need the reason run, and by_id needs a flow_id')
end

-- The producer may be sending this again because it never saw the reply.
if redis.call('EXISTS', tenant_key(ref, 'outcome')) == 1 then
  redis.call('DEL', payload)
  return {'accepted'}
end
if read_job(ref) then
  redis.call('PERSIST', payload)
  return {'accepted'}
end

for _, beat in ipairs(opt.packed and redis.call('HVALS', P .. 'workers') or {}) do
  if beat:find('"version":"0.1.', 1, true) then return refuse('plain') end
end

local priority = opt.urgent and 'run' or opt.reason
local state = as_table(redis.call('HGETALL', STATE))
local max_backlog = opt.max_backlog or tonumber(state.max_backlog)
for _, name in ipairs(priority ~= 'run' and max_backlog and STREAMS or {}) do
  local stream, fitting = stream_key(name), tonumber(state['fits:' .. name] or 0)  -- Large events fill it sooner.
  local limit = fitting > 0 and math.min(fitting, max_backlog) or max_backlog
  for _, group in ipairs(redis.call('XLEN', stream) >= limit and groups_of(stream) or {}) do
    if backlog(stream, group) >= limit then return refuse('backlog', group.name, limit) end
  end
end

local request_bytes = redis.call('STRLEN', request)
local max_request_bytes = opt.max_request_bytes or tonumber(state.max_request_bytes)
if max_request_bytes and request_bytes > max_request_bytes then return refuse('request', max_request_bytes) end

local flow = opt.flow_id and segment(opt.flow_id)
local revision, known, wanted = opt.revision, {}, nil
if opt.by_id then
  local latest = read_pointer(tenant_key(ref, 'latest', flow))
  if not latest then return refuse('unknown-flow', 'no-verdict') end
  local why = 'not-assembled'
  -- The fallback is there only while it is the better of the two.
  for _, pointer in ipairs({read_pointer(tenant_key(ref, 'assembled', flow)) or latest, latest}) do
    if pointer.is_assembled and not wanted then
      local name = tenant_of(ref) .. ':' .. pointer.event.environment .. ':' .. pointer.event.flow_hash
      why = pointer.revision < padded(revision or '') and 'older'
        or redis.call('EXISTS', tenant_key(name, 'entry')) == 0 and 'evicted'
      if not why then revision, known, wanted = pointer.revision, pointer.event, name end
    end
  end
  if why then return refuse('unknown-flow', why) end
  if state.entry_seconds then
    redis.call('ZADD', GRAPHS, 'XX', due_in(state.entry_seconds), wanted)
    redis.call('ZADD', FLOWS, 'XX', due_in(state.pointer_seconds), tenant_of(ref) .. ':' .. flow)
  end
end

local bytes = redis.call('STRLEN', payload) + request_bytes + JOB_OVERHEAD_BYTES
local submitted = string.format('%.0f', math.max(now, tonumber(state.clock or 0) + 1))
local job = {
  reason = opt.reason,
  queue = opt.large and 'large' or priority,
  urgent = opt.urgent and 1 or nil,
  revision = revision or submitted,
  submitted = submitted,
  bytes = bytes,
  flow_id = opt.flow_id,
  -- A run by id has no verdict of its own, so it never moves the flow's pointer.
  flow = not opt.by_id and flow or nil,
  known_hash = known.flow_hash,
  known_environment = known.environment,
  known_name = type(known.name) == 'string' and known.name or nil,
  has_request = has_request and 1 or nil,
  notify_task = opt.notify_task,
  notify_queue = opt.notify_queue and (opt.notify_keyprefix or '') .. opt.notify_queue,
  notify_routing_key = opt.notify_queue,
  failure = opt.refusal,
}
job.rank = opt.retried_rank or padded(job.revision) .. padded(submitted)

-- The newest save so far is superseded, if it is still waiting. Its rank ends with the time of its submission.
local newest_key = job.flow and job.reason == 'save' and tenant_key(ref, 'newest', job.flow)
local newest = newest_key and (read_text(newest_key) or '')
local is_newest = newest and job.rank > newest
local outdated_ref, outdated
for _, lane in ipairs(is_newest and #newest == RANK_LENGTH and {'save', 'large'} or {}) do
  local place = places(lane, tenant_of(ref) .. ':' .. newest:sub(20):match('^0*(.*)'), 1)[1]
  local found = place and read_job(ref_at(place))
  if found and found.state == 'queued' and found.flow == job.flow then outdated_ref, outdated = ref_at(place), found end
end

local freed = outdated and tonumber(outdated.bytes) or 0
local queued_bytes = tonumber(state.queued_bytes or 0) + bytes - freed
local spent = budget_passed(ref, priority, queued_bytes, bytes, freed)
if spent then return refuse('memory', opt.explain and spent or nil) end

enqueue(ref, job)
local fields = {}
for name, value in pairs(job) do
  table.insert(fields, name)
  table.insert(fields, value)
end
redis.call('HSET', tenant_key(ref, 'job'), unpack(fields))
if outdated then supersede(outdated_ref, outdated) end
redis.call('HSET', STATE, 'clock', submitted, 'queued_bytes', queued_bytes)
redis.call('PERSIST', payload)
redis.call('PERSIST', request)
if wanted then redis.call('ZADD', WANTED, 0, wanted .. ' ' .. ref) end
if is_newest then redis.call('SET', newest_key, job.rank, 'EX', NEWEST_TTL) end
if opt.on_accepted then opt.on_accepted() end -- See retry.lua.
return {'accepted'}
