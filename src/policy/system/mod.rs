//! What a caller may read of ClickHouse's own tables, whatever their rules on tables.
//!
//! Some hold other users' SQL, and are closed to a scope without `systemTables`. Others quote the
//! definitions of tables, and are read through a mask. A statement that touches neither is left as it is.

mod contents;
mod masking;
mod proxies;
mod reading;
mod refusals;

pub(super) use self::masking::Reach;
pub(crate) use self::proxies::names_matched;
use self::{
    contents::{DEFINITIONS, TableContents},
    masking::mask_sources,
};
use super::{ScopedCatalogue, ScopedQuery};
use crate::{
    auth::scope::SystemTables,
    catalogue::is_system_database,
    error::Result,
    sql::{
        LargeLimit, ParsedStatement, ValidatedQuery, is_private_show,
        params::Params,
        possible_reads,
        targets::{NamePart, Route, Target, targets},
        tree::{Body, Expr, Relation, Select, Tree, WithItem, visit::Visit},
    },
};

const SYSTEM_DATABASES: [&str; 3] = ["system", "information_schema", "INFORMATION_SCHEMA"];

/// Whether [`guard`] could have anything to do. Without a scope, it seldom has.
pub(super) fn needs_guard(
    statement: &ParsedStatement,
    access: SystemTables,
    default_database: &str,
) -> bool {
    // A scope with no table rules has its text sent as written, in which escapes can spell a name.
    matches!(access, SystemTables::Closed | SystemTables::Open)
        || is_system_database(default_database)
        || mentions_system(statement.sql())
}

fn mentions_system(text: &str) -> bool {
    SYSTEM_DATABASES.iter().any(|name| text.contains(name))
}

/// Whether the statement's reply may quote definitions that no mask in its SQL has seen, as a log does.
pub(super) fn may_quote_definitions(statement: &ParsedStatement) -> bool {
    let is_harmless = |database: &str, table: &NamePart| match table {
        NamePart::Is(table) => {
            matches!(TableContents::of(database, table), Some(TableContents::Harmless))
        }
        _ => false,
    };
    let may_quote = |target: &Target| {
        let mut databases = SYSTEM_DATABASES.into_iter().filter(|it| target.database.test()(it));
        matches!(target.route, Route::Source | Route::Function)
            && databases.any(|database| !is_harmless(database, &target.table))
    };
    mentions_system(statement.sql())
        && targets(statement.tree(), &Params::new(), "").iter().any(may_quote)
}

/// The last step before a query runs. It refuses the query, masks it, or leaves it as it is.
pub(super) async fn guard(scoped: &ScopedCatalogue, mut query: ScopedQuery) -> Result<ScopedQuery> {
    let statement = query.query.statement().parsed();
    let tree = statement.tree();
    let params = &query.request.params;
    if !needs_guard(statement, scoped.system_tables, &scoped.default_database) {
        return Ok(query);
    } else if scoped.system_tables == SystemTables::Closed && is_private_show(statement) {
        return Err(refusals::private_statement());
    } else if !tree.is_whole() {
        check_unparsed(scoped, statement, params).await?;
        return Ok(query);
    } else if reads_no_rows(tree) {
        return Ok(query);
    }
    let reach = Reach::of(tree);
    if scoped.system_tables != SystemTables::Unscoped {
        let mut found = targets(tree, params, &scoped.default_database);
        found.extend(doubtful_names(tree, &scoped.default_database));
        reading::check_targets(scoped, found, &reach, statement).await?;
    }
    let mut masked = tree.clone();
    if mask_sources(&mut masked, &reach, &scoped.default_database) {
        let sql = masked.print().ok_or_else(refusals::unmasked_definitions)?;
        query.query = ValidatedQuery::of_text(&sql, params, query.query.caps(), LargeLimit::Cut)?
            .with_hidden_rows(query.query.reads_hidden_rows());
    }
    Ok(query)
}

/// Under a scope, a statement that the grammar lacks is refused if it could read a system table.
async fn check_unparsed(
    scoped: &ScopedCatalogue,
    statement: &ParsedStatement,
    params: &Params,
) -> Result<()> {
    if scoped.system_tables == SystemTables::Unscoped {
        return Ok(());
    }
    let mut reach = Reach::of(statement.tree());
    let Some(reads) = possible_reads(statement, params, &scoped.default_database)? else {
        return reading::check_targets(scoped, Vec::new(), &reach, statement).await;
    };
    if reads.may_compute_table
        || is_system_database(&scoped.default_database)
        || reads.names.iter().any(|name| is_system_database(name))
    {
        let is_closed = scoped.system_tables == SystemTables::Closed;
        return Err(refusals::unparsed(statement.tree(), is_closed));
    }
    // The WHERE of SHOW TABLES is a condition on system.tables.
    let named = Reach::of_names(reads.names, reads.may_have_matcher);
    if reads.is_about_catalogue && DEFINITIONS.iter().any(|it| named.takes_in(it)) {
        return Err(refusals::unmasked_definitions());
    }
    reach.reads_plan = reads.may_read_plan;
    reading::check_targets(scoped, reads.targets, &reach, statement).await
}

/// Names that the tree takes for something else, but that ClickHouse might take for a private
/// system table: `system.name` in any expression, and a CTE's name where `system` is the default.
fn doubtful_names(tree: &Tree, default_database: &str) -> Vec<Target> {
    let mut names = DoubtfulNames { default_database, targets: Vec::new() };
    names.tree(tree);
    names.targets
}

struct DoubtfulNames<'a> {
    default_database: &'a str,
    targets: Vec<Target>,
}

impl DoubtfulNames<'_> {
    fn add(&mut self, database: &str, table: &str) {
        if let Some(TableContents::Private) = TableContents::of(database, table) {
            self.targets.push(Target::new((database, table), Route::Set));
        }
    }
}

impl Visit for DoubtfulNames<'_> {
    fn select(&mut self, select: &Select) {
        for item in &select.with.items {
            if let WithItem::Cte(cte) = item {
                self.add(self.default_database, &cte.name.name);
            }
        }
        self.walk_select(select);
    }

    fn expr(&mut self, expr: &Expr) {
        let name = match expr {
            Expr::Name(name) => Some(name),
            Expr::Matcher(matcher) => matcher.qualifier.as_ref(),
            _ => None,
        };
        if let Some([database, table]) = name.map(|name| name.0.as_slice()) {
            self.add(database, table);
        }
        self.walk_expr(expr);
    }
}

fn reads_no_rows(tree: &Tree) -> bool {
    match &tree.body {
        Body::Query(_) | Body::Unknown => false,
        Body::Describe(source) => matches!(source.relation, Relation::Table(_)),
        Body::Exists(..) | Body::Definition(..) | Body::Columns(_) | Body::List(_) => true,
    }
}
