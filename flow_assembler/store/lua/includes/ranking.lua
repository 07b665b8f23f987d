-- Where a flow's pointers stand once one more of its jobs has ended.
-- includes: pointers

local function has_diagnostic(pointer, is_it)
  for _, found in ipairs(type(pointer.event.diagnostics) == 'table' and pointer.event.diagnostics or {}) do
    if is_it(found) then return true end
  end
end

local function may_pass(diagnostic)
  return diagnostic.may_pass == true
end

local function is_by_policy(diagnostic)
  return diagnostic.code == 'blocked-component' or diagnostic.code == 'custom-code-forbidden'
end

-- Within one revision a verdict outranks a failure, and a graph outranks a fault that may pass, if all else is equal.
-- Otherwise the later submission wins.
local function outranks(own, other)
  local mine, theirs = own.event, other.event
  if own.revision == other.revision then
    if (mine.status == 'failed') ~= (theirs.status == 'failed') then return theirs.status == 'failed' end
    if mine.flow_hash == theirs.flow_hash and mine.environment == theirs.environment then
      if other.grade ~= NOT_ASSEMBLED and has_diagnostic(own, may_pass) then return false end
      if own.grade ~= NOT_ASSEMBLED and has_diagnostic(other, may_pass) then return true end
    end
  end
  return own.rank > other.rank
end

-- The fallback is the best of the earlier revisions, as long as that is better than the latest.
local function with_pointer(pointers, own)
  local by_revision, latest, fallback = {}, nil, nil
  for _, pointer in pairs(pointers) do by_revision[pointer.revision] = pointer end
  local rival = by_revision[own.revision]
  if not rival or outranks(own, rival) then by_revision[own.revision] = own end
  for _, pointer in pairs(by_revision) do
    if not latest or pointer.revision > latest.revision then latest = pointer end
  end
  -- What the policy forbids in a flow's latest revision may be in its earlier ones too.
  for _, pointer in pairs(has_diagnostic(latest, is_by_policy) and {} or by_revision) do
    local best = fallback or latest
    if pointer.grade > best.grade or (pointer.grade == best.grade and pointer.revision > best.revision) then
      fallback = pointer
    end
  end
  return {latest = latest, assembled = fallback}
end

-- Whether the flow breaks or recovers with this new latest pointer, and its standing if the pointer cannot tell that.
-- A flow that has never worked has no standing, and a job with no verdict leaves it as it was.
local function change_of(before, own)
  local latest, fallback = before.latest, before.assembled
  local was = latest and (latest.grade == RUNNABLE and 'works' or latest.event.standing)
    or fallback and fallback.grade == RUNNABLE and 'broke'
  if own.grade == RUNNABLE then return was == 'broke' and 'recovered' end
  if own.event.status == 'failed' then return false, was end
  return was == 'works' and 'broke', was and 'broke'
end
