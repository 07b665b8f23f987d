-- A job that has failed keeps its record and its payload for a while, so that it can be retried. Redis may evict the
-- payload. `failed` lists them by the time of their end, as `<ref>:<bytes>`.
-- includes: shares, flow_jobs
local FAILED = P .. 'failed'

local function forget_listed_failure(member)
  local ref, bytes = string.match(member, '^(.*):(%d+)$')
  local flow_id = redis.call('HGET', tenant_key(ref, 'failed'), 'flow_id')
  redis.call('UNLINK', tenant_key(ref, 'failed'), tenant_key(ref, 'failed-flow'))
  if redis.call('ZREM', FAILED, member) == 1 then redis.call('HINCRBY', STATE, 'failed_bytes', '-' .. bytes) end
  unlist_job(ref, flow_id)
end

-- Returns 1 if the job was kept as failed, and else 0.
local function forget_failure(ref)
  local bytes = redis.call('HGET', tenant_key(ref, 'failed'), 'bytes')
  if bytes then forget_listed_failure(ref .. ':' .. bytes) end
  return bytes and 1 or 0
end

-- Call this before the job is closed. The oldest failures make room.
local function keep_failure(ref, job, code)
  local SHARE_OF_MEMORY, WITHOUT_MAXMEMORY = 0.05, 256 * 1024 * 1024
  local memory, seconds = max_memory(), setting('retry_ttl_seconds')
  local most = memory and memory * SHARE_OF_MEMORY or WITHOUT_MAXMEMORY
  if seconds == 0 or tonumber(job.bytes) > most or not exists(tenant_key(ref, 'payload')) then return end

  if not exists(FAILED) then redis.call('HSET', STATE, 'failed_bytes', 0) end
  redis.call('HINCRBY', STATE, 'failed_bytes', job.bytes)
  while exists(FAILED) and tonumber(redis.call('HGET', STATE, 'failed_bytes')) > most do
    forget_listed_failure(redis.call('ZRANGE', FAILED, 0, 0)[1])
  end
  redis.call('ZADD', FAILED, now, ref .. ':' .. job.bytes)

  local record, flow = tenant_key(ref, 'failed'), tenant_key(ref, 'failed-flow')
  redis.call('RENAME', tenant_key(ref, 'payload'), flow)
  redis.call('EXPIRE', flow, seconds)
  redis.call('COPY', tenant_key(ref, 'job'), record, 'REPLACE')
  redis.call('HSET', record, 'state', 'failed', 'code', code)
  redis.call('HDEL', record, 'failure', 'flight', 'token')
end
