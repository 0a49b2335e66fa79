//! One database's tables as a caller sees them, with the words that they are found by.

use std::collections::HashMap;

use super::{
    TableName,
    joins::{self, Candidate},
    values::{ColumnValues, Values},
    words,
};
use crate::{
    catalogue::engines,
    fuzzy,
    policy::{DeclaredMetric, TableSchema},
    store::HeapBytes,
};

// What a word counts for, by where it stands. In a name of several words it counts for less.
const TABLE_NAME: f32 = 1.0;
const COLUMN_NAME: f32 = 0.6;
const TABLE_COMMENT: f32 = 0.5;
const COLUMN_COMMENT: f32 = 0.35;
/// The part of a name's weight that its words share. Each of them gets all of the rest.
const SHARED: f32 = 0.4;
/// What a map takes for an entry, and the allocator for a text.
const SLOT_BYTES: usize = 48;

pub(super) struct IndexedColumn {
    pub(super) name: Box<str>,
    pub(super) type_name: Box<str>,
    pub(super) comment: Box<str>,
}

pub(super) struct IndexedTable {
    pub(super) name: TableName,
    pub(super) engine: String,
    pub(super) comment: String,
    pub(super) columns: Vec<IndexedColumn>,
    pub(super) shard: Option<TableName>,
    pub(super) is_internal: bool,
    /// False if its engine alone shows that it is never sampled.
    pub(super) may_be_read: bool,
    /// Those that are known without reading it: an Enum's members, and what is declared.
    pub(super) values: Values,
    pub(super) metrics: Vec<DeclaredMetric>,
    /// The columns that may tell its rows apart, the likeliest first.
    pub(super) keys: Vec<String>,
    /// The joins that the definitions suggest, from this table to others.
    pub(super) candidates: Vec<Candidate>,
    /// The tables of this database that have such a join to this one.
    pub(super) referrers: Vec<usize>,
}

impl IndexedTable {
    pub(super) fn column(&self, name: &str) -> Option<&IndexedColumn> {
        self.columns.iter().find(|it| *it.name == *name)
    }
}

/// The part of a table that has a word.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Part {
    Table,
    Column(u16),
    Metric(u16),
}

#[derive(Clone, Copy)]
pub(super) struct Posting {
    pub(super) table: u32,
    pub(super) part: Part,
    pub(super) weight: f32,
}

pub(super) struct Word {
    pub(super) text: Box<str>,
    pub(super) stem: Box<str>,
    /// The stems of what it is short for.
    pub(super) expansions: &'static [String],
    pub(super) postings: Vec<Posting>,
}

pub(super) struct Index {
    /// That of the `SurveyedDatabase` which it was built for.
    pub(super) stamp: Option<u64>,
    pub(super) database: String,
    /// By name.
    pub(super) tables: Vec<IndexedTable>,
    /// By stem.
    pub(super) words: Vec<Word>,
    /// By the stem of all its words run together, each name that has several.
    pub(super) phrases: HashMap<String, Vec<Posting>>,
    /// The joins of its views and declarations that start at a table of another database.
    pub(super) foreign: Vec<Candidate>,
}

impl Index {
    /// It blocks. `schemas` are in the order of their names.
    pub(super) fn build(database: String, stamp: Option<u64>, schemas: &[TableSchema]) -> Self {
        let mut postings = Postings::default();
        let mut tables = Vec::from_iter(schemas.iter().map(indexed));
        for ((number, schema), table) in (0..).zip(schemas).zip(&tables) {
            postings.add_table(number, schema, &table.metrics);
        }
        let word = |(text, postings): (String, _)| Word {
            stem: words::stem(&text).into(),
            expansions: words::expansions(&text),
            text: text.into(),
            postings,
        };
        let mut phrases = HashMap::<_, Vec<_>>::new();
        for (text, postings) in postings.phrases {
            phrases.entry(words::stem(&text)).or_default().extend(postings);
        }
        phrases.values_mut().for_each(|all| all.sort_by_key(|it: &Posting| it.table));
        let mut foreign = Vec::new();
        for candidate in joins::candidates(schemas, &mut tables) {
            let [from, to] = [&candidate.link.from, &candidate.link.to]
                .map(|it| position(&tables, &it.name).filter(|_| it.database == database));
            if let (Some(from), Some(to)) = (from, to) {
                tables[to].referrers.push(from);
            }
            from.map_or(&mut foreign, |from| &mut tables[from].candidates).push(candidate);
        }
        let mut words: Vec<Word> = postings.words.into_iter().map(word).collect();
        words.sort_unstable_by(|a, b| a.stem.cmp(&b.stem));
        Self { stamp, database, tables, words, phrases, foreign }
    }

    pub(super) fn with_stem(&self, stem: &str) -> &[Word] {
        let rest = &self.words[self.words.partition_point(|it| *it.stem < *stem)..];
        &rest[..rest.partition_point(|it| *it.stem == *stem)]
    }

    pub(super) fn table(&self, name: &str) -> Option<&IndexedTable> {
        self.tables.get(position(&self.tables, name)?)
    }
}

fn position(tables: &[IndexedTable], name: &str) -> Option<usize> {
    tables.binary_search_by(|it| (*it.name.name).cmp(name)).ok()
}

fn indexed(schema: &TableSchema) -> IndexedTable {
    let table = &schema.table;
    let values = schema.columns.iter().filter_map(|column| {
        // Parsing every type would take most of the time.
        let members = || column.type_name.contains("Enum").then(|| column.kind().members())?;
        let texts = schema.declared_values(&column.name).or_else(members)?;
        Some(ColumnValues::new(&column.name, texts, true))
    });
    let columns = schema.columns.iter().map(|column| IndexedColumn {
        name: column.name.as_str().into(),
        type_name: column.type_name.as_str().into(),
        comment: column.comment.as_str().into(),
    });
    IndexedTable {
        name: table.full_name(),
        engine: table.engine().into(),
        comment: schema.comment.clone(),
        columns: columns.collect(),
        shard: table.shard_name().map(|(database, name)| TableName::new(database, name)),
        is_internal: table.is_internal(),
        may_be_read: !table.is_internal() && engines::may_be_at_hand(table.engine()),
        values: Values::new(values.collect()),
        metrics: schema.metrics(),
        keys: Vec::new(),
        candidates: Vec::new(),
        referrers: Vec::new(),
    }
}

#[derive(Default)]
struct Postings {
    words: HashMap<String, Vec<Posting>>,
    phrases: HashMap<String, Vec<Posting>>,
}

impl Postings {
    fn add_table(&mut self, table: u32, schema: &TableSchema, metrics: &[DeclaredMetric]) {
        let mut add = |part, name: &str, synonyms: Vec<String>, comment: &str| {
            let (of_name, of_comment) = match part {
                Part::Table => (TABLE_NAME, TABLE_COMMENT),
                Part::Column(_) => (COLUMN_NAME, COLUMN_COMMENT),
                Part::Metric(_) => (TABLE_NAME, COLUMN_COMMENT),
            };
            for name in synonyms.iter().map(String::as_str).chain([name]) {
                self.add_name(name, Posting { table, part, weight: of_name });
            }
            self.add_words(fuzzy::words(comment), Posting { table, part, weight: of_comment });
        };
        add(Part::Table, schema.table.name(), schema.synonyms(None), &schema.comment);
        for (at, column) in (0..=u16::MAX).zip(&schema.columns) {
            let synonyms = schema.synonyms(Some(&column.name));
            add(Part::Column(at), &column.name, synonyms, &column.comment);
        }
        for (at, metric) in (0..=u16::MAX).zip(metrics) {
            add(Part::Metric(at), &metric.name, Vec::new(), &metric.description);
        }
    }

    fn add_name(&mut self, name: &str, posting: Posting) {
        let words = fuzzy::words(name);
        if words.len() > 1 {
            self.phrases.entry(words.concat()).or_default().push(posting);
        }
        let weight = posting.weight * (1.0 - SHARED + SHARED / words.len().max(1) as f32);
        self.add_words(words, Posting { weight, ..posting });
    }

    fn add_words(&mut self, words: Vec<String>, posting: Posting) {
        for word in words {
            let postings = self.words.entry(word).or_default();
            match postings.last_mut() {
                Some(last) if (last.table, last.part) == (posting.table, posting.part) => {
                    last.weight = last.weight.max(posting.weight);
                }
                _ => postings.push(posting),
            }
        }
    }
}

impl HeapBytes for Index {
    fn heap_bytes(&self) -> usize {
        let column = |it: &IndexedColumn| {
            2 * SLOT_BYTES + it.name.len() + it.type_name.len() + it.comment.len()
        };
        let table = |it: &IndexedTable| {
            let metrics = it.metrics.iter().map(|it| it.sql.len() + it.description.len());
            size_of::<IndexedTable>()
                + it.name.heap_bytes()
                + it.comment.len()
                + it.values.heap_bytes()
                + it.candidates.heap_bytes()
                + it.columns.iter().map(column).chain(metrics).sum::<usize>()
        };
        let words = self.words.iter().map(|it| (2 * it.text.len(), &it.postings));
        let phrases = self.phrases.iter().map(|(text, postings)| (text.len(), postings));
        let entry = |(text, postings): (usize, &Vec<Posting>)| {
            2 * SLOT_BYTES + text + postings.capacity() * size_of::<Posting>()
        };
        self.tables.iter().map(table).chain(words.chain(phrases).map(entry)).sum()
    }
}
