# Not yet run: see "Containers" in docs/operations.md.
services:
  clickhouse:
    image: clickhouse/clickhouse-server:26.7
    environment:
      CLICKHOUSE_USER: mcp
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?choose a password}
    volumes:
      - clickhouse:/var/lib/clickhouse

  mcp:
    build: .
    depends_on: [clickhouse]
    environment:
      CLICKHOUSE_URL: http://clickhouse:8123
      CLICKHOUSE_USER: mcp
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?choose a password}
      CLICKHOUSE_MCP_AUTH_TOKEN: ${CLICKHOUSE_MCP_AUTH_TOKEN:?choose a token}
      CLICKHOUSE_MCP_ALLOWED_HOSTS: localhost,127.0.0.1,mcp
    ports: ["127.0.0.1:3001:3001"]
    # Longer than the server takes to drain.
    stop_grace_period: 15s

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./grafana/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./grafana/alerts.yml:/etc/prometheus/alerts.yml:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  clickhouse:
