-- Ends a job: event, cache entry, outcome, pointer and notification at once. Only the first call finds the
-- record, so a job that ran twice publishes once.
-- includes: ending, failures, flows, letters, ranking, records
-- opt: ref, token, stream?, entry? (`<environment>:<hash>`, if the event names one), is_hit?, may_pass?, gives_way?,
--      records? (all that the flow uses, see records.lua), failure? (the outcome, if it is that), code?
-- ARGV: 2 the event as the streams get it, 3 the whole event, if that differs, 4 its diagnostics, likewise,
--       5 the Celery body for `notify`, in base64, 6 a new outcome for the entry, unless it is under `incoming`,
--       then the names and values of new records
-- Returns {'ended', 'not-notified', 'gone' or 'again', whether the caller should run tidy.lua}.
local ref, event, diagnostics, notification, outcome = opt.ref, ARGV[2], ARGV[4], ARGV[5], ARGV[6]
local whole, encoding = ARGV[3] ~= '' and ARGV[3] or event, 'base64'
local job, incoming, FREE_RETURNS = read_job(ref), tenant_key(ref, 'incoming', opt.token), 3
local entry = opt.entry and tenant_of(ref) .. ':' .. opt.entry

local function store_entry()
  local key, had_entry = tenant_key(entry, 'entry'), has_entry(entry)
  local is_large = exists(incoming)
  if is_large or outcome ~= '' then
    -- A fault that may pass does not replace what another job has stored meanwhile, and names in its event.
    if opt.may_pass and had_entry and not redis.call('HGET', key, 'stale_at') then return end
    if not had_entry then remove_entry(entry) end
    redis.call('HDEL', key, 'outcome', 'diagnostics', 'stale_at')
    if is_large then
      for field, value in pairs(as_table(redis.call('HGETALL', key))) do redis.call('HSET', incoming, field, value) end
      redis.call('RENAME', incoming, key)
    else
      redis.call('HSET', key, 'outcome', outcome)
    end
    if opt.records then redis.call('HSET', key, 'records', opt.records) end
    if opt.may_pass then redis.call('HSET', key, 'stale_at', due_in(setting('fault_ttl_seconds'))) end
  elseif not had_entry then
    return
  end
  if diagnostics ~= '' then redis.call('HSETNX', key, 'diagnostics', diagnostics) end
end

-- The worker ends each event with `"change":null`, since only here is the flow's previous verdict known.
local function with_change(text, ending)
  return text:sub(1, -#'null}' - 1) .. ending .. '}'
end

local function read_change(flow)
  local before = read_pointers(flow)
  local own = as_pointer(job.rank .. whole)
  if with_pointer(before, own).latest ~= own then return before, own end
  local change, standing = change_of(before, own)
  if change then
    event, whole = with_change(event, '"' .. change .. '"'), with_change(whole, '"' .. change .. '"')
    notification, encoding = '[[' .. whole .. '],{},{}]', nil
  end
  if change or standing then
    own = as_pointer(job.rank .. whole:sub(1, -2) .. (standing and ',"standing":"' .. standing .. '"}' or '}'))
  end
  return before, own
end

local function move_pointers(flow, before, own)
  local pointers = with_pointer(before, own)
  keep_flow(flow, before, pointers)
  if entry and not entries_of(flow, pointers)[entry] then add_draft(flow, entry) end
  if opt.records then replace_records(flow, opt.records, pointers.latest == own) end
end

local function finish()
  if not job or job.token ~= opt.token then return 'gone' end
  -- A verdict is good however late it comes. A failure may only be due to whatever cost the worker its lease.
  if opt.failure and job.state ~= 'running' then return 'gone' end
  -- The entry that the job found may have been evicted since, and no pointer or run is to name a graph that is gone.
  local is_stored = outcome ~= '' or exists(incoming)
  local is_lost = entry and opt.is_hit and (job.flow or job.reason == 'run') and not (is_stored or has_entry(entry))
  -- Nor is a verdict with no dry run to take the place of one that has had it. Next time, the job hits that.
  if is_lost or (opt.gives_way and job.state == 'running' and has_entry(entry)) then
    if job.state ~= 'running' then return 'again' end
    local key = tenant_key(ref, 'job')
    if redis.call('HINCRBY', key, 'returns', 1) <= FREE_RETURNS then redis.call('HINCRBY', key, 'attempts', -1) end
    release_followers(ref, job)
    enqueue(ref, job)
    return 'again'
  end
  if not opt.stream then
    close_job(ref, job, event)
    return 'ended'
  end

  local flow, before, own = job.flow and not job.dropped and tenant_of(ref) .. ':' .. job.flow, nil, nil
  if flow then before, own = read_change(flow) end
  -- This goes first: it is the one write that a key of the wrong type could stop.
  local id = redis.call('XADD', stream_key(opt.stream), '*', 'event', event)
  if entry then store_entry() end
  if entry and not job.flow_id then mark_loose(entry) end
  await_readers(ref, job, opt.stream, id, entry)
  if not job.dropped then
    store_records(ref, 7)
    if flow then move_pointers(flow, before, own) end
    if opt.failure then keep_failure(ref, job, opt.code or '') end
  elseif entry and job.urgent then
    hold(entry, 'drafts', ref)  -- Its caller is about to read it.
  end
  if entry and not settled[entry] then settle(entry) end  -- A new holder has done that.
  close_job(ref, job, event, opt.failure)
  trim(opt.stream, setting('stream_length'), 10)
  return notify(job, opt.token, notification, encoding) and 'ended' or 'not-notified'
end

local written = #event + #outcome + redis.call('HSTRLEN', incoming, 'outcome')
local ending = finish()
redis.call('UNLINK', incoming)
return {ending, redis.call('HINCRBY', STATE, 'headroom', -written) < 0}
