//! Which other tables a view, dictionary or proxy engine reads, going by its definition.

use super::{
    catalogue::{Table, Tables},
    engines,
};
use crate::sql::{
    dictionary_argument, function_calls, is_generator, lexer::TokenKind, outline::Outline,
    tokens::Tokens,
};

/// The database and name of each source. `None` if they cannot be told.
pub(super) fn find(table: &Table, all: &Tables) -> Option<Vec<(String, String)>> {
    if engines::has_own_rows(&table.engine) {
        return Some(Vec::new());
    }
    let tokens = Tokens::new(&table.definition).ok()?;
    let word = |word| {
        tokens
            .level(0..tokens.len())
            .find(|at| tokens.is(*at, word) && !tokens.follows(*at, &["."]))
    };
    let here = |name: &str| (table.database.clone(), name.to_owned());
    match table.engine.as_str() {
        "View" | "MaterializedView" => of_view(table, &tokens, all),
        "Dictionary" if tokens.is(1, "DICTIONARY") => {
            of_dictionary(table, &tokens, word("SOURCE")?)
        }
        engine => {
            let arguments = tokens.items(tokens.inside(word("ENGINE")? + 3));
            let literal = |index: usize| {
                let argument = arguments.get(index).filter(|argument| argument.len() == 1)?;
                Some(tokens.value(argument.start).into_owned())
            };
            let pair = |index| {
                Some(vec![(literal(index).filter(|name| !name.is_empty())?, literal(index + 1)?)])
            };
            match engine {
                "Distributed" => pair(1),
                "Alias" | "Dictionary" if arguments.len() == 1 => {
                    let name = literal(0)
                        .or_else(|| Some(tokens.source(arguments[0].clone()).to_owned()))?;
                    Some(vec![
                        name.split_once('.')
                            .map_or_else(|| here(&name), |(a, b)| (a.into(), b.into())),
                    ])
                }
                "Buffer" | "Alias" => pair(0),
                "Merge" => {
                    let (database, pattern) = pair(0)?.pop()?;
                    // Beyond ASCII, this crate's patterns do not mean quite what ClickHouse's do.
                    let pattern = regex_lite::Regex::new(&pattern)
                        .ok()
                        .filter(|_| !pattern.contains("(?") && !pattern.contains("\\p"))?;
                    let matching = all.of(&database).filter(|other| {
                        pattern.is_match(&other.name) && !std::ptr::eq(*other, table)
                    });
                    Some(matching.map(|other| (database.clone(), other.name.clone())).collect())
                }
                _ => None,
            }
        }
    }
}

/// ClickHouse stores a view with its tables' databases filled in, so any dotted pair that names a
/// table counts, wherever it stands. That also finds a materialized view's target.
fn of_view(view: &Table, tokens: &Tokens, all: &Tables) -> Option<Vec<(String, String)>> {
    let mut found = Vec::new();
    for at in (0..tokens.len()).filter(|at| tokens.is_name(*at) && tokens.is(at + 1, ".")) {
        found.extend(
            all.get(&tokens.value(at), &tokens.value(at + 2))
                .filter(|table| !std::ptr::eq(*table, view)),
        );
    }
    let tokens = &view.query()?;
    let outline = Outline::of(tokens);
    let mut bare: Vec<_> = outline.in_operands.iter().map(|at| tokens.value(*at)).collect();
    for table in outline.tables.iter().filter(|table| !outline.names_cte(table)) {
        match (table.parts.as_slice(), table.is_call()) {
            ([name], true) if is_generator(name) => {}
            ([database, name], _) => found.push(all.get(database, name)?),
            ([name], _) if all.iter().any(|other| other.name == *name) => bare.push(name.clone()),
            _ => return None,
        }
    }
    for call in function_calls(tokens) {
        if all.is_user_function(&call.name) {
            return None;
        } else if let Some(argument) = dictionary_argument(tokens, &call) {
            match argument.ok()? {
                (_, Some(database), name) => found.push(all.get(&database, &name)?),
                (_, None, name) => bare.push(name.into()),
            }
        }
    }
    // A bare name may be looked up in the reader's database, so it stands for all of that name.
    found.extend(all.iter().filter(|table| bare.iter().any(|name| *name == table.name)));
    Some(found.iter().map(|table| (table.database.clone(), table.name.clone())).collect())
}

fn of_dictionary(
    dictionary: &Table,
    tokens: &Tokens,
    source: usize,
) -> Option<Vec<(String, String)>> {
    let options = tokens.inside(source + 3);
    let option = |name| {
        let at = options
            .clone()
            .find(|at| tokens.is(*at, name) && tokens.kind(at + 1) != Some(TokenKind::Close))?;
        Some(tokens.value(at + 1).into_owned())
    };
    if tokens.is_any(source + 2, &["FILE", "NULL"]) {
        return Some(Vec::new());
    } else if !tokens.is(source + 2, "CLICKHOUSE")
        || ["QUERY", "WHERE", "NAME"].into_iter().any(|name| option(name).is_some())
    {
        return None;
    }
    Some(vec![(option("DB").unwrap_or_else(|| dictionary.database.clone()), option("TABLE")?)])
}
