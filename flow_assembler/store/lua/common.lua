-- In front of every script. keys.py describes the keys.
local opt = cjson.decode(ARGV[1])
local P = opt.prefix .. ':'
local STATE, LEASES = P .. 'state', P .. 'leases'
local QUEUES = {'run', 'save', 'large', 'warmup'}

-- Every time is the server's, in microseconds, so workers' clocks need not agree.
local clock = redis.call('TIME')
local now = clock[1] * 1e6 + clock[2]

local function after(seconds)
  return now + math.floor(seconds * 1e6)
end

local function tenant_key(ref, kind, name)
  local tenant, job_id = string.match(ref, '^([^:]*):(.*)$')
  return P .. 'tenant:' .. tenant .. ':' .. kind .. ':' .. (name or job_id)
end

local function as_table(reply)
  local fields = {}
  for i = 1, #reply, 2 do fields[reply[i]] = reply[i + 1] end
  return fields
end

local function read_job(ref)
  local job = as_table(redis.call('HGETALL', tenant_key(ref, 'job')))
  return job.queue and job
end

-- A damaged key counts as a missing one.
local function read_text(key)
  local value = redis.pcall('GET', key)
  return type(value) == 'string' and value
end

-- A rank is a job's revision and then the time of its submission, 19 digits each: a Lua number would round them.
local RANK_LENGTH = 38

-- An id as one part of a key, as keys.py encodes it.
local function segment(name)
  return (string.gsub(name, '[^0-9A-Za-z_.~-]', function(byte) return string.format('%%%02X', string.byte(byte)) end))
end

-- Somebody waits for a run request, and for a miss of `assemble`, whose reason is `warmup`.
local function is_urgent(job)
  return job.reason == 'run' or job.urgent
end
