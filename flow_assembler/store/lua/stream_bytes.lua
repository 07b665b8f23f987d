-- Exact, since events differ a hundredfold in size. It takes a step for every few events, and reads none.
local function stream_bytes(stream)
  local bytes = redis.pcall('MEMORY', 'USAGE', stream, 'SAMPLES', 0)
  if type(bytes) ~= 'table' then return bytes or 0 end
  -- Some hosted services lack the command. Then the events at both ends stand for all.
  local length, sampled = 0, 0
  for _, range in ipairs({{'XRANGE', '-', '+'}, {'XREVRANGE', '+', '-'}}) do
    for _, entry in ipairs(redis.call(range[1], stream, range[2], range[3], 'COUNT', 5)) do
      length, sampled = length + #entry[2][2], sampled + 1
    end
  end
  return math.floor(redis.call('XLEN', stream) * length / math.max(sampled, 1))
end

-- Trims the oldest events that all groups have acknowledged, but never the newest. Returns the bytes that are left.
local function trim_bytes(stream, bytes, most)
  if bytes <= most then return bytes end
  local awaited = oldest_awaited(stream, groups_of(stream))
  local bound = awaited and milliseconds_of(awaited) or redis.call('XREVRANGE', stream, '+', '-', 'COUNT', 1)[1]
  if not bound then return bytes end
  bound = awaited and string.format('%.0f', bound) or bound[1]
  for _ = 1, 20 do
    -- Redis trims whole blocks, which hold up to a hundred small events.
    local excess = math.ceil(redis.call('XLEN', stream) * (bytes - most) / bytes)
    if redis.call('XTRIM', stream, 'MINID', '~', bound, 'LIMIT', excess) == 0
        and redis.call('XTRIM', stream, 'MINID', '~', bound, 'LIMIT', 100) == 0 then
      break
    end
    bytes = stream_bytes(stream)
    if bytes <= most then break end
  end
  return bytes
end
