-- Removes a flow's pointer and the entry that it names. Jobs that are still open will not bring the pointer back.
-- opt: root (the tenant's), flow
-- Returns how many of the two there were.
local DROPPED_TTL = 24 * 3600

local function key(kind)
  return opt.root .. ':' .. kind .. ':' .. opt.flow
end

local state = as_table(redis.call('HGETALL', STATE))
if tonumber(state.queued_bytes or 0) > 0 then
  -- Submissions are timed by this clock, so those that follow come out later.
  local at = string.format('%.0f', math.max(now, tonumber(state.clock or 0)))
  redis.call('HSET', STATE, 'clock', at)
  redis.call('SET', key('dropped'), at, 'EX', DROPPED_TTL)
end

local is_json, event = pcall(cjson.decode, (read_text(key('latest')) or ''):sub(RANK_LENGTH + 1))
local entry = is_json and type(event) == 'table' and type(event.flow_hash) == 'string'
  and opt.root .. ':entry:' .. tostring(event.environment) .. ':' .. event.flow_hash
local good = read_pointer(key('assembled'))
if good and good.is_assembled then
  redis.call('DEL', opt.root .. ':entry:' .. good.event.environment .. ':' .. good.event.flow_hash)
end
redis.call('DEL', key('newest'), key('fetched'), key('assembled'))
return redis.call('DEL', key('latest'), entry or key('latest'))
