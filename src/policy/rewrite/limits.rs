//! What a statement may not do where something that it reads is hidden, however it is rewritten.

use super::{
    Readables,
    readable::{Readable, root},
    survey::Survey,
};
use crate::{
    catalogue::{Column, engines},
    error::{Cause, Error, Kind, Result},
    note::Note,
    sql::{definition, rules::settings::limit_range, tree::*, vocabulary::listed},
};

/// These tell how rows are split into blocks or laid out in them, and so of hidden partition keys
/// and hidden rows.
#[rustfmt::skip]
const BLOCK_FUNCTIONS: &[&str] = &[
    "blockSize", "blockNumber", "rowNumberInBlock", "blockSerializedSize", "dumpColumnStructure",
    "isDynamicElementInSharedData", "JSONDynamicPaths", "JSONDynamicPathsWithTypes",
    "JSONSharedDataPaths", "JSONSharedDataPathsWithTypes", "lowCardinalityKeys", "lowCardinalityIndices",
    "runningConcurrency", "runningAccumulate", "runningDifference",
    "runningDifferenceStartingWithFirstValue", "neighbor",
];

/// How the names begin, in lower case, of functions that measure a column as it lies in memory.
/// Behind a barrier it may still be sparse, or have the JSON paths of hidden rows.
const MEASURES: [&str; 2] = ["bytesize", "estimatecompressionratio"];

/// The limits that are held against a query's own result or time, and not against what it reads.
const OWN_LIMITS: [&str; 3] = ["max_execution_time", "max_result_rows", "max_result_bytes"];

/// With these, any function could be called, or a condition could run before a row policy or fail by
/// how many rows there are.
const BEFORE_POLICY: [&str; 4] = [
    "count_distinct_implementation",
    "optimize_move_to_prewhere_if_final",
    "use_query_condition_cache",
    "force_optimize_projection",
];

/// A query's settings reach into views, row policies and computed columns. A setting that changes
/// what SQL means could change what those give away. These settings change nothing there.
#[rustfmt::skip]
const MEANINGLESS: [&str; 6] = [
    "max_threads", "max_block_size", "join_algorithm", "max_bytes_before_external_group_by",
    "max_bytes_before_external_sort", "describe_compact_output",
];

pub(super) fn refusal(reason: impl Into<String>, hint: impl Into<Note>) -> Error {
    Kind::Forbidden.because(reason).hint(hint)
}

/// Whether the statement calls a function that ClickHouse may answer from how a column is stored.
pub(super) fn reads_layout(survey: &Survey) -> bool {
    let functions = &survey.functions;
    functions.iter().any(|name| {
        name.starts_with("distinctjsonpaths") || is_measure(name) || listed(BLOCK_FUNCTIONS, name)
    })
}

fn is_measure(function: &str) -> bool {
    MEASURES.iter().any(|start| function.starts_with(start))
}

pub(super) fn check(survey: &Survey, tables: &Readables) -> Result<()> {
    let hides_rows = tables.has_hidden_rows();
    let is_limited = tables.limited().next().is_some();
    let is_used = |name: &&&str| survey.functions.contains(&name.to_ascii_lowercase());
    if let Some(name) = BLOCK_FUNCTIONS.iter().filter(|_| hides_rows || is_limited).find(is_used) {
        return Err(refusal(
            format!("The function {name}() could tell of rows or columns outside your scope."),
            "Remove it. To number rows, use row_number() OVER ().",
        )
        .caused_by(Cause::RefusedFunction((*name).into())));
    }
    if hides_rows && survey.functions.iter().any(|name| is_measure(name)) {
        return Err(refusal(
            "byteSize() and estimateCompressionRatio() could tell of rows outside your scope.",
            "Use length() for the size of a text or an array.",
        ));
    }
    if tables.iter().any(|table| may_use_old_object(table, survey)) {
        return Err(refusal(
            "The query may read a column of the old Object type, which would show the keys of rows outside your scope.",
            "Name only other stored columns. An operator can change that column's type to JSON.",
        ));
    }
    if let Some(column) =
        tables.iter().find_map(|it| it.usable(survey).find(|column| it.may_reach_beneath(column)))
    {
        return Err(refusal(
            format!("A path into `{}` could reach a column outside your scope.", column.name),
            "Leave that column out. An operator can rename the column whose name begins like it.",
        ));
    }
    let has_hidden_logic =
        !survey.settings.is_empty() && tables.iter().any(|it| has_hidden_logic(it, survey));
    let is_closed = |name: &&String| match name.as_str() {
        name if OWN_LIMITS.contains(&name) => false,
        name if has_hidden_logic => !MEANINGLESS.contains(&name),
        name => hides_rows && (limit_range(name).is_some() || BEFORE_POLICY.contains(&name)),
    };
    if let Some(name) = survey.settings.iter().find(is_closed) {
        return Err(Kind::NotReadOnly
            .because(format!("The setting `{name}` may not be changed in your scope: it could tell of rows or columns outside it."))
            .hint("Remove it."));
    }
    survey.explains.iter().try_for_each(|kind| match () {
        () if tables.has_opaque() => Err(refusal(
            "The plan of that view would show tables outside your scope.",
            Note::pointer(&["explain_query"], "Use explain_query."),
        )),
        () if hides_rows && !["AST", "SYNTAX", "QUERY TREE"].contains(kind) => Err(refusal(
            "That plan would show the size of whole tables, which hold rows outside your scope.",
            Note::from("Use ")
                .then_pointer(&["explain_query"], "explain_query, ")
                .then("EXPLAIN SYNTAX or EXPLAIN QUERY TREE."),
        )),
        () if tables.limited().any(|table| may_use_hidden_formula(table, survey)) => Err(refusal(
            "The plan would show how a column is computed from others outside your scope.",
            Note::pointer(&["explain_query"], "Use explain_query."),
        )),
        // A plan is searched for hidden names on its way out, and in a subquery could be disguised first.
        () if is_limited && survey.reads_plan => Err(refusal(
            "A plan in a subquery could show columns outside your scope.",
            "Begin the statement with EXPLAIN.",
        )),
        () => Ok(()),
    })
}

/// ClickHouse gives a column of the old Object type as a tuple of the keys that any row has, hidden
/// or not. A parameterised view's columns are not known yet, so any of them may be one.
fn may_use_old_object(table: &Readable, survey: &Survey) -> bool {
    let may_be_one =
        |column: &Column| column.kind().has("Object") || !table.stored.is_as_inserted(&column.name);
    (table.hides_rows || table.stored.has_remains)
        && table.stored.types.has_old_object()
        && (table.columns.is_empty() || table.usable(survey).any(may_be_one))
}

/// Whether reading the table runs someone else's expressions on what is hidden.
fn has_hidden_logic(readable: &Readable, survey: &Survey) -> bool {
    let table = &readable.table;
    if readable.hides_rows && !(table.is_transparent() && table.has_only_plain_policies()) {
        return true;
    }
    if !table.is_transparent() {
        return !readable.usable(survey).all(|column| readable.stored.is_as_inserted(&column.name));
    }
    may_use_hidden_formula(readable, survey)
}

fn may_use_hidden_formula(readable: &Readable, survey: &Survey) -> bool {
    // One such column may read another, and a DEFAULT is worked out as older parts are read.
    let reads_hidden = |column: &Column| {
        column.formula().is_some_and(|(_, formula)| !names_only_open(formula, readable))
    };
    // A proxy need not declare the formulas of the table that it reads.
    let is_proxy = !engines::has_own_rows(readable.table.engine());
    let is_computed_beneath =
        |column: &Column| is_proxy && !readable.stored.has(root(&column.name));
    readable.is_limited
        && (readable.usable(survey).any(is_computed_beneath)
            || readable.usable(survey).any(|column| !column.default.is_empty())
                && readable.columns.iter().any(reads_hidden))
}

/// Which rows a sample takes tells the value of its key, and a sample of so many rows tells how
/// many there are in all.
pub(super) fn check_sample(sample: &Sample, readable: &Readable) -> Result<()> {
    let table = &readable.table;
    let storage = table.catalogue.tables.storage(&table.table);
    // 26.11 shows no key to a login that has a grant on only some of the columns.
    let is_key_known = !storage.sampling_key.is_empty()
        && table.engine() != "Merge"
        && engines::has_own_rows(&storage.engine);
    let is_key_open = is_key_known && names_only_open(&storage.sampling_key, readable);
    if readable.is_limited && !is_key_open || readable.hides_rows && !table.is_transparent() {
        return Err(refusal(
            "SAMPLE on that table could give away a column outside your scope.",
            "Take a share of the rows by a column that you may read, as in `cityHash64(id) % 10 = 0`.",
        ));
    }
    let number = |digits: &str| digits.parse::<f64>().ok();
    let Ratio(part, whole) = &sample.size;
    let is_share = number(part)
        .zip(whole.as_deref().map_or(Some(1.0), number))
        .is_some_and(|(part, whole)| part <= whole);
    if readable.hides_rows && !is_share {
        return Err(refusal(
            "SAMPLE with a number of rows could tell how many rows are outside your scope.",
            "Give a share, such as SAMPLE 0.1.",
        ));
    }
    Ok(())
}

fn names_only_open(formula: &str, readable: &Readable) -> bool {
    // An open column that is computed from a hidden one gives away no more as a key.
    let is_closed = |part: &Expr| match part {
        Expr::Name(name) => !readable.allows(&name.0.join(".")),
        other => matches!(other, Expr::Subquery(_) | Expr::Exists(_)),
    };
    definition::expression(formula).is_some_and(|expr| !expr.contains(is_closed))
}

/// Above a subquery, these would tell of the node that answers, and not of each row's shard.
pub(super) fn check_shard_functions(survey: &Survey) -> Result<()> {
    let functions =
        ["shardNum", "shardCount", "hostName", "FQDN", "fullHostName", "serverUUID", "getMacro"];
    let Some(name) =
        functions.iter().find(|it| survey.functions.contains(&it.to_ascii_lowercase()))
    else {
        return Ok(());
    };
    Err(refusal(
        format!("In your scope, {name}() would not run on that table's shards."),
        "Use the column `_shard_num`.",
    ))
}
