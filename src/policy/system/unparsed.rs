//! Statements that the grammar lacks, of which only the words are known.

use std::collections::HashSet;

use super::{contents::DEFINITIONS, masking::Reach, refusals};
use crate::{
    auth::scope::SystemTables,
    catalogue::is_system_database,
    error::Result,
    policy::ScopedCatalogue,
    sql::{
        lexer::TokenKind,
        params::Params,
        targets::{Route, Target, in_fragments, reads_table},
        tokens::Tokens,
        tree::{self, Tree},
    },
};

impl ScopedCatalogue {
    /// All that a statement which the grammar lacks could read. It is refused if that could be a system table.
    pub(super) fn in_unparsed(
        &self,
        tokens: &Tokens,
        tree: &Tree,
        params: &Params,
    ) -> Result<Vec<Target>> {
        let is_closed = self.system_tables == SystemTables::Closed;
        let is_show = tokens.is_any(0, &["SHOW", "EXISTS"]);
        // Only these clauses of a SHOW can hold an expression.
        let is_expression = |at: &usize| !is_show || tokens.is_any(*at, &["WHERE", "LIMIT", "("]);
        let Some(start) = (0..tokens.len()).find(is_expression) else { return Ok(Vec::new()) };
        let rest = Tokens::new(tokens.source(start..tokens.len()))?;
        let is_word = |at: &usize| rest.is_name(*at) || rest.kind(*at) == Some(TokenKind::Text);
        let words: HashSet<String> =
            (0..rest.len()).filter(is_word).map(|at| rest.value(at).into()).collect();
        let calls_reader =
            (0..rest.len()).any(|at| rest.is(at + 1, "(") && reads_table(&rest.value(at)));
        let may_name_system = calls_reader
            || is_system_database(&self.default_database)
            || words.iter().any(|word| word.split('.').any(is_system_database));
        let has_matcher = (0..rest.len()).any(|at| rest.is_any(at, &["*", "COLUMNS"]));
        let parts = words.iter().flat_map(|word| word.split('.')).map(String::from).collect();
        let reach = Reach::of_names(parts, has_matcher);
        if may_name_system {
            return Err(refusals::unparsed(tree, is_closed));
        } else if is_show && DEFINITIONS.iter().any(|definitions| reach.takes_in(definitions)) {
            // The WHERE of SHOW TABLES is a condition on system.tables.
            return Err(refusals::unmasked_definitions());
        }
        let mut found = in_fragments(&rest, params, &self.default_database);
        let dotted = rest
            .dotted_names()
            .map(|name| name.step_by(2).map(|at| rest.value(at).into()).collect());
        // A string can name a table or a dictionary too.
        let quoted = words.iter().map(|word| word.split('.').map(String::from).collect());
        for name in dotted.chain(quoted).map(tree::Name) {
            found.extend(
                name.as_table(&self.default_database).map(|it| Target::new(it, Route::Set)),
            );
        }
        Ok(found)
    }
}
