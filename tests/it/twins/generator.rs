//! The generator's state, and its choice and spelling of names.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::{
    callers::Caller,
    functions::Functions,
    mutations::Corpora,
    schema::{self, Kind, Table},
    world::World,
};
use crate::support::*;

/// One request.
pub(super) struct Case {
    /// The part of the test that wrote it.
    pub(super) origin: &'static str,
    pub(super) method: &'static str,
    pub(super) params: Value,
}

impl Case {
    pub(super) fn tool(origin: &'static str, name: &str, arguments: Value) -> Self {
        Self { origin, method: "tools/call", params: json!({"name": name, "arguments": arguments}) }
    }

    pub(super) fn query(origin: &'static str, sql: &str) -> Self {
        Self::tool(origin, "run_query", json!({ "query": sql }))
    }
}

#[derive(Clone)]
pub(super) struct Column {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) is_hidden: bool,
}

/// A table expression, and the columns that may be tried on it. Each has an `id`.
#[derive(Clone, Default)]
pub(super) struct Source {
    pub(super) sql: String,
    pub(super) qualifier: String,
    pub(super) columns: Vec<Column>,
    pub(super) table: Table,
}

#[rustfmt::skip]
const SYSTEM_TABLES: &[&str] = &[
    "system.tables", "system.columns", "system.parts", "system.parts_columns", "system.dictionaries",
    "system.data_skipping_indices", "system.projection_parts", "system.databases",
    "information_schema.columns", "INFORMATION_SCHEMA.TABLES",
];

pub(super) struct Generator {
    pub(super) random: Rng,
    pub(super) functions: Functions,
    pub(super) corpora: Corpora,
    pub(super) tables: BTreeMap<String, Table>,
    pub(super) virtual_columns: Vec<(String, Kind)>,
    /// The rest is of the case being written.
    pub(super) caller: Caller,
    /// How often, in a hundred, a name is a hidden one. In most cases none is, so that they run.
    pub(super) boldness: u8,
    /// What goes in the outermost WITH.
    pub(super) definitions: Vec<String>,
    names: usize,
}

impl Generator {
    pub(super) fn new(seed: u64, world: &World, caller: &Caller) -> Self {
        let clickhouse = &world.twins[0].clickhouse;
        let described =
            clickhouse.run("DESCRIBE firm.orders SETTINGS describe_include_virtual_columns = 1");
        let described = described.lines().filter(|line| line.starts_with('_')).map(|line| {
            let mut fields = line.split('\t');
            (fields.next().unwrap().into(), Kind::of(fields.next().unwrap()))
        });
        let mut virtual_columns: Vec<_> = described.collect();
        virtual_columns.push(("_shard_num".into(), Kind::Number));
        virtual_columns.sort_by(|a: &(String, Kind), b| a.0.cmp(&b.0));
        let mut random = Rng::with_seed(seed);
        let functions = Functions::of(clickhouse, &mut random);
        Self {
            random,
            corpora: Corpora::load(clickhouse, &functions),
            functions,
            tables: schema::tables(world),
            virtual_columns,
            caller: caller.clone(),
            boldness: 0,
            definitions: Vec::new(),
            names: 0,
        }
    }

    pub(super) fn case<'a>(&mut self, callers: &'a [Caller]) -> (&'a Caller, Case) {
        let turns = callers.iter().flat_map(|caller| (0..caller.weight).map(move |_| caller));
        let caller = self.pick(&turns.collect::<Vec<_>>());
        self.caller = caller.clone();
        self.boldness = self.pick(&[0, 0, 0, 0, 15, 40]);
        self.definitions.clear();
        self.names = 0;
        (caller, self.request())
    }

    pub(super) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    pub(super) fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    pub(super) fn dares(&mut self) -> bool {
        self.chance(self.boldness)
    }

    /// From one to `most` of what `write` gives.
    pub(super) fn several<T>(
        &mut self,
        most: usize,
        mut write: impl FnMut(&mut Self) -> T,
    ) -> Vec<T> {
        (0..self.random.usize(1..=most)).map(|_| write(self)).collect()
    }

    pub(super) fn spell(&mut self, name: &str) -> String {
        match self.random.u8(..40) {
            _ if name.contains('.') => name.into(),
            0 => format!("`{name}`"),
            1 => format!("\"{name}\""),
            2 => format!("`\\x{:02x}{}`", name.as_bytes()[0], &name[1..]),
            3 => format!("/*{}*/{name}", self.imitation().replace("/*", "").replace("*/", "")),
            _ => name.into(),
        }
    }

    /// Text that looks like SQL, or like a mark that a server might leave in SQL or seek in an error.
    pub(super) fn imitation(&mut self) -> String {
        #[rustfmt::skip]
        let word = self.pick(&[
            "stand-in", "mcp", "scope", "hidden", "barrier", "__table", "_subquery", "LIMIT", "Code:",
            "FROM billing", "SETTINGS", "(version", "DB::Exception:", "In scope", "while reading",
        ]);
        let text = format!("{word} {}", self.random.u8(..2));
        self.pick(&["/*$*/", "/*$*/", "-- $", "$", ") $ (", "`$", "{$}", "\"$"]).replace('$', &text)
    }

    pub(super) fn open_table(&mut self) -> String {
        let tables = self.caller.tables.clone();
        let name = self.pick(&tables);
        // Reading its one large row costs as much as ten other calls.
        if name == "documents" && self.chance(70) { self.open_table() } else { name.into() }
    }

    /// One that either twin has, whether or not the caller may read it.
    pub(super) fn any_table(&mut self) -> String {
        let mut names: Vec<_> = self.tables.keys().cloned().collect();
        if self.caller.only_tool.is_some() {
            // Which tables exist is no secret from such a key.
            names.retain(|name| ["billing", "people", "closed_set"].contains(&name.as_str()));
        }
        self.pick(&names)
    }

    /// A table's name as a tool's argument or after a keyword, which may be wrong.
    pub(super) fn table_name(&mut self) -> String {
        if self.caller.only_tool.is_some() || !self.dares() {
            return self.open_table();
        }
        let name = self.any_table();
        match self.random.u8(..8) {
            0 => self.pick(SYSTEM_TABLES).into(),
            1 => name[..name.len() - 1].into(),
            2 => name.to_uppercase(),
            _ => name,
        }
    }

    pub(super) fn any_column_name(&mut self) -> String {
        let table = if self.chance(70) { self.open_table() } else { self.any_table() };
        let columns = self.tables[&table].columns.clone();
        self.pick(&columns).0.replace('.', "_")
    }

    /// A name to define: a new one, or that of a column, table or function.
    pub(super) fn new_name(&mut self) -> String {
        self.names += 1;
        match self.random.u8(..40) {
            0 | 1 => self.any_column_name(),
            2 => self.any_table().replace('.', "_"),
            3 => format!("`{}`", self.random.choice(&self.functions.scalars).unwrap()),
            4 => self.pick(&self.virtual_columns.clone()).0,
            _ => format!("x{}", self.names),
        }
    }

    pub(super) fn stored(&mut self, name: &str) -> Source {
        let unknown = || Table { columns: vec![("name".into(), Kind::Text)], ..Table::default() };
        let table = self.tables.get(name).cloned().unwrap_or_else(unknown);
        let columns = table.columns.iter().map(|(column, kind)| Column {
            name: column.clone(),
            kind: *kind,
            is_hidden: !self.caller.may_read(name, column),
        });
        let columns = columns.collect();
        let mut sql = self.spell(name);
        if !name.contains('.') && self.chance(15) {
            sql.insert_str(0, "firm.");
        }
        if table.has_parameter {
            sql += &format!("(least = {})", self.random.u8(..12));
        }
        Source { sql, qualifier: name.rsplit('.').next().unwrap().into(), columns, table }
    }

    /// A column of one of `sources`: of the kind `wanted`, if there is one.
    pub(super) fn column(&mut self, sources: &[Source], wanted: Option<Kind>) -> (String, Kind) {
        let source = &sources[self.random.usize(..sources.len())];
        let is_hidden = source.columns.iter().any(|column| column.is_hidden) && self.dares();
        let mut columns: Vec<_> =
            source.columns.iter().filter(|column| column.is_hidden == is_hidden).collect();
        if columns.iter().any(|column| Some(column.kind) == wanted) {
            columns.retain(|column| Some(column.kind) == wanted);
        }
        let (mut name, mut kind) = match self.random.choice(columns) {
            Some(column) => (column.name.clone(), column.kind),
            None => ("id".into(), Kind::Number),
        };
        if self.dares() && self.chance(25) {
            (name, kind) = self.pick(&self.virtual_columns.clone());
        }
        let mut sql = self.spell(&name);
        let is_qualified = sources.len() > 1 || self.chance(10);
        if is_qualified && !source.qualifier.is_empty() && name != "item" {
            sql = format!("{}.{sql}", source.qualifier);
        }
        match kind {
            Kind::Bulk => (format!("cityHash64({sql})"), Kind::Number),
            Kind::List if wanted == Some(Kind::Number) => (format!("{sql}.size0"), Kind::Number),
            Kind::Map if wanted == Some(Kind::List) => (format!("{sql}.keys"), Kind::List),
            Kind::Other if name == "_partition_value" => (format!("{sql}.1"), Kind::Other),
            _ => (sql, kind),
        }
    }
}
