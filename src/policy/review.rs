//! Makes of a restricted caller's statement the SQL that will run, or a refusal.
//!
//! ClickHouse sees only what is printed from the tree, whether or not its grants enforce the scope too.

use std::sync::Arc;

use super::{
    ScopedCatalogue,
    discovery::metadata,
    errors,
    redactor::Redactor,
    refusal::Judged,
    rewrite::{Reads, Trials, rewrite},
    scoped_sql::{Action, ScopedSql},
};
use crate::{
    error::{Error, Kind, Result},
    sql::{Request, Statement, tokens::MAX_SQL_BYTES, tree::Body},
    text::is_in_word,
};

impl ScopedCatalogue {
    pub(crate) async fn review(&self, request: Arc<Request>) -> Result<ScopedSql> {
        let (scoped, trials) = self.review_untried(request).await?;
        for sql in trials {
            self.reader.read_with(&sql, &scoped.request.params).await.map_err(errors::withheld)?;
        }
        Ok(scoped)
    }

    /// Also gives the queries that must succeed before this one may read any row.
    pub(super) async fn review_untried(
        &self,
        request: Arc<Request>,
    ) -> Result<(ScopedSql, Trials)> {
        let mut inlined = None;
        let statement = Statement::read(&request.sql, &request.params, &mut inlined)?;
        let (action, redactor, trials) =
            self.hinted(self.judge(&statement, &request).await).await?;
        Ok((
            ScopedSql { request: request.clone(), action, redactor: Some(redactor.into()) },
            trials,
        ))
    }

    async fn judge(
        &self,
        statement: &Statement<'_>,
        request: &Request,
    ) -> Judged<(Action, Redactor, Trials)> {
        let tree = &statement.tree;
        if statement.is_about_catalogue() {
            let action = metadata::restate(self, tree).await?;
            let hidden_tables = Some(self.hidden_tables().await?);
            return Ok((action, Redactor { hidden_tables, ..Redactor::default() }, Trials::new()));
        } else if let Some(unknown) = tree.unknown {
            return Err(errors::not_parsed(statement.tokens.sql, unknown).into());
        }
        let mut rewritten = rewrite(self, statement, &request.params, Reads::Tables).await?;
        let sql = rewritten.tree.print().ok_or_else(Error::internal)?;
        if sql.len() > MAX_SQL_BYTES {
            return Err(Kind::InvalidArgument
                .because(format!(
                    "Held to your scope, the SQL is longer than {MAX_SQL_BYTES} bytes."
                ))
                .hint("Pass long lists as an Array parameter, and read each table once, in a CTE.")
                .into());
        }
        let trials = std::mem::take(&mut rewritten.trials);
        let mut redactor = Redactor::new(rewritten);
        if statement.is_explain() || matches!(tree.body, Body::Describe(_)) {
            redactor.hidden_tables = Some(self.hidden_tables().await?);
            redactor.is_plan = statement.is_explain();
            let tokens = &statement.tokens;
            redactor.own_words =
                (0..tokens.len()).map(|at| tokens.value(at)).flat_map(|it| words(&it)).collect();
        }
        Ok((Action::Run(sql), redactor, trials))
    }
}

/// The text as a whole, and each word in it.
fn words(text: &str) -> Vec<String> {
    text.split(|c| !is_in_word(c))
        .chain([text])
        .filter(|it| !it.is_empty())
        .map(String::from)
        .collect()
}
