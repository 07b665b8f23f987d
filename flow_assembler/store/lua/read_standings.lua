-- Tells how some flows stand, in a few bytes each. It renews nothing.
-- ARGV from 2 on, for each flow: the tenant's root, the key of its pointer, and the id of its last job, or ''
-- Returns for each flow {the pointer's revision, its environment, whether its entry is missing, whether it names one,
-- whether that job is open, the environment in which that job failed, whether its verdict may pass}, with false for
-- what is not there.
local function decoded(text)
  local is_json, event = pcall(cjson.decode, text)
  return is_json and type(event) == 'table' and event
end

local standings = {}
for i = 2, #ARGV, 3 do
  local root, pointer, job_id = ARGV[i], read_text(ARGV[i + 1]), ARGV[i + 2]
  local event = pointer and decoded(pointer:sub(RANK_LENGTH + 1))
  local entry = event and type(event.flow_hash) == 'string'
    and root .. ':entry:' .. tostring(event.environment) .. ':' .. event.flow_hash
  local ending = decoded(redis.pcall('LINDEX', root .. ':outcome:' .. job_id, 0))
  table.insert(standings, {
    event and pointer:sub(1, 19),
    event and tostring(event.environment),
    event and (event.status == 'failed' or entry and redis.call('EXISTS', entry) == 0),
    entry and 1,
    redis.call('EXISTS', root .. ':job:' .. job_id) == 1,
    ending and ending.status == 'failed' and tostring(ending.environment),
    event and may_pass(pointer),
  })
end
return standings
