-- Acknowledges an event for one group, and lets the run's request and entry go once nobody else can need them.
-- includes: letters
-- opt: stream, group, id, ref? (if the event is one of ours)
local stream, id, ref = opt.stream, opt.id, opt.ref
redis.call('XACK', stream_key(stream), opt.group, id)

for reader in pairs(ref and readers_of(ref) or {}) do
  -- A run that outlasted its last delivery has succeeded after all, or a group has come. No replay may repeat it.
  local letter_id, event_id, group = string.match(reader, '^letter (%S+) (%S+) (.*)$')
  local is_answered = event_id == id and (group == opt.group or group == '')
  if is_answered then redis.call('XDEL', DEAD, letter_id) end
  if is_answered or (reader == event_reader(stream, id) and not is_owed_to_any(stream, id)) then
    remove_reader(ref, reader, true)
  end
end
