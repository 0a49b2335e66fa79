//! Makes a bad argument of a parameterised view fail whatever the hidden rows hold.
//!
//! The view's conditions run below any barrier, and ClickHouse finds out that a pattern is malformed
//! or a number too large only once an index has let some row through. So each part of a condition
//! that joins an argument with a column is first tried on one made-up row.

use std::collections::HashMap;

use super::{
    constants,
    limits::refusal,
    readable::Readable,
    stored_columns::{StoredColumns, can_fail},
};
use crate::{
    error::{Error, Result},
    sql::{
        tree::{
            visit::{Visit, VisitMut},
            *,
        },
        types::Type,
    },
};

/// How many aliases of aliases are followed.
const MAX_ALIASES: usize = 4;

/// The SQL that tries the `arguments` of `view`. `None` if none of them could make it fail.
pub(super) fn trial(view: &Readable, arguments: &[Expr]) -> Result<Option<String>> {
    let definition = view.table.table.query().map(|tokens| parse_tokens(&tokens));
    let mut tree = definition.filter(Tree::is_whole).ok_or_else(cannot_be_tried)?;
    let mut aliases = Aliases { stored: &view.stored, values: HashMap::new(), depth: 0 };
    Visit::tree(&mut aliases, &tree);
    VisitMut::tree(&mut aliases, &mut tree);

    let mut uses = Uses {
        is_wanted: view.stored.filters_late(),
        enclosing: Vec::new(),
        found: Vec::new(),
        is_passed_on: false,
    };
    uses.tree(&tree);
    if uses.is_passed_on {
        return Err(cannot_be_tried());
    }
    let mut tried = Vec::new();
    for mut expr in uses.found.into_iter().filter(|it| !compares_like_with_like(it, &view.stored)) {
        let mut row = MadeUpRow { stored: &view.stored, arguments, is_guess: false, error: None };
        row.expr(&mut expr);
        // Text stands in for a column of unknown type, which suits only what takes a pattern.
        if !row.is_guess || can_fail(&expr) || takes_pattern(&expr) {
            row.error.map_or(Ok(()), Err)?;
            tried.push(expr);
        }
    }
    let select = |tried| Select { items: vec![Expr::call("ignore", tried)], ..Select::default() };
    Ok((!tried.is_empty()).then(|| Query::from(select(tried)).to_string()))
}

fn cannot_be_tried() -> Error {
    refusal(
        "That view hides rows, and what its arguments could tell of them cannot be checked.",
        "An operator can rewrite the view to use its parameters in its own conditions, and grant SHOW TABLES on it.",
    )
}

fn takes_pattern(expr: &Expr) -> bool {
    use Operator::{Like, Matches, Regexp, Similar};
    matches!(expr, Expr::Binary(_, Like { .. } | Similar { .. } | Regexp | Matches { .. }, _))
}

/// Whether a column is only compared with a parameter that needs no conversion, as is most usual.
fn compares_like_with_like(expr: &Expr, stored: &StoredColumns) -> bool {
    use Operator::*;
    let Expr::Binary(left, Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual, right) =
        expr
    else {
        return false;
    };
    let (Expr::Name(name), Expr::Parameter(_, kind)) = (left.core(), right.core()) else {
        return false;
    };
    match (stored.type_of(name).and_then(Type::parse), Type::parse(&kind.to_string())) {
        (Some(Type::Integer { .. }), Some(Type::Integer { .. })) => true,
        (Some(Type::String), Some(Type::String)) => true,
        _ => stored.type_of(name) == Some(&kind.to_string()),
    }
}

/// Reads the view's aliases, and then writes each out where it is used.
struct Aliases<'a> {
    stored: &'a StoredColumns,
    values: HashMap<String, Expr>,
    depth: usize,
}

impl Visit for Aliases<'_> {
    fn expr(&mut self, expr: &Expr) {
        if let Expr::Alias(value, name) = expr
            && self.stored.type_of(&Name::of([name])).is_none()
        {
            self.values.insert(name.clone(), (**value).clone());
        }
        Visit::walk_expr(self, expr);
    }
}

impl VisitMut for Aliases<'_> {
    fn expr(&mut self, expr: &mut Expr) {
        let value = match expr {
            Expr::Name(name) if self.depth < MAX_ALIASES => self.values.get(name.last()),
            _ => None,
        };
        let Some(value) = value else { return VisitMut::walk_expr(self, expr) };
        *expr = value.clone();
        self.depth += 1;
        VisitMut::expr(self, expr);
        self.depth -= 1;
    }
}

fn is_column(expr: &Expr) -> bool {
    match expr {
        Expr::Parameter(_, kind) => kind.name == "Identifier",
        _ => matches!(expr, Expr::Name(_)),
    }
}

/// What an expression depends on.
#[derive(Default, Clone, Copy)]
struct Inputs {
    has_column: bool,
    has_parameter: bool,
    /// Whether one of its own operands has a parameter and no column.
    takes_argument: bool,
}

/// Finds the nodes in which an argument meets a column.
struct Uses {
    /// Whether the expression that is being walked may run on hidden rows.
    is_wanted: bool,
    enclosing: Vec<Inputs>,
    found: Vec<Expr>,
    /// Whether the view gives one of its arguments to another view.
    is_passed_on: bool,
}

impl Visit for Uses {
    fn select(&mut self, select: &Select) {
        let enclosing = std::mem::take(&mut self.enclosing);
        self.walk_select(select);
        let was_wanted = std::mem::replace(&mut self.is_wanted, true);
        if !was_wanted {
            self.exprs(select.prewhere.iter().chain(&select.filter));
        }
        (self.is_wanted, self.enclosing) = (was_wanted, enclosing);
    }

    fn source(&mut self, source: &Source) {
        self.enclosing.push(Inputs::default());
        self.walk_source(source);
        let is_view =
            matches!(&source.relation, Relation::Function { name, .. } if name.single().is_none());
        self.is_passed_on |= self.enclosing.pop().is_some_and(|it| it.has_parameter) && is_view;
    }

    fn expr(&mut self, expr: &Expr) {
        let has_column = is_column(expr);
        let has_parameter = !has_column && matches!(expr, Expr::Parameter(..));
        self.enclosing.push(Inputs { has_column, has_parameter, takes_argument: false });
        self.walk_expr(expr);
        let own = self.enclosing.pop().unwrap_or_default();
        let only_joins = matches!(expr, Expr::Chain(Chain::And | Chain::Or, _));
        if self.is_wanted && own.has_column && own.takes_argument && !only_joins {
            self.found.push(expr.clone());
        }
        if let Some(outer) = self.enclosing.last_mut() {
            outer.has_column |= own.has_column;
            outer.has_parameter |= own.has_parameter;
            outer.takes_argument |= own.has_parameter && !own.has_column;
        }
    }
}

/// Puts a default value in each column's place, and the caller's argument in each parameter's.
struct MadeUpRow<'a> {
    stored: &'a StoredColumns,
    arguments: &'a [Expr],
    /// Whether some column's type is not known.
    is_guess: bool,
    error: Option<Error>,
}

impl MadeUpRow<'_> {
    fn argument(&self, parameter: &str, kind: &DataType) -> Result<Expr> {
        let is_time = Type::parse(&kind.to_string()).is_some_and(|kind| kind.is_time());
        let mut values = self.arguments.iter().filter_map(|argument| match argument {
            Expr::Binary(name, Operator::Equal, value) => {
                (**name == Expr::Name(Name::of([parameter]))).then_some(&**value)
            }
            _ => None,
        });
        // A value that is worked out could be a sound one now, and another when the view is read.
        match (values.next(), values.next()) {
            (Some(value), None)
                if is_literal(value) || is_time && constants::scale(value).is_some() =>
            {
                let text = Expr::call("toString", vec![value.clone()]);
                Ok(Expr::call("_CAST", vec![text, Expr::text(&kind.to_string())]))
            }
            _ => Err(refusal(
                format!("In your scope, that view needs one plain value for `{parameter}`."),
                "Give a literal or a parameter, as in view(name = 'value').",
            )),
        }
    }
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
            _ if is_column(expr) => {
                let kind =
                    if let Expr::Name(name) = expr { self.stored.type_of(name) } else { None };
                self.is_guess |= kind.is_none();
                let kind = Expr::text(kind.unwrap_or("String"));
                let steps = ["defaultValueOfTypeName", "assumeNotNull", "materialize"];
                *expr = steps.iter().fold(kind, |value, step| Expr::call(step, vec![value]));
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
