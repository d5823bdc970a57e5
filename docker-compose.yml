# Copy .env.example to .env and fill it in, then: docker compose up --build
name: backlog-dispatcher

x-app: &app
  build: .
  init: true
  restart: unless-stopped
  env_file: .env
  environment:
    DATABASE_URL: postgresql://dispatcher@postgres/dispatcher
    # Outside the URL, so that it needs no escaping.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    REDIS_URL: redis://redis:6379/0
    DISPATCHER_URL: ${DISPATCHER_URL:-http://localhost:${PORT:-8000}}
    DISPATCHER_SECRET_KEY: ${DISPATCHER_SECRET_KEY:?set it in .env}
    DISPATCHER_ENCRYPTION_KEY: ${DISPATCHER_ENCRYPTION_KEY:?set it in .env}
    # A proxy on this host arrives from the network's gateway, not from loopback.
    FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-${SUBNET:-172.29.83.0/24}}
  volumes:
    - data:/data
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  web:
    <<: *app
    command: dispatcher serve --host 0.0.0.0 --port 8000
    ports:
      - ${BIND_ADDRESS:-127.0.0.1}:${PORT:-8000}:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get("http://127.0.0.1:8000/healthz", trust_env=False).raise_for_status()
      interval: 30s
      timeout: 10s
      start_period: 30s

  worker:
    <<: *app
    command: celery -A dispatcher worker
    stop_grace_period: 1m
    healthcheck:
      test: celery -A dispatcher inspect ping --destination "celery@$$(hostname)" --timeout 5
      interval: 1m
      timeout: 20s
      start_period: 30s

  beat:
    <<: *app
    command: celery -A dispatcher beat
    healthcheck:
      # Each tick that reaches Redis dates this file a little into the future.
      test: find "$$DISPATCHER_DATA_DIR/beat.alive" -newermt now | grep -q .
      interval: 30s
      start_period: 30s

  migrate:
    <<: *app
    command: dispatcher migrate --no-input
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: dispatcher
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the server does not open until its first-run setup is over.
      test: pg_isready --host 127.0.0.1 --username dispatcher
      interval: 5s
      retries: 12

  redis:
    image: redis:7
    restart: unless-stopped
    # Messages only wake the worker, so there is nothing here to keep.
    command: ["redis-server", "--port", "6379", "--save", ""]
    healthcheck:
      test: redis-cli -p 6379 ping | grep -q PONG
      interval: 5s
      retries: 12

networks:
  default:
    ipam:
      config:
        - subnet: ${SUBNET:-172.29.83.0/24}

volumes:
  data:
  postgres:
