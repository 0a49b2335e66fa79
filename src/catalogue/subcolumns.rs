//! The parts of a column that can be read by a name of their own, such as `tags.size0`.

use super::Column;
use crate::sql::types::{Class, Type};

/// Those that its type alone tells of: not a JSON column's paths, nor a Variant's types.
pub(crate) fn of(column: &Column) -> Vec<Column> {
    let mut found = Vec::new();
    collect(column.kind(), &column.name, 0, &mut found);
    found
}

/// `depth` is how many arrays hold `kind`.
fn collect(kind: &Type, path: &str, depth: usize, found: &mut Vec<Column>) {
    let mut add = |part: &str, type_name: &str| {
        let in_arrays = format!("{}{type_name}{}", "Array(".repeat(depth), ")".repeat(depth));
        found.push(Column::derived(&format!("{path}.{part}"), &in_arrays));
    };
    match (kind.name(), kind.class()) {
        ("String", _) => add("size", "UInt64"),
        ("Nullable", _) => {
            add("null", "UInt8");
            kind.parts().for_each(|inner| collect(inner, path, depth, found));
        }
        ("Array", Class::Array(item)) => {
            add(&format!("size{depth}"), "UInt64");
            collect(item, path, depth + 1, found);
        }
        ("Map", Class::Map(key, value)) => {
            add(&format!("size{depth}"), "UInt64");
            add("keys", &format!("Array({})", key.shown()));
            add("values", &format!("Array({})", value.shown()));
        }
        ("Tuple", Class::Tuple(fields)) => {
            let named = fields.iter().zip(1..).map(|((name, kind), number): (_, usize)| {
                (name.clone().unwrap_or_else(|| number.to_string()), kind)
            });
            named.clone().for_each(|(name, kind)| add(&name, &kind.shown()));
            for (name, kind) in named {
                collect(kind, &format!("{path}.{name}"), depth, found);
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
