-- Deletes a run's request. A Celery task does so when it is done, so it needs the run's graph no longer.
-- includes: readers
-- opt: ref
redis.call('UNLINK', tenant_key(opt.ref, 'request'))
if exists(tenant_key(opt.ref, 'readers')) then
  count_kept('requests', opt.ref, 0)
  remove_reader(opt.ref, 'task', true)
end
