# echo "REDIS_PASSWORD=$(openssl rand -hex 16)" > .env
# docker compose up --build --scale worker=3
name: flow-assembler

x-service: &service
  build:
    context: .
    dockerfile: deploy/Dockerfile
    args:
      EXTRA_PACKAGES: ${EXTRA_PACKAGES:-}
  environment:
    FLOW_ASSEMBLER_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env, with letters and digits only}@redis:6379
    FLOW_ASSEMBLER_HTTP_HOST: 0.0.0.0
    FLOW_ASSEMBLER_HTTP_PORT: "9464"
  depends_on:
    redis:
      condition: service_healthy
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-worker: &worker
  <<: *service
  # Running jobs finish first, and one may take 300 s.
  stop_grace_period: 330s
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import http.client as h; c = h.HTTPConnection('127.0.0.1:9464'); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)
    interval: 10s
    timeout: 5s
    start_period: 120s

services:
  redis:
    image: redis:7.4
    # `always` is what keeps an accepted job through a power cut.
    command: >-
      redis-server --requirepass ${REDIS_PASSWORD:?} --appendonly yes --appendfsync always
      --maxmemory 2gb --maxmemory-policy volatile-lru
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    ports: ["127.0.0.1:${REDIS_PORT:-6379}:6379"]
    volumes: ["redis:/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
      interval: 2s
      retries: 60

  worker:
    <<: *worker
    command: flow-assembler worker --queues run,save,warmup --concurrency 2
    mem_limit: 3g

  large-worker:
    <<: *worker
    command: flow-assembler worker --queues large --concurrency 1
    mem_limit: 6g

  # docker compose --profile scheduler up
  # It runs a flow on every save. Beside a real Langflow, add --no-saves.
  scheduler:
    <<: *service
    profiles: [scheduler]
    command: python examples/scheduler.py

volumes:
  redis:
