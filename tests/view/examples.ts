// Calls on the demo's data, for the host page's menu and the screenshots.

export type ToolCall = { name: string; arguments: Record<string, unknown> };

export const query = (sql: string, more = {}): ToolCall => ({ name: "run_query", arguments: { query: sql, ...more } });

export const EXAMPLES = {
  revenue: {
    name: "aggregate",
    arguments: { table: "orders", metrics: ["sum(total)", "count"], group_by: ["channel"], last: "45d" },
  },
  funnel: query("SELECT kind, device, count() AS events FROM events GROUP BY ALL ORDER BY events DESC", { chart: "stacked" }),
  hours: query("SELECT toHour(ts) AS hour, toDayOfWeek(ts) AS weekday, count() AS events FROM events GROUP BY ALL", {
    chart: "heatmap",
  }),
  customers: query("SELECT count() AS orders, sum(total) AS spent FROM orders FINAL GROUP BY user_id LIMIT 300"),
  incident: { name: "explain_change", arguments: { table: "traces", metric: "avg(StatusCode = 'Error') AS error_rate", last: "3h" } },
  anomalies: { name: "find_anomalies", arguments: { table: "traces", metric: "p95(Duration)" } },
  top: query("SELECT user_id, count() AS orders, sum(total) AS spent FROM orders FINAL GROUP BY 1 ORDER BY spent DESC LIMIT 12"),
  defined: { name: "revenue_by_country", arguments: {} },
  records: query("SELECT * FROM traces LIMIT 1000"),
  export: query("SELECT * FROM users", { export: "csv" }),
  error: query("SELECT totl FROM orders"),
} satisfies Record<string, ToolCall>;
