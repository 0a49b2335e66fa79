//! What a caller may read of ClickHouse's own tables, whatever their rules on tables.
//!
//! Some hold other users' SQL, and are closed to a scope without `systemTables`. Others quote the
//! definitions of tables, and are read through a mask. A statement that touches neither is left as it is.

mod contents;
mod masking;
mod proxies;
mod reading;
mod refusals;
mod unparsed;

pub(super) use self::masking::Reach;
use self::{
    contents::{Contents, is_harmless_show},
    masking::mask_sources,
};
use super::{Prepared, ScopedCatalogue, ScopedQuery};
use crate::{
    auth::{Caller, scope::SystemTables},
    catalogue::is_system_database,
    error::Result,
    sql::{
        params::Params,
        targets::{Part, Route, Target, targets},
        tokens::Tokens,
        tree::{self, Body, Relation, Tree},
        validate_cutting,
    },
};

const SYSTEM_DATABASES: [&str; 3] = ["system", "information_schema", "INFORMATION_SCHEMA"];

impl Prepared {
    /// Whether [`ScopedCatalogue::guard_system_tables`] could have anything to do. It seldom has.
    pub(crate) fn may_read_system_tables(&self, caller: &Caller, default_database: &str) -> bool {
        matches!(self, Self::Query(it) if may_read(caller.scope.system_tables, it.query.sql(), default_database))
    }
}

fn may_read(access: SystemTables, sql: &str, default_database: &str) -> bool {
    // A scope with no table rules has its text sent as written, in which escapes can spell a name.
    matches!(access, SystemTables::Closed | SystemTables::Open)
        || is_system_database(default_database)
        || mentions_system(sql)
}

fn mentions_system(text: &str) -> bool {
    SYSTEM_DATABASES.iter().any(|name| text.contains(name))
}

/// Whether the statement's reply may quote definitions that no mask in its SQL has seen, as a log does.
pub(super) fn may_quote_definitions(sql: &str) -> bool {
    let quotes = |target: &Target| {
        SYSTEM_DATABASES.into_iter().filter(|name| target.database.test()(name)).any(|database| {
            !matches!(&target.table, Part::Is(table) if matches!(Contents::of(database, table), Some(Contents::Harmless)))
        })
    };
    mentions_system(sql)
        && targets(&tree::parse(sql), &Params::new(), "")
            .iter()
            .any(|it| matches!(it.route, Route::Source | Route::Function) && quotes(it))
}

impl ScopedCatalogue {
    /// The last step before a query runs. `params` are those that it was prepared with.
    pub(crate) async fn guard_system_tables(
        &self,
        prepared: Prepared,
        params: &Params,
    ) -> Result<Prepared> {
        match prepared {
            Prepared::Query(query)
                if may_read(self.system_tables, query.query.sql(), &self.default_database) =>
            {
                self.guard(query, params).await.map(Prepared::Query)
            }
            prepared => Ok(prepared),
        }
    }

    async fn guard(&self, mut query: ScopedQuery, params: &Params) -> Result<ScopedQuery> {
        let tokens = Tokens::new(query.query.sql())?;
        if self.system_tables == SystemTables::Closed
            && tokens.is(0, "SHOW")
            && !is_harmless_show(&tokens)
        {
            return Err(refusals::private_statement());
        }
        let mut tree = tree::parse_tokens(&tokens);
        if tree.is_whole() && reads_no_rows(&tree) {
            return Ok(query);
        }
        let mut reach = Reach::of(&tree);
        if self.system_tables != SystemTables::Unscoped {
            let mut found = targets(&tree, params, &self.default_database);
            if tree.is_whole() {
                found.extend(self.doubtful_names(&tokens));
            } else {
                found = self.in_unparsed(&tokens, &tree, params)?;
                reach.reads_plan = (1..tokens.len()).any(|at| tokens.is(at, "EXPLAIN"));
            }
            self.check_targets(found, &reach, &tokens).await?;
        }
        if tree.is_whole() && mask_sources(&mut tree, &reach, &self.default_database) {
            let sql = tree.print().ok_or_else(refusals::unmasked_definitions)?;
            query.query = validate_cutting(&sql, params, query.query.caps(), true)?
                .with_hidden_rows(query.query.reads_hidden_rows());
        }
        Ok(query)
    }

    /// Names that the tree takes for something else, but that ClickHouse might take for a system
    /// table: `system.name` in any expression, and a CTE's name where `system` is the default.
    fn doubtful_names(&self, tokens: &Tokens) -> Vec<Target> {
        let default = &*self.default_database;
        let target = |name: std::ops::Range<usize>| {
            let last = tokens.value(name.end - 1);
            let database = match name.len() {
                1 if tokens.is(name.end, "AS") && tokens.is(name.end + 1, "(") => default.into(),
                3 => tokens.value(name.start),
                _ => return None,
            };
            let is_private = matches!(Contents::of(&database, &last)?, Contents::Private);
            is_private.then(|| Target::new((&database, &last), Route::Set))
        };
        tokens.dotted_names().filter_map(target).collect()
    }
}

fn reads_no_rows(tree: &Tree) -> bool {
    match &tree.body {
        Body::Query(_) | Body::Unknown => false,
        Body::Describe(source) => matches!(source.relation, Relation::Table(_)),
        Body::Exists(..) | Body::Definition(..) | Body::Columns(_) | Body::List(_) => true,
    }
}
