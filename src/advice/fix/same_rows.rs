//! Whether two results say the same thing.

use serde_json::value::RawValue;

use crate::{
    clickhouse::RowSet,
    sql::{Request, tree::Query, types::Class},
};

/// Floats are summed in no fixed order, so their last digits differ from one run to the next.
const FLOAT_DIGITS: usize = 10;

/// A result, with the statement that gave it.
type Given<'a> = (&'a Request, &'a RowSet);

/// Rows that tie in an ORDER BY come in any order. So order counts only if the statements differ
/// in how they order their rows.
pub(super) fn same_rows((first_sql, first): Given, (second_sql, second): Given) -> bool {
    let [first_order, second_order] = [first_sql, second_sql].map(|request| {
        let select = request.tree().select_query().and_then(Query::only_select);
        select.map_or(&[][..], |select| &select.order)
    });
    let order_counts = first_order != second_order;
    let is_float = |rows: &RowSet, at: usize| {
        rows.kinds.get(at).is_some_and(|kind| *kind.class() == Class::Float)
    };
    let floats = (0..first.kinds.len()).map(|at| is_float(first, at) || is_float(second, at));
    let floats: Vec<_> = floats.collect();
    let comparable = |rows: &RowSet| {
        let totals = rows.totals.iter().filter_map(|row| serde_json::from_str(row).ok());
        let all = rows.rows::<Vec<&RawValue>>().flatten().chain(totals);
        let mut all: Vec<_> = all.map(|row| comparable_row(&row, &floats)).collect();
        if !order_counts {
            all.sort_unstable();
        }
        all
    };
    first.kinds.len() == second.kinds.len() && comparable(first) == comparable(second)
}

fn comparable_row(row: &[&RawValue], floats: &[bool]) -> Vec<String> {
    let cell = |(cell, is_float): (&&RawValue, &bool)| {
        // A number is sent as a string if it is a Decimal, or too large for JSON.
        let text = cell.get().trim_matches('"');
        match text.parse::<f64>() {
            Ok(number) if *is_float => format!("{:.FLOAT_DIGITS$e}", number + 0.0),
            Ok(_) => text.to_owned(),
            Err(_) => cell.get().to_owned(),
        }
    };
    row.iter().zip(floats).map(cell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn same(first: &str, second: &str, is_float: bool) -> bool {
        let row =
            |json| comparable_row(&serde_json::from_str::<Vec<_>>(json).unwrap(), &[is_float]);
        row(first) == row(second)
    }

    #[test]
    fn a_float_is_compared_to_ten_digits_and_anything_else_exactly() {
        assert!(same(r#"["0.3"]"#, "[0.30000000000000004]", true));
        assert!(!same(r#"["0.33"]"#, "[0.3333333333333333]", true));
        assert!(same(r#"["5"]"#, "[5]", false));
        assert!(!same(r#"["9007199254740993"]"#, r#"["9007199254740992"]"#, false));
        assert!(!same("[0]", "[null]", true));
        assert!(!same(r#"["null"]"#, "[null]", false));
    }
}
