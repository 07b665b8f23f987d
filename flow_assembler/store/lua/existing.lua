-- opt: keys
-- Returns the positions of those that exist.
local found = {}
for position, key in ipairs(opt.keys) do
  if redis.call('EXISTS', key) == 1 then table.insert(found, position) end
end
return found
