# NATS, the hub, and a service for each sink under a profile. Settings go in .env; see docs/deploy.md.
# In a command, $${NAME} is filled in by memstream, which keeps secrets out of the process list.

name: memstream

x-service: &service
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-sink: &sink
  <<: *service
  build: .
  depends_on:
    hub: {condition: service_healthy}
  healthcheck:
    test: memstream sink list | grep "^$$MEMSTREAM_NATS_USER " | grep -Evq "^[^ ]+ +(blocked|stopped)"
    interval: 60s
    timeout: 20s

x-sink-environment: &sink-environment
  MEMSTREAM_NATS_URL: nats://nats:4222
  MEMSTREAM_NATS_PASSWORD: ${NATS_SINK_PASSWORD}
  MEMSTREAM_STORE: ${MEMSTREAM_STORE:-}

services:
  nats:
    <<: *service
    image: nats:2.15.1-alpine
    command: >-
      nats-server --config /etc/memstream/accounts.conf --jetstream --store_dir /data
      --addr 0.0.0.0 --port 4222 --http_port 8222
    environment:
      HUB_PASSWORD: '"${NATS_HUB_PASSWORD:?put a long random value in .env}"'
      SINK_PASSWORD: '"${NATS_SINK_PASSWORD:?put a long random value in .env}"'
    volumes:
      - ./deploy/nats:/etc/memstream:ro
      - nats:/data
    ports: ["127.0.0.1:4222:4222"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      start_period: 60s

  hub:
    <<: *service
    build: .
    hostname: memstream-hub
    command: up --host 0.0.0.0 --port 3005
    environment:
      MEMSTREAM_TOKEN: ${MEMSTREAM_TOKEN:?put a long random value in .env}
      MEMSTREAM_GIT_TOKEN: ${MEMSTREAM_GIT_TOKEN:-}
      MEMSTREAM_ALLOWED_HOSTS: hub,${MEMSTREAM_ALLOWED_HOSTS:-}
      MEMSTREAM_NATS_URL: nats://nats:4222
      MEMSTREAM_NATS_USER: hub
      MEMSTREAM_NATS_PASSWORD: ${NATS_HUB_PASSWORD}
    volumes: ["hub:/data"]
    ports: ["127.0.0.1:3005:3005"]
    stop_grace_period: 20s
    depends_on:
      nats: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:3005/ready')"]
      interval: 5s
      start_period: 60s

  webhook:
    <<: *sink
    profiles: [webhook]
    command: >-
      sink run webhook --url $${WEBHOOK_URL} --secret $${WEBHOOK_SECRET} ${WEBHOOK_OPTIONS:-}
    environment:
      <<: *sink-environment
      MEMSTREAM_NATS_USER: webhook
      WEBHOOK_URL: ${WEBHOOK_URL:-}
      WEBHOOK_SECRET: ${WEBHOOK_SECRET:-}

  notion:
    <<: *sink
    profiles: [notion]
    command: sink run notion --token $${NOTION_TOKEN} --page $${NOTION_PAGE} ${NOTION_OPTIONS:-}
    environment:
      <<: *sink-environment
      MEMSTREAM_NATS_USER: notion
      NOTION_TOKEN: ${NOTION_TOKEN:-}
      NOTION_PAGE: ${NOTION_PAGE:-}

  google-docs:
    <<: *sink
    profiles: [google-docs]
    command: >-
      sink run google-docs --document $${GOOGLE_DOCUMENT} --client-id $${GOOGLE_CLIENT_ID}
      --client-secret $${GOOGLE_CLIENT_SECRET} --refresh-token $${GOOGLE_REFRESH_TOKEN} ${GOOGLE_OPTIONS:-}
    environment:
      <<: *sink-environment
      MEMSTREAM_NATS_USER: google-docs
      GOOGLE_DOCUMENT: ${GOOGLE_DOCUMENT:-}
      GOOGLE_CLIENT_ID: ${GOOGLE_CLIENT_ID:-}
      GOOGLE_CLIENT_SECRET: ${GOOGLE_CLIENT_SECRET:-}
      GOOGLE_REFRESH_TOKEN: ${GOOGLE_REFRESH_TOKEN:-}

  slack:
    <<: *sink
    profiles: [slack]
    command: sink run slack --url $${SLACK_URL} ${SLACK_OPTIONS:-}
    environment:
      <<: *sink-environment
      MEMSTREAM_NATS_USER: slack
      SLACK_URL: ${SLACK_URL:-}

  s3:
    <<: *sink
    profiles: [s3]
    command: >-
      sink run s3 --bucket $${S3_BUCKET} --access-key-id $${S3_ACCESS_KEY_ID}
      --secret-access-key $${S3_SECRET_ACCESS_KEY} ${S3_OPTIONS:-}
    environment:
      <<: *sink-environment
      MEMSTREAM_NATS_USER: s3
      S3_BUCKET: ${S3_BUCKET:-}
      S3_ACCESS_KEY_ID: ${S3_ACCESS_KEY_ID:-}
      S3_SECRET_ACCESS_KEY: ${S3_SECRET_ACCESS_KEY:-}

volumes:
  nats:
  hub:
