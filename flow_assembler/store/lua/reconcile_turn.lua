-- Lets one Langflow process at a time reconcile. `checked` is set when a pass begins, so a request that deletes it
-- during the pass leads to another. Both keys soon expire unless the leader keeps them, so a death delays little.
-- opt: leader, checked, token, step ('begin', 'keep' or 'end'), seconds (until the next pass, at the end)
-- Returns whether the turn is the caller's.
local milliseconds = math.ceil(opt.seconds * 1000)
if opt.step == 'begin' then
  if redis.call('EXISTS', opt.leader, opt.checked) > 0 then return false end
  redis.call('SET', opt.leader, opt.token, 'PX', milliseconds)
  redis.call('SET', opt.checked, '', 'PX', milliseconds)
  return true
end

if read_text(opt.leader) ~= opt.token then return false end
redis.call('PEXPIRE', opt.checked, milliseconds)
redis.call('PEXPIRE', opt.leader, opt.step == 'keep' and milliseconds or 0)
return true
