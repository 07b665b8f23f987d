-- A running job offers its parts to idle slots. It takes them from the front itself, and helpers take from the back.
-- Nothing here has to survive: the job makes each record that it does not find.
-- includes: celery
-- opt: ref, token (the job's), queue (that of the environment's invitations)
local OFFER_TTL = 60
local PARTS, REPLIES = tenant_key(opt.ref, 'parts', opt.token), tenant_key(opt.ref, 'replies', opt.token)

local function invitation(number)
  local body = cjson.encode({{opt.ref, opt.token, number}, {}, {}})
  return celery_message('flow_assembler.help', opt.token .. '-' .. number, opt.queue, body)
end

local function invite(number)
  redis.call('LPUSH', opt.queue, invitation(number))
  redis.call('EXPIRE', opt.queue, OFFER_TTL)
end

local function is_ours()
  local job = redis.call('HMGET', tenant_key(opt.ref, 'job'), 'token', 'state', 'offer')
  return job[1] == opt.token and job[2] == 'running', job[3] == opt.token
end

local function renew()
  for _, key in ipairs({PARTS, REPLIES, opt.queue}) do redis.call('EXPIRE', key, OFFER_TTL) end
end
