//! SHOW and EXISTS for restricted callers. Each is written anew from the parts that we understood,
//! so nothing else in the original reaches ClickHouse.

use super::Sight;
use crate::{
    error::{Kind, Result},
    sql::{lexer::TokenKind, quote, tokens::Tokens},
};

const KINDS: &[&str] = &["TABLE", "VIEW", "DICTIONARY"];

pub(super) fn restate(tokens: &Tokens, sight: &Sight) -> Result<String> {
    let closed = || {
        Kind::Forbidden
            .because("That statement could show names outside your scope.")
            .hint("Use list_databases, list_tables or describe_table.")
    };
    let has_format = tokens.len() > 3 && tokens.is(tokens.len() - 2, "FORMAT");
    let mut words = Words { tokens, at: 0, end: tokens.len() - if has_format { 2 } else { 0 } };
    let sql = if words.take(&["EXISTS"]) {
        let kind = words.kind();
        let (database, name) = words.table(sight).ok_or_else(closed)?;
        match sight.table(&database, &name) {
            Err(error) if error.kind == Kind::Forbidden => return Err(error),
            _ => format!("EXISTS {kind} {}", quote::table(&database, &name)),
        }
    } else if !words.take(&["SHOW"]) {
        return Err(closed());
    } else if words.take(&["DATABASES"]) {
        words.listing(sight.databases())
    } else if words.take(&["TABLES"]) {
        let database = words.take(&["FROM", "IN"]).then(|| words.name()).flatten();
        let database = database.unwrap_or_else(|| sight.default_database.clone());
        sight.database(&database)?;
        words.listing(sight.listed(&database).map(|table| table.name.as_str()))
    } else {
        let verb = if words.take(&["CREATE"]) {
            format!("CREATE {}", words.kind())
        } else if words.take(&["COLUMNS", "FIELDS"]) && words.take(&["FROM", "IN"]) {
            "COLUMNS FROM".to_owned()
        } else {
            return Err(closed());
        };
        let (database, name) =
            words.table(sight).filter(|_| words.at == words.end).ok_or_else(closed)?;
        let table = sight.table(&database, &name)?;
        if sight.limits_columns(table) || !sight.is_transparent(table) {
            return Err(closed());
        }
        format!("SHOW {verb} {}", quote::table(&database, &name))
    };
    if words.at == words.end { Ok(sql) } else { Err(closed()) }
}

struct Words<'a> {
    tokens: &'a Tokens<'a>,
    at: usize,
    end: usize,
}

impl<'a> Words<'a> {
    fn take(&mut self, any: &[&str]) -> bool {
        let found = self.at < self.end && self.tokens.is_any(self.at, any);
        self.at += usize::from(found);
        found
    }

    fn kind(&mut self) -> &'a str {
        if self.at + 1 < self.end && self.take(KINDS) {
            self.tokens.text(self.at - 1)
        } else {
            "TABLE"
        }
    }

    fn name(&mut self) -> Option<String> {
        self.at += 1;
        self.tokens.is_name(self.at - 1).then(|| self.tokens.value(self.at - 1).into())
    }

    fn table(&mut self, sight: &Sight) -> Option<(String, String)> {
        let first = self.name()?;
        Some(if self.take(&["."]) {
            (first, self.name()?)
        } else {
            (sight.default_database.clone(), first)
        })
    }

    /// A SELECT of `names`, under the statement's own LIKE and LIMIT.
    fn listing<'n>(&mut self, names: impl Iterator<Item = &'n str>) -> String {
        let names: Vec<_> = names.map(quote::literal).collect();
        let mut sql =
            format!("SELECT arrayJoin(CAST([{}], 'Array(String)')) AS name", names.join(","));
        let (tokens, start) = (self.tokens, self.at);
        let not = if self.take(&["NOT"]) { "NOT" } else { "" };
        if self.take(&["LIKE", "ILIKE"]) && tokens.kind(self.at) == Some(TokenKind::Text) {
            sql += &format!(
                " WHERE name {not} {} {}",
                tokens.text(self.at - 1),
                quote::literal(&tokens.value(self.at))
            );
            self.at += 1;
        } else {
            self.at = start;
        }
        if tokens.kind(self.at + 1) == Some(TokenKind::Number) && self.take(&["LIMIT"]) {
            sql += &format!(" LIMIT {}", tokens.text(self.at));
            self.at += 1;
        }
        sql
    }
}
