//! The parts of a column that can be read by a name of their own, such as `tags.size0`.

use std::ops::Range;

use super::Column;
use crate::sql::tokens::Tokens;

/// Those that its type alone tells of: not a JSON column's paths, nor a Variant's types.
pub(crate) fn of(column: &Column) -> Vec<Column> {
    let mut found = Vec::new();
    if let Ok(tokens) = Tokens::new(&column.type_name) {
        collect(&tokens, 0..tokens.len(), &column.name, 0, &mut found);
    }
    found
}

/// `depth` is how many arrays hold the type at `range`.
fn collect(
    tokens: &Tokens,
    range: Range<usize>,
    path: &str,
    depth: usize,
    found: &mut Vec<Column>,
) {
    let arguments = tokens.items(tokens.inside(range.start + 1));
    let mut add = |part: &str, type_name: &str| {
        let in_arrays = format!("{}{type_name}{}", "Array(".repeat(depth), ")".repeat(depth));
        found.push(Column::derived(&format!("{path}.{part}"), &in_arrays));
    };
    match (tokens.text(range.start), arguments.as_slice()) {
        ("String", _) => add("size", "UInt64"),
        ("Nullable", [inner]) => {
            add("null", "UInt8");
            collect(tokens, inner.clone(), path, depth, found);
        }
        ("Array", [item]) => {
            add(&format!("size{depth}"), "UInt64");
            collect(tokens, item.clone(), path, depth + 1, found);
        }
        ("Map", [key, value]) => {
            add(&format!("size{depth}"), "UInt64");
            add("keys", &format!("Array({})", tokens.source(key.clone())));
            add("values", &format!("Array({})", tokens.source(value.clone())));
        }
        ("Tuple", fields) => {
            let named = fields.iter().zip(1..).map(|(field, number): (_, usize)| {
                match field.len() > 1 && tokens.is_name(field.start + 1) {
                    true => (tokens.value(field.start).into_owned(), field.start + 1..field.end),
                    false => (number.to_string(), field.clone()),
                }
            });
            let fields: Vec<_> = named.collect();
            fields.iter().for_each(|(name, kind)| add(name, tokens.source(kind.clone())));
            for (name, kind) in fields {
                collect(tokens, kind, &format!("{path}.{name}"), depth, found);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_inside_arrays_are_arrays() {
        let parts =
            of(&Column::derived("c", "Array(Tuple(`a b` Nullable(UInt8), m Map(UInt8, Date)))"));
        let parts: Vec<_> =
            parts.iter().map(|part| format!("{} {}", part.name, part.type_name)).collect();
        assert_eq!(
            parts,
            [
                "c.size0 UInt64",
                "c.a b Array(Nullable(UInt8))",
                "c.m Array(Map(UInt8, Date))",
                "c.a b.null Array(UInt8)",
                "c.m.size1 Array(UInt64)",
                "c.m.keys Array(Array(UInt8))",
                "c.m.values Array(Array(Date))"
            ]
        );
    }
}
