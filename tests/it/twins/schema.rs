//! The tables and columns that either twin has, as ClickHouse lists them.

use std::collections::BTreeMap;

use super::world::World;

/// What a value can be passed to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Number,
    Text,
    Time,
    /// An array of text.
    List,
    /// From text to text.
    Map,
    /// Megabytes of text, on which many functions would take minutes.
    Bulk,
    Other,
}

impl Kind {
    pub(super) fn of(type_name: &str) -> Self {
        let plain = type_name.replace("LowCardinality(", "").replace("Nullable(", "");
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| plain.starts_with(prefix));
        match () {
            () if starts(&["Interval"]) => Self::Other,
            () if starts(&["UInt", "Int", "Float", "Decimal", "Bool"]) => Self::Number,
            () if starts(&["String"]) => Self::Text,
            () if starts(&["Date"]) => Self::Time,
            () if starts(&["Array(String"]) => Self::List,
            () if starts(&["Map(String"]) => Self::Map,
            () => Self::Other,
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Table {
    pub(super) engine: String,
    pub(super) columns: Vec<(String, Kind)>,
    /// How many columns `*` stands for.
    pub(super) width: usize,
    pub(super) has_sampling_key: bool,
    pub(super) has_parameter: bool,
}

/// Views whose columns ClickHouse does not list, each with a table that has the same ones.
const PARAMETERISED: [(&str, &str); 2] = [("events_over", "events"), ("own_over", "own_invoices")];

/// By name, which has the database unless that is the default one.
pub(super) fn tables(world: &World) -> BTreeMap<String, Table> {
    let mut tables = BTreeMap::<String, Table>::new();
    for twin in &world.twins {
        let listed = twin.clickhouse.run(
            "SELECT if(database = 'firm', table, concat(database, '.', table)), engine, sampling_key != '', width, name, type FROM (SELECT *, countIf(default_kind = '') OVER (PARTITION BY table) AS width FROM system.columns WHERE database IN ('firm', 'archive')) AS c JOIN (SELECT name AS table, engine, sampling_key FROM system.tables WHERE database IN ('firm', 'archive')) AS t USING table ORDER BY table, position",
        );
        for line in listed.lines() {
            let fields: Vec<_> = line.split('\t').collect();
            let [table, engine, is_sampled, width, name, type_name] = fields[..] else {
                panic!("{line}")
            };
            let table = tables.entry(table.into()).or_default();
            table.engine = engine.into();
            table.has_sampling_key = is_sampled == "1";
            table.width = width.parse().unwrap();
            if table.columns.iter().any(|(known, _)| known == name) {
                continue;
            }
            let kind = if name == "body" { Kind::Bulk } else { Kind::of(type_name) };
            table.columns.push((name.into(), kind));
            if name == "place" {
                let fields = ["place.city", "place.street"];
                table.columns.extend(fields.map(|field| (field.into(), Kind::Text)));
            }
        }
    }
    for (view, like) in PARAMETERISED {
        let table = Table { engine: "View".into(), has_parameter: true, ..tables[like].clone() };
        tables.insert(view.into(), table);
    }
    tables
}
