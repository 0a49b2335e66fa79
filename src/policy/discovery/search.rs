//! Searching the tables and columns that a caller can see.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use super::schema;
use crate::{
    catalogue::{DatabaseIndex, IndexedColumn, TTL, gather::AT_ONCE, is_system_database},
    error::{Error, Result},
    fuzzy,
    policy::{
        ScopedCatalogue, TableSchema, VisibleTable,
        names::{NameSet, blank_out},
        visibility::visible::VisibleCatalogue,
    },
    store::Age,
};

/// A table goes ahead of a column that matches equally well.
const TABLE_WEIGHT: f32 = 1.05;

/// A table's own match has no column, and its engine as its type.
#[derive(Serialize)]
pub(crate) struct Match {
    database: String,
    table: String,
    column: Option<String>,
    #[serde(rename = "type")]
    pub(crate) type_name: String,
    pub(crate) comment: String,
}

pub(crate) struct Found {
    /// The best first.
    pub(crate) matches: Vec<Match>,
    pub(crate) total: usize,
    /// The databases that were not searched, as they are on other servers or cannot be read.
    pub(crate) skipped: Vec<String>,
}

/// In `database`, or in all but the system databases.
pub(crate) async fn search(
    scoped: &ScopedCatalogue,
    words: &str,
    database: Option<&str>,
    limit: usize,
) -> Result<Found> {
    let (mut databases, mut skipped) = match database {
        Some(name) => {
            scoped.check_database(name).await.map(|()| (vec![name.to_owned()], Vec::new()))?
        }
        None => scoped.reachable(Age::FRESH).await?,
    };
    databases.retain(|name| database.is_some() || !is_system_database(name));
    let mut indexes = BTreeMap::new();
    for (name, index) in databases.iter().zip(scoped.catalogue.indexes(databases.clone()).await?) {
        match index {
            Ok(index) => {
                indexes.insert(name.clone(), index);
            }
            Err(error) if database.is_some() => return Err(error),
            Err(_) => skipped.push(name.clone()),
        }
    }
    // Building an index renews its listing, so that is never the older of the two.
    let gathered = scoped
        .gather_whole(indexes.keys().cloned().collect(), scoped.age_for_scope(Age::Any))
        .await?;
    skipped.extend(indexes.keys().filter(|name| gathered.tables.failure(name).is_some()).cloned());
    let words = words.to_owned();
    let is_named = database.is_some();
    let comments = comments(scoped, &indexes, &gathered).await?;
    let ranking = tokio::task::spawn_blocking(move || {
        rank(&indexes, &gathered, &comments, &words, is_named, limit)
    });
    let (matches, total) = ranking.await.map_err(|_| Error::internal())?;
    Ok(Found { matches, total, skipped })
}

async fn comments(
    scoped: &ScopedCatalogue,
    indexes: &Indexes,
    gathered: &Arc<VisibleCatalogue>,
) -> Result<Comments> {
    let mut comments = Comments::default();
    if !scoped.rules.is_restricted() {
        return Ok(comments);
    }
    comments.hidden_tables = scoped.hidden_tables().await?;
    let mut loads = Vec::new();
    for (database, index) in indexes {
        for indexed in &index.tables {
            let table = gathered.get(database, &indexed.name);
            let Some(table) = table.filter(VisibleTable::has_hidden_columns) else { continue };
            if !table.table.comment.is_empty()
                || indexed.columns.iter().any(|column| !column.comment.is_empty())
            {
                let name = (database.clone(), indexed.name.clone());
                loads.push(async move {
                    schema::schema(scoped, &table, Age::AtMost(TTL)).await.map(|it| (name, it))
                });
            }
        }
    }
    comments.limited = stream::iter(loads).buffer_unordered(AT_ONCE).try_collect().await?;
    Ok(comments)
}

type Indexes = BTreeMap<String, Arc<DatabaseIndex>>;

/// Knows the names that must be kept out of comments.
#[derive(Default)]
struct Comments {
    hidden_tables: Arc<NameSet>,
    /// By database and name, the tables that have both hidden columns and comments.
    limited: HashMap<(String, String), TableSchema>,
}

impl Comments {
    /// The comment of `column`, or else of the table itself, as the caller may see it.
    fn of<'a>(&self, table: &'a VisibleTable, column: Option<&'a IndexedColumn>) -> Cow<'a, str> {
        let comment = column.map_or(&*table.table.comment, |column| &column.comment);
        if comment.is_empty() {
            return comment.into();
        }
        match self.limited.get(&(table.database().into(), table.name().into())) {
            Some(schema) => schema.redact(comment),
            None => blank_out(comment, &[&self.hidden_tables], |_| false),
        }
    }
}

/// The best `limit` matches, and how many there were in all.
fn rank(
    indexes: &Indexes,
    catalogue: &Arc<VisibleCatalogue>,
    comments: &Comments,
    words: &str,
    with_inner: bool,
    limit: usize,
) -> (Vec<Match>, usize) {
    let mut scored = Vec::new();
    for (database, index) in indexes {
        let search = index.vocabulary.search(words);
        for indexed in &index.tables {
            let table = catalogue.get(database, &indexed.name);
            let Some(table) = table.filter(|table| with_inner || !table.is_internal()) else {
                continue;
            };
            let rule = catalogue.rules.columns_of(database, &indexed.name);
            let columns = indexed
                .columns
                .iter()
                .map(|column| (search.score(&column.label, Some(&indexed.label)), Some(column)));
            let all = columns.chain([(search.score(&indexed.label, None) * TABLE_WEIGHT, None)]);
            let matching = all.filter(|(score, column)| {
                *score > 0.0 && column.is_none_or(|column| rule.allows(&column.name))
            });
            // A hidden name in a comment must not make a match, which would tell how it is spelt.
            let without_hidden =
                |score, column: Option<&IndexedColumn>| match (comments.of(&table, column), column)
                {
                    (Cow::Borrowed(_), _) => score,
                    (shown, Some(it)) => fuzzy::score(words, &it.name, &shown, Some(table.name())),
                    (shown, None) => fuzzy::score(words, table.name(), &shown, None) * TABLE_WEIGHT,
                };
            let matching = matching
                .map(|(score, column)| (without_hidden(score, column), table.clone(), column));
            scored.extend(matching.filter(|(score, ..)| *score > 0.0));
        }
    }
    drop_shard_matches(&mut scored, words);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let total = scored.len();
    let best = scored.into_iter().take(limit).map(|(_, table, column)| Match {
        database: table.database().into(),
        table: table.name().into(),
        column: column.map(|column| column.name.to_string()),
        type_name: column.map_or(table.engine(), |column| &column.type_name).into(),
        comment: comments.of(&table, column).into(),
    });
    (best.collect(), total)
}

/// Drops each match in a shard table that its Distributed table has too, unless it was asked for by name.
fn drop_shard_matches(scored: &mut Vec<(f32, VisibleTable, Option<&IndexedColumn>)>, words: &str) {
    let mut repeated = HashSet::new();
    for (_, table, column) in scored.iter() {
        let shard =
            table.table.shard_name().filter(|(database, name)| match *name == table.name() {
                true => *database != table.database(),
                false => !name.eq_ignore_ascii_case(words.trim()),
            });
        repeated.extend(shard.map(|(database, name)| (database, name, column.map(|it| &*it.name))));
    }
    let is_repeated = |(_, table, column): &(f32, VisibleTable, Option<&IndexedColumn>)| {
        !repeated.is_empty()
            && repeated.contains(&(table.database(), table.name(), column.map(|it| &*it.name)))
    };
    let mut kept = scored.iter().map(|it| !is_repeated(it)).collect::<Vec<_>>().into_iter();
    scored.retain(|_| kept.next().unwrap_or(true));
}
