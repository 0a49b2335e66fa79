//! Settles the names that may or may not be tables: those after IN, and those of CTEs.
//!
//! A catalogue may be seconds old and leaves some tables out, so only ClickHouse's own answer,
//! asked for now, shows that a name is no table.

use std::collections::{BTreeSet, HashMap, HashSet};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    check::Check,
    refusal::{Judged, Refusal},
    syntax_tree::SyntaxTree,
};
use crate::{
    db::catalogue::{TTL, gather::AT_ONCE, lookups},
    error::{Kind, Result},
    sql::{
        Statement, is_keyword,
        lexer::TokenKind,
        quote,
        sets::{SetName, set_names},
    },
    store::Age,
};

/// The most names that ClickHouse is asked about for one statement, at a round trip each.
const MAX_ASKED: usize = 32;

/// The names after IN that have been checked.
pub(super) struct Sets(HashSet<String>);

impl Sets {
    /// Whether each name after IN is a table that is wholly open. No grant is needed to read a Set
    /// table, so any other name cannot be left to the grants.
    pub(super) async fn are_open_tables(check: &Check<'_>) -> Result<bool> {
        let (Statement { tokens, outline, .. }, scoped) = (check.statement, check.scoped);
        let sets = set_names(tokens);
        let names = sets.iter().map(|set| {
            set.as_table(&scoped.default_database).filter(|(_, name)| !outline.has_cte(name))
        });
        let Some(names) =
            names.collect::<Option<HashSet<_>>>().filter(|names| names.len() <= MAX_ASKED)
        else {
            return Ok(false);
        };
        let gathered = scoped.gather(names.iter().copied(), Age::AtMost(TTL)).await?;
        Ok(names.iter().all(|(database, name)| {
            gathered.get(database, name).is_some_and(|table| table.is_wholly_open())
        }))
    }

    pub(super) async fn settle(check: &mut Check<'_>) -> Judged<Self> {
        let (Statement { tokens, outline, .. }, scoped) = (check.statement, check.scoped);
        let (default, sets) = (&*scoped.default_database, set_names(tokens));
        let mut asked: BTreeSet<_> = sets.iter().filter_map(|set| set.as_table(default)).collect();
        if asked.len() > MAX_ASKED {
            let error = Kind::InvalidArgument.because(format!(
                "More than {MAX_ASKED} different names follow IN, which is the limit under a scope."
            ));
            return Err(error.hint("Write IN (SELECT ... FROM name) instead.").into());
        }
        // Versions differ on which arms of a UNION a CTE reaches, so there the name is kept if it can be.
        if (0..tokens.len()).any(|at| tokens.is_any(at, &["UNION", "INTERSECT", "EXCEPT"])) {
            asked.extend(outline.ctes.iter().map(|cte| (default, &*cte.name)).take(MAX_ASKED));
        }
        // Collected first, since a stream that holds the closure would keep a review from being `Send`.
        let answers: Vec<_> = asked
            .iter()
            .map(|&name| async move {
                lookups::may_exist(&*scoped.reader, name.0, name.1)
                    .await
                    .map(|exists| (name, exists))
            })
            .collect();
        let answers = stream::iter(answers);
        let exists: HashMap<_, _> = answers.buffer_unordered(AT_ONCE).try_collect().await?;
        check.is_reusable &= exists.values().all(|exists| *exists);
        let existing = exists.iter().filter(|(_, exists)| **exists).map(|(name, _)| *name);
        let gathered = scoped.gather(existing, Age::AtMost(TTL)).await?;

        let is_harmless = |name: &str| {
            let is_open = gathered.get(default, name).is_some_and(|table| table.is_wholly_open());
            is_open || exists.get(&(default, name)) == Some(&false)
        };
        let renamed = rename_ctes(check, &sets, |name| !is_harmless(name));
        let (mut checked, mut unknown) = (HashSet::new(), Vec::new());
        for set in &sets {
            match (renamed.get(&set.tokens.start), set.as_table(default)) {
                (Some(name), _) => drop(checked.insert(name.clone())),
                (None, Some((database, name))) if exists[&(database, name)] => {
                    // One that the catalogue lacks, such as a data lake's, cannot be judged.
                    gathered.get(database, name).ok_or_else(|| Refusal::outside(name))?;
                    check.whole_table(&gathered, database, name)?;
                }
                _ => unknown.push(set),
            }
            checked.insert(set.parts.join("."));
        }
        match first_undefined(check, &sets, &unknown).await? {
            Some(name) => Err(Refusal::outside(&name)),
            None => Ok(Self(checked)),
        }
    }

    pub(super) fn confirm(&self, tree: &SyntaxTree) -> Judged<()> {
        match tree.set_names().iter().all(|name| self.0.contains(*name)) {
            true => Ok(()),
            false => Err(Refusal::because(
                "It is not clear what stands on the right of an IN. Give each alias with AS.",
            )),
        }
    }
}

/// Renames each CTE that could have a restricted table's name. Were we wrong about where the CTE is
/// in force, the query would then fail rather than read the table. Returns the new names of `sets`,
/// by their tokens.
fn rename_ctes(
    check: &mut Check,
    sets: &[SetName],
    needs_it: impl Fn(&str) -> bool,
) -> HashMap<usize, String> {
    let outline = &check.statement.outline;
    let mut renamed = HashMap::new();
    if !outline.ctes.iter().any(|cte| needs_it(&cte.name)) {
        return renamed;
    }
    let suffix = check.redactor.suffix.insert(format!("_cte{:08x}", fastrand::u32(..)));
    let new_name = |name: &str| format!(" {} ", quote::name(&format!("{name}{suffix}")));
    for cte in outline.ctes.iter().filter(|cte| needs_it(&cte.name)) {
        check.edits.replace(cte.token..cte.token + 1, new_name(&cte.name));
    }
    for table in
        outline.tables.iter().filter(|table| outline.names_cte(table) && needs_it(&table.parts[0]))
    {
        let alias = if table.alias.is_empty() {
            format!("AS {} ", quote::name(&table.parts[0]))
        } else {
            String::new()
        };
        check.edits.replace(table.name.clone(), new_name(&table.parts[0]) + &alias);
    }
    for set in sets {
        if let [name] = set.parts.as_slice()
            && needs_it(name)
            && outline.is_cte(name, set.tokens.start)
        {
            check.edits.replace(set.tokens.clone(), new_name(name));
            renamed.insert(set.tokens.start, format!("{name}{suffix}"));
        }
    }
    renamed
}

/// The first of `unknown`, which are no tables, that nothing in the query defines and that is no
/// column. It is refused as a hidden table would be, so that the two cannot be told apart.
async fn first_undefined(
    check: &Check<'_>,
    sets: &[SetName<'_>],
    unknown: &[&SetName<'_>],
) -> Result<Option<String>> {
    if unknown.is_empty() {
        return Ok(None);
    }
    let tokens = &check.statement.tokens;
    let operands: HashSet<_> = sets.iter().flat_map(|set| set.tokens.clone()).collect();
    let mut defined = HashSet::new();
    for at in (0..tokens.len()).filter(|at| !operands.contains(at) && !tokens.is(at + 1, ".")) {
        match tokens.kind(at) {
            // A structure, as in values('ids Array(UInt8)', ...), defines columns too.
            Some(TokenKind::Text) => {
                defined.extend(tokens.value(at).split([' ', ',', '`']).map(String::from))
            }
            _ => drop(defined.insert(tokens.value(at).into_owned())),
        }
    }
    let is_literal = |word: &str| {
        is_keyword(word)
            || ["true", "false", "nan", "inf"].iter().any(|it| word.eq_ignore_ascii_case(it))
    };
    let is_defined = |set: &SetName, defined: &HashSet<String>| {
        set.parts.iter().any(|part| defined.contains(&**part))
            || matches!(&set.parts[..], [word] if is_literal(word))
    };
    let mut seen = HashSet::new();
    for (_, table) in
        check.tables.iter().filter(|(_, table)| seen.insert((table.database(), table.name())))
    {
        if unknown.iter().all(|set| is_defined(set, &defined)) {
            break;
        }
        let columns = check
            .scoped
            .catalogue
            .columns(&table.table, table.has_hidden_columns(), Age::AtMost(TTL))
            .await?;
        defined.extend(
            columns.list.iter().flat_map(|column| column.name.split('.')).map(String::from),
        );
    }
    Ok(unknown
        .iter()
        .find(|set| !is_defined(set, &defined))
        .and_then(|set| set.parts.last())
        .map(|name| name.to_string()))
}
