# Prometheus rules. Every worker reports the same queues and streams, hence `max`.
groups:
  - name: flow-assembler
    rules:
      - alert: FlowAssemblerNoWorker
        expr: (sum(flow_assembler_ready) or vector(0)) == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No worker is consuming. Jobs wait in Redis. Ask a worker's /readyz why.
      - alert: FlowAssemblerRedisDown
        expr: max(flow_assembler_redis_up) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: No worker reaches Redis. Once it is back, run `flow-assembler warm` for the saves that were missed.
      - alert: FlowAssemblerRunRequestsWait
        expr: max(flow_assembler_queue_age_seconds{queue="run"}) > 5
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Run requests wait for more than 5 s. Add workers.
      - alert: FlowAssemblerQueueStuck
        expr: max by (queue) (flow_assembler_queue_age_seconds) > 900
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: A job has waited 15 minutes in the {{ $labels.queue }} queue. Does a worker serve it?
      - alert: FlowAssemblerJobsFail
        expr: sum(increase(flow_assembler_jobs_total{status="failed"}[15m])) > 3
        labels: {severity: ticket}
        annotations:
          summary: Jobs end with no verdict. `flow-assembler results` names the flows and the causes.
      - alert: FlowAssemblerWorkersDie
        expr: sum(increase(flow_assembler_jobs_requeued_total[15m])) > 5
        labels: {severity: ticket}
        annotations:
          summary: Jobs keep being taken up again. Look for workers killed for memory.
      - alert: FlowAssemblerSchedulerBehind
        expr: max by (group) (flow_assembler_stream_backlog / ignoring (group) group_left flow_assembler_stream_backlog_limit) > 0.25
        for: 5m
        labels: {severity: page}
        annotations:
          summary: The consumer group {{ $labels.group }} is far behind. At four times that, saves are refused.
      - alert: FlowAssemblerDeadLetters
        expr: max(flow_assembler_dead_letters) > 0
        labels: {severity: ticket}
        annotations:
          summary: No scheduler acknowledged some events. `flow-assembler dead-letters` lists and replays them.
      - alert: FlowAssemblerMemoryHeld
        expr: >-
          topk(1, max by (holder) (flow_assembler_memory_bytes))
          and on () (sum(max by (holder) (flow_assembler_memory_bytes)) / max(flow_assembler_memory_limit_bytes) > 0.5)
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: Over half of Redis's memory cannot be evicted, most of it {{ $labels.holder }}. See `flow-assembler status`.
      - alert: FlowAssemblerGraphsEvicted
        expr: max(increase(flow_assembler_graphs_evicted_total[15m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: Redis is too small for the flows' latest graphs, so runs by id are refused. Raise `maxmemory`.
      - alert: FlowAssemblerFlowsBreak
        expr: >-
          sum(max by (verdict) (flow_assembler_flows{verdict=~"broken|will_fail"}))
          > sum(max by (verdict) (flow_assembler_flows{verdict=~"broken|will_fail"} offset 1h))
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: More flows cannot run than an hour ago. `flow-assembler flows --all-tenants` lists them.
