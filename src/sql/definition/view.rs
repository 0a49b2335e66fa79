//! A view's SELECT.

use std::collections::HashSet;

use crate::sql::{
    lexer::TokenKind,
    params::placeholders,
    rules::calls::function_calls,
    tokens::Tokens,
    tree::{Reference, Tree, parse_tokens},
};

pub(crate) struct ViewQuery {
    pub(crate) sql: String,
    /// The name and type of each parameter, in order and without repeats.
    pub(crate) parameters: Vec<(String, String)>,
    /// Whether a parameter stands for a name, so that the query could read any column or table.
    pub(crate) takes_identifier: bool,
}

/// All that a query could take rows from.
pub(crate) struct Reads {
    pub(crate) references: Vec<Reference>,
    /// The functions that it calls, any of which may be a user's own.
    pub(crate) functions: Vec<String>,
}

impl ViewQuery {
    /// The query begins at the token `start` of the definition.
    pub(super) fn read(definition: &Tokens, start: usize) -> Self {
        // 24.8 puts the view's comment after its query, and later versions before.
        let last = definition.len() - 1;
        let has_comment = definition.kind(last) == Some(TokenKind::Text)
            && definition.follows(last, &["COMMENT"]);
        let end = if has_comment { last - 1 } else { last + 1 };
        let mut seen = HashSet::new();
        let parameters = placeholders(definition).filter(|it| seen.insert((it.name, it.type_name)));
        Self {
            sql: definition.source(start..end).into(),
            parameters: parameters.map(|it| (it.name.into(), it.type_name.into())).collect(),
            takes_identifier: placeholders(definition).any(|it| it.is_identifier),
        }
    }

    /// `None` unless the grammar has all of it. The tree is not kept with the table, because it
    /// takes many times the room of its SQL.
    pub(crate) fn parse(&self) -> Option<Tree> {
        whole_tree(&Tokens::new(&self.sql).ok()?)
    }

    /// `None` unless the grammar has all of it.
    pub(crate) fn reads(&self) -> Option<Reads> {
        let tokens = Tokens::new(&self.sql).ok()?;
        Some(Reads {
            references: whole_tree(&tokens)?.references(),
            functions: function_calls(&tokens).into_iter().map(|call| call.name.into()).collect(),
        })
    }
}

/// The names in the SETTINGS clauses of a view's query, at any depth. If the grammar lacks a part of
/// the query, any name in it could be one, so all are given. `None` if it is not SQL at all.
pub(crate) fn settings_of(query: &str) -> Option<Vec<String>> {
    if !query.contains("SETTINGS") {
        return Some(Vec::new());
    }
    let tokens = Tokens::new(query).ok()?;
    Some(match whole_tree(&tokens) {
        Some(tree) => tree.setting_names(),
        None => tokens.names().map(Into::into).collect(),
    })
}

fn whole_tree(tokens: &Tokens) -> Option<Tree> {
    Some(parse_tokens(tokens)).filter(Tree::is_whole)
}
