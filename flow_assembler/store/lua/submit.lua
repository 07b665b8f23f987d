-- Accepts a job. Its payload, and its request if it has one, were set just before, with a TTL, so a refusal or an
-- error leaves nothing behind. Producers in other languages run this too, so it trusts none of its options.
-- includes: accepting
-- opt: ref, reason, large?, flow_id?, revision?, by_id?, notify_task?, notify_queue?, notify_keyprefix?, urgent?,
--      refusal? (the outcome, if the producer has one already)
-- Returns {'accepted'}, {'backlog', group, limit}, {'memory', 'all' or 'tenant'}, {'request', limit} or
-- {'unknown-flow', why}.
local ref, LONGEST_NAME = opt.ref, 512
local MULTIBYTE = {  -- UTF-8, where T is a trailing byte.
  '[\194-\223]T', '\224[\160-\191]T', '[\225-\236\238\239]TT', '\237[\128-\159]T',
  '\240[\144-\191]TT', '[\241-\243]TTT', '\244[\128-\143]TT',
}

-- As `checked` in keys.py.
local function is_name(text)
  if type(text) ~= 'string' then return false end
  for _, pattern in ipairs(text:find('[\128-\255]') and MULTIBYTE or {}) do
    text = text:gsub(pattern:gsub('T', '[\128-\191]'), '.')
  end
  return #text > 0 and #text <= LONGEST_NAME and not text:find('[\128-\255]')
end

local function fault()
  local tenant, job_id = string.match(ref, '^([^:]+):([%w_-]+)$')
  -- A tenant has one spelling, or the workers would look for its keys elsewhere.
  if not (is_name(job_id) and is_name(unsegment(tenant)) and segment(unsegment(tenant)) == tenant) then
    return 'the job needs a well-formed ref: encode only what must be, as UTF-8 with upper-case hex digits'
  end
  if not (JOB_SHARE[opt.reason] and exists(tenant_key(ref, 'payload'))) then
    return 'the job needs a payload, and the reason run, save or warmup'
  end
  if opt.revision and not (is_name(opt.revision) and #opt.revision <= 19 and opt.revision:find('^%d+$')) then
    return 'a revision is a string of up to 19 digits'
  end
  for _, name in ipairs({'flow_id', 'notify_task', 'notify_queue', 'notify_keyprefix'}) do
    local is_given = opt[name] ~= nil and (name ~= 'notify_keyprefix' or opt[name] ~= '')
    if is_given and not is_name(opt[name]) then return name .. ' must be UTF-8 text of 1 to 512 characters' end
  end
  if (opt.reason ~= 'run' and (opt.by_id or exists(tenant_key(ref, 'request')))) or (opt.by_id and not opt.flow_id) then
    return 'a request and by_id need the reason run, and by_id needs a flow_id'
  end
end

local found = fault()
if found then
  refuse(ref)
  return redis.error_reply('ERR ' .. found)
end

-- The producer may be sending this again because it never saw the reply.
if exists(tenant_key(ref, 'outcome')) then
  redis.call('UNLINK', tenant_key(ref, 'payload'))
  return {'accepted'}
end
if read_job(ref) then
  redis.call('PERSIST', tenant_key(ref, 'payload'))
  redis.call('PERSIST', tenant_key(ref, 'request'))
  return {'accepted'}
end

return accept(ref, {
  reason = opt.reason,
  urgent = opt.urgent and 1 or nil,
  queue = opt.large and 'large' or opt.urgent and 'run' or opt.reason,
  flow_id = opt.flow_id,
  revision = opt.revision,
  notify_task = opt.notify_task,
  notify_queue = opt.notify_queue and (opt.notify_keyprefix or '') .. opt.notify_queue,
  notify_routing_key = opt.notify_queue,
  failure = opt.refusal,
}, opt.by_id)
