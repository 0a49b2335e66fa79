//! A scope's rules on tables and columns, which go by names alone.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use crate::{catalogue::is_system_database, store::HeapBytes};

/// Virtual columns that say nothing of a row's values, and their types. `_part` and the like do:
/// they hold the partition key.
pub(crate) const OPEN_VIRTUALS: [(&str, &str); 4] = [
    ("_sample_factor", "Float64"),
    ("_shard_num", "UInt32"),
    ("_table", "String"),
    ("_database", "String"),
];

/// `name`, `database.name` or `database.*`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Pattern {
    pub(crate) database: Option<String>,
    /// `None` for `*`.
    pub(crate) table: Option<String>,
}

impl Pattern {
    pub(crate) fn in_lower_case(&self) -> Self {
        let lower = |part: &Option<String>| part.as_deref().map(lower_case);
        Self { database: lower(&self.database), table: lower(&self.table) }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(database) = &self.database {
            write!(formatter, "{database}.")?;
        }
        formatter.write_str(self.table.as_deref().unwrap_or("*"))
    }
}

/// The rules as they were written.
#[derive(Default, Clone, PartialEq)]
pub(crate) struct Written {
    pub(crate) allowed: Option<Vec<Pattern>>,
    pub(crate) denied: Option<Vec<Pattern>>,
    pub(crate) columns: Option<Vec<(Pattern, Vec<String>)>>,
    /// What a tenant may read although no row policy filters it.
    pub(crate) shared: Vec<Pattern>,
    /// Row policies choose the caller's rows, so whatever tells of a table's other rows is closed.
    pub(crate) is_tenant: bool,
}

/// Stands for a part that a pattern leaves open. No name is empty.
const ANY: &str = "";

/// The positions of patterns, by database and table, so that a look-up costs the same however
/// many rules there are.
#[derive(Default, Clone)]
struct Index(HashMap<String, HashMap<String, Vec<usize>>>);

impl Index {
    fn new<'a>(patterns: impl Iterator<Item = &'a Pattern>, spell: fn(&str) -> String) -> Self {
        let mut index = Self::default();
        for (position, Pattern { database, table }) in patterns.enumerate() {
            let [database, table] =
                [database, table].map(|part| spell(part.as_deref().unwrap_or(ANY)));
            index.0.entry(database).or_default().entry(table).or_default().push(position);
        }
        index
    }

    /// Returns whether that is new. For rules that restrict.
    fn add(&mut self, pattern: &Pattern, position: usize) -> bool {
        let Pattern { database, table } = pattern.in_lower_case();
        let tables = self.0.entry(database.unwrap_or_default()).or_default();
        let positions = tables.entry(table.unwrap_or_default()).or_default();
        let is_new = !positions.contains(&position);
        positions.extend(is_new.then_some(position));
        is_new
    }

    fn at(&self, database: &str, table: &str) -> &[usize] {
        self.0.get(database).and_then(|tables| tables.get(table)).map_or(&[], Vec::as_slice)
    }

    /// For rules that open: in the exact letter case, and a bare name is in the default database.
    fn has_name(&self, database: &str, table: &str, default_database: &str) -> bool {
        let is_at = |database| !self.at(database, table).is_empty();
        table != ANY && (is_at(database) || database == default_database && is_at(ANY))
    }

    /// For rules that restrict: in any letter case, and a bare name is in every database. A slip
    /// in such a rule then hides too much rather than too little.
    fn restricting(&self, database: &str, table: &str) -> Vec<usize> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let (database, table) = (lower_case(database), lower_case(table));
        [self.at(&database, &table), self.at(&database, ANY), self.at(ANY, &table)].concat()
    }
}

fn lower_case(name: &str) -> String {
    name.chars().flat_map(char::to_lowercase).collect()
}

/// Why a table is closed although no rule names it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    /// A rule that matches no table resembles its name.
    Slip { rule: String },
    /// A materialized view fills it from a table that is restricted.
    Copy { view: String },
    /// It looks like the shard table of a restricted Distributed table, which cannot be seen.
    UnseenShard { of: String },
}

/// The columns of one table, of which some are computed from what the scope hides.
#[derive(Clone)]
struct Computed {
    open: HashSet<String>,
    withheld: Vec<String>,
}

/// The other names of the tables that the rules restrict, on one ClickHouse.
#[derive(Default, Clone)]
struct OtherNames {
    default_database: Arc<str>,
    patterns: Vec<Pattern>,
    denied: Index,
    /// Positions in the rules' lists of columns.
    limited: Index,
    /// Unlike `denied`, these are closed even if `allowedTables` names them.
    misspelt: Index,
    closures: Vec<(Pattern, Cause)>,
}

#[derive(Default, Clone)]
pub(crate) struct TableRules {
    /// Tells these rules from any others, for what is remembered of them.
    pub(crate) id: u64,
    pub(crate) written: Written,
    allowed: Index,
    denied: Index,
    limited: Index,
    shared: Index,
    column_lists: Vec<HashSet<String>>,
    /// By database and table, among those that one call has gathered.
    computed: HashMap<String, HashMap<String, Computed>>,
    /// The same, for the columns that are only spelt like a part of one that a list has.
    dotted: HashMap<String, HashMap<String, Vec<String>>>,
    other_names: OtherNames,
}

impl HeapBytes for TableRules {
    fn heap_bytes(&self) -> usize {
        /// A name as written and in an index, with the map's own share.
        const NAME_BYTES: usize = 256;
        let columns: usize = self.column_lists.iter().map(HashSet::len).sum();
        let tables = self.written.allowed.iter().flatten().chain(self.restricting_patterns());
        (tables.count() + columns) * NAME_BYTES
    }
}

impl PartialEq for TableRules {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

impl TableRules {
    pub(crate) fn new(written: Written) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let columns = || written.columns.iter().flatten();
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            allowed: Index::new(written.allowed.iter().flatten(), str::to_owned),
            denied: Index::new(written.denied.iter().flatten(), lower_case),
            limited: Index::new(columns().map(|(pattern, _)| pattern), lower_case),
            column_lists: columns().map(|(_, names)| names.iter().cloned().collect()).collect(),
            shared: Index::new(written.shared.iter(), str::to_owned),
            computed: HashMap::new(),
            dotted: HashMap::new(),
            other_names: OtherNames::default(),
            written,
        }
    }

    /// These rules as they were written, ready for [`Self::cover`].
    pub(crate) fn for_other_names(&self, default_database: Arc<str>) -> Self {
        Self {
            other_names: OtherNames { default_database, ..OtherNames::default() },
            ..self.clone()
        }
    }

    /// Makes what restricts this table restrict `other` too. Returns whether that adds anything.
    pub(crate) fn cover(&mut self, database: &str, table: &str, other: &Pattern) -> bool {
        let mut is_new = self.deny(database, table) && self.other_names.denied.add(other, 0);
        for position in self.limiting(database, table) {
            is_new |= self.other_names.limited.add(other, position);
        }
        self.other_names.patterns.extend(is_new.then(|| other.clone()));
        is_new
    }

    /// Known once these rules are [`Self::for_other_names`].
    pub(crate) fn default_database(&self) -> &str {
        &self.other_names.default_database
    }

    /// Denies a table that no rule names.
    pub(crate) fn close(&mut self, table: Pattern, cause: Cause) {
        let [database, name] =
            [&table.database, &table.table].map(|it| it.as_deref().unwrap_or(ANY));
        let is_slip = matches!(cause, Cause::Slip { .. });
        if self.deny(database, name) || !is_slip && self.name(&table) {
            return;
        }
        let was_open = self.allow(database, name, self.default_database());
        let OtherNames { denied, misspelt, patterns, closures, .. } = &mut self.other_names;
        if is_slip { misspelt } else { denied }.add(&table, 0);
        closures.extend(was_open.then(|| (table.clone(), cause)));
        patterns.push(table);
    }

    /// The tables that [`Self::close`] has taken from the caller.
    pub(crate) fn closures(&self) -> &[(Pattern, Cause)] {
        &self.other_names.closures
    }

    /// Limits a table that has `all` these columns to those that are not `hidden`.
    pub(crate) fn withhold<'a>(
        &mut self,
        database: &str,
        table: &str,
        all: impl Iterator<Item = &'a str>,
        mut hidden: Vec<String>,
    ) {
        hidden.extend_from_slice(self.withheld(database, table));
        hidden.sort_unstable();
        hidden.dedup();
        let open = all.filter(|name| hidden.iter().all(|it| it != name)).map(Into::into).collect();
        let computed = Computed { open, withheld: hidden };
        self.computed.entry(database.into()).or_default().insert(table.into(), computed);
    }

    /// Closes these columns of a limited table, although a list has the start of their names.
    pub(crate) fn close_columns(&mut self, database: &str, table: &str, columns: Vec<String>) {
        self.dotted.entry(database.into()).or_default().insert(table.into(), columns);
    }

    fn computed(&self, database: &str, table: &str) -> Option<&Computed> {
        self.computed.get(database)?.get(table)
    }

    /// The columns that [`Self::withhold`] has hidden.
    pub(crate) fn withheld(&self, database: &str, table: &str) -> &[String] {
        self.computed(database, table).map_or(&[], |computed| &computed.withheld)
    }

    /// What is denied or has its columns limited, under any name.
    pub(crate) fn restricting_patterns(&self) -> impl Iterator<Item = &Pattern> {
        let limited = self.written.columns.iter().flatten().map(|(pattern, _)| pattern);
        self.written.denied.iter().flatten().chain(limited).chain(&self.other_names.patterns)
    }

    pub(crate) fn restrict(&self, database: &str, table: &str) -> bool {
        self.deny(database, table) || self.limit_columns(database, table)
    }

    /// What `index` of the other names has for this table, unless `allowedTables` names it.
    fn by_other_name(&self, index: &Index, database: &str, table: &str) -> Vec<usize> {
        let mut found = index.restricting(database, table);
        found.retain(|_| !self.allow_by_name(database, table, &self.other_names.default_database));
        found
    }

    pub(crate) fn deny(&self, database: &str, table: &str) -> bool {
        !self.denied.restricting(database, table).is_empty()
            || !self.other_names.misspelt.restricting(database, table).is_empty()
            || !self.by_other_name(&self.other_names.denied, database, table).is_empty()
    }

    fn limiting(&self, database: &str, table: &str) -> Vec<usize> {
        let mut positions = self.limited.restricting(database, table);
        positions.extend(self.by_other_name(&self.other_names.limited, database, table));
        positions
    }

    pub(crate) fn is_restricted(&self) -> bool {
        self.written != Written::default()
    }

    /// Whether the rules on table names let this one through, whether or not it exists.
    pub(crate) fn allow(&self, database: &str, table: &str, default_database: &str) -> bool {
        // These have the same rows on every server.
        let is_fixed = database == "system"
            && matches!(
                table,
                "one" | "numbers" | "numbers_mt" | "zeros" | "zeros_mt" | "time_zones"
            );
        // These hold other tenants' queries, and the size of whole tables.
        let is_closed = self.written.is_tenant && is_system_database(database);
        let is_included = self.include(database, table, default_database) && !is_closed || is_fixed;
        is_included && !self.deny(database, table)
    }

    /// As [`Self::allow`], for a table that no rule names.
    pub(crate) fn allow_any_in(&self, database: &str) -> bool {
        self.allow(database, ANY, ANY)
    }

    /// Whether `allowedTables`, or the lack of it, takes this table in.
    pub(crate) fn include(&self, database: &str, table: &str, default_database: &str) -> bool {
        match &self.written.allowed {
            Some(_) => {
                self.allow_by_name(database, table, default_database)
                    || !self.allowed.at(database, ANY).is_empty()
            }
            None => !self.is_restricted() || !is_system_database(database),
        }
    }

    /// Whether `allowedTables` gives this table's own name, rather than a `*` that covers it. That
    /// is exact, and a bare name is in the default database.
    pub(crate) fn allow_by_name(
        &self,
        database: &str,
        table: &str,
        default_database: &str,
    ) -> bool {
        self.allowed.has_name(database, table, default_database)
    }

    /// Whether `allowedTables` gives the name of the table that `rule` is for.
    pub(crate) fn name(&self, rule: &Pattern) -> bool {
        let default = self.default_database();
        let database = rule.database.as_deref().unwrap_or(default);
        self.allow_by_name(database, rule.table.as_deref().unwrap_or(ANY), default)
    }

    /// As [`Self::allow_by_name`], for `sharedTables`.
    pub(crate) fn share_by_name(
        &self,
        database: &str,
        table: &str,
        default_database: &str,
    ) -> bool {
        self.shared.has_name(database, table, default_database)
    }

    pub(crate) fn share_all_in(&self, database: &str) -> bool {
        !self.shared.at(database, ANY).is_empty()
    }

    /// Whether any table of this database could be let through.
    pub(crate) fn may_allow_in(&self, database: &str, default_database: &str) -> bool {
        let has_rules = |database| self.allowed.0.contains_key(database);
        let is_named = has_rules(database) || database == default_database && has_rules(ANY);
        self.allow_any_in(database) || is_named && self.denied.restricting(database, ANY).is_empty()
    }

    pub(crate) fn limit_columns(&self, database: &str, table: &str) -> bool {
        !self.limiting(database, table).is_empty() || self.computed(database, table).is_some()
    }

    pub(crate) fn columns_of(&self, database: &str, table: &str) -> ColumnRule<'_> {
        let lists = self.limiting(database, table).into_iter().map(|at| &self.column_lists[at]);
        let dotted = self.dotted.get(database).and_then(|tables| tables.get(table));
        ColumnRule {
            lists: lists.chain(self.computed(database, table).map(|it| &it.open)).collect(),
            closed: self
                .withheld(database, table)
                .iter()
                .chain(dotted.into_iter().flatten())
                .collect(),
        }
    }

    /// The restricting rules that match none of `tables`, and whether each is one on columns.
    pub(crate) fn unmatched<'a>(
        &self,
        tables: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Vec<(&Pattern, bool)> {
        let mut denying = HashSet::new();
        let mut limiting = HashSet::new();
        for (database, table) in tables {
            denying.extend(self.denied.restricting(database, table));
            limiting.extend(self.limited.restricting(database, table));
        }
        let denied = self
            .written
            .denied
            .iter()
            .flatten()
            .enumerate()
            .filter(|(at, _)| !denying.contains(at));
        let limited = self.written.columns.iter().flatten().map(|(pattern, _)| pattern);
        let limited = limited.enumerate().filter(|(at, _)| !limiting.contains(at));
        let denied = denied.map(|(_, pattern)| (pattern, false));
        denied.chain(limited.map(|(_, pattern)| (pattern, true))).collect()
    }
}

/// The columns of one table that a caller may use.
pub(crate) struct ColumnRule<'a> {
    /// A column must be on all of them.
    lists: Vec<&'a HashSet<String>>,
    closed: Vec<&'a String>,
}

/// The name up to each of its dots, and then all of it.
fn starts(column: &str) -> impl Iterator<Item = &str> {
    column.match_indices('.').map(|(at, _)| &column[..at]).chain([column])
}

impl<'a> ColumnRule<'a> {
    /// A name on a list covers its subcolumns, and a Nested column's parts.
    pub(crate) fn allows(&self, column: &str) -> bool {
        self.lists_after(column, 0)
            && !starts(column).any(|start| self.closed.iter().any(|it| *it == start))
    }

    /// Whether each list has a start of `column` that is longer than `length`.
    pub(crate) fn lists_after(&self, column: &str, length: usize) -> bool {
        self.lists
            .iter()
            .all(|names| starts(column).any(|start| start.len() > length && names.contains(start)))
    }

    /// Whether `other` allows every column that this does. With no list, every column is allowed.
    pub(crate) fn is_within(&self, other: &Self) -> bool {
        if self.lists.is_empty() {
            other.lists.is_empty()
        } else {
            self.names().iter().all(|name| other.allows(name))
        }
    }

    /// The names on the lists that all of them allow, in order.
    pub(crate) fn names(&self) -> Vec<&'a str> {
        let mut names: Vec<_> = self
            .lists
            .iter()
            .copied()
            .flatten()
            .map(String::as_str)
            .filter(|name| self.allows(name))
            .collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}
