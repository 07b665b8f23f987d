-- Accepts a job. Its payload was set just before, with a TTL, so a refusal or an error leaves nothing behind.
-- opt: ref, reason, large?, flow_id?, revision?, notify_task?, notify_queue?, max_backlog?, refusal?
-- Returns {'accepted'}, {'backlog', group, limit} or {'memory'}.
local ref = opt.ref
local payload = tenant_key(ref, 'payload')
local JOB_OVERHEAD_BYTES, SMALL_BYTES, NEWEST_TTL, LONGEST_NAME = 2048, 256 * 1024, 24 * 3600, 512

local function refuse(...)
  redis.call('DEL', payload)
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
  redis.call('DEL', payload)
  return redis.error_reply('ERR the job needs a payload and a well-formed ref, reason, flow_id and revision')
end

-- The producer may be sending this again because it never saw the reply.
if redis.call('EXISTS', tenant_key(ref, 'outcome')) == 1 then return refuse('accepted') end
if read_job(ref) then
  redis.call('PERSIST', payload)
  return {'accepted'}
end

local state = as_table(redis.call('HGETALL', STATE))
local max_backlog = opt.max_backlog or tonumber(state.max_backlog)
for _, name in ipairs(opt.reason ~= 'run' and max_backlog and STREAMS or {}) do
  local stream = stream_key(name)
  for _, group in ipairs(redis.call('XLEN', stream) >= max_backlog and groups_of(stream) or {}) do
    if backlog(stream, group) >= max_backlog then return refuse('backlog', group.name, max_backlog) end
  end
end

-- Payloads cannot be evicted. If they filled Redis, outcomes would be evicted as soon as they were written.
local bytes = redis.call('STRLEN', payload) + JOB_OVERHEAD_BYTES
local queued_bytes = tonumber(state.queued_bytes or 0) + bytes
local memory = queued_bytes > SMALL_BYTES and redis.pcall('INFO', 'memory')
local most = type(memory) == 'string' and tonumber(string.match(memory, '\nmaxmemory:(%d+)'))
if most and most > 0 and queued_bytes > most * (opt.reason == 'run' and 0.6 or 0.5) then return refuse('memory') end

local submitted = string.format('%.0f', math.max(now, tonumber(state.clock or 0) + 1))
local job = {
  reason = opt.reason,
  queue = opt.large and 'large' or opt.reason,
  revision = opt.revision or submitted,
  submitted = submitted,
  bytes = bytes,
  flow_id = opt.flow_id,
  notify_task = opt.notify_task,
  notify_queue = opt.notify_queue,
  failure = opt.refusal,
}
job.rank = string.rep('0', 19 - #job.revision) .. job.revision .. string.rep('0', 19 - #submitted) .. submitted
job.flow = opt.flow_id and string.gsub(opt.flow_id, '[^0-9A-Za-z_.~-]', function(byte)
  return string.format('%%%02X', string.byte(byte))
end)

enqueue(ref, job, job.queue == 'large' and job.reason == 'run')
local fields = {}
for name, value in pairs(job) do
  table.insert(fields, name)
  table.insert(fields, value)
end
redis.call('HSET', tenant_key(ref, 'job'), unpack(fields))
redis.call('HSET', STATE, 'clock', submitted, 'queued_bytes', queued_bytes)
redis.call('PERSIST', payload)

if job.flow and job.reason == 'save' then
  local newest = tenant_key(ref, 'newest', job.flow)
  if job.rank > (read_text(newest) or '') then redis.call('SET', newest, job.rank, 'EX', NEWEST_TTL) end
end
return {'accepted'}
