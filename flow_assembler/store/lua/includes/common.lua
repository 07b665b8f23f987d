-- In front of every script, after FORMAT and DEFAULTS, which scripts.py writes. keys.py describes the keys.
-- opt: prefix, any_format? (the script may run before the migration), and the settings that the caller has set
local opt = cjson.decode(ARGV[1])
local P = opt.prefix .. ':'
local STATE, LEASES = P .. 'state', P .. 'leases'

local function as_table(reply)
  local fields = {}
  for i = 1, #reply, 2 do fields[reply[i]] = reply[i + 1] end
  return fields
end

local state = as_table(redis.call('HGETALL', STATE))  -- As the script found it.
if state.format ~= FORMAT and not opt.any_format then
  if next(state) then return redis.error_reply('OTHERFORMAT the stored data is not of format ' .. FORMAT) end
  redis.call('HSET', STATE, 'format', FORMAT)
end

-- The caller's value, or else that of the newest worker.
local function setting(name)
  return tonumber(opt[name] or state[name] or DEFAULTS[name])
end

-- Every time is the server's, so workers' clocks need not agree. Jobs are timed in microseconds.
local clock = redis.call('TIME')
local now = clock[1] * 1e6 + clock[2]
local now_ms = math.floor(now / 1000)

local function after(seconds)
  return now + math.floor(seconds * 1e6)
end

-- Lua would write a large number with an exponent.
local function digits(number)
  return string.format('%.0f', number)
end

-- Lua copies what it reads, so the caller fetches a larger value with a plain command.
local SMALL_BYTES = 256 * 1024

-- A ref, a flow and an entry are each named `<tenant>:<rest>`.
local function tenant_of(ref)
  return string.match(ref, '^[^:]*')
end

local function tenant_key(ref, kind, name)
  return P .. 'tenant:' .. tenant_of(ref) .. ':' .. kind .. ':' .. (name or string.match(ref, ':(.*)$'))
end

-- An id as one part of a key, as keys.py encodes it, and back.
local function segment(name)
  return (string.gsub(name, '[^0-9A-Za-z_.~-]', function(byte) return string.format('%%%02X', string.byte(byte)) end))
end

local function unsegment(part)
  return (string.gsub(part, '%%(%x%x)', function(hex) return string.char(tonumber(hex, 16)) end))
end

local function exists(key)
  return redis.call('EXISTS', key) == 1
end

-- What is damaged counts as missing.
local function read_text(key)
  local value = redis.pcall('GET', key)
  return type(value) == 'string' and value
end

local function decode(text)
  local is_json, value = pcall(cjson.decode, text)
  return is_json and type(value) == 'table' and value
end

local function read_job(ref)
  local job = as_table(redis.call('HGETALL', tenant_key(ref, 'job')))
  return job.queue and job
end

-- Somebody waits for a run request, and for a miss of `assemble`, whose reason is `warmup`.
local function is_urgent(job)
  return job.reason == 'run' or job.urgent
end
