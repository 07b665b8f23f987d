-- Stores the records of one part of a large flow, so that the step that ends its job stays short.
-- includes: records
-- opt: ref (the job's)
-- ARGV: from 2, the records' names and values
local job = read_job(opt.ref)
if not job or job.dropped then return end
local names = store_records(opt.ref, 2)
if job.flow then  -- The job may never end.
  local key = tenant_key(opt.ref, 'instances', job.flow)
  redis.call('APPEND', key, ' ' .. table.concat(names, ' '))
  redis.call('EXPIRE', key, setting('cache_ttl_seconds'))
end
