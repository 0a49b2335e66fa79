//! How tables join. ClickHouse has no foreign keys, so candidates come from [`names`], [`views`],
//! [`contents`] and the config file, and a measure of each decides.

mod composite;
mod contents;
mod labels;
mod names;
mod paths;
mod verdict;
mod views;

use std::time::Duration;

use serde::{Serialize, Serializer};
use tokio::time::Instant;

pub(crate) use self::paths::{Paths, paths};
use super::{
    TableName,
    atlas::Atlas,
    index::IndexedTable,
    learning::{Depth, Learner, Topic},
};
use crate::{
    call::Call,
    policy::{TableSchema, VisibleTable},
    sql::types::{Class, Type},
    store::HeapBytes,
};

/// How old a measure may be before it is taken again.
const MAX_AGE: Duration = Duration::from_secs(600);
/// Bounds the work on a table with very many columns that look like keys.
const MAX_CANDIDATES: usize = 60;
/// In a database with no more tables, each is sampled for joins that only values suggest. In a
/// larger one, only those are compared that have been sampled already.
const FEW_TABLES: usize = 30;
const MAX_CONTEXT: usize = 120;
/// Of the tables that the definitions link to one, those that are measured for its sake.
const MAX_NEIGHBOURS: usize = 40;

/// Columns of one table that may match those of another.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Link {
    pub(super) from: TableName,
    pub(super) to: TableName,
    /// A column of `from`, and one of `to`.
    pub(super) on: Vec<(String, String)>,
}

impl Link {
    fn reversed(&self) -> Self {
        let on = self.on.iter().map(|(own, other)| (other.clone(), own.clone())).collect();
        Self { from: self.to.clone(), to: self.from.clone(), on }
    }
}

impl HeapBytes for Link {
    fn heap_bytes(&self) -> usize {
        let pair = |it: &(String, String)| size_of_val(it) + it.0.len() + it.1.len();
        self.from.heap_bytes() + self.to.heap_bytes() + self.on.iter().map(pair).sum::<usize>()
    }
}

/// Why a link may be a join, from the weakest reason to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Evidence {
    /// Only the values suggest it.
    Contents,
    /// A number that may be a quantity has a table's name in its own, as `age_group` has.
    Hint,
    /// Both tables have a random identifier of one name, which need be the key of neither.
    SharedId,
    /// The names are alike, but neither is that of the other table.
    LikeNames,
    /// An id has the table's name and other words, as `billing_address_id` and `app_store_id` have.
    PartOfName,
    /// The column is named for the other table, as `user_id` is for `users`.
    TableName,
    /// Either of those two, along with the tenant's column that both tables have.
    WithinTenant,
    View,
    Declared,
}

#[derive(Clone)]
pub(super) struct Candidate {
    pub(super) link: Link,
    pub(super) evidence: Evidence,
}

impl HeapBytes for Candidate {
    fn heap_bytes(&self) -> usize {
        self.link.heap_bytes()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum JoinKind {
    ManyToOne,
    OneToOne,
    OneToMany,
    ManyToMany,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Join {
    pub(crate) from: TableName,
    #[serde(rename = "table")]
    pub(crate) to: TableName,
    /// A column of `from`, and one of `to`.
    #[serde(serialize_with = "as_object")]
    pub(crate) on: Vec<(String, String)>,
    pub(crate) kind: JoinKind,
    /// The share of a sample's rows that have a match. They are rows of the table that refers to
    /// the other. `None` if it could not be measured.
    pub(crate) matched: Option<f64>,
    #[serde(skip)]
    pub(crate) is_declared: bool,
    /// Whether a reader could not tell from the names that these columns are meant.
    #[serde(skip)]
    pub(crate) is_guess: bool,
    /// Whether `to` is meant to have one row for each key, although some may repeat.
    #[serde(skip)]
    pub(crate) is_look_up: bool,
}

fn as_object<S: Serializer>(on: &[(String, String)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(on.iter().map(|(own, other)| (own, other)))
}

impl Join {
    pub(crate) fn is_to_one(&self) -> bool {
        matches!(self.kind, JoinKind::ManyToOne | JoinKind::OneToOne)
    }

    fn link(&self) -> Link {
        Link { from: self.from.clone(), to: self.to.clone(), on: self.on.clone() }
    }

    pub(super) fn reversed(&self) -> Self {
        let Link { from, to, on } = self.link().reversed();
        let kind = match self.kind {
            JoinKind::ManyToOne => JoinKind::OneToMany,
            JoinKind::OneToMany => JoinKind::ManyToOne,
            same => same,
        };
        Self { from, to, on, kind, is_look_up: kind == JoinKind::ManyToOne, ..*self }
    }

    /// Of two forms of one join.
    fn is_better_than(&self, other: &Self) -> bool {
        (self.is_to_one(), self.is_declared) > (other.is_to_one(), other.is_declared)
    }

    /// Whether the two match the same columns, from either side.
    fn is_same_as(&self, other: &Self) -> bool {
        let sorted = |mut link: Link| {
            link.on.sort_unstable();
            link
        };
        let own = sorted(self.link());
        own == sorted(other.link()) || own == sorted(other.link().reversed())
    }
}

/// The joins that the definitions of one database suggest. It also gives `tables` their `keys`.
pub(super) fn candidates(schemas: &[TableSchema], tables: &mut [IndexedTable]) -> Vec<Candidate> {
    let mut all = Vec::new();
    for schema in schemas {
        all.extend(schema.declared_joins().into_iter().map(|join| Candidate {
            link: Link {
                from: schema.table.full_name(),
                to: TableName { database: join.database, name: join.table },
                on: join.on,
            },
            evidence: Evidence::Declared,
        }));
    }
    all.extend(names::candidates(schemas, tables));
    all.extend(views::candidates(schemas, tables));
    all.sort_by(|a, b| a.link.cmp(&b.link).then(b.evidence.cmp(&a.evidence)));
    all.dedup_by(|later, first| later.link == first.link);
    all
}

/// The joins among some tables, as far as they could be learnt in time.
#[derive(Default)]
pub(super) struct FoundJoins {
    pub(super) joins: Vec<Join>,
    /// Whether some are still being measured.
    pub(super) is_partial: bool,
}

pub(super) struct Finder<'a> {
    pub(super) atlas: &'a Atlas,
    pub(super) learner: &'a Learner,
    pub(super) deadline: Instant,
}

impl FoundJoins {
    fn add(&mut self, join: Join) {
        match self.joins.iter_mut().find(|known| known.is_same_as(&join)) {
            Some(known) if join.is_better_than(known) => *known = join,
            Some(_) => {}
            None => self.joins.push(join),
        }
    }
}

impl<'a> Finder<'a> {
    /// The tables among which those joins of `table` are sought that only values suggest.
    pub(super) fn context(&self, table: &IndexedTable) -> Vec<&'a IndexedTable> {
        let all = self.atlas.index(&table.name.database).map_or(&[][..], |index| &index.tables);
        let state = self.learner.state();
        let is_known =
            |it: &IndexedTable| all.len() <= FEW_TABLES || state.facts(&it.name).is_some();
        all.iter().filter(|it| it.may_be_read && is_known(it)).take(MAX_CONTEXT).collect()
    }

    /// The joins from `table`, and then those to it.
    pub(super) async fn around(&self, table: &'a IndexedTable) -> FoundJoins {
        let context = self.context(table);
        let mut found = self.find(&[table], &context, |_| true).await;
        let mut others = Vec::from_iter(self.atlas.neighbours(table).take(MAX_NEIGHBOURS));
        others.extend(context.into_iter().filter(|it| it.name != table.name));
        others.sort_by_key(|it| &it.name);
        others.dedup_by_key(|it| &it.name);
        let inward = self.find(&others, &[table], |it| it.to == table.name).await;
        found.is_partial |= inward.is_partial;
        inward.joins.into_iter().for_each(|join| found.add(join));
        found
    }

    /// The joins that start at any of `tables` and that `is_wanted` accepts. Of those that only
    /// values suggest, it finds the ones to `others`.
    pub(super) async fn find(
        &self,
        tables: &[&IndexedTable],
        others: &[&IndexedTable],
        is_wanted: impl Fn(&Link) -> bool,
    ) -> FoundJoins {
        let Self { atlas, learner, deadline } = *self;
        let sampled = tables.iter().chain(others).filter(|it| it.may_be_read);
        let samples = Vec::from_iter(sampled.map(|it| Topic::Table(it.name.clone(), Depth::Keys)));
        learner.learn(samples.clone(), MAX_AGE, deadline).await;

        let of_table = |table: &&IndexedTable| {
            let mut all = Vec::from_iter(atlas.candidates(table).cloned());
            all.extend(contents::candidates(&learner.state(), table, others, &all));
            all.sort_by_key(|it| std::cmp::Reverse(it.evidence));
            all.truncate(MAX_CANDIDATES);
            // A rival for the same columns is measured too, as it may be the better.
            let wanted = Vec::from_iter(all.iter().filter(|it| is_wanted(&it.link)).cloned());
            all.retain(|it| {
                wanted.iter().any(|wanted| verdict::are_rivals(&wanted.link, &it.link))
            });
            all
        };
        let candidates = Vec::from_iter(tables.iter().map(of_table));
        let topic = |it: &Candidate| Topic::Join(it.link.clone());
        learner.learn(candidates.iter().flatten().map(topic).collect(), MAX_AGE, deadline).await;

        let mut state = learner.state();
        let mut topics = candidates.iter().flatten().map(topic).chain(samples);
        let is_partial = learner.is_on() && topics.any(|it| !state.has_tried(&it));
        let mut found = FoundJoins { joins: Vec::new(), is_partial };
        for (table, candidates) in tables.iter().zip(&candidates) {
            let joins = verdict::joins(&state, candidates);
            let is_open = |known: &&Join| candidates.iter().all(|it| it.link != known.link());
            let mut known =
                Vec::from_iter(state.joins(&table.name).iter().filter(is_open).cloned());
            known.extend(joins.iter().cloned());
            state.set_joins(&table.name, &known);
            joins.into_iter().filter(|it| is_wanted(&it.link())).for_each(|it| found.add(it));
        }
        found
    }
}

/// The joins from `table` that earlier calls have found. It reads nothing.
pub(crate) fn known_joins(call: &Call, table: &VisibleTable) -> Vec<Join> {
    Learner::peek(call, |state| state.joins(&table.full_name()).to_vec()).unwrap_or_default()
}

/// The SQL of a join's two sides, in types that ClickHouse can compare, and that match where a
/// measure does.
pub(crate) fn comparable(own: (&str, &Type), other: (&str, &Type)) -> (String, String) {
    let function = match (own.1.class(), other.1.class()) {
        _ if own.1.unwrapped() == other.1.unwrapped() => "",
        (Class::Integer { is_signed: own, .. }, Class::Integer { is_signed: other, .. }) => {
            if own == other { "" } else { "toInt256" }
        }
        (Class::Date { .. }, Class::Date { .. })
        | (Class::DateTime { .. }, Class::DateTime { .. }) => "",
        _ => "toString",
    };
    let cast =
        |sql: &str| if function.is_empty() { sql.into() } else { format!("{function}({sql})") };
    (cast(own.0), cast(other.0))
}
