-- Dead letters, and the trimming of streams, which must lose no run in silence.
-- includes: groups, readers
local DEAD = stream_key('dead')

-- The ref, flow id and entry with which an event's job gets a reader. Nothing if something else wrote the text.
local function job_of(text)
  local event = decode(text)
  if not (event and type(event.job_id) == 'string' and type(event.tenant) == 'string') then return nil end
  local ref = segment(event.tenant) .. ':' .. segment(event.job_id)
  return ref, type(event.flow_id) == 'string' and event.flow_id, event.reason == 'run' and entry_named(ref, event)
end

local function letter_reader(letter_id, id, group)
  return table.concat({'letter', letter_id, id, group}, ' ')
end

local function keep_for_letter(letter_id, letter)
  local ref, flow_id, entry = job_of(letter.event)
  local life = math.max(setting('cache_ttl_seconds'), setting('request_ttl_seconds'))
  add_reader(ref, letter_reader(letter_id, letter.id, letter.group), due_in(life), flow_id, entry)
  return ref
end

-- The group is '' for a run that no group was there to get. Returns the job's ref, if the event is one of ours.
local function make_letter(stream, id, group, deliveries)
  local found = redis.call('XRANGE', stream_key(stream), id, id)[1]
  local event = found and as_table(found[2]).event
  if not job_of(event) then return nil end
  local fields = {'event', event, 'group', group, 'stream', stream, 'id', id, 'deliveries', deliveries}
  local letter_id = redis.call('XADD', DEAD, 'MAXLEN', setting('max_backlog'), '*', unpack(fields))
  return keep_for_letter(letter_id, as_table(fields))
end

-- Stops waiting for a run's event to be acknowledged. Whoever should have had it, and has not, gets a dead letter.
local function stop_waiting(member)
  local ref, reader = string.match(member, '^(%S+) (.*)$')
  local stream, id = event_in(reader)
  local has_group = false
  for _, group in ipairs(groups_of(stream, true)) do
    local is_missed = is_owed(stream, group, id)
    if is_missed then make_letter(stream, id, group.name, 0) end
    has_group = has_group or is_missed or has_acknowledged(stream, group, id)
  end
  if not has_group then make_letter(stream, id, '', 0) end
  remove_reader(ref, reader)
end

-- Removes up to `most` of the events beyond a length, unless a group awaits them. Returns how many.
local function trim(stream, length, most)
  local key = stream_key(stream)
  local excess = math.min(redis.call('XLEN', key) - length, most)
  if excess <= 0 then return 0 end
  local awaited = oldest_awaited(stream, groups_of(stream))
  local old = redis.call('XRANGE', key, '-', awaited and '(' .. awaited or '+', 'COUNT', excess)
  if #old == 0 then return 0 end
  local last = old[#old][1]
  for _, member in ipairs(redis.call('ZRANGE', readers_key(stream), '-inf', time_of(last), 'BYSCORE')) do
    if not is_before(last, string.match(member, '%S+$')) then stop_waiting(member) end
  end
  return redis.call('XTRIM', key, 'MAXLEN', redis.call('XLEN', key) - #old)
end
