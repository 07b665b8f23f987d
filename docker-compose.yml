# echo "REDIS_PASSWORD=$(openssl rand -hex 16)" > .env
# docker compose up --build --scale worker=3
#
# Put any setting into .env. docs/operate/deploying.md explains the rest.
name: flow-assembler

x-build: &build
  context: .
  dockerfile: deploy/Dockerfile
  target: worker
  args:
    EXTRA_PACKAGES: ${EXTRA_PACKAGES:-}

x-environment: &environment
  FLOW_ASSEMBLER_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env, with letters and digits only}@redis:6379
  FLOW_ASSEMBLER_HTTP_HOST: "::"
  FLOW_ASSEMBLER_HTTP_PORT: "9464"
  FLOW_ASSEMBLER_SANDBOX: ${FLOW_ASSEMBLER_SANDBOX:-on}

x-service: &service
  build: *build
  # Every setting, wherever Compose finds it; and all else in .env, such as Langflow's own settings.
  extends: {file: deploy/compose-settings.yml, service: settings}
  env_file: [{path: .env, required: false}]
  environment: *environment
  depends_on:
    redis:
      condition: service_healthy
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-worker: &worker
  <<: *service
  networks: [workers]
  read_only: true
  # Not a tmpfs, whose files would count against the memory limit.
  volumes: [/tmp]
  # Running jobs finish first, and one may take 300 s.
  stop_grace_period: 330s
  # Through a shell, since podman would split a plain command at every space.
  healthcheck:
    test:
      - CMD-SHELL
      - python -c "import http.client as h; c = h.HTTPConnection('127.0.0.1:9464'); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"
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
    networks: [default, workers]
    volumes: ["redis:/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
      interval: 2s
      retries: 60

  worker:
    <<: *worker
    command: flow-assembler worker --queues run,save,warmup
    mem_limit: ${WORKER_MEMORY:-4g}

  # A slot that is idle helps the other with its flow.
  large-worker:
    <<: *worker
    command: flow-assembler worker --queues large --concurrency 2
    mem_limit: ${LARGE_WORKER_MEMORY:-6g}

  # docker compose --profile scheduler up
  scheduler:
    <<: *service
    profiles: [scheduler]
    command: python examples/scheduler.py

  # echo "LANGFLOW_SUPERUSER_PASSWORD=$(openssl rand -hex 16)" >> .env
  # docker compose --profile langflow up --build
  langflow:
    <<: *service
    profiles: [langflow]
    build: {<<: *build, target: langflow}
    command: langflow run --host 0.0.0.0 --port 7860 --no-open-browser
    environment:
      <<: *environment
      LANGFLOW_CONFIG_DIR: /data
      LANGFLOW_AUTO_LOGIN: ${LANGFLOW_AUTO_LOGIN:-false}
      LANGFLOW_SUPERUSER: ${LANGFLOW_SUPERUSER:-admin}
    ports: ["127.0.0.1:${LANGFLOW_PORT:-7860}:7860"]
    volumes: ["langflow:/data"]
    healthcheck:
      test:
        - CMD-SHELL
        - python -c "import http.client as h; c = h.HTTPConnection('127.0.0.1:7860'); c.request('GET', '/health_check'); exit(c.getresponse().status != 200)"
      interval: 10s
      timeout: 10s
      start_period: 300s

networks:
  # Flows' code runs in the workers, so they reach Redis and nothing else.
  workers:
    internal: true

volumes:
  langflow:
  redis:
