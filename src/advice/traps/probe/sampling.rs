//! Runs a probe on only as much of each table as keeps it cheap, whatever the account's settings.
//!
//! A small table is read as it is. A larger one is cut short by a LIMIT, wherever it is named. Its
//! filters go below that LIMIT only if it is known that few rows would be read to apply them.
//!
//! The size of a table with hidden rows decides nothing. It is always cut short, and whether that
//! left anything out is found by counting the caller's own rows.

use super::{
    SAMPLE_ROWS,
    reads::{self, Fate, Read, Words},
};
use crate::{
    advice::{
        first_rows::FirstRows,
        fix::estimated_rows,
        mentions::{known, table_of},
        traps::suspect::Evidence,
    },
    call::{Call, MAX_OWN_ROWS},
    catalogue::Column,
    clickhouse::RowSet,
    error::Result,
    policy::{TableSchema, VisibleTable, discovery},
    sql::{
        Request,
        definition::expression,
        quote,
        tree::{Arm, Body, Expr, Name, Reference, Relation, Source, Tree, parse, visit::Visit},
    },
    store::Age,
    text::find_word,
};

/// The most rows of one table that may be held. Past 2^17 keys, a join's hash table grows fourfold.
const HELD_ROWS: u64 = 130_000;
const ALL_HELD_ROWS: u64 = 200_000;
/// Under a LIMIT of less than a block, ClickHouse reads with one thread, and no row too many.
const ONE_BLOCK: u64 = 65_000;
/// What one probe may read to apply filters or FINAL. The rest is left for its samples.
const SCANNED_ROWS: u64 = MAX_OWN_ROWS - 2 * SAMPLE_ROWS;

/// `result` is that of `request`, whose statement is being checked. Gives `None` if `probe` has no
/// bounded form.
pub(in crate::advice::traps) async fn run(
    call: &Call,
    request: &Request,
    result: &RowSet,
    probe: &str,
) -> Result<Option<Evidence>> {
    let mut tree = parse(probe);
    tree.drop_unused_ctes();
    let mut words = Words::default();
    words.tree(&tree);
    let scans_left = SCANNED_ROWS / words.cte_uses.max(1);
    let mut sampler = Sampler {
        call,
        request,
        result,
        words,
        scans_left,
        is_cut: false,
        uncut_if: Vec::new(),
        rests_on_limit: false,
    };
    if !sampler.has_only_small_sets(&tree).await? {
        return Ok(None);
    }
    let mut tables = Vec::new();
    for read in Read::all(&mut tree) {
        tables.push(Table::of(call, read).await?);
    }
    let mut relations = Vec::new();
    for table in &tables {
        relations.push(match sampler.plan(table, share(table, &tables)).await? {
            Plan::AsItIs => None,
            Plan::Cut(sql) => match parse(&sql).select_query() {
                Some(query) => Some(Relation::Subquery(query.clone().into())),
                None => return Ok(None),
            },
            Plan::Unbounded if table.read.fate == Fate::Whole => return Ok(Some(Evidence::NONE)),
            Plan::Unbounded => return Ok(None),
        });
    }
    reads::replace(&mut tree, relations);
    let Some(sql) = sampler.with_exactness(tree) else { return Ok(None) };
    // ClickHouse may refuse a query for the size of its tables, whatever its LIMIT.
    let call = if sampler.rests_on_limit { call.sampling() } else { call.bounded(MAX_OWN_ROWS) };
    let reply = call.query(Request::new(sql, request.params.clone())?, call.caps()).await?;
    let (first, second, rows, is_uncut): (_, _, u64, u8) = reply.first()?;
    // A join can fill the sample from few rows.
    let is_exact = is_uncut == 1 && rows < SAMPLE_ROWS;
    Ok(Some(Evidence { values: (first, second), rows: rows as f64, is_exact }))
}

struct Table {
    read: Read,
    /// `None` for a table function.
    visible: Option<VisibleTable>,
    size: Option<u64>,
}

impl Table {
    async fn of(call: &Call, mut read: Read) -> Result<Self> {
        let name = Vec::from_iter(table_of(&read.source, call.default_database()));
        let visible = known(call, &name).await?.pop();
        let size = match &visible {
            Some(table) => discovery::stored_rows(&call.catalogue(), table).await,
            None => None,
        };
        // Elsewhere in the probe, its bare name may be that of a CTE.
        if let Some(table) =
            visible.as_ref().filter(|_| matches!(read.source.relation, Relation::Table(_)))
        {
            read.source.alias = read.source.qualifier().map(Into::into);
            read.source.relation = Relation::Table(Name::of([table.database(), table.name()]));
        }
        Ok(Self { read, visible, size })
    }
}

/// The most rows of `table` that go into the probe.
fn share(table: &Table, all: &[Table]) -> u64 {
    let alike = all.iter().filter(|other| other.read.fate == table.read.fate);
    let sizes = alike.map(|other| other.size.unwrap_or(u64::MAX)).collect();
    match table.read.fate {
        Fate::Streamed => even_share(SAMPLE_ROWS, sizes),
        Fate::Held | Fate::Whole => even_share(ALL_HELD_ROWS, sizes).min(HELD_ROWS),
    }
}

/// What each of the larger `sizes` gets of `rows`, once the smaller have all that they need.
fn even_share(mut rows: u64, mut sizes: Vec<u64>) -> u64 {
    sizes.sort_unstable_by(|first, second| second.cmp(first));
    loop {
        let share = rows / sizes.len().max(1) as u64;
        match sizes.pop() {
            Some(size) if size <= share && !sizes.is_empty() => rows -= size,
            _ => return share,
        }
    }
}

enum Plan {
    AsItIs,
    /// A SELECT to read in its place.
    Cut(String),
    Unbounded,
}

struct Sampler<'a> {
    call: &'a Call,
    request: &'a Request,
    result: &'a RowSet,
    words: Words,
    scans_left: u64,
    /// Whether some rows are known to be left out.
    is_cut: bool,
    /// Otherwise, the conditions under which none are.
    uncut_if: Vec<String>,
    /// Whether only a LIMIT keeps some read short.
    rests_on_limit: bool,
}

impl Sampler<'_> {
    /// A table that follows IN is read whole.
    async fn has_only_small_sets(&self, tree: &Tree) -> Result<bool> {
        for reference in tree.references() {
            if let Reference::Set(name) = reference
                && let Some(name) = name.as_table(self.call.default_database())
                && let Some(table) = known(self.call, &[name]).await?.pop()
                && table.engine() != "Set"
                && discovery::stored_rows(&self.call.catalogue(), &table).await > Some(HELD_ROWS)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn plan(&mut self, table: &Table, share: u64) -> Result<Plan> {
        let Table { read, visible, size } = table;
        let source = &read.source;
        if size.is_some_and(|size| size <= share) {
            return Ok(Plan::AsItIs);
        }
        let Some(visible) = visible else {
            self.rests_on_limit = true;
            return Ok(self.counted("*", source, Vec::new(), share));
        };
        let is_view = visible.engine() == "View";
        let hides_rows = self.call.catalogue().hides_size_of(visible);
        if read.fate == Fate::Whole {
            // The statement itself has read all of it, as it has no filter on this table.
            let fits = hides_rows || !is_view && size.is_some_and(|size| self.scans(size));
            return Ok(if fits { Plan::AsItIs } else { Plan::Unbounded });
        }
        let schema = discovery::schema(&self.call.catalogue(), visible, Age::Any).await?;
        let items = match &source.relation {
            Relation::Table(_) => items(&schema, |column| self.words.may_use(column)),
            _ => "*".into(),
        };
        let filters = read.filters_on(&Vec::from_iter(&schema.columns));
        let is_key = |column: &&Column| {
            is_in(&schema.sorting_key, column) || is_in(&schema.partition_key, column)
        };
        let on_keys = read.filters_on(&Vec::from_iter(schema.columns.iter().filter(is_key)));
        if hides_rows {
            // Without these, far more hidden rows could be read than the statement itself read.
            return Ok(self.counted(
                &items,
                source,
                if is_view { filters } else { on_keys },
                share,
            ));
        }
        let Some(size) = *size else {
            self.rests_on_limit = true;
            return Ok(self.counted(&items, source, Vec::new(), share));
        };
        if !filters.is_empty() || source.is_final {
            let scanned = match !is_view && 2 * size <= self.scans_left {
                true => Some(size),
                false => self.estimate(visible, &select(&items, source, filters.clone())).await,
            };
            // A view may hold all the rows that it reads. The rows are read again to be counted.
            if scanned.is_some_and(|rows| (!is_view || rows <= share) && self.scans(2 * rows)) {
                return Ok(self.counted(&items, source, filters, share));
            }
            if !is_view && !on_keys.is_empty() && visible.is_sharded() && self.scans_as_statement()
            {
                return Ok(self.counted(&items, source, on_keys, share));
            }
        }
        self.is_cut = true;
        self.rests_on_limit = true;
        let can_overrun = read.fate == Fate::Streamed && !source.is_final && self.scans(size);
        let limit = if can_overrun { share } else { share.min(ONE_BLOCK) };
        Ok(self.first_rows(&schema, source, &items, limit).await)
    }

    async fn first_rows(
        &self,
        schema: &TableSchema,
        source: &Source,
        used: &str,
        limit: u64,
    ) -> Plan {
        let table = schema.table.quoted();
        let key = &schema.sorting_key;
        let from = match &source.relation {
            Relation::Function { .. } => return Plan::Unbounded,
            _ if schema.table.engine() == "View" => {
                match FirstRows::of_any(self.call, &schema.table).await {
                    FirstRows::Table => table,
                    FirstRows::Subquery { sql, .. } => sql,
                    FirstRows::Unbounded => return Plan::Unbounded,
                }
            }
            _ if source.is_final && key.is_empty() => return Plan::Unbounded,
            // FINAL reads from every part before it gives a row. One row for each key looks alike.
            _ if source.is_final => {
                let all = items(schema, |column| self.words.may_use(column) || is_in(key, column));
                let first = format!("SELECT {all} FROM {table} LIMIT {limit}");
                return Plan::Cut(format!("SELECT {used} FROM ({first}) LIMIT 1 BY {key}"));
            }
            _ => table,
        };
        Plan::Cut(format!("SELECT {used} FROM {from} LIMIT {limit}"))
    }

    /// A cut that may prove to leave nothing out.
    fn counted(&mut self, items: &str, source: &Source, filters: Vec<Expr>, limit: u64) -> Plan {
        let ones = select("1", source, filters.clone());
        self.uncut_if.push(format!("(SELECT count() FROM ({ones} LIMIT {limit})) < {limit}"));
        Plan::Cut(format!("{} LIMIT {limit}", select(items, source, filters)))
    }

    /// Whether that many more rows may be read. If so, they are counted.
    fn scans(&mut self, rows: u64) -> bool {
        self.scans_left.checked_sub(rows).map(|left| self.scans_left = left).is_some()
    }

    /// The shards' indexes cannot be asked, but the statement has shown what they leave to read,
    /// unless it could stop early.
    fn scans_as_statement(&mut self) -> bool {
        let mut can_stop = self.result.is_partial();
        self.request.tree().for_each_select(|select| {
            can_stop |= select.limit.count.is_some() && select.group.keys.is_empty();
        });
        self.rests_on_limit = true;
        !can_stop && self.result.shown_rows_read().is_some_and(|rows| self.scans(2 * rows))
    }

    /// The rows that the table's indexes leave for `sql` to read.
    async fn estimate(&self, table: &VisibleTable, sql: &str) -> Option<u64> {
        let has_indexes = match table.engine() {
            "View" => !discovery::runs_subqueries(table),
            _ => table.storage().engine().ends_with("MergeTree"),
        };
        if !has_indexes || table.is_sharded() {
            return None;
        }
        estimated_rows(self.call, sql, self.request).await
    }

    /// The probe's SQL, with a last column that is 1 if no row was left out.
    fn with_exactness(&self, mut tree: Tree) -> Option<String> {
        let is_uncut = match &self.uncut_if[..] {
            _ if self.is_cut => "0".into(),
            [] => "1".into(),
            conditions => format!("toUInt8({})", conditions.join(" AND ")),
        };
        let Body::Query(query) = &mut tree.body else { return None };
        let Arm::Select(select) = &mut query.first else { return None };
        select.items.push(expression(&is_uncut)?);
        tree.print()
    }
}

fn is_in(key: &str, column: &Column) -> bool {
    find_word(key, &column.name).is_some()
}

fn items(schema: &TableSchema, is_used: impl Fn(&Column) -> bool) -> String {
    let used = schema.columns.iter().filter(|column| !column.is_ephemeral() && is_used(column));
    let names: Vec<_> = used.map(|column| quote::name(&column.name)).collect();
    if names.is_empty() { "1".into() } else { names.join(", ") }
}

fn select(items: &str, source: &Source, filters: Vec<Expr>) -> String {
    let source = Source { columns: Vec::new(), ..source.clone() };
    let filter = Expr::all_of(filters).map(|it| format!(" WHERE {it}")).unwrap_or_default();
    format!("SELECT {items} FROM {source}{filter}")
}

#[cfg(test)]
mod tests {
    use super::even_share;

    #[test]
    fn what_a_small_table_does_not_need_goes_to_the_larger() {
        assert_eq!(even_share(100, vec![500, 10, 70]), 45);
        assert_eq!(even_share(100, vec![10, 70]), 90);
        assert_eq!(even_share(100, vec![u64::MAX; 4]), 25);
    }
}
