//! Enforces `allowedColumns`.
//!
//! A query that neither names nor matches a hidden column runs as written. Any other is resolved
//! by ClickHouse's analyser against stand-ins with no data, and refused if it uses one. Where that
//! answer could differ on the real tables, they are also replaced by subqueries without those columns.

use std::collections::HashSet;

use super::{
    check::Check,
    limited::{Limited, Matchers},
    matchers::{may_be_star, may_feed_function},
    refusal::{Judged, Refusal},
    schema::{hidden_names, visible_columns},
    subqueries::Rewrite,
    syntax_tree::SyntaxTree,
};
use crate::{
    db::catalogue::{Columns, TTL},
    error::{Kind, Result},
    sql::{Statement, tokens::Tokens},
    store::{Age, Dated},
    text::list_some,
};

/// Each takes a look-up and a pass over the query.
const MAX_LIMITED_TABLES: usize = 32;

/// Gives the redactor the hidden columns, and returns all the columns of each limited table.
pub(super) async fn prepare_redactor(
    check: &mut Check<'_>,
    age: Age,
) -> Result<Vec<Dated<Columns>>> {
    let (scoped, mut all, mut hidden) = (check.scoped, Vec::new(), Vec::new());
    check.redactor.alternatives.clear();
    for table in check.limited_tables() {
        let columns = scoped.catalogue.columns(&table.table, true, age).await?;
        let rule = table.catalogue.rules.columns_of(table.database(), table.name());
        let shown = visible_columns(&rule, &columns.list);
        let alternative = format!(
            "{} ({})",
            table.short_name(),
            list_some(shown.iter().map(|column| &column.name))
        );
        check.redactor.alternatives.push(alternative);
        hidden.extend(hidden_names(&rule, &columns).map(String::from));
        all.push(columns);
    }
    check.redactor.hidden_columns = hidden.into_iter().collect();
    Ok(all)
}

/// Refuses the statement if it uses a hidden column, and edits it if that is what makes sure.
pub(super) async fn check(check: &mut Check<'_>, tree: &SyntaxTree) -> Judged<()> {
    let (tables, statement) = (check.limited_tables(), check.statement);
    if tables.is_empty() {
        return Ok(());
    } else if tables.len() > MAX_LIMITED_TABLES {
        return Err(Refusal::because(format!(
            "A query may read at most {MAX_LIMITED_TABLES} different tables with columns outside your scope."
        )));
    } else if statement.calls.iter().any(|call| call.name.eq_ignore_ascii_case("indexHint")) {
        return Err(Refusal::because(
            "indexHint() is closed on a table with columns outside your scope. Use the condition itself.",
        ));
    }
    let matchers = matchers(check, tree).await?;
    // Any name that the rules would hide may be a column added a moment ago.
    let is_settled = matchers == Matchers::default() && uses_only_allowed_names(check, tree);
    check.is_reusable &= is_settled;
    let all =
        prepare_redactor(check, if is_settled { Age::AtMost(TTL) } else { Age::FRESH }).await?;
    if all.iter().any(|columns| columns.list.is_empty()) {
        return Err(Refusal::because(
            "The columns of a table are not in ClickHouse's catalogue, so the query cannot be checked.",
        ));
    }
    let names = dotted_names(&statement.tokens);
    let is_feeding = may_feed_function(&statement.tokens);
    let limited = |(table, all): (_, &Dated<Columns>)| {
        // A matcher also takes the columns that the login is not shown.
        let columns = if is_feeding { all.every().cloned().collect() } else { all.list.clone() };
        Limited::new(table, &columns, &names, matchers)
    };
    let limited: Vec<_> = tables.into_iter().zip(&all).map(limited).collect();
    if !limited.iter().any(Limited::may_reach_hidden) {
        return Ok(());
    }

    let rewrite = Rewrite::new(check, &limited, is_on(check, "final").await?);
    rewrite.check_size()?;
    let explain = async |options: &str| {
        let reply = check.scoped.reader.read_with(&rewrite.probe(options), check.params).await;
        reply.and_then(|reply| reply.lines())
    };
    // The first pass only resolves names. Later ones also drop what nothing uses.
    let is_simple = rewrite.resolves_as_on_stand_ins();
    let is_cleared = match explain(if is_simple { "passes = 1" } else { "" }).await {
        Ok(tree) if rewrite.uses_hidden(&tree, tree.iter()) => {
            return Err(check.redactor.hidden_column().into());
        }
        Ok(_) if is_simple => return Ok(()),
        // ClickHouse runs a scalar subquery even if later passes drop it as unused.
        Ok(_) if statement.outline.selects.len() > 1 => {
            let tree = explain("passes = 1").await.map_err(|error| check.redactor.error(error))?;
            // What a matcher hands to a function shapes the answer, even if it is never read.
            let is_fed = is_feeding
                && rewrite.has_matched_table()
                && arguments(&tree).any(|name| check.redactor.hidden_columns.is_in(name));
            if is_fed || rewrite.uses_hidden(&tree, within_constants(&tree)) {
                return Err(check.redactor.hidden_column().into());
            }
            // That stands for a scalar subquery that the tree does not show.
            !tree.iter().any(|line| line.contains("__getScalar"))
        }
        Ok(_) => true,
        // The query is wrong, or needs real data. Either way, running it confined will tell.
        Err(error) if matches!(error.kind, Kind::QueryFailed | Kind::NotFound) => false,
        Err(error) => return Err(check.redactor.error(error).into()),
    };
    // An alias may begin with an underscore too. Confined, the table has no virtual column to give.
    let aliases: HashSet<_> = statement.tokens.aliases().collect();
    let mut virtuals = limited.iter().flat_map(Limited::hidden_virtuals);
    if !is_cleared && virtuals.any(|name| !aliases.contains(name)) {
        return Err(check.redactor.hidden_column().into());
    }
    // Unless it is known to take in no hidden column, a matcher could give fewer than it should.
    if !is_cleared && rewrite.has_matched_table() {
        let reason = "It could not be confirmed that * or COLUMNS() stays within your scope: the query may hold a mistake.";
        return Err(crate::error::Error {
            message: reason.into(),
            ..check.redactor.hidden_column()
        }
        .into());
    }
    check.edits = rewrite.confined(is_cleared)?;
    Ok(())
}

/// The parts of each name that could be a column's, with quoted names split at their dots too.
fn dotted_names(tokens: &Tokens) -> HashSet<Vec<String>> {
    let split = |at| tokens.value(at).split('.').map(String::from).collect::<Vec<_>>();
    let names = tokens.dotted_names().map(|name| {
        let star =
            (tokens.is(name.end, ".") && tokens.is(name.end + 1, "*")).then(|| "*".to_owned());
        name.step_by(2).flat_map(split).chain(star).collect()
    });
    names.collect()
}

async fn matchers(check: &Check<'_>, tree: &SyntaxTree) -> Judged<Matchers> {
    let (statement, tokens) = (check.statement, &check.statement.tokens);
    let stars: Vec<_> = (0..tokens.len()).filter(|at| tokens.is(*at, "*")).collect();
    // The tree is sure, but only of the parts that it shows.
    let may_be_unseen =
        has_omitted_parts(tokens) && stars.iter().any(|at| may_be_star(tokens, *at));
    let by_pattern = statement.calls.iter().any(|call| tokens.is(call.token, "COLUMNS"))
        || stars.iter().any(|at| tokens.is_any(at + 1, &["LIKE", "ILIKE"]))
        || tree.has_pattern_matcher();
    let is_natural = (0..tokens.len()).any(|at| tokens.is(at, "NATURAL"));
    let mut found = Matchers {
        of_ordinary: tree.has_star() || may_be_unseen || is_natural,
        of_computed: by_pattern,
    };
    if found != Matchers::default() {
        if is_on(check, "asterisk_include_virtual_columns").await? {
            return Err(check
                .redactor
                .hidden_column()
                .hint("Name each column: here * takes in virtual columns.")
                .into());
        }
        for setting in ["asterisk_include_alias_columns", "asterisk_include_materialized_columns"] {
            found.of_computed |= is_on(check, setting).await?;
        }
    }
    Ok(found)
}

/// Whether the profile turns `setting` on, or the query may.
async fn is_on(check: &Check<'_>, setting: &str) -> Result<bool> {
    let overview = check.scoped.catalogue.overview(Age::AtMost(TTL)).await?;
    Ok(check.statement.setting(setting).is_some()
        || overview.switched_on.iter().any(|name| name == setting))
}

/// Whether the query has a part that some version's syntax tree leaves out.
fn has_omitted_parts(tokens: &Tokens) -> bool {
    (0..tokens.len()).any(|at| tokens.is_any(at, &["APPLY", "OVER", "WINDOW"]))
}

/// Whether each name would be allowed on each limited table, whatever columns those have.
fn uses_only_allowed_names(check: &Check, tree: &SyntaxTree) -> bool {
    let Statement { tokens, outline, .. } = check.statement;
    let qualifiers: HashSet<_> =
        outline.tables.iter().map(|table| table.qualifier(tokens)).collect();
    let allows_all = |table: &super::VisibleTable| {
        let rule = table.catalogue.rules.columns_of(table.database(), table.name());
        tree.identifiers().all(|name| {
            rule.allows(name)
                || name
                    .split_once('.')
                    .is_some_and(|(first, rest)| qualifiers.contains(first) && rule.allows(rest))
        })
    };
    !has_omitted_parts(tokens) && check.limited_tables().iter().all(allows_all)
}

/// The lines beneath each constant, which is what a scalar subquery becomes once it has run.
fn within_constants(tree: &[String]) -> impl Iterator<Item = &String> {
    let mut constant = None;
    tree.iter().filter(move |line| {
        let depth = line.len() - line.trim_start().len();
        let is_within = constant.is_some_and(|outer| depth > outer);
        if !is_within && !line.is_empty() {
            constant = line[depth..].starts_with("CONSTANT").then_some(depth);
        }
        is_within
    })
}

/// The names of the columns that are a function's arguments, rather than only selected.
fn arguments(tree: &[String]) -> impl Iterator<Item = &str> {
    // The depth of each function or query round a line, and whether it is a function.
    let mut outer: Vec<(usize, bool)> = Vec::new();
    tree.iter().filter(|line| !line.is_empty()).filter_map(move |line| {
        let node = line.trim_start();
        let depth = line.len() - node.len();
        while outer.pop_if(|(other, _)| *other >= depth).is_some() {}
        if node.starts_with("FUNCTION ") || node.starts_with("QUERY ") {
            outer.push((depth, node.starts_with("FUNCTION ")));
        }
        let name = node.strip_prefix("COLUMN ")?.split_once("column_name: ")?.1;
        outer.last()?.1.then(|| name.split(", result_type").next()).flatten()
    })
}
