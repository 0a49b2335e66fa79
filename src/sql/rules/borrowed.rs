//! A checked statement with its tokens and outline, for the advice that reads those.

use super::{
    calls::{FunctionCall, function_calls},
    checked::{CheckedStatement, Verb},
    outline::Outline,
};
use crate::{
    error::Result,
    sql::{
        ParsedStatement,
        params::{self, Params},
        tokens::Tokens,
        tree::Tree,
    },
};

#[allow(dead_code)]
pub(crate) struct Statement<'a> {
    pub(crate) tokens: Tokens<'a>,
    pub(crate) tree: Tree,
    pub(crate) outline: Outline<'a>,
    pub(crate) calls: Vec<FunctionCall<'a>>,
    checked: CheckedStatement,
}

#[allow(dead_code)]
impl<'a> Statement<'a> {
    /// Checks `sql`. If it has Identifier parameters, `inlined` holds it with those filled in.
    pub(crate) fn read(
        sql: &'a str,
        params: &Params,
        inlined: &'a mut Option<String>,
    ) -> Result<Self> {
        let checked = CheckedStatement::new(ParsedStatement::new(sql, params)?.into(), params)?;
        *inlined = params::inline_identifiers(&Tokens::new(sql)?, params)?;
        let tokens = Tokens::new(inlined.as_deref().unwrap_or(sql))?;
        Ok(Self {
            tree: checked.tree().clone(),
            outline: Outline::of(&tokens),
            calls: function_calls(&tokens),
            tokens,
            checked,
        })
    }

    pub(crate) fn is_query(&self) -> bool {
        self.checked.verb() == Verb::Select
    }
}

impl std::ops::Deref for Statement<'_> {
    type Target = CheckedStatement;

    fn deref(&self) -> &CheckedStatement {
        &self.checked
    }
}
