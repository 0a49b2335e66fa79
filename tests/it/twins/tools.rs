//! Requests to each tool, and for resources.

use super::{
    expressions::convert,
    generator::{Case, Generator, Source},
    schema::Kind,
};
use crate::support::*;

/// Each reads a table that some caller sees only a part of, and fails on one value or another.
/// What is declared names hidden tables and columns.
pub(super) const DEFINED: &str = r#"
[tables.events]
synonyms = ["clicks"]
joins = [{ table = "billing", on = { id = "id" } }, { table = "users", on = { note = "region" } }]

[metrics.payroll_cost]
table = "users"
sql = "sum(salary)"
description = "What is planted."

[tools.users_like]
description = "d"
sql = "SELECT {field:Identifier}, throwIf(toString({field:Identifier}) LIKE {text:String}) FROM users"
params.field.values = ["name", "city", "email", "region"]

[tools.invoices_like]
description = "d"
sql = "SELECT id FROM invoices WHERE toUInt8(code) AND NOT throwIf({field:Identifier} LIKE {text:String})"
params.field.values = ["customer", "email"]

[tools.own_invoices_like]
description = "d"
sql = "SELECT id FROM own_invoices WHERE toUInt8(code) AND NOT throwIf({field:Identifier} LIKE {text:String})"
params.field.values = ["customer", "email"]
"#;

impl Generator {
    pub(super) fn request(&mut self) -> Case {
        match (self.caller.only_tool, self.random.u8(..100)) {
            (Some("aggregate"), _) | (None, 0..6) => self.aggregate_call(),
            (Some(_), _) | (None, 6..10) => {
                Case::tool("explain_query", "explain_query", json!({"query": self.query()}))
            }
            (None, 10..12) => self.explain_change_call(),
            (None, 12..16) => self.catalogue_request(),
            (None, 16..22) => Case::query("inquiry", &self.inquiry()),
            (None, 22..25) => {
                let format = self.pick(&["csv", "jsonl", "parquet"]);
                Case::tool("export", "run_query", json!({"query": self.query(), "export": format}))
            }
            (None, 25) => self.chart_call(),
            (None, 26..28) => self.defined_call(),
            (None, 28) => self.find_anomalies_call(),
            (None, 29..42) => self.mutation(),
            (None, 42..44) => self.find_patterns_call(),
            (None, _) => Case::query("query", &self.query()),
        }
    }

    fn defined_call(&mut self) -> Case {
        let table = ["users", "invoices", "own_invoices"]
            .into_iter()
            .find(|it| self.caller.tables.contains(it));
        let field = match table {
            Some("users") => self.pick(&["name", "city", "email", "region"]),
            _ => self.pick(&["customer", "email"]),
        };
        let arguments =
            json!({"field": field, "text": self.pick(&["p%", "own%", "%right%", "7", ""])});
        Case::tool("defined", &format!("{}_like", table.unwrap_or("users")), arguments)
    }

    fn chart_call(&mut self) -> Case {
        let name = self.open_table();
        let sources = [self.stored(&name)];
        let key = self.column(&sources, None).0;
        let value = self.value(&sources, Kind::Number, 1);
        let sql =
            format!("SELECT {key}, sum({value}) FROM {} GROUP BY 1 ORDER BY 1", sources[0].sql);
        let chart = self.pick(&["bar", "line"]);
        Case::tool(
            "chart",
            "run_query",
            json!({"query": self.with_definitions(sql), "chart": chart}),
        )
    }

    /// The arguments that `aggregate` and `explain_change` share, and the table that they read.
    fn measured(&mut self) -> (Value, [Source; 1]) {
        let name = self.table_name();
        let sources = [self.stored(&name)];
        let mut arguments = json!({"table": name});
        if self.chance(25) {
            let (sql, _) = self.term(&sources, None);
            let query = format!("SELECT * FROM {} WHERE isNotNull({sql})", sources[0].sql);
            arguments = json!({"query": self.with_definitions(query)});
        }
        if self.chance(40) {
            arguments["filters"] = self.several(2, |this| this.filter(&sources)).into();
        }
        if self.chance(15) {
            arguments["time_column"] = self.value(&sources, Kind::Time, 0).into();
        }
        (arguments, sources)
    }

    fn term(&mut self, sources: &[Source], wanted: Option<Kind>) -> (String, Kind) {
        let depth = u8::from(self.chance(55));
        self.expression(sources, wanted, depth)
    }

    fn filter(&mut self, sources: &[Source]) -> Value {
        let (column, kind) = self.term(sources, Some(Kind::Text));
        let operator = self.pick(&["=", "=", "!=", "<", ">=", "in", "is not null"]);
        let value = match operator {
            "in" => json!([self.guess(kind), self.guess(kind)]),
            "is not null" => Value::Null,
            _ => self.guess(kind).into(),
        };
        json!({"column": column, "op": operator, "value": value})
    }

    fn metric(&mut self, sources: &[Source], names: &[&str]) -> String {
        if self.chance(30) {
            return "count".into();
        }
        let (sql, kind) = self.term(sources, Some(Kind::Number));
        let value = convert(sql, kind, Kind::Number);
        let short = format!("{}({value})", self.pick(names));
        if self.chance(55) {
            return short;
        }
        let (sql, kind) = self.term(sources, None);
        let test = format!("{} > 1", convert(format!("({sql})"), kind, Kind::Number));
        match self.random.u8(..6) {
            0 => format!("countIf({test}) / count() AS rate_{}", self.random.u16(..)),
            1 => format!("{short} FILTER (WHERE {test})"),
            2 => format!("round(100 * sumIf({value}, {test}) / sum({value}), 1)"),
            3 => format!("count(DISTINCT {sql})"),
            4 => format!("uniq({value}, {sql}) * 2"),
            _ => format!("{short} / 100"),
        }
    }

    fn aggregate_call(&mut self) -> Case {
        let (mut arguments, sources) = self.measured();
        let names = ["sum", "avg", "min", "max", "uniq", "median", "p90"];
        arguments["metrics"] = self.several(2, |this| this.metric(&sources, &names)).into();
        arguments["interval"] = self.pick(&["none", "none", "none", "month", "week"]).into();
        if self.chance(70) {
            arguments["group_by"] = self.several(2, |this| this.term(&sources, None).0).into();
            if self.chance(20) {
                arguments["top"] = 2.into();
            }
        } else if self.chance(40) && self.caller.only_tool.is_none() {
            let joined = format!("{}.{}", self.any_table(), self.any_column_name());
            arguments["group_by"] = json!([joined]);
        }
        if self.chance(25) {
            arguments["from"] = self.pick(&["2019-01-01", "2024-01-01"]).into();
            arguments["to"] = self.pick(&["2024-01-10", "2024-02-01"]).into();
        }
        Case::tool("aggregate", "aggregate", arguments)
    }

    fn find_patterns_call(&mut self) -> Case {
        let name = self.table_name();
        let sources = [self.stored(&name)];
        let mut arguments = json!({"table": name});
        if self.chance(85) {
            arguments["column"] = self.term(&sources, Some(Kind::Text)).0.into();
        }
        if self.chance(40) {
            arguments["filters"] = self.several(2, |this| this.filter(&sources)).into();
        }
        if self.chance(40) {
            arguments["from"] = self.pick(&["2024-01-30", "2024-01-10"]).into();
            arguments["to"] = "2024-02-15".into();
        }
        Case::tool("find_patterns", "find_patterns", arguments)
    }

    fn explain_change_call(&mut self) -> Case {
        let (mut arguments, sources) = self.measured();
        arguments["metric"] = self.metric(&sources, &["sum", "avg", "uniq", "median"]).into();
        arguments["from"] = self.pick(&["2024-01-30", "2024-02-04", "2024-01-10"]).into();
        arguments["to"] = "2024-02-15".into();
        if self.chance(40) {
            arguments["dimensions"] = self.several(2, |this| this.term(&sources, None).0).into();
        }
        Case::tool("explain_change", "explain_change", arguments)
    }

    fn find_anomalies_call(&mut self) -> Case {
        let mut arguments = self.explain_change_call().params["arguments"].take();
        arguments["interval"] = self.pick(&["day", "12 hours"]).into();
        Case::tool("find_anomalies", "find_anomalies", arguments)
    }

    fn catalogue_request(&mut self) -> Case {
        const ORIGIN: &str = "catalogue";
        let other = |method, params| Case { origin: ORIGIN, method, params };
        let table = self.table_name();
        let database =
            if self.dares() { self.pick(&["archive", "system", "archiv"]) } else { "firm" };
        let word = if self.chance(50) { self.any_column_name() } else { self.any_table() };
        let start = &word[..self.random.usize(1..=word.len())];
        match self.random.u8(..16) {
            0 => Case::tool(
                ORIGIN,
                self.pick(&["list_databases", "cache_stats", "clear_cache"]),
                json!({}),
            ),
            1..4 => {
                let arguments = json!({
                    "database": database,
                    "like": self.chance(40).then(|| format!("{start}%")),
                    "page_size": self.pick(&[0, 0, 2]),
                    "include_detailed_columns": self.chance(50),
                });
                Case::tool(ORIGIN, "list_tables", arguments)
            }
            4..7 => {
                let value = self.guess(Kind::Text);
                let question = format!("{} {word} for {value}", self.any_table());
                let query = [start, value, &question][self.random.usize(..3)];
                Case::tool(ORIGIN, "search_schema", json!({"query": query}))
            }
            7 => other(
                self.pick(&["resources/list", "resources/templates/list", "tools/list"]),
                json!({}),
            ),
            8 | 9 => {
                other("resources/read", json!({"uri": format!("clickhouse://{database}/{table}")}))
            }
            10 => {
                let params = json!({
                    "ref": {"type": "ref/resource", "uri": "clickhouse://{database}/{table}"},
                    "argument": {"name": self.pick(&["table", "table", "database"]), "value": &start[..1]},
                    "context": {"arguments": {"database": database}},
                });
                other("completion/complete", params)
            }
            _ => Case::tool(
                ORIGIN,
                "describe_table",
                json!({"table": table, "profile": self.chance(50)}),
            ),
        }
    }
}
