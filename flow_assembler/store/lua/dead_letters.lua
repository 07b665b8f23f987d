local DEAD = stream_key('dead')

-- Moves a pending event out of one group's way. `pending` is its row of XPENDING. Returns its job's id, if it has one.
local function make_dead_letter(stream, group, pending)
  local id, deliveries = pending[1], pending[4]
  local entry = redis.call('XRANGE', stream, id, id)[1]
  local text = entry and as_table(entry[2]).event
  local is_json, event = pcall(cjson.decode, text or '')
  local job_id = is_json and type(event) == 'table' and type(event.job_id) == 'string' and event.job_id
  if job_id then
    local most = redis.call('HGET', STATE, 'max_backlog') or opt.max_backlog
    redis.call('XADD', DEAD, 'MAXLEN', most, '*', 'event', text, 'group', group, 'stream', stream:match('[^:]*$'),
               'id', id, 'deliveries', deliveries)
    local tenant = segment(tostring(event.tenant))
    hold_request(tenant .. ':' .. segment(job_id), 'group:' .. group)
    -- A replay will need the run's graph.
    local name = tenant .. ':' .. tostring(event.environment) .. ':' .. tostring(event.flow_hash)
    local record = event.reason == 'run' and load_record('entry', name)
    if record and record.runs > 0 then
      hold_for_run('unwatched', name, record, now_ms)
      save_record('entry', name, record)
    end
  end
  redis.call('XACK', stream, group, id)
  return job_id
end
