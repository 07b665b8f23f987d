-- Each flow id lists its jobs that still hold something: open ones, failed ones, and those that have readers.

local function list_job(ref, flow_id)
  if flow_id then redis.call('SADD', tenant_key(ref, 'jobs', segment(flow_id)), ref) end
end

local function unlist_job(ref, flow_id)
  local keys = {tenant_key(ref, 'job'), tenant_key(ref, 'failed'), tenant_key(ref, 'readers')}
  if flow_id and redis.call('EXISTS', unpack(keys)) == 0 then
    redis.call('SREM', tenant_key(ref, 'jobs', segment(flow_id)), ref)
  end
end
