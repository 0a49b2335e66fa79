//! The joins that names, types and sorting keys suggest within one database.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{
    Candidate, Evidence, Link, composite,
    labels::{Family, Label, TableLabels},
};
use crate::{
    knowledge::{index::IndexedTable, words},
    policy::TableSchema,
};

/// Where more tables than this fit a column equally well, its name says nothing.
const MOST_RIVALS: usize = 4;
/// Stems of names that unrelated columns share.
#[rustfmt::skip]
const COMMONPLACE: &[&str] = &[
    "name", "titl", "type", "status", "descript", "comment", "note", "valu", "label", "text", "rank",
    "year", "quarter", "month", "week", "day", "hour", "minut", "date", "time", "version",
];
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

#[derive(Default)]
struct Directory<'a> {
    tables: Vec<TableLabels<'a>>,
    /// The tables that can be looked up, by their noun.
    by_noun: BTreeMap<String, Vec<usize>>,
    /// Their possible keys, by spelling.
    by_key: HashMap<String, Vec<Place>>,
    /// The same by the last word of a noun that has several.
    by_last_word: HashMap<String, Vec<usize>>,
    /// Those that may have a key of several columns, by the spelling of each part.
    by_key_part: HashMap<String, Vec<usize>>,
    /// Their text columns that are called an id, by spelling.
    text_ids: HashMap<String, Vec<Place>>,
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
    let mut names = Directory { tables: labels, ..Directory::default() };
    // A shard table has only some of the rows, so its Distributed table is the one to look up.
    let shards: HashSet<_> = tables.iter().filter_map(|it| it.shard.clone()).collect();
    for (at, table) in tables.iter_mut().enumerate() {
        if !table.is_internal && !shards.contains(&table.name) {
            let labels = &names.tables[at];
            table.keys = labels.keys.iter().map(|key| labels.columns[*key].name.into()).collect();
            names.enter(at);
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
                let whole =
                    composite::whole_key((table, &names.tables[to]), (column, key), evidence);
                whole.into_iter().for_each(|(pairs, evidence)| add(to, pairs, evidence));
            }
            for to in names.with_key_part((from, column)) {
                let pairs = composite::shared_key(table, &names.tables[to]);
                pairs.into_iter().for_each(|pairs| add(to, pairs, Evidence::LikeNames));
            }
        }
    }
    all
}

impl Directory<'_> {
    /// Makes the table one that can be looked up.
    fn enter(&mut self, at: usize) {
        let table = &self.tables[at];
        let noun = table.noun.concat();
        for spelling in words::expansions(&noun).iter().chain([&noun]).collect::<BTreeSet<_>>() {
            self.by_noun.entry(spelling.clone()).or_default().push(at);
        }
        if let [_, .., last] = &table.noun[..] {
            self.by_last_word.entry(last.clone()).or_default().push(at);
        }
        for (column, label) in table.columns.iter().enumerate().filter(|it| !it.1.base.is_empty()) {
            if table.keys.contains(&column) {
                self.by_key.entry(label.spelling(0)).or_default().push((at, column));
            }
            if column == 0 && label.base != table.noun
                || table.sorted_by.len() > 1 && table.sorted_by.contains(&column)
            {
                self.by_key_part.entry(label.spelling(0)).or_default().push(at);
            }
            if label.family == Family::Text && label.suffix == Some("id") {
                self.text_ids.entry(label.spelling(0)).or_default().push((at, column));
            }
        }
    }

    fn label(&self, (table, column): Place) -> &Label<'_> {
        &self.tables[table].columns[column]
    }

    /// Whether the column is its own table's key, by its name.
    fn is_own_key(&self, place: Place) -> bool {
        let (table, label) = (&self.tables[place.0], self.label(place));
        // `order_id` looks like a short name for `orderitems`, unless there is a table of orders.
        let names_no_other =
            || self.by_noun.get(&label.base.concat()).is_none_or(|it| it.contains(&place.0));
        label.base.is_empty()
            || table.keys.contains(&place.1) && table.is_named_by(label) && names_no_other()
    }

    /// The columns that the one at `own` may refer to.
    fn targets(&self, own: Place) -> Vec<(Place, Evidence)> {
        let label = self.label(own);
        if self.is_own_key(own) {
            return Vec::new();
        }
        let has_word = |all: &[&str]| label.base.iter().any(|it| all.contains(&it.as_str()));
        // A number with no word like `id` is a quantity, unless it is named just as one row is.
        let is_bare_number = label.suffix.is_none() && label.family == Family::Number;
        if is_bare_number && (label.is_plural || has_word(AMOUNTS)) {
            return Vec::new();
        }
        let keys_of = |tables: &[usize], words: &[String], is_whole_name| {
            let keys = tables.iter().flat_map(|table| self.keys_for(label, words, *table));
            let keys = keys.filter(|key| *key != own);
            Vec::from_iter(keys.map(|key| (key, evidence(label, self.label(key), is_whole_name))))
        };
        // `billing_address_id` is tried as itself, and then as `address_id`.
        for skipped in 0..label.base.len() {
            let words = &label.base[skipped..];
            let mut found = keys_of(&self.named_tables(label, words), words, skipped == 0);
            if label.family != Family::Time && (!label.may_be_quantity() || skipped == 0) {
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
            let words = &label.base[..at];
            return keys_of(&self.named_tables(label, words), words, false);
        }
        // `campaign_id` may be for `ad_campaigns`.
        match self.by_last_word.get(&label.base.concat()).map(Vec::as_slice) {
            Some(only @ [_]) if label.suffix.is_some() => keys_of(only, &label.base, false),
            _ => Vec::from_iter(self.by_role(own).into_iter().chain(self.shared_ids(own))),
        }
    }

    /// For a column such as `parent_id`, `owner_id` or `created_by`.
    fn by_role(&self, own: Place) -> Option<(Place, Evidence)> {
        let label = self.label(own);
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
        key.filter(|key| *key != own).map(|key| (key, Evidence::LikeNames))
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
        let fits = |it: &Label| {
            it.family == label.family || it.suffix.is_some() && label.family != Family::Time
        };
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

    /// The other tables that have a random identifier of this name, such as `TraceId`.
    fn shared_ids(&self, own: Place) -> Vec<(Place, Evidence)> {
        let all =
            self.text_ids.get(&self.label(own).spelling(0)).filter(|it| it.len() <= MOST_RIVALS);
        let others =
            all.filter(|it| it.contains(&own)).into_iter().flatten().filter(|it| it.0 != own.0);
        others.map(|place| (*place, Evidence::SharedId)).collect()
    }

    /// The tables with a key of several columns, of which one is named like that at `own`.
    fn with_key_part(&self, own: Place) -> impl Iterator<Item = usize> {
        let tables = self.by_key_part.get(&self.label(own).spelling(0));
        let tables = tables.filter(|it| it.len() <= 2 * MOST_RIVALS).into_iter().flatten();
        tables.copied().filter(move |it| *it != own.0)
    }
}

/// Of a column `own` that names the table of `key`, with all of its name or only a part.
fn evidence(own: &Label, key: &Label, is_whole_name: bool) -> Evidence {
    match own.suffix {
        None if is_whole_name || own.family != Family::Number => Evidence::LikeNames,
        _ if own.may_be_quantity() && (!is_whole_name || key.suffix != own.suffix) => {
            Evidence::Hint
        }
        _ if own.family == Family::Number && !is_whole_name => Evidence::PartOfName,
        _ => Evidence::TableName,
    }
}
