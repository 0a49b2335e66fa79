//! What is known around one table, for its description and for advice on its queries.

use std::{collections::HashMap, time::Duration};

use tokio::time::{Instant, timeout_at};

use super::{
    atlas::Atlas,
    joins::{Finder, Join},
    learning::{Depth, Learner, Topic},
    values::{ColumnValues, MAX_VALUE_AGE},
};
use crate::{
    call::Call,
    error::Result,
    policy::{TableSchema, VisibleTable, discovery},
};

/// A column with no more values has them listed.
const MOST_LISTED: usize = 25;
/// A text is sought in so many of the tables that one joins.
const MOST_LOOKED_UP: usize = 8;

/// The values of a column that has few.
pub(crate) struct Listed {
    pub(crate) texts: Vec<String>,
    /// Whether the column has no others.
    pub(crate) is_complete: bool,
}

#[derive(Default)]
pub(crate) struct Neighbourhood {
    /// Each starts at the table.
    pub(crate) joins: Vec<Join>,
    /// By column.
    pub(crate) values: HashMap<String, Listed>,
    /// Whether some of either are still being learnt.
    pub(crate) is_partial: bool,
}

/// Waits up to `patience` for what is not yet known.
pub(crate) async fn neighbourhood(
    call: &Call,
    schema: &TableSchema,
    patience: Duration,
) -> Result<Neighbourhood> {
    let deadline = Instant::now() + call.time_to_spare(patience);
    let (name, learner) = (schema.table.full_name(), &Learner::of(call));
    let mut found = Neighbourhood::default();
    if schema.table.is_internal() {
        return Ok(found);
    }
    // The rest of a description is as it is now, and a small table costs little to read again.
    let is_small = learner.state().facts(&name).is_some_and(|it| it.0.is_small());
    let is_small = is_small && !call.catalogue().hides_size_of(&schema.table);
    let max_age = if is_small { Duration::ZERO } else { MAX_VALUE_AGE };
    let topic = Topic::Table(name.clone(), Depth::Values);
    learner.learn(vec![topic.clone()], max_age, deadline).await;
    found.is_partial = learner.is_on() && !learner.state().has_tried(&topic);
    let facts = learner.state().fresh_facts(&name).cloned();
    for column in &schema.columns {
        let given = schema.declared_values(&column.name).or_else(|| column.kind().members());
        let learnt = || {
            let facts = facts.as_ref()?;
            let ColumnValues { texts, is_complete, .. } = facts.values.of(&column.name)?;
            // Numbers that never repeat are keys or amounts, and not choices.
            let is_choice = facts
                .key(&column.name)
                .is_none_or(|it| !it.is_integer || 2 * it.distinct <= it.present);
            let texts = (is_choice && texts.len() <= MOST_LISTED)
                .then(|| texts.iter().map(|it| it.to_string()))?;
            Some(Listed { texts: texts.collect(), is_complete: *is_complete })
        };
        let listed = given.map(|texts| Listed { texts, is_complete: true }).or_else(learnt);
        found.values.extend(
            listed.filter(|it| it.texts.len() <= MOST_LISTED).map(|it| (column.name.clone(), it)),
        );
    }
    facts.iter().for_each(|it| call.audit_reuse(&it.origin));

    // Listing a remote database may be slow, or billed.
    if schema.declared_joins().is_empty()
        && !discovery::is_listed_here(&call.catalogue(), &schema.table).await?
    {
        return Ok(found);
    }
    let Ok(atlas) = timeout_at(deadline, Atlas::around(call, &name.database)).await else {
        return Ok(Neighbourhood { is_partial: true, ..found });
    };
    let atlas = &atlas?;
    let Some(table) = atlas.table(&name) else { return Ok(found) };
    let around = Finder { atlas, learner, deadline }.around(table).await;
    found.is_partial |= around.is_partial;
    let outward = |it: Join| if it.from == name { it } else { it.reversed() };
    found.joins = around.joins.into_iter().map(outward).collect();
    Ok(found)
}

/// A stored text that has all the words of one that was sought in another column.
pub(crate) struct Elsewhere {
    pub(crate) column: String,
    pub(crate) value: String,
    /// To the table that has it, unless that is the one in which it was sought.
    pub(crate) join: Option<Join>,
}

/// Looks for `text`, which `column` lacks, in the table's other columns and in the tables that it
/// looks up. It waits up to `patience` for what is not yet known.
pub(crate) async fn elsewhere(
    call: &Call,
    table: &VisibleTable,
    (column, text): (&str, &str),
    patience: Duration,
) -> Option<Elsewhere> {
    let deadline = Instant::now() + call.time_to_spare(patience);
    let learner = &Learner::of(call);
    if table.is_internal() || !discovery::is_listed_here(&call.catalogue(), table).await.ok()? {
        return None;
    }
    let atlas = &timeout_at(deadline, Atlas::around(call, table.database())).await.ok()?.ok()?;
    let own = atlas.table(&table.full_name())?;
    let finder = Finder { atlas, learner, deadline };
    let mut joins = finder.find(&[own], &finder.context(own), |_| true).await.joins;
    joins.retain(|it| it.is_to_one() && it.to != own.name);
    // What a code stands for is likeliest to be in the table that the code looks up.
    joins.sort_by_key(|it| it.on.iter().all(|(own, _)| own != column));
    let joined = joins.into_iter().filter_map(|it| Some((atlas.table(&it.to)?, Some(it))));
    let places = Vec::from_iter(joined.take(MOST_LOOKED_UP).chain([(own, None)]));
    let topics = places.iter().map(|it| Topic::Table(it.0.name.clone(), Depth::Values));
    learner.learn(topics.collect(), MAX_VALUE_AGE, deadline).await;

    let state = learner.state();
    places.into_iter().find_map(|(table, join)| {
        let facts = state.fresh_facts(&table.name);
        let all = [&table.values].into_iter().chain(facts.map(|it| &it.values));
        let is_other =
            |name: &str| table.column(name).is_some() && (join.is_some() || name != column);
        let (column, value) =
            all.flat_map(|it| it.with_words_of(text)).find(|it| is_other(it.0))?;
        facts.iter().for_each(|it| call.audit_reuse(&it.origin));
        Some(Elsewhere { column: column.into(), value: value.into(), join })
    })
}
