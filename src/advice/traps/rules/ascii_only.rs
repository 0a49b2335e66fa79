//! Functions that work on bytes or ASCII letters, given text that has other characters.

use super::{Find, Rule};
use crate::{
    advice::{
        fix::Edit,
        traps::{
            blocks::Site, probe::ProbeWriter, resolver::Resolver, result, subexpr::Subexpr,
            suspect::Suspect,
        },
    },
    sql::{tree::Expr, types::Class, vocabulary::listed},
};

pub(super) const RULE: Rule =
    Rule { looks_for: "text that is not ASCII", find: Find::InExpression(find) };

const CHANGES_CASE: &str = "changes only the letters A to Z";
const COUNTS_BYTES: &str = "counts bytes rather than characters";
/// Each function, its twin for UTF-8, and what it does instead.
const FUNCTIONS: &[(&str, &str, &str)] = &[
    ("lower", "lowerUTF8", CHANGES_CASE),
    ("lcase", "lowerUTF8", CHANGES_CASE),
    ("upper", "upperUTF8", CHANGES_CASE),
    ("ucase", "upperUTF8", CHANGES_CASE),
    ("initcap", "initcapUTF8", CHANGES_CASE),
    ("positioncaseinsensitive", "positionCaseInsensitiveUTF8", "knows only the letters A to Z"),
    ("length", "lengthUTF8", COUNTS_BYTES),
    ("substring", "substringUTF8", COUNTS_BYTES),
    ("substr", "substringUTF8", COUNTS_BYTES),
    ("left", "leftUTF8", COUNTS_BYTES),
    ("right", "rightUTF8", COUNTS_BYTES),
    ("position", "positionUTF8", COUNTS_BYTES),
    ("reverse", "reverseUTF8", "reverses bytes rather than characters"),
];
const COMPARISONS: &[&str] = &["equals", "notequals", "like", "notlike", "in", "notin"];
/// These give a place in bytes, and have no twin to change along with the function that takes it.
const FIND_BYTES: &[&str] = &["locate", "instr"];
const SHOW_BYTES: &[&str] = &["formatReadableSize", "formatReadableDecimalSize"];

fn find(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    let call = site.subexpr;
    let Expr::Call(written) = call.expr else { return None };
    let &(name, twin, effect) =
        FUNCTIONS.iter().find(|it| it.0.eq_ignore_ascii_case(&written.name))?;
    let text = *call.arguments().first()?;
    let is_non_ascii = |expr: &Expr| matches!(expr, Expr::Text(bytes) if !bytes.is_ascii());
    let comparison = site.parent.filter(|parent| COMPARISONS.contains(&&*parent.function()));
    let has_non_ascii = comparison.unwrap_or(call).expr.contains(is_non_ascii);
    if !has_non_ascii && is_harmless(name, site) {
        return None;
    }
    // These two take arrays as well.
    if ["length", "reverse"].contains(&name) && !is_string(resolver, text)
        || resolver.type_of(text).is_some_and(|it| *it.class() != Class::String)
        || effect == COUNTS_BYTES
            && resolver
                .spend(resolver.blocks.sites.len())
                .is_none_or(|()| means_bytes(resolver, call))
    {
        return None;
    }
    let note =
        format!("`{}` {effect}, and the text has others than ASCII. Use {twin}.", call.quoted());
    let is_small = result::is_small(resolver);
    let suspect = if has_non_ascii
        || result::own_column(resolver, call).is_some_and(|seen| seen.has_non_ascii)
    {
        Suspect::certain(note)
    } else if text.text().is_some() {
        return None;
    } else if !(is_small && result::all_columns(resolver).has_non_ascii)
        && let Some(probe) = probe(resolver, call, text)
    {
        Suspect::new(Some(probe), |evidence| {
            let (texts, binary) = evidence?.values;
            (texts > binary).then_some(note)
        })
    } else {
        is_small.then(|| Suspect::certain(note).if_rows_change())?
    };
    Some(suspect.fixed_by([Edit::rename(call.expr, twin.into())]))
}

fn is_string(resolver: &Resolver, text: Subexpr) -> bool {
    text.text().is_some()
        || resolver.type_of(text).is_some_and(|it| it.unwrapped().name() == "String")
        || ["trim", "concat", "lower", "upper", "replace"].contains(&&*text.function())
}

/// Whether it is named or shown as a size, or is given a place that would stay one in bytes.
fn means_bytes(resolver: &Resolver, call: Subexpr) -> bool {
    let alias = call.alias.unwrap_or_default().to_ascii_lowercase();
    let is_one_of = |it: Subexpr, names: &[&str]| matches!(it.expr, Expr::Call(call) if listed(names, &call.name));
    let places = Vec::from_iter(call.arguments().into_iter().skip(1));
    let mut sites = resolver.blocks.sites.iter().map(|site| site.subexpr);
    call.function() == "length" && (alias.contains("byte") || alias.contains("size"))
        || sites.any(|other| {
            let is_place = || places.iter().any(|place| place.contains(other));
            let has_twin = || other.arguments().iter().all(|it| is_string(resolver, *it));
            is_one_of(other, SHOW_BYTES) && other.contains(call)
                || is_one_of(other, FIND_BYTES) && is_place()
                || is_one_of(other, &["length"]) && is_place() && !has_twin()
        })
}

/// Whether the result is only tested in a way that other characters cannot change.
fn is_harmless(name: &str, site: &Site) -> bool {
    let Some(parent) = site.parent else { return false };
    let operands = parent.arguments();
    let others = operands.iter().filter(|it| !std::ptr::eq(it.expr, site.subexpr.expr));
    let mut others = others.flat_map(|it| it.members());
    match name {
        "length" | "position" | "positioncaseinsensitive" => {
            ["equals", "notequals", "greater"].contains(&&*parent.function())
                && others.all(|it| it.number() == Some(0.0))
        }
        "lower" | "lcase" | "upper" | "ucase" | "left" | "right" => {
            COMPARISONS.contains(&&*parent.function()) && others.all(|it| it.text().is_some())
        }
        _ => false,
    }
}

/// Counts the rows whose text is not ASCII, and those that hold bytes which are no text.
fn probe(resolver: &Resolver, call: Subexpr, text: Subexpr) -> Option<String> {
    let mut writer = ProbeWriter::new(resolver, &[call.block], call)?;
    let text = writer.write(text)?.sql;
    writer.finish(
        &[format!("toString({text})")],
        [
            "countIf(length(_v0) != lengthUTF8(_v0) AND isValidUTF8(_v0))",
            "countIf(NOT isValidUTF8(_v0))",
        ],
    )
}

#[cfg(test)]
mod tests {
    use crate::advice::traps::testing::RuleTest;

    const RULE: RuleTest = RuleTest { rule: super::RULE, tables: &["t(s String, a Array(UInt8))"] };

    #[test]
    fn other_characters_in_the_statement_or_the_data_call_for_the_twin() {
        assert_eq!(
            RULE.fix("SELECT 1 FROM t WHERE LOWER(s) = 'århus'").unwrap(),
            "SELECT 1 FROM t WHERE lowerUTF8(s) = 'århus'"
        );
        let sql = "SELECT max(length(s)) FROM t";
        assert_eq!(
            RULE.fix_given(sql, Some((2.0, 0.0))).unwrap(),
            "SELECT max(lengthUTF8(s)) FROM t"
        );
        assert_eq!(RULE.note_given(sql, (0.0, 0.0)), None);
        assert_eq!(RULE.note_given(sql, (2.0, 9.0)), None);
    }

    #[test]
    fn bytes_that_are_meant_are_no_trap() {
        for item in [
            "sum(length(s)) AS total_bytes",
            "formatReadableSize(sum(length(s)))",
            "substring(s, locate('/', s) + 1)",
            "substring(s, length(domain(s)) + 1)",
        ] {
            assert!(!RULE.suspects(&format!("SELECT {item} FROM t")), "{item}");
        }
    }

    #[test]
    fn a_test_that_only_ascii_can_pass_is_no_trap() {
        for test in
            ["lower(s) LIKE '%a%'", "upper(s) IN ('A', 'B')", "length(s) > 0", "length(a) = 2"]
        {
            assert!(!RULE.suspects(&format!("SELECT 1 FROM t WHERE {test}")), "{test}");
        }
    }
}
