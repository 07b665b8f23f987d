-- The memory that open jobs may take. Their payloads cannot be evicted: if they filled Redis, outcomes would be
-- evicted as soon as they were written.
local SHARE_OF_MEMORY = {run = 0.6, save = 0.5, warmup = 0.5}
-- A tenant may hold this many times what it leaves free: two thirds if it is alone, and always some for the next.
local TENANT_FACTOR = 2

local function bytes_held_by(tenant)
  local bytes, start = tonumber(redis.call('HGET', WAITING_BYTES, tenant) or 0), tenant .. ':'
  for _, ref in ipairs(redis.call('ZRANGE', LEASES, 0, -1)) do
    if ref:sub(1, #start) == start then bytes = bytes + (redis.call('HGET', tenant_key(ref, 'job'), 'bytes') or 0) end
  end
  return bytes
end

-- `total` is what all open jobs would hold with this one, which takes `bytes` and frees `freed`.
-- Returns nothing, 'all' or 'tenant'.
local function budget_passed(ref, reason, total, bytes, freed)
  local SMALL_BYTES = 256 * 1024
  local most = total > SMALL_BYTES and bytes > freed and max_memory()
  if not most then return nil end
  local free = math.min(most * SHARE_OF_MEMORY[reason], room_for_jobs(most, reason)) - total
  if free < 0 then return 'all' end
  if total <= TENANT_FACTOR * free then return nil end
  -- A tenant's first job may take all that is free, or the largest flows would never be accepted.
  local held = bytes_held_by(tenant_of(ref)) - freed
  return held > 0 and held + bytes > TENANT_FACTOR * free and 'tenant' or nil
end
