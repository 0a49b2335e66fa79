//! Values that are masked with NULL.
//!
//! ClickHouse makes `if(shown, secret, NULL)` by flagging the value. It passes on and stores both,
//! and `assumeNotNull`, a sort or any function that fails can still reach the value.

use crate::{
    catalogue::{Column, TTL, Table},
    error::Result,
    policy::{
        ScopedCatalogue,
        rewrite::{limits::refusal, readable::Readable, subquery::INNER},
    },
    sql::{
        definition::{Mention, mentions},
        tree::*,
        types::{Class, Type},
    },
    store::Age,
};

/// A dictionary whose layout has one of these in its name keeps nothing of a NULL but its flag.
const SAFE_LAYOUTS: [&str; 3] = ["FLAT", "HASHED", "DIRECT"];

pub(in crate::policy::rewrite) fn has_nulls(column: &Column) -> bool {
    column.kind().has("Nullable") || column.kind().has("Dynamic")
}

/// Whether a materialized view may have left masked values or traces of dropped rows in `table`.
pub(in crate::policy::rewrite) async fn has_remains(
    scoped: &ScopedCatalogue,
    table: &Table,
) -> bool {
    // A scope's own login may not see the view.
    let catalogue = scoped.logins.usual.as_ref().unwrap_or(&scoped.catalogue);
    table.engine == "MaterializedView"
        || !table.is_system()
            && !catalogue.flows(Age::AtMost(TTL)).await.is_ok_and(|it| !it.leaves_remains_in(table))
}

/// Whether the column's formula may take a value from somewhere that no query can read as it is.
pub(super) fn has_unreadable_input(column: &Column, all: &[Column]) -> bool {
    let is_unreadable = |name: &str| {
        reads_dictionary(name) || all.iter().any(|it| it.name == name && it.is_ephemeral())
    };
    mentions(&column.default)
        .is_none_or(|found| found.iter().flat_map(Mention::parts).any(|name| is_unreadable(name)))
}

/// `dictGet` and `joinGet` read their table with no subquery in which to empty its NULLs.
pub(in crate::policy::rewrite) fn check_read_by_key(source: &Readable) -> Result<()> {
    let layout = source.table.table.dictionary().and_then(|it| it.layout.as_ref());
    let is_safe = layout.is_some_and(|layout| SAFE_LAYOUTS.iter().any(|it| layout.contains(it)));
    if is_safe || !source.columns.iter().any(|column| source.may_mask(column)) {
        return Ok(());
    }
    Err(refusal(
        format!(
            "To read `{}` by key could show a value that it masks with NULL.",
            source.table.short_name()
        ),
        "Use JOIN.",
    ))
}

/// The same value, with its type's default beneath each NULL. It is inside `depth` lambdas.
/// `None` for a type that we cannot take apart.
pub(in crate::policy::rewrite) fn with_nulls_emptied(
    value: Expr,
    kind: &Type,
    depth: usize,
) -> Option<Expr> {
    let parts: Vec<_> = kind.parts().collect();
    let [key, item] = ["key", "item"].map(|name| format!("{INNER}_{name}{depth}"));
    let of =
        |name: &str, kind: &Type| with_nulls_emptied(Expr::Name(Name::of([name])), kind, depth + 1);
    let each = |body: Expr, value| {
        Expr::call("arrayMap", vec![Expr::Lambda(vec![item.clone()], body.into()), value])
    };
    Some(match (kind.name(), parts.as_slice()) {
        _ if !kind.has("Nullable") => value,
        // These have been serialised, which writes nothing of a NULL but its flag.
        ("Variant" | "JSON" | "AggregateFunction", _) => value,
        ("Nullable", [inner]) if inner.name() == "Nothing" => value,
        ("Nullable", [inner]) => {
            let default =
                Expr::call("defaultValueOfTypeName", vec![Expr::text(&inner.to_string())]);
            let filled = with_nulls_emptied(
                Expr::call("ifNull", vec![value.clone(), default]),
                inner,
                depth,
            )?;
            Expr::call("if", vec![Expr::call("isNull", vec![value]), Expr::Null, filled])
        }
        ("SimpleAggregateFunction", [_, inner]) => with_nulls_emptied(value, inner, depth)?,
        ("Array", [inner]) => each(of(&item, inner)?, value),
        ("Nested", _) if let Class::Array(row) = kind.class() => each(of(&item, row)?, value),
        ("Map", [key_type, item_type]) => {
            let pair = Expr::call("tuple", vec![of(&key, key_type)?, of(&item, item_type)?]);
            Expr::call("mapApply", vec![Expr::Lambda(vec![key, item], pair.into()), value])
        }
        ("Tuple", _) => {
            let field = |(kind, number): (&&Type, usize)| {
                let field = Expr::call("tupleElement", vec![value.clone(), Expr::number(number)]);
                with_nulls_emptied(field, kind, depth)
            };
            Expr::call("tuple", parts.iter().zip(1..).map(field).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}
