//! What a query would read, of the tables that its caller can see.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{related, schema};
use crate::{
    catalogue::{
        TTL,
        plan::{self, Scan},
    },
    error::Result,
    policy::{Prepared, Review, ScopedCatalogue, ScopedQuery, VisibleTable, errors},
    sql::{
        Caps, Request,
        params::Params,
        tree::{Expr, Query, Relation, Select, visit::Visit},
    },
    store::Age,
    text::find_word,
};

pub(crate) struct VisiblePlan {
    pub(crate) scans: Vec<(VisibleTable, Scan)>,
    /// Whether the query reads a view over something hidden.
    pub(crate) is_partial: bool,
    pub(crate) reads_other_nodes: bool,
    /// Without figures, a scan has only its keys.
    pub(crate) has_figures: bool,
}

/// `None` if the request is answered without running a query.
pub(crate) async fn plan(
    scoped: &ScopedCatalogue,
    request: &Arc<Request>,
) -> Result<Option<VisiblePlan>> {
    // No row cap applies, since no rows come back.
    let caps = Caps { rows: u32::MAX as usize, ..Caps::INTERNAL };
    match Review::under(scoped, request.clone(), caps).prepare().await? {
        Prepared::Query(query) => plan_of(scoped, &query, &request.params).await.map(Some),
        Prepared::Rows(_) => Ok(None),
    }
}

async fn plan_of(
    scoped: &ScopedCatalogue,
    query: &ScopedQuery,
    params: &Params,
) -> Result<VisiblePlan> {
    let plan::Plan { scans: all, reads_other_nodes } =
        match plan::of(&scoped.reader, query.query.sql(), params).await {
            Ok(plan) => plan,
            Err(error) => return Err(errors::shown_error(scoped, query, error).await),
        };
    let is_partial = query.redactor.as_ref().is_some_and(|redactor| redactor.is_opaque);
    // Hidden rows also decide how much is read of the open tables that they are joined to.
    if scoped.is_for_tenant() || query.redactor.as_ref().is_some_and(|redactor| redactor.hides_rows)
    {
        let scans = scans_by_keys(scoped, query).await?;
        return Ok(VisiblePlan { scans, is_partial, reads_other_nodes, has_figures: false });
    }
    let gathered = scoped
        .gather(all.iter().map(|scan| (&*scan.database, &*scan.table)), Age::AtMost(TTL))
        .await?;
    let mut scans = Vec::new();
    for mut scan in all {
        let table = gathered.get(&scan.database, &scan.table);
        let Some(table) = table.filter(|table| !scoped.hides_size_of(table)) else { continue };
        scan.total_rows = scoped.total_rows(&table).await?;
        if let Some(total) = scan.total_rows.filter(|_| scan.lacks_rows) {
            let share = scan.granules as f64 / scan.total_granules.max(1) as f64;
            scan.rows = (share * (total * scan.reads) as f64).round() as u64;
        }
        if scoped.rules.is_restricted() && scan.projection.is_some() {
            let layout =
                related::layout(scoped, &schema::schema(scoped, &table, Age::AtMost(TTL)).await?)
                    .await?;
            scan.projection.take_if(|name| layout.projections.iter().all(|it| it.name != *name));
        }
        if table.has_hidden_columns() {
            let schema = schema::schema(scoped, &table, Age::AtMost(TTL)).await?;
            scan.keys_used.retain(|key| schema.redact(key) == *key);
        }
        scans.push((table, scan));
    }
    Ok(VisiblePlan { scans, is_partial, reads_other_nodes, has_figures: true })
}

/// ClickHouse chooses its indexes and projections by all of a table's rows, so even which keys it
/// uses would tell of the hidden ones. These are worked out from the SQL that we printed.
async fn scans_by_keys(
    scoped: &ScopedCatalogue,
    query: &ScopedQuery,
) -> Result<Vec<(VisibleTable, Scan)>> {
    let mut filtered = Filtered::default();
    filtered.tree(query.query.statement().tree());
    let names = filtered.columns.keys().map(|(database, name)| (&**database, &**name));
    let gathered = scoped.gather(names, Age::AtMost(TTL)).await?;
    let mut reads = BTreeMap::<_, (VisibleTable, BTreeSet<&String>)>::new();
    for ((database, name), columns) in &filtered.columns {
        let Some(named) =
            gathered.get(database, name).filter(|it| !it.is_sharded() && it.is_transparent())
        else {
            continue;
        };
        let beneath = gathered.tables.with_sources(std::slice::from_ref(&named.table));
        for table in beneath.iter().filter_map(|table| gathered.visible(table)) {
            if table.engine().ends_with("MergeTree") {
                let key = (table.database().to_owned(), table.name().to_owned());
                reads.entry(key).or_insert((table, BTreeSet::new())).1.extend(columns);
            }
        }
    }
    let mut scans = Vec::new();
    for ((database, name), (table, columns)) in reads {
        let (partition_key, sorting_key) = schema::keys(scoped, &table).await?;
        let is_key = |column: &&String| {
            [&partition_key, &sorting_key].iter().any(|key| find_word(key, column).is_some())
        };
        let keys_used = columns.into_iter().filter(is_key).cloned().collect();
        scans.push((table, Scan::of_keys(database, name, keys_used)));
    }
    Ok(scans)
}

/// By database and table, the columns in the conditions of the SELECTs that read it directly.
#[derive(Default)]
struct Filtered {
    columns: BTreeMap<(String, String), BTreeSet<String>>,
}

impl Visit for Filtered {
    fn select(&mut self, select: &Select) {
        struct Names(BTreeSet<String>);
        impl Visit for Names {
            fn expr(&mut self, expr: &Expr) {
                if let Expr::Name(name) = expr {
                    self.0.insert(name.last().into());
                }
                self.walk_expr(expr);
            }

            fn query(&mut self, _: &Query) {}
        }
        let mut names = Names(BTreeSet::new());
        names.exprs(select.prewhere.iter().chain(&select.filter));
        for source in select.sources() {
            if let Relation::Table(name) | Relation::Function { name, .. } = &source.relation
                && let [database, table] = name.0.as_slice()
            {
                self.columns
                    .entry((database.clone(), table.clone()))
                    .or_default()
                    .extend(names.0.iter().cloned());
            }
        }
        self.walk_select(select);
    }
}
