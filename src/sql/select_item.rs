//! Reads a caller's text as one item of a SELECT list.

use super::{
    quote,
    row_expression::has_placeholder,
    tokens::Tokens,
    tree::{self, Expr, Select},
};

/// The expression, with any alias. The error says why `text` is not one.
pub(crate) fn parse(text: &str) -> Result<Expr, &'static str> {
    let tokens =
        Tokens::new(text).map_err(|_| "its quotes or brackets do not match, or it holds a `;`")?;
    if has_placeholder(&tokens) {
        return Err("it holds a placeholder or an unclosed `$`");
    }
    let tree = tree::parse(&format!("SELECT {}", with_percentiles_quoted(&tokens)));
    let select = tree.select_query().and_then(|query| query.only_select());
    let select = select.filter(|_| tree.is_whole()).ok_or("its syntax is not known")?;
    let bare = Select { items: select.items.clone(), end: select.end, ..Select::default() };
    match &select.items[..] {
        [item] if *select == bare && tree.settings.is_empty() => Ok(item.clone()),
        _ => Err("it holds a list or a clause"),
    }
}

/// A function named like `p99.9` needs quotes to be one name.
fn with_percentiles_quoted(tokens: &Tokens) -> String {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    let is_percentile = |name: &str| {
        let parts = name.strip_prefix(['p', 'P']).and_then(|it| it.split_once('.'));
        parts.is_some_and(|(whole, fraction)| is_digits(whole) && is_digits(fraction))
    };
    let mut sql = String::new();
    let mut copied = 0;
    for open in (3..tokens.len()).filter(|at| tokens.is(*at, "(")) {
        let span = tokens.span(open - 3..open);
        let name = &tokens.sql[span.clone()];
        if is_percentile(name) {
            sql += &tokens.sql[copied..span.start];
            sql += &quote::name(name);
            copied = span.end;
        }
    }
    sql + &tokens.sql[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_may_have_an_alias_a_comment_and_a_dotted_percentile() {
        let item = parse("p99.9(a) / 10 AS tail -- ms").unwrap();
        assert_eq!(item.to_string(), "`p99.9`(`a`) / 10 AS `tail`");
    }

    #[test]
    fn anything_more_than_one_item_is_refused() {
        for text in [
            "",
            "sum(a), sum(b)",
            "sum(a) FROM t",
            "sum(a) UNION ALL SELECT 1",
            "sum(a) SETTINGS max_threads = 1",
            "DISTINCT sum(a)",
            "sum(a)) + (1",
            "sum(a) +",
            "sum({v0:Int64})",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
