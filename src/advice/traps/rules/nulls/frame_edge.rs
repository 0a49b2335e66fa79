//! `lag`, `lead` and their like, which give a default where there is no row to take.

use crate::{
    advice::{
        fix::Edit,
        traps::{
            blocks::{Site, SiteClause},
            resolver::{Meaning, Resolver},
            rules::{
                Find, Rule,
                defaults::{self, IsValue},
            },
            subexpr::Subexpr,
            suspect::Suspect,
        },
    },
    sql::tree::{Bound, Expr, Frame, Over, Window},
};

pub(in crate::advice::traps) const AT_EDGE: Rule =
    Rule { looks_for: "a window's first or last row", find: Find::InExpression(at_edge) };
pub(in crate::advice::traps) const SHORT_FRAME: Rule =
    Rule { looks_for: "a frame that ends too soon", find: Find::InExpression(short_frame) };

const OFFSET_FUNCTIONS: &[&str] = &["lag", "lead", "laginframe", "leadinframe", "nth_value"];
/// Functions that give a Nullable, and so show that the author has thought of the edge.
const GIVE_NULLS: &[&str] = &["tonullable", "nullif"];

fn at_edge(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    let call = site.subexpr;
    if !call.is_window() || !OFFSET_FUNCTIONS.contains(&&*call.function()) {
        return None;
    }
    // A third argument is the author's own default.
    let (&[value] | &[value, _]) = &call.arguments()[..] else { return None };
    let kind = resolver.type_of(value).cloned().or_else(|| value.cast_type());
    if GIVE_NULLS.contains(&&*value.function()) || kind.is_some_and(|kind| kind.is_nullable()) {
        return None;
    }
    let is_call = |it: Subexpr| std::ptr::eq(it.expr, call.expr);
    if defaults::is_tested_for_default(resolver, &is_call)? {
        return None;
    }
    let fact = format!(
        "Where there is no row to take, `{}` gives its type's default, such as 0 or 1970-01-01, and not NULL.",
        call.quoted()
    );
    let nullable = format!("toNullable({})", value.quoted());
    if call.function() == "laginframe" && marks_starts(resolver, &is_call)? {
        return Some(Suspect::certain(format!(
            "{fact} So a first row counts as a change. If it should not, give the call {nullable}."
        )));
    }
    let note = format!("{fact} Give it {nullable}.");
    let suspect = Suspect::certain(note).fixed_by([Edit::wrap(value.expr, "toNullable")]);
    Some(suspect.fixed_by(super::let_casts_pass(resolver)))
}

/// As in `page != previous`, or in `time - previous > 1800` outside a filter. The default makes
/// those true of the first row, which is wanted if they mark where a run or a session starts.
fn marks_starts(resolver: &Resolver, is_previous: IsValue) -> Option<bool> {
    let has_previous =
        |all: &[Subexpr]| all.iter().any(|it| defaults::stands_for(resolver, *it, is_previous));
    let is_gap = |value: Subexpr| match resolver.origin(value) {
        Meaning::Subexpr(it) => {
            ["minus", "datediff", "date_diff", "age"].contains(&&*it.function())
                && has_previous(&it.arguments())
        }
        Meaning::Column(_) => false,
    };
    defaults::has_test(resolver, is_previous, |site, function, sides| match (function, sides) {
        ("notequals", _) => has_previous(sides) && !sides.iter().copied().any(defaults::is_default),
        ("greater" | "greaterorequals", &[gap, least]) => {
            site.clause != SiteClause::Filter && !defaults::is_default(least) && is_gap(gap)
        }
        _ => false,
    })
}

fn short_frame(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    let Expr::Call(call) = site.subexpr.expr else { return None };
    let over = call.over.as_ref().filter(|_| call.name == "leadInFrame")?;
    let named = |name: &str| {
        let windows = resolver.block(site.subexpr.block).windows;
        windows.iter().find(|it| it.0 == name).map(|it| &it.1)
    };
    let window = match over {
        Over::Named(name) => named(name)?,
        Over::Window(window) => window,
    };
    let parent = window.parent.as_deref().and_then(named);
    let is_ordered = !window.order.is_empty() || parent.is_some_and(|it| !it.order.is_empty());
    if window.frame.is_some() || !is_ordered {
        return None;
    }
    let frame =
        Frame { unit: "ROWS", start: Bound::Preceding(None), end: Some(Bound::Following(None)) };
    let whole = Window { frame: Some(frame), ..window.clone() };
    let note = "The frame of `leadInFrame` ends at the current row, so it never sees the next one. Add ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING.";
    Some(Suspect::certain(note.into()).fixed_by([Edit::expr(site.subexpr.expr, move |expr| {
        if let Expr::Call(call) = expr {
            call.over = Some(Over::Window(whole.clone().into()));
        }
    })]))
}

#[cfg(test)]
mod tests {
    use crate::advice::traps::testing::RuleTest;

    const TABLES: &[&str] = &["t(a UInt8, n Nullable(UInt8))"];

    #[test]
    fn a_nullable_value_or_a_default_of_the_authors_is_no_trap() {
        let rule = RuleTest { rule: super::AT_EDGE, tables: TABLES };
        assert_eq!(
            rule.fix("SELECT a - lag(a, 2) OVER () FROM t").unwrap(),
            "SELECT a - lag(toNullable(a), 2) OVER () FROM t"
        );
        for call in ["lag(n)", "lead(a, 1, a)", "lagInFrame(toNullable(a))", "sum(a)"] {
            assert!(!rule.suspects(&format!("SELECT {call} OVER () FROM t")), "{call}");
        }
    }

    #[test]
    fn a_use_that_counts_on_the_default_is_never_broken_by_a_fix() {
        let rule = RuleTest { rule: super::AT_EDGE, tables: TABLES };
        for (used, is_noted, is_fixed) in [
            ("countIf(p = 0)", false, false),
            ("countIf(a != p)", true, false),
            ("sum(a - p > 30)", true, false),
            ("sum(p IS NULL OR a - p > 30)", true, true),
            ("countIf(a - p > 0)", true, true),
            ("CASE WHEN p = 0 THEN NULL ELSE a / p END", true, true),
        ] {
            let sql = format!("SELECT {used} FROM (SELECT a, lagInFrame(a) OVER () AS p FROM t)");
            assert_eq!(
                (rule.suspects(&sql), rule.fix(&sql).is_some()),
                (is_noted, is_fixed),
                "{sql}"
            );
        }
    }

    #[test]
    fn a_named_window_is_left_as_it_is_for_its_other_users() {
        let rule = RuleTest { rule: super::SHORT_FRAME, tables: TABLES };
        assert_eq!(
            rule.fix("SELECT leadInFrame(a) OVER w FROM t WINDOW w AS (ORDER BY a)").unwrap(),
            "SELECT leadInFrame(a) OVER (ORDER BY a ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) FROM t WINDOW w AS (ORDER BY a)"
        );
        assert!(!rule.suspects("SELECT leadInFrame(a) OVER () FROM t"));
    }
}
