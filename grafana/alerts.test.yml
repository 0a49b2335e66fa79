# Every rule fires for the instance `ill`, and none for `well`, which has only everyday trouble.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="clickhouse-mcp",instance="well"}', values: 1x30}
      - {series: 'clickhouse_mcp_queries_total{connection="logs",job="clickhouse-mcp",instance="well",outcome="ok"}', values: 0+100x30}
      - {series: 'clickhouse_mcp_queries_total{connection="logs",job="clickhouse-mcp",instance="well",outcome="unavailable"}', values: 0+1x30}
      - {series: 'clickhouse_mcp_tool_calls_total{job="clickhouse-mcp",instance="well",outcome="ok"}', values: 0+100x30}
      - {series: 'clickhouse_mcp_tool_calls_total{job="clickhouse-mcp",instance="well",outcome="timeout"}', values: 0+5x30}
      - {series: 'clickhouse_mcp_tool_calls_total{job="clickhouse-mcp",instance="well",outcome="internal"}', values: 3x30}
      - {series: 'clickhouse_mcp_refusals_total{job="clickhouse-mcp",instance="well",kind="not_read_only"}', values: 0+9x30}
      - {series: 'clickhouse_mcp_refusals_total{job="clickhouse-mcp",instance="well",kind="busy"}', values: 0x23 4x6}
      - {series: 'clickhouse_mcp_queue_depth{connection="logs",job="clickhouse-mcp",instance="well"}', values: 20x30}
      - {series: 'clickhouse_mcp_queue_capacity{connection="logs",job="clickhouse-mcp",instance="well"}', values: 256x30}
      - {series: 'clickhouse_mcp_connection_up{connection="logs",job="clickhouse-mcp",instance="well"}', values: 1x22 0x3 1x5}
      - {series: 'process_open_fds{job="clickhouse-mcp",instance="well"}', values: 50x30}
      - {series: 'process_max_fds{job="clickhouse-mcp",instance="well"}', values: 1024x30}
      - {series: 'clickhouse_mcp_audit_failures_total{job="clickhouse-mcp",instance="well"}', values: 2x30}
      - {series: 'clickhouse_mcp_audit_failures_total{job="clickhouse-mcp",instance="ill"}', values: 0x22 4+240x7}
      - {series: 'up{job="clickhouse-mcp",instance="ill"}', values: 0x30}
      - {series: 'clickhouse_mcp_queries_total{connection="logs",job="clickhouse-mcp",instance="ill",outcome="ok"}', values: 0+10x30}
      - {series: 'clickhouse_mcp_queries_total{connection="logs",job="clickhouse-mcp",instance="ill",outcome="unavailable"}', values: 0+90x30}
      - {series: 'clickhouse_mcp_tool_calls_total{job="clickhouse-mcp",instance="ill",outcome="ok"}', values: 0+50x30}
      - {series: 'clickhouse_mcp_tool_calls_total{job="clickhouse-mcp",instance="ill",outcome="timeout"}', values: 0+20x30}
      - {series: 'clickhouse_mcp_tool_calls_total{job="clickhouse-mcp",instance="ill",outcome="internal"}', values: 0x20 1x10}
      - {series: 'clickhouse_mcp_refusals_total{job="clickhouse-mcp",instance="ill",kind="not_read_only"}', values: 0x30}
      - {series: 'clickhouse_mcp_refusals_total{job="clickhouse-mcp",instance="ill",kind="busy"}', values: 0+4x30}
      - {series: 'clickhouse_mcp_queue_depth{connection="logs",job="clickhouse-mcp",instance="ill"}', values: 200x30}
      - {series: 'clickhouse_mcp_queue_capacity{connection="logs",job="clickhouse-mcp",instance="ill"}', values: 256x30}
      - {series: 'clickhouse_mcp_connection_up{connection="logs",job="clickhouse-mcp",instance="ill"}', values: 0x30}
      - {series: 'process_open_fds{job="clickhouse-mcp",instance="ill"}', values: 1000x30}
      - {series: 'process_max_fds{job="clickhouse-mcp",instance="ill"}', values: 1024x30}
    promql_expr_test:
      - expr: count by (instance, alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{instance="ill",alertname="McpServerDown",severity="critical"}', value: 1}
          - {labels: '{instance="ill",alertname="McpClickHouseUnavailable",severity="critical"}', value: 1}
          - {labels: '{instance="ill",alertname="McpConnectionDown",severity="warning"}', value: 1}
          - {labels: '{instance="ill",alertname="McpAuditFailing",severity="critical"}', value: 1}
          - {labels: '{instance="ill",alertname="McpInternalErrors",severity="warning"}', value: 1}
          - {labels: '{instance="ill",alertname="McpTimeouts",severity="warning"}', value: 1}
          - {labels: '{instance="ill",alertname="McpOverloaded",severity="warning"}', value: 1}
          - {labels: '{instance="ill",alertname="McpQueueFilling",severity="warning"}', value: 1}
          - {labels: '{instance="ill",alertname="McpDescriptorsLow",severity="warning"}', value: 1}
