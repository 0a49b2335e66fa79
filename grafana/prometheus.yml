global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: clickhouse-mcp
    static_configs:
      - targets: ["mcp:3001"]
