//! The views that give other rows under `readonly=1`, where 26.11 silently drops their SETTINGS.

use std::collections::{HashMap, HashSet};

use crate::{
    error::{Error, Kind},
    sql::{
        ValidatedQuery,
        tokens::Tokens,
        tree::{self, Reference},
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
type Table = (String, String);

#[derive(Default)]
pub(super) struct ViewSettings {
    /// The views that have settings, or that read one which does.
    changed: HashSet<Table>,
    /// The same, for settings that hide rows.
    hiding: HashSet<Table>,
    default_database: String,
}

impl ViewSettings {
    /// Gives what [`Self::of`] takes. ClickHouse stores a view's tables with their databases. The
    /// blank row is there since a profile may make an aggregate of no rows give no row.
    pub(super) const LOOKUP: &str = "SELECT groupArray((database, name, toValidUTF8(as_select))) \
        FROM (SELECT database, name, as_select FROM system.tables \
        WHERE engine = 'View' AND lower(database) != 'information_schema' UNION ALL SELECT '', '', '')";

    /// From each view's database, name and query.
    pub(super) fn of(views: &[(String, String, String)], default_database: &str) -> Self {
        let (mut changed, mut hiding) = (Vec::new(), Vec::new());
        let mut readers = HashMap::<Table, Vec<Table>>::new();
        for (database, name, sql) in views {
            let Ok(tokens) = Tokens::new(sql) else { continue };
            let view = (database.clone(), name.clone());
            for name in tokens.dotted_names().filter(|name| name.len() == 3) {
                let read = (tokens.value(name.start).into(), tokens.value(name.end - 1).into());
                readers.entry(read).or_default().push(view.clone());
            }
            let Some(first) = (0..tokens.len()).find(|at| tokens.text(*at) == "SETTINGS") else {
                continue;
            };
            let is_filter = |at| FILTERS.contains(&&*tokens.value(at)) && tokens.is(at + 1, "=");
            if (first..tokens.len()).any(is_filter) {
                hiding.push(view.clone());
            }
            changed.push(view);
        }
        Self {
            changed: with_readers(changed, &readers),
            hiding: with_readers(hiding, &readers),
            default_database: default_database.into(),
        }
    }

    /// For the operator, if there is any such view.
    pub(super) fn caveat(&self) -> Option<&'static str> {
        (!self.changed.is_empty()).then_some(CAVEAT)
    }

    pub(super) fn note(&self, query: &ValidatedQuery) -> Option<&'static str> {
        self.reads_any(query, &self.changed).then_some(CAVEAT)
    }

    pub(super) fn hides_rows_from(&self, query: &ValidatedQuery) -> bool {
        self.reads_any(query, &self.hiding)
    }

    pub(super) fn refusal() -> Error {
        Kind::Unavailable
            .because("This reads a view that hides rows by its own SETTINGS, which this version of ClickHouse ignores under readonly=1.")
            .hint("The server's operator can use an account with readonly=2, or move the view's filter into its WHERE.")
    }

    fn reads_any(&self, query: &ValidatedQuery, views: &HashSet<Table>) -> bool {
        let is_view = |reference: &Reference| match reference {
            Reference::Table(name) | Reference::Set(name) | Reference::Function { name, .. } => {
                name.as_table(&self.default_database).is_some_and(|(database, table)| {
                    views.contains(&(database.into(), table.into()))
                })
            }
            Reference::Dictionary(_) => false,
        };
        !views.is_empty() && tree::parse(query.sql()).references().iter().any(is_view)
    }
}

/// `pending`, and the views that read them, however indirectly.
fn with_readers(mut pending: Vec<Table>, readers: &HashMap<Table, Vec<Table>>) -> HashSet<Table> {
    let mut found = HashSet::new();
    while let Some(view) = pending.pop() {
        if !found.contains(&view) {
            pending.extend(readers.get(&view).into_iter().flatten().cloned());
            found.insert(view);
        }
    }
    found
}
