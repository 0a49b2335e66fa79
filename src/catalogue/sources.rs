//! Which other tables a view, dictionary or proxy engine reads, going by its definition.

use regex_lite::Regex;

use super::{Table, engines};
use crate::sql::{
    definition::{Argument, Dictionary, Engine, ViewQuery},
    is_generator,
    tree::{Name, Reference},
};

#[derive(Default)]
pub(super) struct Dependencies {
    pub(super) tables: Vec<Dependency>,
    /// The functions that a view calls, any of which may be a user's own.
    pub(super) functions: Vec<String>,
}

pub(super) enum Dependency {
    Named {
        /// `None` for a bare name, which may be looked up in the reader's database.
        database: Option<String>,
        name: String,
        /// False on the right of an IN, where the name may be a column's or an alias.
        must_exist: bool,
    },
    Matching {
        database: String,
        pattern: Regex,
    },
}

impl Dependency {
    fn table(database: Option<impl Into<String>>, name: impl Into<String>) -> Self {
        Self::Named { database: database.map(Into::into), name: name.into(), must_exist: true }
    }
}

/// Where a Distributed table's rows are.
pub(crate) struct Shard {
    pub(crate) cluster: String,
    /// `None` where each shard uses a default database of its own.
    pub(crate) database: Option<String>,
    pub(crate) name: String,
}

impl Shard {
    pub(super) fn of(distributed: &Engine) -> Option<Self> {
        Some(Self {
            cluster: distributed.value(0).unwrap_or_default().into(),
            database: distributed.value(1).filter(|name| !name.is_empty()).map(Into::into),
            name: distributed.value(2)?.into(),
        })
    }
}

/// `None` if the sources cannot be told.
pub(super) fn find(table: &Table) -> Option<Dependencies> {
    if engines::has_own_rows(&table.engine) {
        return Some(Dependencies::default());
    }
    let definition = table.parsed()?;
    let tables = match (table.engine.as_str(), &definition.dictionary) {
        ("View" | "MaterializedView", _) => {
            // What a materialized view writes to is listed first.
            let mut found = Dependencies::default();
            if let Some(proxy) = inner_proxy(table) {
                found.tables.push(of_proxy(&table.database, proxy)?);
            }
            let to = definition.to.iter();
            found.tables.extend(to.map(|(database, name)| Dependency::table(Some(database), name)));
            add_reads(definition.query.as_ref()?, &mut found)?;
            return Some(found);
        }
        ("Dictionary", Some(dictionary)) => of_dictionary(&table.database, dictionary)?,
        (engine, _) => {
            let proxy = definition.engine.as_ref().filter(|proxy| proxy.name == engine)?;
            vec![of_proxy(&table.database, proxy)?]
        }
    };
    Some(Dependencies { tables, functions: Vec::new() })
}

fn of_proxy(database: &str, engine: &Engine) -> Option<Dependency> {
    let pair =
        |index| engine.value(index).filter(|name| !name.is_empty()).zip(engine.value(index + 1));
    let table = |index| pair(index).map(|(database, name)| Dependency::table(Some(database), name));
    match (engine.name.as_str(), engine.arguments.as_slice()) {
        ("Distributed", _) => table(1),
        ("Alias" | "Dictionary", [only]) => {
            let (Argument::Name(name) | Argument::Literal(name) | Argument::Expression(name)) =
                only;
            let (database, name) = name.split_once('.').unwrap_or((database, name));
            Some(Dependency::table(Some(database), name))
        }
        ("Buffer" | "Alias", _) => table(0),
        ("Merge", _) => {
            let (database, pattern) = pair(0)?;
            // Beyond ASCII, this crate's patterns do not mean quite what ClickHouse's do.
            let is_plain = !pattern.contains("(?") && !pattern.contains("\\p");
            Some(Dependency::Matching {
                database: database.into(),
                pattern: Regex::new(pattern).ok().filter(|_| is_plain)?,
            })
        }
        _ => None,
    }
}

/// The engine of a materialized view that keeps its rows in another table, as a Buffer does.
fn inner_proxy(view: &Table) -> Option<&Engine> {
    view.inner_engine().filter(|engine| !engines::has_own_rows(&engine.name))
}

/// The database and name after a materialized view's TO, or in its own engine's arguments.
pub(super) fn target(view: &Table) -> Option<(String, String)> {
    let Some(proxy) = inner_proxy(view) else { return view.parsed()?.to.clone() };
    match of_proxy(&view.database, proxy)? {
        Dependency::Named { database, name, .. } => Some((database?, name)),
        Dependency::Matching { .. } => None,
    }
}

/// `None` if the query may read more than can be told.
fn add_reads(query: &ViewQuery, found: &mut Dependencies) -> Option<()> {
    let reads = query.reads()?;
    let named = |Name(mut parts), must_exist| {
        let name = parts.pop()?;
        let database = parts.pop();
        parts.is_empty().then_some(Dependency::Named { database, name, must_exist })
    };
    for reference in reads.references {
        match reference {
            Reference::Function { name, .. } if name.single().is_some_and(is_generator) => {}
            Reference::Table(name) | Reference::Function { name, .. } => {
                found.tables.push(named(name, true)?);
            }
            Reference::Dictionary(name) => found.tables.push(named(name?, true)?),
            Reference::Set(name) => found.tables.extend(named(name, false)),
        }
    }
    found.functions = reads.functions;
    Some(())
}

fn of_dictionary(database: &str, dictionary: &Dictionary) -> Option<Vec<Dependency>> {
    let Dictionary { query, filter, collection, .. } = dictionary;
    // The source runs an attribute's EXPRESSION, which may read any table or mask a value.
    if dictionary.has_expression {
        return None;
    } else if matches!(dictionary.source.as_str(), "FILE" | "NULL") {
        return Some(Vec::new());
    } else if !dictionary.reads_clickhouse()
        || [query, filter, collection].into_iter().any(Option::is_some)
    {
        return None;
    }
    let database = dictionary.database.as_deref().unwrap_or(database);
    Some(vec![Dependency::table(Some(database), dictionary.table.as_deref()?)])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sources of a table in the database `d`.
    fn sources(engine: &str, definition: &str) -> Option<Vec<String>> {
        let found = find(&Table::of_engine("d", "x".into(), engine, definition.into()))?;
        let shown = |source| match source {
            Dependency::Named { database, name, .. } => {
                format!("{}.{name}", database.unwrap_or_default())
            }
            Dependency::Matching { database, pattern } => format!("{database} ~ {pattern}"),
        };
        Some(found.tables.into_iter().map(shown).collect())
    }

    #[test]
    fn each_kind_of_reader_names_its_sources() {
        for (engine, definition, expected) in [
            (
                "Distributed",
                "CREATE TABLE d.x (`a` UInt8) ENGINE = Distributed('c', 'e', 't', a)",
                &["e.t"][..],
            ),
            ("Merge", "CREATE TABLE d.x (`a` UInt8) ENGINE = Merge('e', '^t')", &["e ~ ^t"]),
            ("Dictionary", "CREATE TABLE d.x (`a` UInt8) ENGINE = Dictionary(e.t)", &["e.t"]),
            (
                "Dictionary",
                "CREATE DICTIONARY d.x (`a` UInt8) SOURCE(CLICKHOUSE(TABLE 't'))",
                &["d.t"],
            ),
            (
                "MaterializedView",
                "CREATE MATERIALIZED VIEW d.x TO e.t (`a` UInt8) AS SELECT a FROM d.s",
                &["e.t", "d.s"],
            ),
            (
                "MaterializedView",
                "CREATE MATERIALIZED VIEW d.x (`a` UInt8) ENGINE = Buffer('e', 't', 1) AS SELECT a FROM d.s",
                &["e.t", "d.s"],
            ),
        ] {
            assert_eq!(sources(engine, definition).expect(definition), expected);
        }
    }

    #[test]
    fn what_is_not_understood_has_no_known_sources() {
        for (engine, definition) in [
            ("View", ""),
            ("View", "CREATE VIEW d.x AS SELECT a FROM d.t NEW CLAUSE"),
            ("Distributed", "CREATE TABLE d.x (`a` UInt8) ENGINE = Distributed('c', '', 't')"),
            ("Merge", "CREATE TABLE d.x (`a` UInt8) ENGINE = Merge(REGEXP('e'), 't')"),
            ("Merge", "CREATE TABLE d.x (`a` UInt8) AS merge('e', 't')"),
            (
                "Dictionary",
                "CREATE DICTIONARY d.x (`a` UInt8) SOURCE(CLICKHOUSE(TABLE 't' WHERE 'a'))",
            ),
            ("Dictionary", "CREATE DICTIONARY d.x (`a` UInt8) SOURCE(MYSQL(TABLE 't'))"),
            (
                "MaterializedView",
                "CREATE MATERIALIZED VIEW d.x (`a` UInt8) ENGINE = URL('u') AS SELECT 1",
            ),
        ] {
            assert_eq!(sources(engine, definition), None, "{definition}");
        }
    }
}
