//! Turns a request into a query that is ready to run, or refuses it.
//!
//! An unrestricted caller's text is sent as written. Of a restricted caller's, ClickHouse sees only
//! what is printed from the tree, whether or not its grants enforce the scope too.

use std::sync::Arc;

use super::{
    Prepared, ScopedCatalogue, ScopedQuery,
    discovery::metadata,
    errors,
    redactor::Redactor,
    refusal::Judged,
    rewrite::{Reads, Trials, rewrite},
    system,
};
use crate::{
    auth::{Caller, scope::SystemTables},
    clickhouse::{
        RowSet,
        decode::{decoder::Decoder, sink::Flow},
    },
    error::{Error, Kind, Result},
    sql::{Caps, MAX_SQL_BYTES, Request, ValidatedQuery, quote, tree::Body},
    text::is_in_word,
};

/// A request, with all that it takes to judge it.
pub(crate) struct Review {
    request: Arc<Request>,
    caps: Caps,
    has_raw_sql: bool,
    /// `None` if the read-only rules are all that apply, as they are to most unrestricted queries.
    scoped: Option<ScopedCatalogue>,
}

/// What a restricted caller's statement comes to.
pub(super) enum Action {
    Run(String),
    /// The answer to a SHOW, which is known without running it.
    List(Vec<String>),
}

impl Review {
    /// `catalogue` makes the caller's, and is called only if that is needed.
    pub(crate) fn new(
        request: Arc<Request>,
        caps: Caps,
        caller: &Caller,
        default_database: &str,
        catalogue: impl FnOnce() -> ScopedCatalogue,
    ) -> Self {
        let needs_catalogue = caller.is_restricted()
            || request.parsed().is_ok_and(|statement| {
                system::needs_guard(statement, caller.scope.system_tables, default_database)
            });
        let scoped = needs_catalogue.then(catalogue);
        Self { request, caps, has_raw_sql: caller.has_raw_sql(), scoped }
    }

    pub(super) fn under(scoped: &ScopedCatalogue, request: Arc<Request>, caps: Caps) -> Self {
        Self { request, caps, has_raw_sql: scoped.has_raw_sql, scoped: Some(scoped.clone()) }
    }

    /// Holds the request to the read-only rules, the scope's rules and the guard on system tables.
    pub(crate) async fn prepare(&self) -> Result<Prepared> {
        let Some(scoped) = &self.scoped else {
            return Ok(Prepared::Query(self.as_written()?.into()));
        };
        // Boxed, so that a review with no catalogue stays small.
        let (prepared, trials) = Box::pin(self.prepare_untried(scoped)).await?;
        for sql in trials {
            scoped.reader.read_with(&sql, &self.request.params).await.map_err(errors::withheld)?;
        }
        Ok(prepared)
    }

    /// Whether the query that this prepares may be used again for as long as the catalogue is
    /// trusted. That can turn false in [`Self::prepare`], so ask again before keeping one.
    ///
    /// It holds only under rules on tables. Without those, the guard follows views down to the
    /// system tables that they read, and must do so before every query.
    pub(crate) fn is_reusable(&self) -> bool {
        self.scoped.as_ref().is_some_and(|scoped| {
            scoped.system_tables == SystemTables::ByRules && !scoped.is_provisional()
        })
    }

    /// Also gives the queries that must succeed before this one may read any row.
    pub(super) async fn prepare_untried(
        &self,
        scoped: &ScopedCatalogue,
    ) -> Result<(Prepared, Trials)> {
        let Self { request, caps, .. } = self;
        let (query, trials) = if scoped.rules.is_restricted() {
            let (action, redactor, trials) = scoped.hinted(judge(scoped, request).await).await?;
            let sql = match action {
                Action::Run(sql) => sql,
                Action::List(names) => {
                    return Ok((Prepared::Rows(rows_of(&names, *caps)?.into()), trials));
                }
            };
            // The read-only rules check the printed SQL afresh, independently of the tree.
            let query =
                ValidatedQuery::of_text(&sql, &request.params, *caps, request.large_limit())?
                    .with_hidden_rows(redactor.hides_rows);
            (ScopedQuery { query, request: request.clone(), redactor: Some(redactor) }, trials)
        } else {
            (self.as_written()?, Trials::new())
        };
        Ok((Prepared::Query(system::guard(scoped, query).await?.into()), trials))
    }

    fn as_written(&self) -> Result<ScopedQuery> {
        // A defined tool words its own errors.
        let withholds_errors = !self.has_raw_sql && !self.request.is_defined();
        Ok(ScopedQuery {
            query: self.request.validate(self.caps)?,
            request: self.request.clone(),
            redactor: withholds_errors.then(Redactor::default),
        })
    }
}

async fn judge(scoped: &ScopedCatalogue, request: &Request) -> Judged<(Action, Redactor, Trials)> {
    let statement = request.checked()?;
    let tree = statement.tree();
    if statement.is_about_catalogue() {
        let action = metadata::restate(scoped, tree).await?;
        let hidden_tables = Some(scoped.hidden_tables().await?);
        return Ok((action, Redactor { hidden_tables, ..Redactor::default() }, Trials::new()));
    } else if let Some(unknown) = tree.unknown {
        return Err(errors::not_parsed(statement.parsed().sql(), unknown).into());
    }
    let mut rewritten = rewrite(scoped, statement, &request.params, Reads::Tables).await?;
    let sql = rewritten.tree.print().ok_or_else(Error::internal)?;
    if sql.len() > MAX_SQL_BYTES {
        return Err(Kind::InvalidArgument
            .because(format!("Held to your scope, the SQL is longer than {MAX_SQL_BYTES} bytes."))
            .hint("Pass long lists as an Array parameter, and read each table once, in a CTE.")
            .into());
    }
    let trials = std::mem::take(&mut rewritten.trials);
    let mut redactor = Redactor::new(rewritten);
    if statement.is_explain() || matches!(tree.body, Body::Describe(_)) {
        redactor.hidden_tables = Some(scoped.hidden_tables().await?);
        redactor.is_plan = statement.is_explain();
        redactor.own_words = statement.parsed().spellings().flat_map(|it| words(&it)).collect();
    }
    Ok((Action::Run(sql), redactor, trials))
}

/// The text as a whole, and each word in it.
fn words(text: &str) -> Vec<String> {
    text.split(|c| !is_in_word(c))
        .chain([text])
        .filter(|it| !it.is_empty())
        .map(String::from)
        .collect()
}

/// The names as ClickHouse would have sent them, so that the caps apply as usual.
fn rows_of(names: &[String], caps: Caps) -> Result<RowSet> {
    let mut decoder = Decoder::new(caps, false);
    for line in ["name", "String"].into_iter().chain(names.iter().map(String::as_str)) {
        if decoder.feed(format!("{}\n", quote::escape(line)).as_bytes()) == Flow::Enough {
            break;
        }
    }
    decoder.finish(None)
}
