//! The tables that a statement names.

use std::{collections::HashSet, time::Duration};

use crate::{
    call::Call,
    error::{Kind, Result},
    policy::VisibleTable,
    sql::{
        Request, is_allowed_table_function,
        tree::{Body, Relation, Source, Tree},
    },
};

/// How long advice is worth waiting for.
pub(super) const PATIENCE: Duration = Duration::from_secs(2);
/// A query may name thousands of tables; advice covers the first so many.
pub(super) const MAX_TABLES: usize = 64;

/// The database and name of the table or view that `source` reads, if it reads one.
pub(super) fn table_of<'a>(
    source: &'a Source,
    default_database: &'a str,
) -> Option<(&'a str, &'a str)> {
    match &source.relation {
        Relation::Function { name, .. } if name.single().is_some_and(is_allowed_table_function) => {
            None
        }
        Relation::Table(name) | Relation::Function { name, .. } => name.as_table(default_database),
        Relation::Cte(_) | Relation::Subquery(_) | Relation::View(_) => None,
    }
}

/// The database and name of each table or view that a statement reads or describes, each once.
pub(super) struct Mentions(Vec<(String, String)>);

impl Mentions {
    pub(super) fn of(tree: &Tree, default_database: &str) -> Self {
        let mut names = Vec::new();
        let mut seen = HashSet::new();
        let mut add = |source: &Source| {
            if let Some((database, table)) = table_of(source, default_database) {
                let name = (database.to_owned(), table.to_owned());
                if names.len() < MAX_TABLES && seen.insert(name.clone()) {
                    names.push(name);
                }
            }
        };
        if let Body::Describe(source) = &tree.body {
            add(source);
        }
        tree.for_each_select(|select| select.sources().for_each(&mut add));
        Self(names)
    }

    pub(super) fn names(&self) -> Vec<(&str, &str)> {
        self.0.iter().map(|(database, name)| (database.as_str(), name.as_str())).collect()
    }
}

/// Waits for the catalogue for half of the call's time that is left. What it alone can tell costs
/// no scan, and is worth more than a quick answer.
pub(super) async fn patiently<T>(
    call: &Call,
    look_up: impl Future<Output = Result<T>>,
) -> Result<T> {
    let answer = tokio::time::timeout(call.time_to_spare(Duration::MAX), look_up).await;
    answer.unwrap_or_else(|_| Err(Kind::Timeout.because("The catalogue did not answer in time.")))
}

/// Those of `names` that the caller can see.
pub(super) async fn known(call: &Call, names: &[(&str, &str)]) -> Result<Vec<VisibleTable>> {
    patiently(call, call.catalogue().known(names)).await
}

/// The statement's tables that the caller can see, each once.
pub(crate) async fn all_tables(call: &Call, request: &Request) -> Result<Vec<VisibleTable>> {
    known(call, &Mentions::of(request.tree(), call.default_database()).names()).await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::tree::parse;

    #[test]
    fn a_cte_or_a_table_function_is_no_table() {
        let sql = "WITH c AS (SELECT * FROM a) SELECT * FROM c, numbers(1), other.v(n = 1), a WHERE x IN (SELECT x FROM b)";
        let mentions = Mentions::of(&parse(sql), "shop");
        assert_eq!(mentions.names(), [("shop", "a"), ("other", "v"), ("shop", "b")]);
        assert_eq!(Mentions::of(&parse("DESCRIBE a"), "shop").names(), [("shop", "a")]);
    }
}
