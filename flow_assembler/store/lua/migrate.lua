-- One step of the migration from format 1, which migration.py describes. Of several callers, one takes each step.
-- includes: ending, failures, flows, letters
-- opt: from, to? (positions; the last step has no `to`), phase, names (of tenants' keys, or ids in the phase's stream)
-- ARGV from 2 on: in the phase `values`, each key's new value, or '' if the old one is damaged
-- Returns false while a worker of an earlier release is alive, since that would go on writing format 1.
local OLD = P .. 'kept'  -- What format 1 noted of each flow and entry. Its first release noted nothing.
if state.format or (state.migration or '') ~= opt.from then return true end
for _, beat in ipairs(redis.call('HVALS', P .. 'workers')) do
  if cjson.decode(beat).expires >= now then return false end
end

local function old_record(kind, name)
  return decode(redis.call('HGET', OLD, kind .. ':' .. name))
end

local phases = {}

-- An entry keeps its TTL, or its lack of one, until its holders are known.
function phases.values(kind, name, key, value)
  if kind ~= 'entry' or redis.call('TYPE', key).ok ~= 'string' then return end
  local record, ends_at = old_record('entry', name), redis.call('PEXPIRETIME', key)
  redis.call('UNLINK', key)
  if value == '' then return end
  redis.call('HSET', key, 'outcome', value)
  if ends_at > 0 then redis.call('PEXPIREAT', key, ends_at) end
  -- Format 1 did not note which Celery task an entry was kept for.
  if not record or record.is_loose or redis.call('ZSCORE', OLD .. ':runs:unwatched', name) then mark_loose(name) end
  local stale_at = record and record.stale_at or opt.may_pass[name] and ends_at
  if stale_at then redis.call('HSET', key, 'stale_at', stale_at) end
end

function phases.holders(kind, name, key)
  local job = (kind == 'job' or kind == 'failed') and as_table(redis.call('HGETALL', key))
  local pointers = kind == 'latest' and read_pointers(name)
  if pointers then
    local drafts, due = (old_record('flow', name) or {}).drafts or {}, redis.call('ZSCORE', OLD .. ':flows', name)
    keep_flow(name, {}, pointers)
    for i = #drafts, 1, -1 do add_draft(name, drafts[i]) end
    if due then redis.call('ZADD', DUE_FLOWS, due, name) end
  elseif job and job.queue then
    list_job(name, job.flow_id)
    redis.call('PERSIST', key)
    if kind == 'job' and job.known_hash then hold(known_entry(name, job), 'runs', name) end
    if job.state == 'queued' then redis.call('ZADD', P .. 'turns:' .. lane_of(job), 0, place_of(name, job)) end
  elseif kind == 'holders' and redis.call('SISMEMBER', key, 'notify') == 1 then
    if exists(tenant_key(name, 'request')) then add_reader(name, 'task', redis.call('PEXPIRETIME', key)) end
  end
end

function phases.leftovers(kind, name, key)
  if kind == 'source' or kind == 'holders' then redis.call('UNLINK', key) end
  if kind == 'entry' and redis.call('TTL', key) == -1 then settle(name) end
  if kind == 'request' and not (read_job(name) or next(readers_of(name))) then
    redis.call('EXPIRE', key, setting('request_ttl_seconds'), 'NX')
  end
end

-- With no group, format 1 does not show whether anybody awaits a run. One that still has its request counts.
local function migrate_event(stream, id)
  local found = redis.call('XRANGE', stream_key(stream), id, id)[1]
  local fields = found and as_table(found[2]) or {}
  local ref, flow_id, entry = job_of(fields.event)
  if ref and stream == 'dead' then return keep_for_letter(id, fields) end
  if not (ref and decode(fields.event).reason == 'run') then return end
  local is_unheard = not groups_of(stream)[1] and exists(tenant_key(ref, 'request')) and not readers_of(ref).task
  if is_unheard or is_owed_to_any(stream, id) then
    add_reader(ref, event_reader(stream, id), time_of(id), flow_id, entry)
  end
end

for i, key in ipairs(opt.names) do
  local tenant, kind, rest = string.match(key:sub(#(P .. 'tenant:') + 1), '^([^:]+):([^:]+):(.+)$')
  if not phases[opt.phase] then
    migrate_event(opt.phase, key)
  elseif tenant then
    phases[opt.phase](kind, tenant .. ':' .. rest, key, ARGV[i + 1])
  end
end
if opt.to then return redis.call('HSET', STATE, 'migration', opt.to) end

for kind in string.gmatch('flows graphs drafts wanted runs:assembled runs:failed runs:unwatched', '%S+') do
  redis.call('UNLINK', OLD .. ':' .. kind)
end
redis.call('UNLINK', OLD, OLD .. ':requests:assembled', OLD .. ':requests:failed', P .. 'langflow:sources')
redis.call('PERSIST', FAILED)
redis.call('HDEL', STATE, 'migration', 'walk', 'next_walk', 'entry_seconds', 'pointer_seconds')
return redis.call('HSET', STATE, 'format', FORMAT)
