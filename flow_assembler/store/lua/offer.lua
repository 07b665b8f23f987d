-- The steps of the job that makes an offer.
-- includes: offers
-- opt: those of offers.lua, step, invitations
-- 'open' follows the RPUSH of the parts. 'take' returns 0 if helpers have taken the front part.
local job = tenant_key(opt.ref, 'job')
if opt.step == 'take' then
  local left = redis.call('LLEN', PARTS)
  redis.call('LTRIM', PARTS, 1, -1)
  renew()
  return left
end

for number = 1, opt.invitations do redis.call('LREM', opt.queue, 1, invitation(number)) end
if opt.step == 'open' and is_ours() then
  redis.call('HSET', job, 'offer', opt.token)
  for number = 1, opt.invitations do invite(number) end
  renew()
else
  if is_ours() then redis.call('HDEL', job, 'offer') end
  redis.call('DEL', PARTS, REPLIES)
end
