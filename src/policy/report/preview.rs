//! What a scope would make of an operator's query, found without running it.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::{
    catalogue::TTL,
    error::{Kind, Result},
    policy::{
        Prepared, Review, ScopedCatalogue, ScopedQuery, discovery, errors,
        names::{NameSet, blank_out_of_prose},
    },
    sql::{Caps, Request},
    store::Age,
};

/// Belongs to no call, so it takes none of a caller's query slots and may outlive them.
#[derive(Clone)]
pub(crate) struct Preview(ScopedCatalogue);

pub(crate) struct View {
    /// Each one's name and type.
    pub(crate) parameters: Vec<(String, String)>,
    /// It may hold hidden names.
    pub(crate) comment: String,
    /// Of its definition.
    pub(crate) digest: [u8; 32],
}

/// A query that the scope's rules allow.
pub(crate) struct AllowedQuery {
    /// `None` if it is answered without ClickHouse.
    query: Option<Arc<ScopedQuery>>,
    hidden_tables: Arc<NameSet>,
}

impl Preview {
    pub(crate) fn new(scoped: &ScopedCatalogue) -> Self {
        Self(scoped.without_call())
    }

    /// One that belongs to the call after all, and so asks ClickHouse with its caller's settings.
    pub(crate) fn in_call(scoped: ScopedCatalogue) -> Self {
        Self(scoped)
    }

    /// The same for all the callers of one scope, and for no others.
    pub(crate) fn scope_id(&self) -> u64 {
        self.0.rules.id
    }

    pub(crate) fn default_database(&self) -> &str {
        &self.0.default_database
    }

    pub(crate) async fn view(&self, database: &str, name: &str) -> Result<View> {
        let view = self.0.table(database, name, Age::FRESH).await?;
        if !view.engine().ends_with("View") {
            return Err(Kind::NotFound
                .because(format!("`{}` is not a view.", view.short_name()))
                .hint("Give the tool `sql` that reads it."));
        }
        Ok(View {
            parameters: view.parameters(),
            comment: view.table.comment.clone(),
            digest: Sha256::digest(&view.table.definition).into(),
        })
    }

    /// A table's comment as its schema gives it, with hidden names blanked out.
    pub(crate) async fn described_comment(&self, database: &str, name: &str) -> Result<String> {
        let table = self.0.table(database, name, Age::AtMost(TTL)).await?;
        if !self.0.rules.is_restricted() {
            return Ok(table.table.comment.clone());
        }
        Ok(discovery::schema(&self.0, &table, Age::AtMost(TTL)).await?.comment)
    }

    pub(crate) async fn check_scope(&self, request: Arc<Request>) -> Result<AllowedQuery> {
        // Its values are made up and no row will be read, so its trials are left out.
        let review = Review::under(&self.0, request, Caps::INTERNAL);
        let query = match review.prepare_untried(&self.0).await?.0 {
            Prepared::Query(query) => Some(query),
            Prepared::Rows(_) => None,
        };
        Ok(AllowedQuery { query, hidden_tables: self.0.hidden_tables().await? })
    }

    /// Has ClickHouse resolve the query's names and types, and check the login's grants. It reads
    /// no rows but those of scalar subqueries.
    pub(crate) async fn analyse(&self, allowed: &AllowedQuery) -> Result<()> {
        let Some(query) = &allowed.query else { return Ok(()) };
        let statement = query.query.statement();
        // Any statement but a SELECT is cheap as it stands.
        let sql = match statement.is_select() {
            true => format!("DESCRIBE {}", statement.as_subquery()),
            false => query.query.sql().into(),
        };
        let params = &query.request.params;
        let Err(error) = self.0.reader.read_with(&sql, params).await else { return Ok(()) };
        Err(errors::shown_error(&self.0, query, error).await)
    }
}

impl AllowedQuery {
    /// Whether only [`Preview::analyse`] can tell that it uses no hidden column.
    pub(crate) fn may_lack_columns(&self) -> bool {
        self.query.iter().flat_map(|query| &query.redactor).any(|it| it.may_lack_columns)
    }

    /// The operator's prose about the query, without hidden tables or its tables' hidden columns
    /// where those are written as names.
    pub(crate) fn redact(&self, text: &str) -> String {
        let redactor = self.query.as_ref().and_then(|query| query.redactor.as_ref());
        let columns = redactor.map(|redactor| &redactor.hidden_columns);
        let sets: Vec<_> = columns.into_iter().chain([&*self.hidden_tables]).collect();
        blank_out_of_prose(text, &sets).into()
    }
}
