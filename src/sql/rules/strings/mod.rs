//! SQL inside a string is SQL.
//!
//! A few functions parse a string and evaluate what they find, out of sight of every other rule.
//! Such a string must be one whose value we know, and it must only compute on constants.
//! `tests/it/sql/sweep.rs` looks for these positions on the real engines.

mod contents;
mod positions;
mod unknown_calls;
mod values;

use self::{
    contents::{ContentFault, StringContents},
    positions::{Position, Role},
    values::Values,
};
use super::{calls::FunctionCall, outline::Outline};
use crate::{
    error::{Error, Kind, Result},
    sql::{params::Params, tokens::Tokens},
    text::{QUOTED_CHARS, clip},
};

pub(crate) use self::contents::is_revealing_function;

/// Refuses a string that could run more than constants. Returns the functions that strings call.
pub(super) fn check(
    tokens: &Tokens,
    outline: &Outline,
    calls: &[FunctionCall],
    params: &Params,
) -> Result<Vec<String>> {
    check_show_pattern(tokens)?;
    let positions = positions::find(tokens, outline, calls);
    if positions.is_empty() {
        return Ok(Vec::new());
    }
    let values = Values::new(tokens, &positions, params)?;
    let mut check = Check {
        tokens,
        values,
        contents: StringContents::default(),
        may_expand: positions::may_expand(tokens),
        redefines_random_structure: positions::redefines_random_structure(tokens),
        checked_all: false,
    };
    for position in &positions {
        check.position(position).map_err(|fault| refusal(tokens, position, &fault))?;
    }
    // A structure's ALIAS column can pass for a WITH alias, and its value is not one that we know.
    if check.contents.has_alias_column {
        check.values.forget_names();
        for position in &positions {
            check.position(position).map_err(|fault| refusal(tokens, position, &fault))?;
        }
    }
    Ok(check.contents.functions)
}

struct Check<'a> {
    tokens: &'a Tokens<'a>,
    values: Values<'a>,
    contents: StringContents,
    may_expand: bool,
    redefines_random_structure: bool,
    /// Every string in the statement has been checked as a structure.
    checked_all: bool,
}

impl Check<'_> {
    fn position(&mut self, position: &Position) -> Result<(), ContentFault> {
        let Self { tokens, values, contents, .. } = self;
        let argument = position.argument.clone().ok_or(ContentFault::Unknown)?;
        let texts = values.of(argument.clone());
        match &position.role {
            Role::Aggregate => {
                texts.ok_or(ContentFault::Unknown)?.try_for_each(|text| contents.aggregate(&text))
            }
            Role::Counted
                if self.may_expand && texts.is_none() && !values.is_as_written(&argument) =>
            {
                Err(ContentFault::Unknown)
            }
            Role::Counted => Ok(()),
            Role::Structure
                if !self.redefines_random_structure
                    && positions::is_random_structure(tokens, &argument) =>
            {
                Ok(())
            }
            Role::Structure => {
                texts.ok_or(ContentFault::Unknown)?.try_for_each(|text| contents.structure(&text))
            }
            Role::FirstValue => match texts {
                Some(mut texts) => texts.try_for_each(|text| contents.structure(&text)),
                None if positions::is_tuple(tokens, &argument) => Ok(()),
                None if !values.trusts_names() => Err(ContentFault::Unknown),
                None if std::mem::replace(&mut self.checked_all, true) => Ok(()),
                // Only a literal is a structure, though an alias or a lambda can bring it from anywhere.
                None => values.all().try_for_each(|text| contents.structure(&text)),
            },
            Role::Data { format }
                if format.clone().is_some_and(|name| values.is_plain_format(name)) =>
            {
                Ok(())
            }
            Role::Data { .. } => {
                texts.ok_or(ContentFault::Unknown)?.try_for_each(|text| contents.rows(&text))
            }
        }
    }
}

/// Up to 25.8, ClickHouse pastes these two statements' pattern into a query without escaping it.
fn check_show_pattern(tokens: &Tokens) -> Result<()> {
    let has = |words| {
        (0..tokens.len())
            .any(|at| tokens.is_any(at, words) && tokens.follows(at, &["SHOW", "EXTENDED", "FULL"]))
    };
    let Some(show) =
        (0..tokens.len()).find(|at| !tokens.is(*at, "(")).filter(|at| tokens.is(*at, "SHOW"))
    else {
        return Ok(());
    };
    let pattern = tokens
        .level(show..tokens.len())
        .take_while(|at| !tokens.is(*at, "WHERE") || tokens.follows(*at, &["FROM", "IN", "."]));
    let mut patterns =
        pattern.filter(|at| tokens.follows(*at, &["LIKE", "ILIKE"])).map(|at| tokens.value(at));
    if has(&["COLUMNS", "FIELDS", "FUNCTIONS"])
        && patterns.any(|text| text.contains('\'') || text.ends_with('\\'))
    {
        return Err(Kind::NotReadOnly
            .because("ClickHouse would run this pattern as SQL, since it holds a quote or ends in a backslash.")
            .hint("Put _ in that character's place."));
    }
    Ok(())
}

fn refusal(tokens: &Tokens, position: &Position, fault: &ContentFault) -> Error {
    let what = match position.role {
        Role::Aggregate => "the aggregate function's name",
        Role::Structure | Role::FirstValue => "the structure",
        Role::Counted => "part of its arguments",
        Role::Data { .. } => "data in the Values format",
    };
    let hint = match fault {
        ContentFault::Unknown => {
            "Call the function with brackets, and write that argument as one plain string or a String parameter."
        }
        ContentFault::TooLong => "Write each long string once, in a CTE.",
        _ => "Keep to constants in the string, and compute the rest in the query itself.",
    };
    let function = tokens.value(position.call);
    Kind::NotReadOnly
        .because(format!(
            "{}() runs {what} as SQL, and here {fault}.",
            clip(&function, QUOTED_CHARS)
        ))
        .hint(hint)
}
