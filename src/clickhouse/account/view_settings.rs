//! The views that give other rows under `readonly=1`, where 26.11 silently drops their SETTINGS.

use std::collections::{HashMap, HashSet};

use crate::{
    catalogue::lookups::local_databases,
    error::{Error, Kind},
    sql::{
        ValidatedQuery,
        definition::{engine_as_query, settings_of},
        params::Params,
        targets::{Target, of_view},
    },
};

/// Settings with which a view can hide rows.
const FILTERS: &[&str] = &[
    "additional_table_filters",
    "additional_result_filter",
    "filter",
    "select",
    "limit",
    "offset",
];

const CAVEAT: &str = "Under readonly=1, this version of ClickHouse ignores a view's own SETTINGS, \
    so the rows of a view that has some may be wrong. An account with readonly=2 avoids that.";

/// A database and a table.
type DatabaseAndName = (String, String);

#[derive(Default)]
pub(in crate::clickhouse) struct ViewSettings {
    /// The views that have settings, and the tables that read one which does.
    changed: HashSet<DatabaseAndName>,
    /// The same, for settings that hide rows.
    hiding: HashSet<DatabaseAndName>,
    default_database: String,
}

impl ViewSettings {
    /// Gives what [`Self::of`] takes. A profile may allow only one level of subqueries, or make an
    /// aggregate of no rows give no row, which is why `system.one` is taken too.
    pub(in crate::clickhouse) fn lookup() -> String {
        format!(
            "SELECT groupArray((database, name, toValidUTF8(as_select), toValidUTF8(if(engine = 'View', '', create_table_query)))) \
             FROM system.tables WHERE database IN ({}) AND lower(database) != 'information_schema' \
             AND has(['View', 'Merge', 'Distributed', 'Buffer', 'Alias', 'Proxy', 'SystemOne'], engine)",
            local_databases()
        )
    }

    /// From the database and name of each table that reads others, and its query or else its definition.
    pub(crate) fn of(tables: &[(String, String, String, String)], default_database: &str) -> Self {
        let mut changed = Vec::new();
        let mut hiding = Vec::new();
        let mut reads = Vec::new();
        for (database, name, query, definition) in tables {
            let of_engine = engine_as_query(definition);
            let query = of_engine.as_ref().unwrap_or(query);
            let table = (database.clone(), name.clone());
            let (_, targets) = of_view(query, database);
            reads.extend(targets.into_iter().map(|target| (table.clone(), target)));
            let settings = settings_of(query).unwrap_or_default();
            if settings.iter().any(|name| FILTERS.contains(&name.as_str())) {
                hiding.push(table.clone());
            }
            if !settings.is_empty() {
                changed.push(table);
            }
        }
        Self {
            changed: with_readers(changed, &reads),
            hiding: with_readers(hiding, &reads),
            default_database: default_database.into(),
        }
    }

    /// For the operator, if there is any such view.
    pub(crate) fn caveat(&self) -> Option<&'static str> {
        (!self.changed.is_empty()).then_some(CAVEAT)
    }

    pub(in crate::clickhouse) fn note(&self, query: &ValidatedQuery) -> Option<&'static str> {
        self.reads_any(query, &self.changed).then_some(CAVEAT)
    }

    pub(super) fn hides_rows_from(&self, query: &ValidatedQuery) -> bool {
        self.reads_any(query, &self.hiding)
    }

    pub(in crate::clickhouse) fn refusal() -> Error {
        Kind::Unavailable
            .because("This reads a view that hides rows by its own SETTINGS, which this version of ClickHouse ignores under readonly=1.")
            .hint("The server's operator can use an account with readonly=2, or move the view's filter into its WHERE.")
    }

    fn reads_any(&self, query: &ValidatedQuery, views: &HashSet<DatabaseAndName>) -> bool {
        let is_view = |target: &Target| {
            let may_be = target.test();
            views.iter().any(|(database, name)| may_be(database, name))
        };
        let statement = query.statement().parsed();
        !views.is_empty()
            && statement.targets(&Params::new(), &self.default_database).iter().any(is_view)
    }
}

/// `pending`, and the tables that read them, however indirectly.
fn with_readers(
    mut pending: Vec<DatabaseAndName>,
    reads: &[(DatabaseAndName, Target)],
) -> HashSet<DatabaseAndName> {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    let mut by_pattern = Vec::new();
    for (reader, target) in reads {
        match target.name() {
            Some((database, name)) => {
                by_name.entry((database.into(), name.into())).or_default().push(reader)
            }
            None => by_pattern.push((reader, target.test())),
        }
    }
    let mut found = HashSet::new();
    while let Some(table) = pending.pop() {
        if !found.contains(&table) {
            let matching = by_pattern.iter().filter(|(_, may_be)| may_be(&table.0, &table.1));
            pending.extend(matching.map(|(reader, _)| (*reader).clone()));
            pending.extend(by_name.remove(&table).into_iter().flatten().cloned());
            found.insert(table);
        }
    }
    found
}
