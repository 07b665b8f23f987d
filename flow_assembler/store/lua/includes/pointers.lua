-- A pointer is a job's rank and then its event. A flow has `latest`, and may have `assembled`, its fallback.
-- A rank is a job's revision and then the time of its submission, 19 digits each: a Lua number would round them.
local RANK_LENGTH = 38
local NOT_ASSEMBLED, FAILS_TO_RUN, RUNNABLE = 0, 1, 2

local function padded(number)
  return string.rep('0', 19 - #number) .. number
end

-- A damaged one counts as missing.
local function as_pointer(text)
  local rank, event = text:sub(1, RANK_LENGTH), decode(text:sub(RANK_LENGTH + 1))
  if not (event and rank:find('^%d+$')) then return nil end
  local grade = NOT_ASSEMBLED
  if event.status == 'assembled' and type(event.flow_hash) == 'string' and type(event.environment) == 'string' then
    grade = event.runnable == false and FAILS_TO_RUN or RUNNABLE
  end
  return {text = text, rank = rank, revision = rank:sub(1, 19), event = event, grade = grade}
end

local function read_pointers(flow)
  local pointers = {}
  for _, kind in ipairs({'latest', 'assembled'}) do
    pointers[kind] = as_pointer(read_text(tenant_key(flow, kind)) or '')
  end
  return pointers
end
