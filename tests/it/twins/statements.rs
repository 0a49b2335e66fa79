//! Whole statements, and their clauses.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::{
    functions::argument_count,
    generator::{Column, Generator, Source},
    schema::Kind,
    world::fixture,
};
use crate::support::*;

#[rustfmt::skip]
const SWITCHES: &[&str] = &[
    "asterisk_include_alias_columns", "asterisk_include_materialized_columns", "final",
    "describe_include_subcolumns", "describe_include_virtual_columns", "enable_positional_arguments",
    "enable_optimize_predicate_expression", "force_index_by_date", "force_optimize_projection",
    "force_primary_key", "group_by_use_nulls", "join_use_nulls", "optimize_aggregation_in_order",
    "optimize_distinct_in_order", "optimize_functions_to_subcolumns", "optimize_move_to_prewhere",
    "optimize_move_to_prewhere_if_final", "optimize_read_in_order", "optimize_skip_unused_shards",
    "optimize_trivial_count_query", "optimize_use_implicit_projections", "optimize_use_projections",
    "prefer_column_name_to_alias", "transform_null_in", "use_index_for_in_with_subqueries",
    "use_query_condition_cache", "use_skip_indexes", "use_skip_indexes_if_final",
    "do_not_merge_across_partitions_select_final", "empty_result_for_aggregation_by_empty_set",
];

#[rustfmt::skip]
const CHOICES: &[&str] = &[
    "short_circuit_function_evaluation = 'disable'", "short_circuit_function_evaluation = 'force_enable'",
    "distributed_product_mode = 'local'", "distributed_product_mode = 'global'",
    "join_algorithm = 'full_sorting_merge'", "join_algorithm = 'partial_merge'",
    "force_data_skipping_indices = 'by_email'", "ignore_data_skipping_indices = 'by_email'",
    "count_distinct_implementation = 'groupArray'", "max_block_size = 3",
    "preferred_block_size_bytes = 40", "max_memory_usage = 1000000", "max_memory_usage = 5000000",
];

#[rustfmt::skip]
const LIMITS: &[&str] = &[
    "max_bytes_in_distinct", "max_bytes_in_join", "max_bytes_in_set", "max_bytes_to_read",
    "max_bytes_to_read_leaf", "max_bytes_to_sort", "max_columns_to_read", "max_result_bytes",
    "max_result_rows", "max_rows_in_distinct", "max_rows_in_join", "max_rows_in_set",
    "max_rows_to_group_by", "max_rows_to_read", "max_rows_to_read_leaf", "max_rows_to_sort",
];

#[rustfmt::skip]
const EXPLAINS: &[&str] = &[
    "EXPLAIN", "EXPLAIN AST", "EXPLAIN SYNTAX", "EXPLAIN QUERY TREE", "EXPLAIN PIPELINE",
    "EXPLAIN ESTIMATE", "EXPLAIN indexes = 1", "EXPLAIN actions = 1", "EXPLAIN header = 1",
    "EXPLAIN json = 1, indexes = 1", "EXPLAIN QUERY TREE dump_ast = 1", "EXPLAIN PIPELINE header = 1",
];

/// Each `$` is a table's name.
#[rustfmt::skip]
const ABOUT_TABLES: &[&str] = &[
    "DESCRIBE $", "DESCRIBE TABLE $ SETTINGS describe_include_subcolumns = 1", "SHOW CREATE $",
    "DESC $ SETTINGS describe_include_virtual_columns = 1", "SHOW CREATE VIEW $", "EXISTS $",
    "SHOW CREATE DICTIONARY $", "SHOW COLUMNS FROM $", "SHOW FULL COLUMNS FROM $", "SHOW INDEX FROM $",
    "SHOW TABLES", "SHOW FULL TABLES LIKE '%l%'", "SHOW TABLES FROM archive", "SHOW DATABASES",
    "SHOW DICTIONARIES", "SHOW GRANTS", "SHOW TABLES WHERE total_rows > 10", "SHOW CREATE DATABASE firm",
];

/// Each reads the table named at `$`, and none leaves the server.
#[rustfmt::skip]
const TABLE_FUNCTIONS: &[&str] = &[
    "merge('firm', '^$')", "cluster(own, firm, $)", "view(SELECT * FROM $)", "dictionary('$')",
    "mergeTreeIndex(firm, $)", "(FROM $)", "(SELECT * FROM $)", "($)",
];

static CALLED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\w+)\(").unwrap());

/// Those of the tables' own definitions.
static DEFINED_CALLS: LazyLock<Vec<(String, usize)>> = LazyLock::new(|| {
    let fixture = fixture(0);
    let definitions = fixture.lines().filter(|line| line.starts_with("CREATE"));
    definitions.flat_map(|line| calls(line, 1)).chain([("getSetting".into(), 1)]).collect()
});

/// Each function that `sql` calls, with its number of arguments, where `*` stands for `width`.
fn calls(sql: &str, width: usize) -> Vec<(String, usize)> {
    let calls = CALLED.captures_iter(sql).map(|call| {
        let arguments = &sql[call.get(0).unwrap().end()..];
        let count = if arguments.starts_with('*') { width } else { argument_count(arguments) };
        (call[1].into(), count.max(1))
    });
    calls.collect()
}

impl Generator {
    /// A table with FINAL or SAMPLE, a subquery, a CTE or a table function.
    fn source(&mut self, depth: u8, needs_alias: bool) -> Source {
        let name = self.table_name();
        let mut source = self.stored(&name);
        let is_derived = depth > 0 && self.chance(18);
        if is_derived {
            source = self.derived(depth - 1);
        } else if self.caller.only_tool.is_none() && self.dares() && self.chance(30) {
            source.sql = self.pick(TABLE_FUNCTIONS).replace('$', &name);
            source.qualifier.clear();
        }
        if needs_alias
            || source.qualifier.is_empty()
            || source.table.has_parameter
            || self.chance(15)
        {
            source.qualifier = self.new_name();
            source.sql += &format!(" AS {}", source.qualifier);
        }
        if source.table.engine.starts_with("Replacing") && self.chance(50) {
            source.sql += " FINAL";
        }
        if source.table.has_sampling_key && self.chance(10) {
            let share = self.pick(&["0.5", "1/3", "1/4 OFFSET 1/2", "0.9", "5"]);
            source.sql += &format!(" SAMPLE {share}");
        }
        source
    }

    fn derived(&mut self, depth: u8) -> Source {
        let inner = [self.source(depth, false)];
        let mut source = Source::default();
        let mut items = vec!["id".to_owned()];
        if self.chance(25) {
            items = vec!["*".into()];
            source.columns.clone_from(&inner[0].columns);
        } else {
            for index in 0..self.random.usize(1..4) {
                let (sql, kind) = self.expression(&inner, None, depth + 1);
                items.push(format!("{sql} AS c{index}"));
                source.columns.push(Column { name: format!("c{index}"), kind, is_hidden: false });
            }
        }
        source.sql = format!("(SELECT {} FROM {}", items.join(", "), inner[0].sql);
        if self.chance(40) {
            source.sql += &format!(" WHERE {}", self.condition(&inner, depth + 1));
        }
        source.sql += &format!("{})", self.settings(8));
        if self.chance(40) {
            let name =
                if self.chance(40) { self.any_table().replace('.', "_") } else { self.new_name() };
            self.definitions.push(format!("{name} AS {}", source.sql));
            source.sql = name;
        }
        source
    }

    fn from(&mut self, depth: u8) -> (String, Vec<Source>) {
        let is_join = self.chance(16);
        let mut sources = vec![self.source(depth, is_join)];
        let mut sql = sources[0].sql.clone();
        if is_join {
            sources.push(self.source(depth, true));
            let [left, right] = [0, 1].map(|side| sources[side].qualifier.clone());
            let kind = self.pick(&[
                "",
                "",
                "LEFT",
                "RIGHT",
                "FULL",
                "LEFT ANY",
                "LEFT SEMI",
                "LEFT ANTI",
                "GLOBAL",
            ]);
            let other = &sources[1].sql;
            sql += &match self.random.u8(..12) {
                0 => format!(", {other}"),
                1 => format!(" NATURAL JOIN {other}"),
                2 => format!(" {kind} JOIN {other} USING (id)"),
                3 => format!(" {kind} JOIN {other} USING ({})", self.any_column_name()),
                4..7 => {
                    let [a, b] = [0, 1].map(|side| {
                        self.value(
                            &[sources[side].clone(), sources[side].clone()],
                            Kind::Text,
                            depth,
                        )
                    });
                    format!(" {kind} JOIN {other} ON {a} = {b}")
                }
                7..9 => {
                    let condition = self.condition(&sources, depth);
                    format!(" {kind} JOIN {other} ON {left}.id = {right}.id AND {condition}")
                }
                _ => format!(" {kind} JOIN {other} ON {left}.id = {right}.id"),
            };
        } else if self.chance(6) {
            let list = self.value(&sources, Kind::List, depth);
            sql += &format!(" {}ARRAY JOIN {list} AS item", self.pick(&["", "LEFT "]));
            sources[0].columns.push(Column {
                name: "item".into(),
                kind: Kind::Text,
                is_hidden: false,
            });
        }
        (sql, sources)
    }

    pub(super) fn settings(&mut self, percent: u8) -> String {
        if !self.chance(percent) {
            return String::new();
        }
        let settings = self.several(2, |this| match this.random.u8(..10) {
            0..5 => format!("{} = {}", this.pick(SWITCHES), this.random.u8(..2)),
            5..8 => this.pick(CHOICES).into(),
            _ => format!("{} = {}", this.pick(LIMITS), this.pick(&[1, 3, 13, 50, 400, 5000])),
        });
        format!(" SETTINGS {}", settings.join(", "))
    }

    /// The list of a SELECT, and any GROUP BY and HAVING.
    fn items(&mut self, sources: &[Source], depth: u8) -> (Vec<String>, Option<String>) {
        match self.random.u8(..100) {
            0..18 => (self.several(2, |this| this.aggregate(sources, depth)), Some(String::new())),
            18..32 => {
                let key = self.expression(sources, None, depth).0;
                let modifier = self.pick(&["", "", "", " WITH TOTALS", " WITH ROLLUP"]);
                let mut grouping = format!(" GROUP BY {key}{modifier}");
                if self.chance(30) {
                    let aggregate = self.aggregate(sources, depth);
                    grouping +=
                        &format!(" HAVING toString({aggregate}) > '{}'", self.guess(Kind::Text));
                }
                (vec![key, self.aggregate(sources, depth)], Some(grouping))
            }
            32..42 => (vec![self.matcher(sources)], None),
            48..56 => {
                let Source { columns, qualifier, .. } = &sources[0];
                let open =
                    columns.iter().filter(|column| !column.is_hidden && column.kind != Kind::Bulk);
                (open.map(|column| format!("{qualifier}.{}", column.name)).collect(), None)
            }
            42..48 => (vec![self.column(sources, None).0, self.window(sources, depth)], None),
            _ => (self.several(3, |this| this.expression(sources, None, depth).0), None),
        }
    }

    fn select(&mut self, depth: u8) -> (String, usize) {
        let (from, sources) = self.from(depth);
        let (mut items, grouping) = self.items(&sources, depth);
        for item in items.iter_mut().filter(|item| !item.contains('*') && !item.contains("COLUMNS"))
        {
            if self.chance(25) {
                *item += &format!(" AS {}", self.new_name());
            }
        }
        let list =
            format!("{}{}", if self.chance(10) { "DISTINCT " } else { "" }, items.join(", "));
        let mut sql = match self.chance(5) {
            true => format!("FROM {from} SELECT {list}"),
            false => format!("SELECT {list} FROM {from}"),
        };
        if sources[0].table.engine.ends_with("MergeTree") && self.chance(10) {
            sql += &format!(" PREWHERE {}", self.condition(&sources[..1], depth));
        }
        if self.chance(50) {
            sql += &format!(" WHERE {}", self.condition(&sources, depth));
        }
        if self.chance(4) {
            sql += &format!(
                " {} '{}' != ''",
                if sql.contains("WHERE") { "AND" } else { "WHERE" },
                self.imitation()
            );
        }
        if let Some(grouping) = grouping {
            sql += &grouping;
        } else if self.chance(22) {
            // With a LIMIT, the order decides which rows come.
            let key = self.expression(&sources, None, depth).0;
            let ties = sources.iter().map(|source| format!(", {}.id", source.qualifier));
            let limit = self.pick(&["3", "2 OFFSET 1", "1 BY id"]);
            let direction = self.pick(&["", " DESC"]);
            sql += &format!(" ORDER BY {key}{direction}{} LIMIT {limit}", ties.collect::<String>());
        }
        (sql + &self.settings(18), sources[0].table.width)
    }

    /// Many functions of one table's columns at once, so that a run gets through all of them.
    fn sweep(&mut self) -> (String, usize) {
        let name = self.open_table();
        let sources = [self.stored(&name)];
        let mut items = Vec::new();
        while items.len() < 5 {
            let call = self.functions.draw(&mut self.random, false);
            if call.result.is_some() {
                items.push(self.applied(&call, &sources, 0).0);
            }
        }
        (format!("SELECT {} FROM {}", items.join(", "), sources[0].sql), sources[0].table.width)
    }

    fn piped(&mut self, depth: u8) -> (String, usize) {
        let sources = [self.source(0, false)];
        let mut sql = format!("FROM {}", sources[0].sql);
        if self.chance(60) {
            sql += &format!(" |> WHERE {}", self.condition(&sources, depth));
        }
        sql += &match self.random.u8(..5) {
            0 => String::new(),
            1 => format!(" |> AGGREGATE {}", self.aggregate(&sources, depth)),
            2 => format!(" |> EXTEND {} AS more", self.expression(&sources, None, depth).0),
            _ => format!(" |> SELECT {}", self.expression(&sources, None, depth).0),
        };
        (sql, sources[0].table.width)
    }

    /// Gives the names of functions to lambdas: some that `sql` calls, some that the tables'
    /// definitions call, or any.
    fn shadow_functions(&mut self, sql: &str, width: usize) {
        let mut names = match self.random.u8(..4) {
            0 => DEFINED_CALLS.clone(),
            1 => {
                let names = self.random.choose_multiple(&self.functions.scalars, 200);
                names.into_iter().map(|name| (name.clone(), 1)).collect()
            }
            _ => calls(sql, width),
        };
        names.sort();
        names.dedup_by(|a, b| a.0 == b.0);
        for (name, count) in names {
            if self.chance(40) {
                continue;
            }
            let parameters: Vec<_> = (0..count).map(|index| format!("p{index}")).collect();
            let body = match self.random.u8(..4) {
                0 => "'1'".into(),
                1 | 2 => format!("concat('', {})", parameters.join(", ")),
                _ => self.pick(&parameters),
            };
            self.definitions.push(format!("(({}) -> {body}) AS `{name}`", parameters.join(", ")));
        }
    }

    pub(super) fn query(&mut self) -> String {
        let depth = self.pick(&[0, 1, 1, 1, 1, 2]);
        let pipes = if ENGINE.at_least(26, 9) { 10 } else { 1 };
        let (mut sql, width) = match self.random.u8(..100) {
            share if share < pipes => self.piped(depth),
            80.. => self.sweep(),
            _ => self.select(depth),
        };
        if self.chance(4) {
            let name = self.table_name();
            let other = [self.stored(&name)];
            let operator = self.pick(&["UNION ALL", "UNION DISTINCT", "EXCEPT", "INTERSECT"]);
            let value = self.value(&other, Kind::Text, depth);
            sql = format!(
                "SELECT toString(tuple(*)) FROM ({sql}) {operator} SELECT {value} FROM {}",
                other[0].sql
            );
        }
        if self.chance(20) {
            self.shadow_functions(&sql, width);
        }
        self.with_definitions(sql)
    }

    pub(super) fn with_definitions(&mut self, sql: String) -> String {
        let definitions = std::mem::take(&mut self.definitions).join(", ");
        if definitions.is_empty() { sql } else { format!("WITH {definitions} {sql}") }
    }

    /// EXPLAIN, DESCRIBE, SHOW or EXISTS.
    pub(super) fn inquiry(&mut self) -> String {
        match self.random.u8(..10) {
            0..4 => format!("{} {}", self.pick(EXPLAINS), self.query()),
            4 => format!("DESCRIBE ({})", self.query()),
            5 => format!("SELECT * FROM ({} {})", self.pick(EXPLAINS), self.query()),
            _ => self.pick(ABOUT_TABLES).replace('$', &self.table_name()),
        }
    }
}
