local function padded(digits)
  return string.rep('0', 19 - #digits) .. digits
end

-- A pointer is a job's rank and then its event. A damaged one counts as missing.
local function as_pointer(text)
  local rank = string.match(text, '^' .. string.rep('%d', RANK_LENGTH))
  local is_json, event = pcall(cjson.decode, text:sub(RANK_LENGTH + 1))
  if not (rank and is_json and type(event) == 'table') then return nil end
  local is_assembled = event.status == 'assembled' and type(event.flow_hash) == 'string'
    and type(event.environment) == 'string'
  local grade = is_assembled and (event.runnable == false and 1 or 2) or 0
  return {text = text, rank = rank, revision = rank:sub(1, 19), event = event, is_assembled = is_assembled,
          grade = grade}
end

local function read_pointer(key)
  return as_pointer(read_text(key) or '')
end

-- Whether an event's JSON has a diagnostic that may pass. Inside a string, the quotes would be escaped.
local function may_pass(text)
  return text:find('"may_pass":true', 1, true) ~= nil
end
