-- Discards a dead letter, or gives it back to the group that left it, with its deliveries counted from 0.
-- includes: letters
-- opt: id (the letter's), replay?
local found = redis.call('XRANGE', DEAD, opt.id, opt.id)[1]
if not found then return end
local letter = as_table(found[2])
local key, id = stream_key(letter.stream), letter.id

-- Returns whether the event is still on its stream, where no other group will see it again.
local function deliver_in_place()
  if not redis.call('XRANGE', key, id, id)[1] then return false end
  for _, group in ipairs(groups_of(letter.stream, true)) do
    if group.name == letter.group and not is_before(group['last-delivered-id'], id) then  -- Pending, and overdue.
      redis.call('XCLAIM', key, group.name, 'replay', 0, id, 'TIME', 1, 'RETRYCOUNT', 0, 'FORCE', 'JUSTID')
    end
  end
  return true
end

local ref, flow_id, entry = job_of(letter.event)
if opt.replay then
  if not deliver_in_place() then
    local only_for = letter.group == '' and {} or {'group', letter.group}
    id = redis.call('XADD', key, '*', 'event', letter.event, unpack(only_for))
  end
  add_reader(ref, event_reader(letter.stream, id), time_of(id), flow_id, entry)
end
remove_reader(ref, letter_reader(opt.id, letter.id, letter.group), true)
redis.call('XDEL', DEAD, opt.id)
