//! The joins that names, types and sorting keys suggest within one database.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{
    Candidate, Evidence, Link,
    labels::{Family, Label, TableLabels},
};
use crate::{
    knowledge::{index::IndexedTable, words},
    policy::TableSchema,
};

/// Where more tables than this fit a column equally well, its name says nothing.
const MOST_RIVALS: usize = 4;
const MOST_KEY_PARTS: usize = 6;
/// Stems of names that unrelated columns share.
#[rustfmt::skip]
const COMMONPLACE: &[&str] = &[
    "name", "titl", "type", "status", "descript", "comment", "note", "valu", "label", "text", "rank",
    "year", "quarter", "month", "week", "day", "hour", "minut", "date", "time", "version",
];
/// Stems of the parts of a time, which add nothing to a key that has the time itself.
const PARTS_OF_TIME: &[&str] = &["year", "quarter", "month", "week", "day", "hour", "minut"];
/// Stems that make a column of a table of people point at another of its rows.
const SUPERIORS: &[&str] = &["manag", "supervisor", "boss", "mgr"];
/// Stems of what a person is to a row, as in `owner_id`.
#[rustfmt::skip]
const ROLES: &[&str] = &[
    "owner", "author", "creator", "sender", "recipi", "receiv", "assigne", "approv", "review", "buyer",
    "seller", "winner", "loser", "rep", "friend", "follow",
];
/// Stems of the tables that such a person may be in.
const PEOPLE: &[&str] = &["user", "person", "employe", "staff", "member", "player"];
/// Stems that make a number an amount, as in `revenue_per_user`.
const AMOUNTS: &[&str] = &[
    "per", "total", "sum", "count", "num", "number", "n", "avg", "averag", "min", "max", "is",
    "has",
];
const PREPOSITIONS: &[&str] = &["in", "of", "from", "to", "via"];

/// A table and one of its columns, by position.
type Place = (usize, usize);

struct Names<'a> {
    tables: Vec<TableLabels<'a>>,
    /// The tables that can be looked up, by their noun.
    by_noun: BTreeMap<String, Vec<usize>>,
    /// Their possible keys, by spelling.
    by_key: HashMap<String, Vec<Place>>,
    /// Those whose rows are people.
    people: Vec<usize>,
}

pub(super) fn candidates(schemas: &[TableSchema], tables: &mut [IndexedTable]) -> Vec<Candidate> {
    let mut stems = HashMap::<String, String>::new();
    let mut stem = |word: &str| match stems.get(word) {
        Some(known) => known.clone(),
        None => stems.entry(word.into()).or_insert(words::stem(word)).clone(),
    };
    let labels = Vec::from_iter(schemas.iter().map(|it| TableLabels::new(it, &mut stem)));
    let mut names = Names {
        tables: labels,
        by_noun: BTreeMap::new(),
        by_key: HashMap::new(),
        people: Vec::new(),
    };
    // A shard table has only some of the rows, so its Distributed table is the one to look up.
    let shards: HashSet<_> = tables.iter().filter_map(|it| it.shard.clone()).collect();
    for (at, (labels, table)) in names.tables.iter().zip(tables.iter_mut()).enumerate() {
        if table.is_internal || shards.contains(&table.name) {
            continue;
        }
        table.keys = labels.keys.iter().map(|key| labels.columns[*key].name.into()).collect();
        names.by_noun.entry(labels.noun.concat()).or_default().push(at);
        for key in labels.keys.iter().filter(|key| !labels.columns[**key].base.is_empty()) {
            names.by_key.entry(labels.columns[*key].spelling(0)).or_default().push((at, *key));
        }
    }
    names.people =
        PEOPLE.iter().filter_map(|it| names.by_noun.get(*it)).flatten().copied().collect();
    let mut all = Vec::new();
    for (from, table) in names.tables.iter().enumerate().filter(|it| !tables[it.0].is_internal) {
        let mut add = |to: usize, pairs: Vec<(usize, usize)>, evidence| {
            let name =
                |table: usize, column: usize| names.tables[table].columns[column].name.to_owned();
            let on = pairs.into_iter().map(|(own, other)| (name(from, own), name(to, other)));
            let link = Link {
                from: tables[from].name.clone(),
                to: tables[to].name.clone(),
                on: on.collect(),
            };
            let is_own_shard = tables[to].shard.as_ref() == Some(&link.from);
            all.extend((!is_own_shard).then_some(Candidate { link, evidence }));
        };
        for column in 0..table.columns.len() {
            for ((to, key), evidence) in names.targets((from, column)) {
                add(to, vec![(column, key)], evidence);
            }
            for (to, pairs) in names.composite_keys((from, column)) {
                add(to, pairs, Evidence::LikeNames);
            }
        }
    }
    all
}

impl Names<'_> {
    fn label(&self, (table, column): Place) -> &Label<'_> {
        &self.tables[table].columns[column]
    }

    /// Whether the column is its own table's key, by its name.
    fn is_own_key(&self, place: Place) -> bool {
        let (table, label) = (&self.tables[place.0], self.label(place));
        label.base.is_empty() || table.keys.contains(&place.1) && table.is_named_by(label)
    }

    /// The columns that the one at `own` may refer to.
    fn targets(&self, own: Place) -> Vec<(Place, Evidence)> {
        let label = self.label(own);
        if self.is_own_key(own) || label.family == Family::Time {
            return Vec::new();
        }
        let has_word = |all: &[&str]| label.base.iter().any(|it| all.contains(&it.as_str()));
        // A number with no word like `id` is a quantity, unless it is named just as one row is.
        let is_bare_number = label.suffix.is_none() && label.family == Family::Number;
        if is_bare_number && (label.is_plural || has_word(AMOUNTS)) {
            return Vec::new();
        }
        let keys_of = |words: &[String], evidence| {
            let tables = self.named_tables(label, words).into_iter();
            let keys = tables.flat_map(|table| self.keys_for(label, words, table));
            Vec::from_iter(keys.filter(|key| *key != own).map(|key| (key, evidence)))
        };
        // `billing_address_id` is tried as itself, and then as `address_id`.
        for skipped in 0..label.base.len() {
            let evidence = label.suffix.map_or(Evidence::LikeNames, |_| Evidence::TableName);
            let mut found = keys_of(&label.base[skipped..], evidence);
            if !is_bare_number || skipped == 0 {
                found.extend(self.like_named_keys(own, skipped));
            }
            if !found.is_empty() {
                return found;
            }
        }
        // The table comes first in `airport_from` and `country_of_birth`.
        if let Some(at @ 1..) = label.base.iter().position(|it| PREPOSITIONS.contains(&it.as_str()))
            && label.base != ["report", "to"]
        {
            return keys_of(&label.base[..at], Evidence::LikeNames);
        }
        let last = label.base.last().map_or("", String::as_str);
        let is_superior = SUPERIORS.contains(&last) || label.base == ["report", "to"];
        let table = if last == "parent" || is_superior && self.people.contains(&own.0) {
            Some(own.0)
        } else if last == "by" || label.suffix.is_some() && (ROLES.contains(&last) || is_superior) {
            let mut others = self.people.iter().filter(|it| **it != own.0);
            others.next().copied().filter(|_| others.next().is_none())
        } else {
            None
        };
        let key = table.and_then(|table| Some((table, *self.tables[table].keys.first()?)));
        Vec::from_iter(key.filter(|key| *key != own).map(|key| (key, Evidence::LikeNames)))
    }

    fn named_tables(&self, label: &Label, noun: &[String]) -> Vec<usize> {
        let base = noun.concat();
        let spellings = [&base, &words::stem(&base)];
        let exact = spellings
            .into_iter()
            .chain(words::expansions(&base))
            .find_map(|it| self.by_noun.get(it));
        let found = exact.cloned().unwrap_or_else(|| {
            let longer = self.by_noun.range(base.clone()..).take(MOST_RIVALS + 1);
            let is_short_for =
                |noun: &str| label.suffix.is_some() && words::may_abbreviate(&base, noun);
            let tables = longer.filter(|(noun, _)| is_short_for(noun)).flat_map(|it| it.1);
            tables.filter(|it| self.tables[**it].noun.len() == 1).copied().collect()
        });
        if found.len() > MOST_RIVALS { Vec::new() } else { found }
    }

    /// The columns of `table` that `label`, which names that table, may hold the values of.
    fn keys_for(&self, label: &Label, noun: &[String], table: usize) -> Vec<Place> {
        let TableLabels { columns, keys, .. } = &self.tables[table];
        let spelling = noun.concat() + label.suffix.unwrap_or_default();
        // A key that is kept as text in one table may be a number in the other.
        let fits = |it: &Label| it.family == label.family || it.suffix.is_some();
        let is_namesake = |it: &Label| {
            fits(it)
                && (it.spelling(0) == spelling || it.base.is_empty() && it.suffix == label.suffix)
        };
        let found = match columns.iter().position(is_namesake) {
            Some(namesake) => vec![namesake],
            None => keys.iter().copied().filter(|at| fits(&columns[*at])).take(2).collect(),
        };
        found.into_iter().map(|column| (table, column)).collect()
    }

    fn like_named_keys(&self, own: Place, skipped: usize) -> Vec<(Place, Evidence)> {
        let spelling = self.label(own).spelling(skipped);
        let keys = self.by_key.get(&spelling).filter(|_| !COMMONPLACE.contains(&&*spelling));
        // With very many, looking for the owner among them would take too long.
        let keys =
            keys.filter(|keys| keys.len() <= MOST_RIVALS * MOST_RIVALS).into_iter().flatten();
        let (owned, others): (Vec<Place>, Vec<Place>) =
            keys.filter(|key| **key != own).partition(|key| self.is_own_key(**key));
        let (keys, evidence) = match owned.is_empty() {
            true => (others, Evidence::LikeNames),
            false => (owned, Evidence::TableName),
        };
        let is_telling = keys.len() <= 2 * MOST_RIVALS;
        keys.into_iter().filter(|_| is_telling).map(|key| (key, evidence)).collect()
    }

    /// The tables whose first column is named like the one at `own`, and whose key has further
    /// columns that its table has too.
    fn composite_keys(&self, own: Place) -> Vec<(usize, Vec<(usize, usize)>)> {
        let keys =
            self.by_key.get(&self.label(own).spelling(0)).filter(|it| it.len() <= 2 * MOST_RIVALS);
        let tables =
            keys.into_iter().flatten().filter(|key| key.0 != own.0 && !self.is_own_key(**key));
        tables.filter_map(|key| Some((key.0, self.composite_key(own.0, key.0)?))).collect()
    }

    fn composite_key(&self, from: usize, to: usize) -> Option<Vec<(usize, usize)>> {
        let (own, other) = (&self.tables[from].columns, &self.tables[to]);
        let pair = |at: usize| {
            let label = &other.columns[at];
            let is_alike = |it: &Label| {
                (&it.base, it.suffix, it.family) == (&label.base, label.suffix, label.family)
            };
            Some((own.iter().position(is_alike).filter(|_| !label.base.is_empty())?, at))
        };
        let mut pairs: Vec<_> = match other.sorted_by.len() {
            2.. => other.sorted_by.iter().map(|at| pair(*at)).collect::<Option<_>>()?,
            _ => (0..other.columns.len()).map_while(pair).collect(),
        };
        let is_part_of_time =
            |it: &(usize, usize)| PARTS_OF_TIME.contains(&&*own[it.0].base.concat());
        let mut times =
            (0..other.columns.len()).filter(|at| other.columns[*at].family == Family::Time);
        if other.sorted_by.len() < 2
            && pairs.iter().any(is_part_of_time)
            && let Some(time) = times.find_map(pair).filter(|it| !pairs.contains(it))
        {
            pairs.retain(|it| !is_part_of_time(it));
            pairs.push(time);
        }
        // A table that has nothing but the key has nothing to look up.
        (2..=MOST_KEY_PARTS.min(other.columns.len() - 1)).contains(&pairs.len()).then_some(pairs)
    }
}
