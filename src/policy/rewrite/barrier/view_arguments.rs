//! Keeps a parameterised view's arguments from telling of the rows that it hides.
//!
//! The view's conditions run below any barrier. So an argument may meet a column there only in a
//! few forms, none of which fails on one row and not on another. Those can still fail for a bad
//! argument, which ClickHouse finds out only once an index has let some row through. So each is
//! first tried on a made-up row.

use std::collections::HashMap;

use super::{
    column_types::{ColumnTypes, Place, are_alike},
    comparisons::fits,
    constants,
    parameter_uses::{Use, is_column, uses},
};
use crate::{
    error::{Error, Result},
    policy::rewrite::{limits::refusal, readable::Readable},
    sql::{
        definition::ViewQuery,
        tree::{visit::VisitMut, *},
        types::{Class, Type},
        vocabulary::listed,
    },
};

const MAKE_TEXT: &[&str] = &["lower", "upper", "lowerUTF8", "upperUTF8", "concat", "trimBoth"];

/// The SQL that tries the `arguments` of `view`. `None` if none of them could make it fail.
pub(in crate::policy::rewrite) fn trial(
    view: &Readable,
    arguments: &[Expr],
) -> Result<Option<String>> {
    let arguments = by_name(arguments).ok_or_else(|| {
        refusal(
            "In your scope, each argument of that view must be given once, by its name.",
            "Write them as in view(name = 'value', other = 1).",
        )
    })?;
    let tree = view.table.table.query().and_then(ViewQuery::parse);
    let uses = tree.and_then(|tree| uses(tree, &view.stored.types));
    let mut row =
        MadeUpRow { types: &view.stored.types, sources: Vec::new(), arguments, error: None };
    let mut tried = Vec::new();
    for (found, sources) in uses.ok_or_else(unchecked)? {
        row.sources = sources;
        let mut expr = match found {
            Use::Comparison { expr, column, constants } => {
                let kind = row.type_of(without_aggregate(&column));
                if constants.iter().all(|constant| needs_no_conversion(constant, kind)) {
                    continue;
                }
                let is_known = row.knows_types_in(&column);
                let is_suited = constants.iter().all(|constant| suits(constant, kind));
                if !is_suited || !is_known && !row.types.has_unseen {
                    return Err(unchecked());
                } else if !is_known {
                    // To refuse would close every definer's view to a login with no grant beneath it.
                    continue;
                }
                expr
            }
            Use::Function(expr) => expr,
        };
        row.fill(&mut expr);
        tried.push(expr);
    }
    row.error.map_or(Ok(()), Err)?;
    let select = |tried| Select { items: vec![Expr::call("ignore", tried)], ..Select::default() };
    Ok((!tried.is_empty()).then(|| Query::from(select(tried)).to_string()))
}

fn unchecked() -> Error {
    refusal(
        "That view hides rows, and uses a parameter in a way that could tell of them.",
        "An operator can publish its query as a defined tool, over a view that only hides the rows.",
    )
}

/// `None` unless each argument is given once, as `name = value`. ClickHouse takes other spellings
/// too, and uses the last of two values, so the value that we tried might not be the one used.
fn by_name(arguments: &[Expr]) -> Option<HashMap<&str, &Expr>> {
    let mut values = HashMap::new();
    for argument in arguments {
        let Expr::Binary(name, Operator::Equal, value) = argument else { return None };
        let Expr::Name(name) = &**name else { return None };
        values.insert(name.single()?, &**value).is_none().then_some(())?;
    }
    Some(values)
}

/// The argument of an aggregate that keeps its argument's decimal places, or else `expr` itself.
fn without_aggregate(expr: &Expr) -> &Expr {
    match expr.core() {
        Expr::Call(call) if listed(&["sum", "min", "max", "any"], &call.name) => {
            call.arguments.first().unwrap_or(expr)
        }
        _ => expr,
    }
}

fn needs_no_conversion(constant: &Expr, column_type: Option<&Type>) -> bool {
    let (Expr::Parameter(_, own), Some(kind)) = (constant.core(), column_type) else {
        return false;
    };
    are_alike(own, kind)
}

/// Where the constant has more decimal places than the column, ClickHouse scales the column up to
/// match, which may fail for some of its values.
fn suits(constant: &Expr, column_type: Option<&Type>) -> bool {
    let is_text = matches!(constant.core(), Expr::Call(call) if listed(MAKE_TEXT, &call.name));
    match (constants::scale(constant), column_type.map(Type::class)) {
        (_, kind) if is_text || kind == Some(&Class::Float) => true,
        _ if let Expr::Parameter(_, own) = constant.core()
            && let Some(places) = decimal_places(own) =>
        {
            column_type.and_then(decimal_places).is_some_and(|of_column| places <= of_column)
        }
        _ if needs_no_conversion(constant, column_type) => true,
        (Some(scale), Some(kind)) => fits(kind, scale),
        (Some(scale), None) => scale <= constants::MICROSECONDS,
        // Only a number or a time is ever scaled.
        (None, kind) => matches!(kind, Some(Class::String | Class::Other)),
    }
}

fn decimal_places(kind: &Type) -> Option<usize> {
    kind.precision_and_scale().map(|(_, scale)| scale)
}

/// Puts a default value in each column's place, and the caller's argument in each parameter's.
struct MadeUpRow<'a> {
    types: &'a ColumnTypes,
    sources: Vec<Place>,
    arguments: HashMap<&'a str, &'a Expr>,
    error: Option<Error>,
}

impl<'a> MadeUpRow<'a> {
    fn type_of(&self, expr: &Expr) -> Option<&'a Type> {
        let Expr::Name(name) = expr.core() else { return None };
        self.types.of(name, &self.sources)
    }

    fn knows_types_in(&self, expr: &Expr) -> bool {
        !expr.contains(|part| is_column(part) && self.type_of(part).is_none())
    }

    /// Only the types of its operands matter, and working one out could fail on a default value.
    fn fill(&mut self, expr: &mut Expr) {
        struct Operands<'r, 'a>(&'r mut MadeUpRow<'a>);
        impl VisitMut for Operands<'_, '_> {
            fn expr(&mut self, operand: &mut Expr) {
                let has_column = operand.contains(is_column);
                self.0.expr(operand);
                if has_column {
                    *operand = column_of("defaultValueOfArgumentType", std::mem::take(operand));
                }
            }
        }
        Operands(self).walk_expr(expr);
    }

    fn argument(&self, parameter: &str, kind: &Type) -> Result<Expr> {
        let is_time = kind.class().is_time();
        // A value that is worked out could be a sound one now, and another when the view is read.
        let is_fixed =
            |value: &&&Expr| is_literal(value) || is_time && constants::scale(value).is_some();
        let value = self.arguments.get(parameter).filter(is_fixed).ok_or_else(|| {
            refusal(
                format!("In your scope, that view needs a plain value for `{parameter}`."),
                "Give a literal or a parameter, as in view(name = 'value').",
            )
        })?;
        let text = Expr::call("toString", vec![(*value).clone()]);
        Ok(Expr::call("_CAST", vec![text, Expr::text(&kind.to_string())]))
    }
}

/// A default value that is neither NULL nor constant. ClickHouse would not run a function on a
/// NULL, and runs other code for a constant than for a column.
fn column_of(default_function: &str, argument: Expr) -> Expr {
    let steps = [default_function, "assumeNotNull", "materialize"];
    steps.iter().fold(argument, |value, step| Expr::call(step, vec![value]))
}

fn is_literal(expr: &Expr) -> bool {
    match expr.without_brackets() {
        Expr::Array(items) | Expr::Tuple(items) => items.iter().all(is_literal),
        Expr::Null | Expr::Bool(_) | Expr::Number(_) | Expr::Text(_) => true,
        other => matches!(other, Expr::Parameter(..) | Expr::TextCast(..)),
    }
}

impl VisitMut for MadeUpRow<'_> {
    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            // Text stands in for a column of unknown type, as most functions here take that.
            _ if is_column(expr) => {
                let kind = self.type_of(expr).map_or("String".into(), Type::to_string);
                *expr = column_of("defaultValueOfTypeName", Expr::text(&kind));
            }
            Expr::Parameter(name, kind) => match self.argument(name, kind) {
                Ok(value) => *expr = value,
                Err(error) => self.error = Some(error),
            },
            Expr::Alias(value, _) => {
                *expr = std::mem::take(value);
                self.expr(expr);
            }
            _ => self.walk_expr(expr),
        }
    }
}
