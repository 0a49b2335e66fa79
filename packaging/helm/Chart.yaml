apiVersion: v2
name: clickhouse-mcp-server
description: An MCP server that gives AI agents safe, read-only access to ClickHouse
# make_chart.py puts Cargo.toml's version in its place.
version: 0.0.0
# The first with a `sleep` hook, which an image with no shell needs.
kubeVersion: ">=1.30.0-0"
