//! SHOW and EXISTS for restricted callers.

use super::listings;
use crate::{
    catalogue::{TTL, lookups},
    error::{Error, Kind},
    note::Note,
    policy::{
        ScopedCatalogue,
        refusal::{Judged, Refusal, require},
        review::Action,
    },
    sql::tree::{Body, List, Listed, Name, NameFilter, Tree},
    store::Age,
};

fn closed() -> Error {
    Kind::Forbidden
        .because("That statement could show names outside your scope.")
        .hint(Note::choice("Use ", &["list_databases", "list_tables", "describe_table"], "."))
}

pub(in crate::policy) async fn restate(scoped: &ScopedCatalogue, tree: &Tree) -> Judged<Action> {
    let mut tree = Some(tree.clone())
        .filter(|it| it.is_whole() && it.settings.is_empty())
        .ok_or_else(closed)?;
    let default = &*scoped.default_database;
    let table = async |name: &mut Name| {
        let (database, table) = name.as_table(default).ok_or_else(closed)?;
        let found =
            require(&scoped.gather([(database, table)], Age::AtMost(TTL)).await?, database, table);
        *name = Name::of([database, table]);
        found
    };
    match &mut tree.body {
        Body::Exists(_, name) => match table(name).await {
            Ok(_) | Err(Refusal::NoSuchTable { .. }) => {}
            Err(refusal) => return Err(refusal),
        },
        Body::Definition(_, name) | Body::Columns(name) => {
            table(name).await?.is_wholly_open().then_some(()).ok_or_else(closed)?;
        }
        Body::List(List { of, filter, limit }) => {
            let database = match of {
                Listed::Databases => None,
                Listed::Tables { database } => Some(database.as_deref().unwrap_or(default)),
            };
            let mut names = visible_names(scoped, database, filter.as_slice()).await?;
            names.truncate(limit.unwrap_or(usize::MAX));
            return Ok(Action::List(names));
        }
        Body::Query(_) | Body::Describe(_) | Body::Unknown => return Err(closed().into()),
    }
    Ok(Action::Run(tree.print().ok_or_else(closed)?))
}

async fn visible_names(
    scoped: &ScopedCatalogue,
    database: Option<&str>,
    filters: &[NameFilter],
) -> Result<Vec<String>, Error> {
    let reader = scoped.reader_in(database.unwrap_or("system")).await?;
    let matching = lookups::names(&reader, database, filters);
    let Some(database) = database else {
        let visible = scoped.databases(Age::FRESH).await?;
        return Ok(matching
            .await?
            .into_iter()
            .filter(|name| visible.binary_search(name).is_ok())
            .collect());
    };
    scoped.check_database(database).await?;
    let names = matching.await?;
    let gathered = listings::listing_with(
        scoped,
        database,
        &names.iter().map(String::as_str).collect::<Vec<_>>(),
    )
    .await?;
    Ok(names.into_iter().filter(|name| gathered.get_listed(database, name).is_some()).collect())
}
