//! What the names of a table and its columns say about its keys.

use crate::{
    catalogue::Column,
    fuzzy,
    knowledge::words::{self, stem},
    policy::TableSchema,
};

/// Words that say what kind of table it is, and not what its rows are.
#[rustfmt::skip]
const DECORATIONS: &[&str] = &[
    "dim", "fact", "fct", "stg", "raw", "src", "ref", "tbl", "lkp", "lookup", "d", "f", "t", "v", "vw",
    "local", "all", "dist", "distributed", "dict", "dictionary", "table", "list", "data", "dataset",
    "info", "master", "public",
];
/// The last word of a column that holds a key.
#[rustfmt::skip]
const KEY_WORDS: &[&str] =
    &["id", "key", "code", "cd", "no", "num", "number", "uuid", "guid", "identifier", "sk", "fk", "ref"];
/// Those after which a number is not always a key, as in `error_code`.
const LOOSE: &[&str] = &["code", "cd", "no", "num", "number"];
/// Those that are often run on, as in `userid`.
const RUN_ON: &[&str] = &["id", "key", "code"];
/// A prefix that all of a table's columns have, such as `o_`, is no longer than this.
const LONGEST_PREFIX: usize = 3;

/// Values of different families never match.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    Number,
    Text,
    Time,
}

impl Family {
    /// It goes by the type's text, since parsing every type would take most of an index's time.
    fn of(column: &Column) -> Option<Self> {
        let mut name = &*column.type_name;
        for wrapper in ["LowCardinality(", "Nullable("] {
            name = name.strip_prefix(wrapper).unwrap_or(name);
        }
        let starts = |all: &[&str]| all.iter().any(|it| name.starts_with(it));
        match () {
            () if column.is_ephemeral() => None,
            () if starts(&["Int", "UInt", "Decimal", "Float"]) => Some(Self::Number),
            () if starts(&["String", "FixedString", "UUID", "Enum", "IPv"]) => Some(Self::Text),
            () => starts(&["Date"]).then_some(Self::Time),
        }
    }
}

/// A column's name: `billing_address_id` is the `base` billing, address and the `suffix` id.
pub(super) struct Label<'a> {
    pub(super) name: &'a str,
    pub(super) family: Family,
    /// Stems.
    pub(super) base: Vec<String>,
    pub(super) suffix: Option<&'static str>,
    pub(super) is_plural: bool,
}

impl<'a> Label<'a> {
    pub(super) fn new(
        name: &'a str,
        family: Family,
        prefix_words: usize,
        stem: &mut impl FnMut(&str) -> String,
    ) -> Self {
        let mut words = fuzzy::words(name).split_off(prefix_words);
        let mut suffix = None;
        if let Some(last) = words.last_mut() {
            if last == "uid" {
                *last = "userid".into();
            }
            let run_on = || RUN_ON.iter().find(|it| last.ends_with(**it));
            suffix = KEY_WORDS.iter().find(|it| *it == last).or_else(run_on).copied();
            last.truncate(last.len() - suffix.map_or(0, str::len));
            words.retain(|it| !it.is_empty());
        }
        // Some languages put it first, as in `id_user`.
        if suffix.is_none() && words.len() > 1 && words[0] == "id" {
            suffix = Some("id");
            words.remove(0);
        }
        let is_plural = words.last().is_some_and(|it| it.ends_with('s') && stem(it) != *it);
        Self { name, family, base: words.iter().map(|it| stem(it)).collect(), suffix, is_plural }
    }

    /// Whether nothing in its name says that it is a key rather than a quantity.
    pub(super) fn may_be_quantity(&self) -> bool {
        self.family == Family::Number && self.suffix.is_none_or(|it| LOOSE.contains(&it))
    }

    pub(super) fn is_like(&self, other: &Self) -> bool {
        !self.base.is_empty()
            && (&self.base, self.suffix, self.family) == (&other.base, other.suffix, other.family)
    }

    /// The same for two spellings of one name. It leaves out the first `skipped` words.
    pub(super) fn spelling(&self, skipped: usize) -> String {
        self.base[skipped..].concat() + self.suffix.unwrap_or_default()
    }
}

/// The stems of a table's name, less decorations and numbers.
pub(super) fn noun(table: &str) -> Vec<String> {
    let all = fuzzy::words(table);
    let is_telling =
        |it: &&String| !DECORATIONS.contains(&it.as_str()) && !it.starts_with(char::is_numeric);
    let telling = Vec::from_iter(all.iter().filter(is_telling).map(|it| stem(it)));
    if telling.is_empty() { all } else { telling }
}

/// Whether the table's name says that another is made from it.
pub(super) fn is_staging(table: &str) -> bool {
    fuzzy::words(table).iter().any(|it| ["raw", "stg", "src"].contains(&it.as_str()))
}

pub(super) struct TableLabels<'a> {
    pub(super) noun: Vec<String>,
    /// Its columns that could be matched on.
    pub(super) columns: Vec<Label<'a>>,
    /// Positions in `columns` of those that may tell its rows apart, the likeliest first.
    pub(super) keys: Vec<usize>,
    /// The same for its sorting key, if that is made of plain columns.
    pub(super) sorted_by: Vec<usize>,
}

impl<'a> TableLabels<'a> {
    pub(super) fn new(
        schema: &'a TableSchema,
        cached_stem: &mut impl FnMut(&str) -> String,
    ) -> Self {
        let prefix = |it: &'a Column| {
            it.name
                .split_once('_')
                .filter(|(prefix, rest)| {
                    prefix.len() <= LONGEST_PREFIX
                        && prefix.bytes().all(|it| it.is_ascii_lowercase())
                        && !prefix.is_empty()
                        && !rest.is_empty()
                })
                .map(|it| it.0)
        };
        let first = schema.columns.first().and_then(prefix);
        let has_prefix = first.is_some()
            && schema.columns.len() > 2
            && schema.columns.iter().all(|it| prefix(it) == first);
        let columns = schema.columns.iter().filter_map(|it| {
            Some(Label::new(&it.name, Family::of(it)?, usize::from(has_prefix), cached_stem))
        });
        let mut table = Self {
            columns: columns.collect(),
            noun: noun(schema.table.name()),
            keys: Vec::new(),
            sorted_by: Vec::new(),
        };
        let position =
            |part: Option<&str>| table.columns.iter().position(|it| Some(it.name) == part);
        let sorted_by = schema.sorted_by().into_iter().map(position).collect::<Option<_>>();
        table.sorted_by = sorted_by.unwrap_or_default();
        let is_first = |at: usize| schema.columns[0].name == table.columns[at].name;
        let rank = |at: usize| {
            let label = &table.columns[at];
            let is_named =
                label.suffix.is_some() && (label.base.is_empty() || table.is_named_by(label));
            let is_sorted = table.sorted_by == [at];
            3 * u8::from(is_named) + 2 * u8::from(is_sorted) + u8::from(is_first(at))
        };
        let mut keys = Vec::from_iter((0..table.columns.len()).filter(|at| rank(*at) > 0));
        keys.sort_by_key(|at| std::cmp::Reverse(rank(*at)));
        table.keys = keys;
        table
    }

    /// The position of its column that is named and typed like `label`.
    pub(super) fn like(&self, label: &Label) -> Option<usize> {
        self.columns.iter().position(|it| it.is_like(label))
    }

    /// Whether the column has the table's name, the end of it, or a short form of either.
    pub(super) fn is_named_by(&self, label: &Label) -> bool {
        let base = label.base.concat();
        let is_short_for = |noun: &str| {
            words::may_abbreviate(&base, noun)
                || words::expansions(&base).iter().any(|it| it == noun)
        };
        let noun = self.noun.concat();
        !base.is_empty()
            && (base == noun || stem(&base) == noun || self.noun.len() == 1 && is_short_for(&noun))
    }
}
