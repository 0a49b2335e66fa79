//! A table's engine and its arguments.

use std::ops::Range;

use super::{Mention, keywords, mentions};
use crate::sql::{tokens::Tokens, vocabulary};

#[derive(Debug, PartialEq)]
pub(crate) struct Engine {
    pub(crate) name: String,
    pub(crate) arguments: Vec<Argument>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Argument {
    Name(String),
    /// What a string or a number stands for.
    Literal(String),
    /// Anything longer, as it is written.
    Expression(String),
}

impl Engine {
    pub(super) fn read(tokens: &Tokens, head: Range<usize>) -> Option<Self> {
        let name = if tokens.text(0).ends_with("MergeTree") {
            0
        } else {
            keywords(tokens, head, &["ENGINE"]).find(|at| tokens.is(at + 1, "="))? + 2
        };
        let argument = |item: Range<usize>| match item.len() {
            1 if tokens.is_name(item.start) => Argument::Name(tokens.value(item.start).into()),
            1 => Argument::Literal(tokens.value(item.start).into()),
            _ => Argument::Expression(tokens.source(item).into()),
        };
        let arguments = tokens.items(tokens.inside(name + 1)).into_iter().map(argument);
        Some(Self { name: tokens.text(name).into(), arguments: arguments.collect() })
    }

    /// The argument at `index`, unless it is an expression. An engine takes a name as it does a string.
    pub(crate) fn value(&self, index: usize) -> Option<&str> {
        match self.arguments.get(index)? {
            Argument::Name(value) | Argument::Literal(value) => Some(value),
            Argument::Expression(_) => None,
        }
    }

    /// The columns that a MergeTree names after any replication settings: its sign, its version,
    /// its delete flag or those that it sums.
    pub(crate) fn columns(&self) -> Vec<String> {
        let names = |argument: &Argument| match argument {
            Argument::Name(name) => vec![name.clone()],
            Argument::Literal(_) => Vec::new(),
            Argument::Expression(list) => {
                let all = mentions(list).unwrap_or_default().into_iter();
                let names = all.filter(|it| matches!(it, Mention::Name(_)));
                names.map(|it| it.parts().join(".")).collect()
            }
        };
        self.arguments.iter().flat_map(names).collect()
    }

    /// The sign column of a Collapsing engine.
    pub(crate) fn sign_column(&self) -> Option<&str> {
        let is_collapsing = self.name.ends_with("CollapsingMergeTree");
        self.arguments.iter().find_map(|argument| match argument {
            Argument::Name(name) if is_collapsing => Some(name.as_str()),
            _ => None,
        })
    }
}

/// A query of the table function that reads what the engine in this definition does.
pub(crate) fn engine_as_query(definition: &str) -> Option<String> {
    let tokens = Tokens::new(definition).ok()?;
    let is_call = |at: &usize| tokens.follows(*at, &["=", "AS"]) && tokens.is(at + 1, "(");
    let engine = tokens.level(0..tokens.len()).find(is_call)?;
    let function = match tokens.text(engine) {
        "Distributed" => "cluster",
        "Buffer" | "Alias" => "loop",
        name => name,
    };
    let arguments = tokens.source(engine + 1..tokens.after(engine + 1));
    vocabulary::is_table_function(function).then(|| format!("SELECT 1 FROM {function}{arguments}"))
}
