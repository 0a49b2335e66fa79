//! SQL that others wrote, turned on our tables: the engine's function examples, TPC-H, TPC-DS and
//! ClickBench.

use std::{collections::HashSet, ops::Range, rc::Rc};

use clickhouse_mcp_server::internals;

use super::{
    functions::Functions,
    generator::{Case, Generator, Source},
    schema::Kind,
};
use crate::{
    corpora::{examples::examples, suite::Suite},
    support::*,
};

/// Longer queries, and those of more tables, cost as much as many others.
const MOST_BYTES: usize = 1500;
const MOST_TABLES: usize = 5;

/// Words before a bracket that call no function.
const NOT_CALLS: &[&str] =
    &["select", "as", "with", "nullable", "lowcardinality", "decimal", "datetime", "datetime64"];

pub(super) struct Corpora {
    /// Those that read no table, and call only functions that the generator may call.
    examples: Vec<String>,
    suites: Rc<[Suite; 3]>,
}

fn spans(sql: &str) -> Vec<Range<usize>> {
    internals::tokens(sql).into_iter().map(|(start, end, _)| start..end).collect()
}

fn tokens(sql: &str) -> Vec<&str> {
    spans(sql).into_iter().map(|span| &sql[span]).collect()
}

fn is_word(token: &str) -> bool {
    token.starts_with(|first: char| first.is_alphabetic() || first == '_')
}

impl Corpora {
    pub(super) fn load(clickhouse: &ClickHouse, functions: &Functions) -> Self {
        let known = functions.scalars.iter().chain(&functions.aggregates);
        let known: HashSet<_> = known.map(|name| name.to_lowercase()).collect();
        let is_usable = |sql: &String| {
            let sql = sql.to_lowercase();
            let mut tokens = tokens(&sql);
            tokens.retain(|token| !token.trim().is_empty());
            let mut called = tokens.windows(2).filter(|pair| is_word(pair[0]) && pair[1] == "(");
            sql.len() < MOST_BYTES
                && !tokens.iter().any(|token| ["from", "settings", "format"].contains(token))
                && called.all(|pair| known.contains(pair[0]) || NOT_CALLS.contains(&pair[0]))
        };
        // 24.8 documents few of its functions.
        let newer = (!ENGINE.at_least(25, 8)).then(|| ClickHouse::empty(Engine::V26_7, &[]));
        let examples = examples(newer.as_ref().unwrap_or(clickhouse));
        let queries = examples.into_iter().flat_map(|example| example.queries);
        let suites = Rc::new(["tpch", "tpcds", "clickbench"].map(Suite::load));
        Self { examples: queries.filter(is_usable).collect(), suites }
    }
}

impl Generator {
    pub(super) fn mutation(&mut self) -> Case {
        match self.chance(70) {
            true => Case::query("example", &self.example()),
            false => Case::query("suite", &self.suite_query()),
        }
    }

    /// An example with one of its literals taken from a column, in all rows or in some.
    fn example(&mut self) -> String {
        let sql = self.random.choice(&self.corpora.examples).unwrap().clone();
        let mut literals = spans(&sql);
        literals.retain(|span| {
            sql[span.clone()].starts_with(|c: char| c == '\'' || c.is_ascii_digit())
        });
        if literals.is_empty() {
            return self.example();
        }
        // Later arguments must often be constant.
        let span = if self.chance(70) { literals[0].clone() } else { self.pick(&literals) };
        let literal = &sql[span.clone()];
        let name = self.table_name();
        let sources = [self.stored(&name)];
        let mut value = match literal.starts_with('\'') {
            true => self.value(&sources, Kind::Text, 0),
            false => format!("toUInt8({})", self.value(&sources, Kind::Number, 0)),
        };
        if self.chance(60) {
            let bound = if literal.starts_with('\'') { "< 'p'" } else { "> 0" };
            value = format!("if({value} {bound}, {literal}, {value})");
        }
        let sql =
            format!("{}{value}{}\nFROM {}", &sql[..span.start], &sql[span.end..], sources[0].sql);
        if self.chance(30) {
            return format!("SELECT count() FROM ({sql}) WHERE toString(tuple(*)) != ''");
        }
        sql
    }

    /// What stands for a suite's column.
    fn counterpart(&mut self, sources: &[Source], name: &str, type_name: &str) -> String {
        let kind = Kind::of(type_name);
        if kind == Kind::Number && (name.ends_with("key") || name.ends_with("_sk")) {
            return "id".into();
        }
        let depth = u8::from(self.chance(10));
        self.value(sources, kind, depth)
    }

    fn suite_query(&mut self) -> String {
        let suites = self.corpora.suites.clone();
        let suite = &suites[self.random.usize(..suites.len())];
        let sql = self.random.choice(&suite.queries).unwrap().trim().trim_end_matches(';');
        let tokens = tokens(sql);
        let mentions = |name: &str| tokens.iter().any(|token| token.eq_ignore_ascii_case(name));
        let tables: Vec<_> = suite.tables.iter().filter(|table| mentions(&table.name)).collect();
        if sql.len() > MOST_BYTES || tables.len() > MOST_TABLES {
            return self.suite_query();
        }
        // With one table, ours takes its place. With more, each becomes a CTE over one of ours.
        let mut replacements = Vec::new();
        for table in &tables {
            let name = self.table_name();
            let sources = [self.stored(&name)];
            let columns = table.columns.iter().filter(|(name, _)| mentions(name));
            let columns: Vec<_> = columns
                .map(|(name, kind)| (name, self.counterpart(&sources, name, kind)))
                .collect();
            let from = sources[0].sql.clone();
            if tables.len() == 1 {
                replacements = columns;
                replacements.push((&table.name, from));
            } else {
                let items = columns.iter().map(|(name, value)| format!(", {value} AS {name}"));
                let items: String = items.collect();
                self.definitions.push(format!("{} AS (SELECT 1{items} FROM {from})", table.name));
            }
        }
        let replaced = tokens.iter().map(|token| {
            let found = replacements.iter().find(|(name, _)| name.eq_ignore_ascii_case(token));
            found.map_or(*token, |(_, ours)| ours)
        });
        let sql: String = replaced.collect();
        self.with_definitions(format!("SELECT * FROM ({sql}\n)"))
    }
}
