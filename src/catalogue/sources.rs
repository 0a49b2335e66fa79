//! Which other tables a view, dictionary or proxy engine reads, going by its definition.

use std::ops::Range;

use regex_lite::Regex;

use super::engines;
use crate::sql::{
    function_calls, is_generator,
    lexer::TokenKind,
    tokens::Tokens,
    tree::{Name, Reference, parse_tokens},
};

#[derive(Default)]
pub(super) struct Dependencies {
    pub(super) tables: Vec<Dependency>,
    /// The functions that a view calls, any of which may be a user's own.
    pub(super) functions: Vec<String>,
}

pub(super) enum Dependency {
    Named {
        /// `None` for a bare name, which may be looked up in the reader's database.
        database: Option<String>,
        name: String,
        /// False on the right of an IN, where the name may be a column's or an alias.
        must_exist: bool,
    },
    Matching {
        database: String,
        pattern: Regex,
    },
}

impl Dependency {
    fn table(database: Option<impl Into<String>>, name: impl Into<String>) -> Self {
        Self::Named { database: database.map(Into::into), name: name.into(), must_exist: true }
    }
}

/// Where a Distributed table's rows are.
pub(crate) struct Shard {
    pub(crate) cluster: String,
    /// `None` where each shard uses a default database of its own.
    pub(crate) database: Option<String>,
    pub(crate) name: String,
}

fn single_value(tokens: &Tokens, argument: &Range<usize>) -> Option<String> {
    (argument.len() == 1).then(|| tokens.value(argument.start).into_owned())
}

pub(super) fn shard(definition: &str) -> Option<Shard> {
    let tokens = Tokens::new(definition).ok()?;
    let is_clause = |at: &usize| tokens.is(*at, "ENGINE") && tokens.is(at + 1, "=");
    // As in `ENGINE = Distributed(`.
    let arguments = tokens.items(tokens.inside(tokens.level(0..tokens.len()).find(is_clause)? + 3));
    let literal = |index: usize| single_value(&tokens, arguments.get(index)?);
    Some(Shard {
        cluster: literal(0).unwrap_or_default(),
        database: literal(1).filter(|name| !name.is_empty()),
        name: literal(2)?,
    })
}

/// `None` if the sources cannot be told.
pub(super) fn find(database: &str, engine: &str, definition: &str) -> Option<Dependencies> {
    if engines::has_own_rows(engine) {
        return Some(Dependencies::default());
    }
    let tokens = Tokens::new(definition).ok()?;
    let word = |word| {
        tokens
            .level(0..tokens.len())
            .find(|at| tokens.is(*at, word) && !tokens.follows(*at, &["."]))
    };
    let tables = match engine {
        "View" | "MaterializedView" => {
            let mut found = of_view(&tokens, word("TO"))?;
            if let Some(keyword) = inner_proxy(&tokens) {
                found
                    .tables
                    .insert(0, of_proxy(database, tokens.text(keyword + 2), &tokens, keyword)?);
            }
            return Some(found);
        }
        "Dictionary" if tokens.is(1, "DICTIONARY") => {
            of_dictionary(database, &tokens, word("SOURCE")?)?
        }
        _ => vec![of_proxy(database, engine, &tokens, word("ENGINE")?)?],
    };
    Some(Dependencies { tables, functions: Vec::new() })
}

fn of_proxy(database: &str, engine: &str, tokens: &Tokens, keyword: usize) -> Option<Dependency> {
    // As in `ENGINE = Name(`.
    let arguments = tokens.items(tokens.inside(keyword + 3));
    let literal = |index: usize| single_value(tokens, arguments.get(index)?);
    let pair = |index| literal(index).filter(|name| !name.is_empty()).zip(literal(index + 1));
    let table = |index| pair(index).map(|(database, name)| Dependency::table(Some(database), name));
    match engine {
        "Distributed" => table(1),
        "Alias" | "Dictionary" if arguments.len() == 1 => {
            let name = literal(0).unwrap_or_else(|| tokens.source(arguments[0].clone()).to_owned());
            let (database, name) = name.split_once('.').unwrap_or((database, &name));
            Some(Dependency::table(Some(database), name))
        }
        "Buffer" | "Alias" => table(0),
        "Merge" => {
            let (database, pattern) = pair(0)?;
            // Beyond ASCII, this crate's patterns do not mean quite what ClickHouse's do.
            let is_plain = !pattern.contains("(?") && !pattern.contains("\\p");
            Some(Dependency::Matching {
                database,
                pattern: Regex::new(&pattern).ok().filter(|_| is_plain)?,
            })
        }
        _ => None,
    }
}

pub(super) fn view_query<'a>(definition: &Tokens<'a>) -> Option<Tokens<'a>> {
    let begins = |at: &usize| {
        definition.follows(*at, &["AS"]) && definition.is_any(*at, &["SELECT", "WITH", "("])
    };
    let start = definition.level(0..definition.len()).find(begins)?;
    // 24.8 puts the view's comment after its query, and later versions before.
    let last = definition.len() - 1;
    let has_comment =
        definition.kind(last) == Some(TokenKind::Text) && definition.follows(last, &["COMMENT"]);
    Tokens::new(definition.source(start..if has_comment { last - 1 } else { last + 1 })).ok()
}

/// The ENGINE keyword of a materialized view that keeps its rows in another table, as a Buffer does.
fn inner_proxy(definition: &Tokens) -> Option<usize> {
    let mut head = definition.level(0..definition.len()).take_while(|at| !definition.is(*at, "AS"));
    let keyword = head.find(|at| definition.is(*at, "ENGINE") && definition.is(at + 1, "="))?;
    (!engines::has_own_rows(definition.text(keyword + 2))).then_some(keyword)
}

/// The database and name after a materialized view's TO, or in its own engine's arguments.
pub(super) fn target(definition: &str) -> Option<(String, String)> {
    let tokens = Tokens::new(definition).ok()?;
    if let Some(keyword) = inner_proxy(&tokens) {
        return match of_proxy("", tokens.text(keyword + 2), &tokens, keyword)? {
            Dependency::Named { database, name, .. } => Some((database?, name)),
            Dependency::Matching { .. } => None,
        };
    }
    let mut head = tokens.level(0..tokens.len()).take_while(|at| !tokens.is(*at, "("));
    let to = head.find(|at| {
        tokens.is(*at, "TO") && tokens.is(at + 2, ".") && !tokens.follows(*at, &["."])
    })?;
    Some((tokens.value(to + 1).into(), tokens.value(to + 3).into()))
}

/// `to` may be the keyword before a materialized view's target, which is listed first.
fn of_view(definition: &Tokens, to: Option<usize>) -> Option<Dependencies> {
    let mut found = Dependencies::default();
    if let Some(to) = to.filter(|to| definition.is(to + 2, ".")) {
        found
            .tables
            .push(Dependency::table(Some(definition.value(to + 1)), definition.value(to + 3)));
    }
    let tokens = &view_query(definition)?;
    let tree = Some(parse_tokens(tokens)).filter(|tree| tree.is_whole())?;
    let named = |Name(mut parts), must_exist| {
        let (name, database) = (parts.pop()?, parts.pop());
        parts.is_empty().then_some(Dependency::Named { database, name, must_exist })
    };
    for reference in tree.references() {
        match reference {
            Reference::Function { name, .. } if name.single().is_some_and(is_generator) => {}
            Reference::Table(name) | Reference::Function { name, .. } => {
                found.tables.push(named(name, true)?);
            }
            Reference::Dictionary(name) => found.tables.push(named(name?, true)?),
            Reference::Set(name) => found.tables.extend(named(name, false)),
        }
    }
    found.functions.extend(function_calls(tokens).into_iter().map(|call| call.name.into()));
    Some(found)
}

fn of_dictionary(database: &str, tokens: &Tokens, keyword: usize) -> Option<Vec<Dependency>> {
    // As in `SOURCE(KIND(options))`.
    let (kind, options) = (keyword + 2, tokens.inside(keyword + 3));
    let option = |name| {
        let at = options
            .clone()
            .find(|at| tokens.is(*at, name) && tokens.kind(at + 1) != Some(TokenKind::Close))?;
        Some(tokens.value(at + 1).into_owned())
    };
    // The source runs an attribute's EXPRESSION, which may read any table or mask a value.
    if (0..keyword).any(|at| tokens.is(at, "EXPRESSION")) {
        return None;
    } else if tokens.is_any(kind, &["FILE", "NULL"]) {
        return Some(Vec::new());
    } else if !tokens.is(kind, "CLICKHOUSE")
        || ["QUERY", "WHERE", "NAME"].into_iter().any(|name| option(name).is_some())
    {
        return None;
    }
    Some(vec![Dependency::table(option("DB").or(Some(database.into())), option("TABLE")?)])
}
