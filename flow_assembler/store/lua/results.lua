-- Stores what a job has made, for as long as its flow, its run or its TTL calls for.

-- Writes the keys and values from ARGV[first] on, and returns their size. `keep_results` sets the life of an entry
-- and of its sources.
local function write_results(ref, first, is_flow_dropped)
  local instances, bytes = tenant_key(ref, 'instance', ''), 0
  for i = first, #ARGV, 2 do
    local key, value = ARGV[i], ARGV[i + 1]
    if not opt.entry or key:sub(1, #instances) == instances then
      if not is_flow_dropped then redis.call('SET', key, value, 'EX', opt.cache_ttl) end
    -- Most sources are there already, and writing them again would fill the append-only file.
    elseif read_text(key) ~= value then
      redis.call('SET', key, value, 'KEEPTTL')
      bytes = bytes + #value
    end
  end
  return bytes
end

-- `ended` has: entry (its name), record (if it has one), is_new, may_pass, run_at (the time of a run's event).
-- Returns the entry's record, for the caller to place, or nothing if a TTL is all that it needs.
local function keep_results(job, ended)
  local name, record = ended.entry, ended.record
  local key = tenant_key(name, 'entry')
  if not (record or job.flow or ended.run_at) then
    if ended.is_new then
      redis.call('EXPIRE', key, ended.may_pass and opt.fault_ttl or opt.cache_ttl)
      lend_sources(name, sources_of(key))
    end
    return nil
  end

  record = record or entry_record(name)
  local life = not record.bytes and redis.call('PTTL', key) or 0
  record.is_loose = record.is_loose or life > 0 or not (job.flow or job.known_hash) or nil
  if ended.is_new then
    record.stale_at = ended.may_pass and due_in(opt.fault_ttl) or nil
  elseif ended.may_pass and life > 0 then
    record.stale_at = now_ms + life
  end
  if ended.is_new or not record.bytes then note_content(name, record) end
  if ended.run_at then
    hold_for_run(opt.stream, name, record, ended.run_at)
    if job.notify_queue then hold_for_run('unwatched', name, record, ended.run_at) end
  end
  return record
end

-- A request cannot be evicted while a consumer group has yet to acknowledge its event.
local function keep_request(ref, job, event_at)
  local key = tenant_key(ref, 'request')
  local bytes = event_at and footprint(length_of(key))
  if bytes and redis.call('XINFO', 'GROUPS', stream_key(opt.stream))[1] then
    redis.call('ZADD', requests_key(opt.stream), event_at, ref .. ' ' .. bytes)
    account('requests', bytes)
  else
    redis.call('EXPIRE', key, opt.request_ttl)
  end
  -- No consumer group's acknowledgement may take the request from the Celery task.
  if job.notify_queue then hold_request(ref, 'notify') end
end
