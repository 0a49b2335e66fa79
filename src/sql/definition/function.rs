//! A function that a user has defined in SQL.

use crate::{
    error::Result,
    sql::{rules::calls::function_calls, tokens::Tokens},
};

pub(crate) struct UserFunction {
    /// A SELECT of its lambda, which names whatever tables a call of it reads.
    pub(crate) as_query: String,
    /// Each name that it may call as a function.
    pub(crate) called_names: Vec<String>,
}

impl UserFunction {
    /// `definition` is as in `CREATE FUNCTION name AS (x) -> body`.
    pub(crate) fn parse(definition: &str) -> Result<Self> {
        let tokens = Tokens::new(definition)?;
        let start = (0..tokens.len()).find(|at| tokens.follows(*at, &["AS"]));
        let lambda = tokens.source(start.unwrap_or_default()..tokens.len());
        let calls = function_calls(&tokens).into_iter();
        Ok(Self {
            as_query: format!("SELECT {lambda}"),
            called_names: calls.map(|call| call.name.into()).collect(),
        })
    }
}
