-- A helper says that it has stored the records of a part, and takes the next.
-- includes: offers
-- opt: those of offers.lua, number (of its invitation), yields_to (queues), only_ask?, has_done?
-- Returns a part or nothing. With only_ask, it changes nothing and returns 'closed', 'needed' or 'free'.
local function is_needed()
  for _, name in ipairs(opt.yields_to) do
    if exists(P .. 'waiting:' .. name) then return true end
  end
end

local is_running, has_offer = is_ours()
if not (is_running and has_offer) then
  redis.call('DEL', PARTS, REPLIES)
  return opt.only_ask and 'closed' or false
end
if opt.only_ask then return is_needed() and 'needed' or 'free' end

if opt.has_done then
  redis.call('RPUSH', REPLIES, '')
  renew()
  -- Its worker chooses what the slot does next. If that is to help again, it gets a part whatever waits.
  if is_needed() then
    if exists(PARTS) then invite(opt.number) end
    return false
  end
end
return redis.call('RPOP', PARTS)
