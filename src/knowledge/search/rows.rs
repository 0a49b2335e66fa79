//! What an answer says of one table: its columns, values and metrics that match.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{
    choice::Chosen,
    ranking::{Ranking, raise, raise_terms, total},
};
use crate::knowledge::index::{IndexedColumn, Part};

/// A table's own match has no column, and its engine as its type.
#[derive(Serialize)]
pub(crate) struct Match {
    pub(crate) database: String,
    pub(crate) table: String,
    column: Option<String>,
    #[serde(rename = "type")]
    pub(crate) type_name: String,
    pub(crate) comment: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) value: Option<String>,
    /// Whether the table matched nothing itself, but joins one that did.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) for_join: bool,
    /// Where it goes in the answer: its table's place, and its own within the table.
    #[serde(skip)]
    pub(crate) place: (usize, usize),
}

#[derive(Serialize)]
pub(crate) struct MetricMatch {
    name: String,
    table: String,
    pub(crate) description: String,
    pub(crate) sql: String,
}

/// What a term counts for in a match, once an earlier match in the same table has it.
const REPEATED: f32 = 0.4;

pub(super) struct TableMatches {
    /// The best first, each with what it adds to the table's name. There is at least one.
    pub(super) matches: Vec<(Match, f32)>,
    pub(super) metrics: Vec<(MetricMatch, f32)>,
}

impl TableMatches {
    pub(super) fn of(ranking: &Ranking, chosen: &Chosen, position: usize) -> Self {
        let (table, rarities) = (chosen.table, &ranking.rarities);
        let blank = || vec![0.0; rarities.len()];
        let mut parts = BTreeMap::<Part, Vec<f32>>::new();
        if let Some((index, number)) = chosen.matched.map(|it| it.place) {
            for hit in &ranking.name_hits[index] {
                let first = hit.postings.partition_point(|it| (it.table as usize) < number);
                for posting in
                    hit.postings[first..].iter().take_while(|it| it.table as usize == number)
                {
                    let weights = parts.entry(posting.part).or_insert_with(blank);
                    raise_terms(weights, hit.terms, hit.likeness * posting.weight);
                }
            }
        }
        let own = parts.remove(&Part::Table).unwrap_or_else(blank);
        let gain = |weights: &[f32]| {
            let mut both = own.clone();
            raise(&mut both, weights);
            total(&both, rarities) - total(&own, rarities)
        };
        let row = |column: Option<&IndexedColumn>, value: Option<&str>| Match {
            database: table.name.database.clone(),
            table: table.name.name.clone(),
            column: column.map(|it| it.name.to_string()),
            type_name: column.map_or(&*table.engine, |it| &it.type_name).into(),
            comment: column.map_or(&*table.comment, |it| &it.comment).into(),
            value: value.map(Into::into),
            for_join: chosen.matched.is_none(),
            place: (position, 0),
        };
        let mut rows = Self { matches: Vec::new(), metrics: Vec::new() };
        let values = chosen.matched.map_or(&[][..], |it| &it.values);
        let mut found = Vec::new();
        let mut of_valued = BTreeMap::new();
        for (part, weights) in parts {
            match part {
                Part::Column(at) => {
                    let column = &table.columns[usize::from(at)];
                    match values.iter().any(|it| it.column == &*column.name) {
                        true => drop(of_valued.insert(&*column.name, weights)),
                        false => found.push((row(Some(column), None), weights)),
                    }
                }
                Part::Metric(at) => {
                    let metric = table.metrics[usize::from(at)].clone();
                    let (name, description, sql) = (metric.name, metric.description, metric.sql);
                    let metric =
                        MetricMatch { name, table: table.name.to_string(), description, sql };
                    rows.metrics.push((metric, total(&weights, rarities)));
                }
                Part::Table => {}
            }
        }
        for hit in values {
            let mut weights = of_valued.get(hit.column).cloned().unwrap_or_else(blank);
            raise_terms(&mut weights, hit.terms, hit.weight);
            found.push((row(table.column(hit.column), Some(hit.text)), weights));
        }
        found.sort_by(|a, b| gain(&b.1).total_cmp(&gain(&a.1)));
        let mut said = own.clone();
        for (row, weights) in found {
            let before = total(&said, rarities);
            raise(&mut said, &weights);
            let worth = (total(&said, rarities) - before).max(REPEATED * gain(&weights));
            rows.matches.extend((worth > 0.0).then_some((row, worth)));
        }
        // A column's row names its table too, so the table's own has only the comment to add.
        let of_comment =
            if table.comment.is_empty() { 0.0 } else { REPEATED * total(&own, rarities) };
        rows.matches.sort_by(|a, b| b.1.total_cmp(&a.1));
        rows.matches.extend(
            (rows.matches.is_empty() || of_comment > 0.0).then(|| (row(None, None), of_comment)),
        );
        rows.matches.iter_mut().enumerate().for_each(|(at, it)| it.0.place.1 = at);
        rows
    }
}
