apiVersion: 1

providers:
  - name: clickhouse-mcp
    type: file
    options:
      path: /etc/grafana/dashboards
