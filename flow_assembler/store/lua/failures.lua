-- A job that has failed keeps its record and its payload for a while, so that it can be retried.
-- `failed` lists them by the time of their end, as `<ref>:<bytes>`, so that the count holds if Redis evicts one.
local FAILED = P .. 'failed'

local function forget_failure(member)
  local ref, bytes = string.match(member, '^(.*):(%d+)$')
  redis.call('DEL', tenant_key(ref, 'failed'), tenant_key(ref, 'failed-flow'))
  if redis.call('ZREM', FAILED, member) == 1 then redis.call('HINCRBY', STATE, 'failed_bytes', '-' .. bytes) end
end

local function forget_failures_of(tenant, flow)
  local found = 0
  for _, member in ipairs(redis.call('ZRANGE', FAILED, 0, -1)) do
    local flow_id = tenant_of(member) == tenant
      and redis.call('HGET', tenant_key(string.match(member, '^(.*):'), 'failed'), 'flow_id')
    if flow_id and segment(flow_id) == flow then
      forget_failure(member)
      found = found + 1
    end
  end
  return found
end

-- Call this before the job is closed. The oldest failures make room.
local function keep_failure(ref, job, event, seconds)
  local SHARE_OF_MEMORY, WITHOUT_MAXMEMORY = 0.05, 256 * 1024 * 1024
  local memory = max_memory()
  local most = memory and memory * SHARE_OF_MEMORY or WITHOUT_MAXMEMORY
  if seconds == 0 or tonumber(job.bytes) > most or redis.call('EXISTS', tenant_key(ref, 'payload')) == 0 then return end

  if redis.call('EXISTS', FAILED) == 0 then redis.call('HSET', STATE, 'failed_bytes', 0) end
  redis.call('HINCRBY', STATE, 'failed_bytes', job.bytes)
  while true do
    local oldest = redis.call('ZRANGE', FAILED, 0, 0, 'WITHSCORES')
    local has_room = tonumber(redis.call('HGET', STATE, 'failed_bytes')) <= most
    if not oldest[1] or (has_room and tonumber(oldest[2]) > after(-seconds)) then break end
    forget_failure(oldest[1])
  end
  redis.call('ZADD', FAILED, now, ref .. ':' .. job.bytes)

  local record, flow, code = tenant_key(ref, 'failed'), tenant_key(ref, 'failed-flow'), ''
  for _, found in ipairs(cjson.decode(event).diagnostics) do
    if code == '' and found.severity == 'error' then code = found.code end
  end
  redis.call('RENAME', tenant_key(ref, 'payload'), flow)
  redis.call('COPY', tenant_key(ref, 'job'), record, 'REPLACE')
  redis.call('HSET', record, 'state', 'failed', 'code', code)
  redis.call('HDEL', record, 'failure', 'flight', 'token')
  for _, key in ipairs({record, flow, FAILED}) do redis.call('EXPIRE', key, seconds) end
end
