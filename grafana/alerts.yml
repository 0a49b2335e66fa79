groups:
  - name: clickhouse-mcp
    rules:
      - alert: McpServerDown
        expr: up{job="clickhouse-mcp"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The server does not answer scrapes. Check the process and its log.

      - alert: McpClickHouseUnavailable
        expr: >
          sum by (instance) (rate(clickhouse_mcp_queries_total{outcome="unavailable"}[5m]))
          / sum by (instance) (rate(clickhouse_mcp_queries_total[5m])) > 0.5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Most queries cannot reach ClickHouse. Run `clickhouse-mcp-server check`.

      - alert: McpConnectionDown
        expr: clickhouse_mcp_connection_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A connection's ClickHouse does not answer. Run `clickhouse-mcp-server check`.

      - alert: McpAuditFailing
        expr: increase(clickhouse_mcp_audit_failures_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The audit log cannot be written or reopened, so calls may be refused. See the `audit_` events in the log.

      - alert: McpInternalErrors
        expr: sum by (instance) (increase(clickhouse_mcp_tool_calls_total{outcome="internal"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A call failed inside the server. Look for a `panic` event in its log.

      - alert: McpTimeouts
        expr: >
          sum by (instance) (rate(clickhouse_mcp_tool_calls_total{outcome="timeout"}[10m]))
          / sum by (instance) (rate(clickhouse_mcp_tool_calls_total[10m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of calls time out. Check ClickHouse's load, and the queries in the log.

      - alert: McpOverloaded
        expr: sum by (instance) (rate(clickhouse_mcp_refusals_total{kind=~"busy|too_many_sessions"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Calls or sessions are being turned away. Raise the limits, or add an instance.

      - alert: McpQueueFilling
        expr: clickhouse_mcp_queue_depth / clickhouse_mcp_queue_capacity > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The queue is over half full. Raise CLICKHOUSE_MCP_MAX_WORKERS if ClickHouse has room.

      - alert: McpDescriptorsLow
        expr: process_open_fds{job="clickhouse-mcp"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The server is near its limit of open files. Raise the hard limit.
