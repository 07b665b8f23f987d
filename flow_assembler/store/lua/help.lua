-- A helper hands in its reply to a part, and takes the next.
-- includes: offers
-- opt: those of offers.lua, number (of its invitation), yields_to (queues), only_ask?
-- ARGV: 2 the reply, if there is one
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

if ARGV[2] then
  redis.call('RPUSH', REPLIES, ARGV[2])
  renew()
  -- Its worker chooses what the slot does next. If that is to help again, it gets a part whatever waits.
  if is_needed() then
    if exists(PARTS) then invite(opt.number) end
    return false
  end
end
return redis.call('RPOP', PARTS)
