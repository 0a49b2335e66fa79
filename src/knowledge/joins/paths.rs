//! The ways to look one table up from another, with no row repeated.

use std::{collections::HashSet, time::Duration};

use tokio::time::Instant;

use super::{Finder, Join, JoinKind, Link};
use crate::{
    call::Call,
    error::Result,
    knowledge::{TableName, atlas::Atlas, index::IndexedTable, learning::Learner},
    policy::VisibleTable,
};

const PATIENCE: Duration = Duration::from_secs(15);

pub(crate) struct Paths {
    pub(crate) found: Vec<Vec<Join>>,
    /// Whether every join that could make another path has been measured.
    pub(crate) is_complete: bool,
}

/// Each path of one or two joins from `table` to a table called `target`, which is `name` or
/// `database.name`.
pub(crate) async fn paths(call: &Call, table: &VisibleTable, target: &str) -> Result<Paths> {
    let (atlas, learner) = (&Atlas::around(call, table.database()).await?, &Learner::of(call));
    let is_target = |it: &TableName| it.name == target || it.to_string() == target;
    let targets = Vec::from_iter(atlas.tables().filter(|it| is_target(&it.name)));
    let Some(start) = atlas.table(&table.full_name()).filter(|_| !targets.is_empty()) else {
        return Ok(Paths { found: Vec::new(), is_complete: true });
    };
    let finder = Finder { atlas, learner, deadline: Instant::now() + call.time_to_spare(PATIENCE) };
    let mut is_complete = true;
    let mut others = finder.context(start);
    others.extend(&targets);
    let mut look_ups = async |from: &IndexedTable, is_wanted: &dyn Fn(&TableName) -> bool| {
        // A one-to-one join may be known only from its other side.
        let mut tables = vec![from];
        tables.extend(targets.iter().filter(|it| it.name != from.name));
        let is_link = |it: &Link| {
            it.from == from.name && is_wanted(&it.to) || it.to == from.name && is_target(&it.from)
        };
        let found = finder.find(&tables, &[&others[..], &[from]].concat(), is_link).await;
        is_complete &= !found.is_partial;
        Vec::from_iter(found.joins.into_iter().filter_map(|it| Hop::new(it, &from.name)))
    };

    let mut paths = Vec::new();
    for first in look_ups(start, &|_| true).await {
        if is_target(&first.join.to) {
            paths.push(vec![first]);
        } else if let Some(middle) = atlas.table(&first.join.to).filter(|it| it.name != start.name)
        {
            let mut seconds = look_ups(middle, &is_target).await;
            // The way back along the same join leads to the row that it started from.
            seconds.retain(|it| !it.join.is_same_as(&first.join));
            paths.extend(seconds.into_iter().map(|second| vec![first.clone(), second]));
        }
    }
    // A small table's keys may be one-to-one by chance.
    let is_forward = |path: &Vec<Hop>| path.iter().all(|it| !it.is_backward);
    if paths.iter().any(is_forward) {
        paths.retain(is_forward);
    }
    let mut found = Vec::from_iter(
        paths.into_iter().map(|path| Vec::from_iter(path.into_iter().map(|it| it.join))),
    );
    found.sort_by_key(Vec::len);
    // Copies of one middle table, such as its dictionary, make the same path.
    let columns = |path: &[Join]| {
        let own = path.iter().flat_map(|it| &it.on).map(|it| it.0.clone());
        (Vec::from_iter(own), path.last().map(|it| it.to.clone()))
    };
    let mut routes = HashSet::new();
    found.retain(|path| routes.insert(columns(path)));
    let mut seen = Vec::new();
    found.retain(|path| {
        let Some(link) = as_one_link(path) else { return true };
        let is_new = !seen.contains(&link);
        seen.push(link);
        is_new
    });
    Ok(Paths { found, is_complete })
}

#[derive(Clone)]
struct Hop {
    join: Join,
    /// Whether it goes against the direction in which the key refers.
    is_backward: bool,
}

impl Hop {
    /// `None` unless `join` is known to give a row of `start` at most one match.
    fn new(join: Join, start: &TableName) -> Option<Self> {
        if join.from == *start {
            return join.is_look_up.then_some(Self { join, is_backward: false });
        }
        let is_backward = join.kind == JoinKind::OneToOne;
        // The share that was measured is of the other table's rows.
        let join = Join { matched: None, ..join.reversed() };
        join.is_to_one().then_some(Self { join, is_backward })
    }
}

/// The one join that a path comes to, if its middle table only passes the key on.
fn as_one_link(path: &[Join]) -> Option<Link> {
    let (first, last) = (path.first()?, path.last()?);
    let source = |column: &String| match path.len() {
        1 => Some(column.clone()),
        _ => first.on.iter().find(|it| it.1 == *column).map(|it| it.0.clone()),
    };
    let mut on: Vec<_> = last
        .on
        .iter()
        .map(|(own, other)| Some((source(own)?, other.clone())))
        .collect::<Option<_>>()?;
    on.sort_unstable();
    Some(Link { from: first.from.clone(), to: last.to.clone(), on })
}
