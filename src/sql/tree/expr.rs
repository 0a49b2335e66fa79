//! The nodes of an expression.

use super::{Order, Query, Type};
use crate::sql::vocabulary::is_aggregate;

/// The parts of a dotted name, without their quotes. There is always at least one.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Name(pub(crate) Vec<String>);

impl Name {
    pub(crate) fn of<const N: usize>(parts: [&str; N]) -> Self {
        Self(parts.map(String::from).into())
    }

    /// The name, if it has no dot.
    pub(crate) fn single(&self) -> Option<&str> {
        match self.0.as_slice() {
            [only] => Some(only),
            _ => None,
        }
    }

    pub(crate) fn last(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    /// The part before the last.
    pub(crate) fn qualifier(&self) -> Option<&str> {
        self.0.iter().rev().nth(1).map(String::as_str)
    }

    /// The database and table that this would be, unless it has too many parts.
    pub(crate) fn as_table<'a>(&'a self, default_database: &'a str) -> Option<(&'a str, &'a str)> {
        match self.0.as_slice() {
            [table] => Some((default_database, table)),
            [database, table] => Some((database, table)),
            _ => None,
        }
    }
}

/// A use of a CTE. The number is that of its definition, and is unique in the statement.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct CteName {
    pub(crate) name: String,
    pub(crate) number: usize,
}

#[derive(Debug, Clone, PartialEq, Default)]
pub(crate) enum Expr {
    Null,
    Bool(bool),
    /// With its sign, and as it was spelt, since a cast reads the digits themselves.
    Number(String),
    Text(Vec<u8>),
    /// `{name:Type}`.
    Parameter(String, Box<Type>),
    Name(Name),
    /// On the right of an IN.
    Cte(CteName),
    /// A word that stands where an expression could: the `ALL` of `GROUP BY ALL`, or a unit of time.
    Keyword(&'static str),
    Matcher(Box<Matcher>),
    /// The caller's own, which ClickHouse heeds in a few places.
    Brackets(Box<Expr>),
    Tuple(Vec<Expr>),
    Array(Vec<Expr>),
    Alias(Box<Expr>, String),
    Lambda(Vec<String>, Box<Expr>),
    Call(Box<Call>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    /// Two or more operands.
    Chain(Chain, Vec<Expr>),
    Binary(Box<Expr>, Operator, Box<Expr>),
    /// `a LIKE b ESCAPE 'c'`, with the comparison first.
    Escape(Box<Expr>, Vec<u8>),
    /// `a > ALL (…)`.
    Quantified(Box<Expr>, Operator, Quantifier, Box<Expr>),
    Test(Box<Expr>, Test),
    Between(Box<Between>),
    /// `a[b]`.
    Index(Box<Expr>, Box<Expr>),
    Cast(Box<Expr>, Box<Type>),
    /// `[1, 2]::Type`. ClickHouse casts the text of such a constant, and names the column by it.
    TextCast(String, Box<Type>),
    Case(Box<Case>),
    Interval(Box<Interval>),
    /// `EXTRACT(unit FROM a)`.
    Extract(&'static str, Box<Expr>),
    /// `TRIM(side characters FROM text)`.
    Trim(&'static str, Box<Expr>, Box<Expr>),
    Subquery(Box<Query>),
    Exists(Box<Query>),
    /// What a bracket held, where the grammar lacks a part of that.
    #[default]
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Chain {
    Or,
    And,
    Concat,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Same,
    Distinct,
    In { is_negated: bool, is_global: bool },
    Like { is_negated: bool, ignores_case: bool },
    Similar { is_negated: bool },
    Regexp,
    Matches { is_negated: bool, ignores_case: bool },
    Plus,
    Minus,
    Multiply,
    Divide,
    Modulo,
    IntegerDivide,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Quantifier {
    Any,
    Some,
    All,
}

/// `IS NOT NULL` and the like.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Test {
    pub(crate) is_negated: bool,
    /// `None` for NULL.
    pub(crate) truth: Option<bool>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Between {
    pub(crate) value: Expr,
    pub(crate) is_negated: bool,
    pub(crate) low: Expr,
    pub(crate) high: Expr,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Case {
    pub(crate) subject: Option<Expr>,
    pub(crate) branches: Vec<(Expr, Expr)>,
    pub(crate) otherwise: Option<Expr>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Interval {
    pub(crate) amount: Expr,
    /// None in `INTERVAL '1 day'`, and two in `INTERVAL '1:30' HOUR TO MINUTE`.
    pub(crate) units: Vec<&'static str>,
}

#[derive(Debug, Clone, PartialEq, Default)]
pub(crate) struct Call {
    pub(crate) name: String,
    /// The first brackets of `quantile(0.5)(x)`.
    pub(crate) parameters: Option<Vec<Expr>>,
    pub(crate) is_distinct: bool,
    pub(crate) arguments: Vec<Expr>,
    pub(crate) filter: Option<Expr>,
    /// Whether it says `RESPECT NULLS` or `IGNORE NULLS`.
    pub(crate) respects_nulls: Option<bool>,
    pub(crate) over: Option<Over>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Over {
    Named(String),
    Window(Box<Window>),
}

#[derive(Debug, Clone, PartialEq, Default)]
pub(crate) struct Window {
    pub(crate) parent: Option<String>,
    pub(crate) partition: Vec<Expr>,
    pub(crate) order: Vec<Order>,
    pub(crate) frame: Option<Frame>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Frame {
    /// `ROWS`, `RANGE` or `GROUPS`.
    pub(crate) unit: &'static str,
    pub(crate) start: Bound,
    pub(crate) end: Option<Bound>,
}

/// With no offset, a bound is unbounded.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Bound {
    Preceding(Option<Expr>),
    CurrentRow,
    Following(Option<Expr>),
}

/// `*` or `COLUMNS(…)`, which stand for any number of columns.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Matcher {
    pub(crate) qualifier: Option<Name>,
    pub(crate) columns: Matched,
    pub(crate) transformers: Vec<Transformer>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Matched {
    All,
    Pattern(Vec<u8>),
    Like {
        pattern: Vec<u8>,
        ignores_case: bool,
    },
    Names(Vec<Expr>),
    /// `tuple.*`, where the tuple is no plain name.
    FieldsOf(Expr),
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Transformer {
    /// The function is a lambda, or a call whose arguments are the function's parameters.
    Apply {
        function: Applied,
        prefix: Option<Vec<u8>>,
    },
    Except {
        is_strict: bool,
        names: Vec<String>,
    },
    ExceptPattern(Vec<u8>),
    Replace {
        is_strict: bool,
        replacements: Vec<(Expr, String)>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Applied {
    Function { name: String, parameters: Option<Vec<Expr>> },
    Lambda(Expr),
}

impl Expr {
    pub(crate) fn call(name: &str, arguments: Vec<Self>) -> Self {
        Self::Call(Box::new(Call { name: name.into(), arguments, ..Call::default() }))
    }

    pub(crate) fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    pub(crate) fn number(number: impl ToString) -> Self {
        Self::Number(number.to_string())
    }

    /// `*`, with these transformers.
    pub(crate) fn star(transformers: Vec<Transformer>) -> Self {
        Self::Matcher(Box::new(Matcher { qualifier: None, columns: Matched::All, transformers }))
    }

    /// `None` if there are no conditions.
    pub(crate) fn all_of(mut conditions: Vec<Self>) -> Option<Self> {
        if conditions.len() > 1 {
            Some(Self::Chain(Chain::And, conditions))
        } else {
            conditions.pop()
        }
    }

    /// Whether it is a call with OVER.
    pub(crate) fn is_window(&self) -> bool {
        matches!(self, Self::Call(call) if call.over.is_some())
    }

    /// Whether it is a call that makes one value of a group's rows.
    pub(crate) fn is_aggregate(&self) -> bool {
        matches!(self, Self::Call(call) if call.over.is_none() && is_aggregate(&call.name))
    }

    pub(crate) fn named(self, alias: impl Into<String>) -> Self {
        Self::Alias(self.into(), alias.into())
    }

    pub(crate) fn without_brackets(&self) -> &Self {
        match self {
            Self::Brackets(inner) => inner.without_brackets(),
            _ => self,
        }
    }

    /// The expression inside any brackets and aliases.
    pub(crate) fn core(&self) -> &Self {
        match self {
            Self::Brackets(inner) | Self::Alias(inner, _) => inner.core(),
            _ => self,
        }
    }

    pub(crate) fn core_mut(&mut self) -> &mut Self {
        match self {
            Self::Brackets(inner) | Self::Alias(inner, _) => inner.core_mut(),
            _ => self,
        }
    }

    /// The operands of this expression in which a name can stand for a table.
    pub(crate) fn sets(&self) -> &[Self] {
        match self {
            Self::Binary(_, Operator::In { .. }, right) => std::slice::from_ref(right),
            // A matcher may stand for no column at all, so any later argument could be the second.
            Self::Call(call) if is_membership(&call.name) => call.arguments.get(1..).unwrap_or(&[]),
            _ => &[],
        }
    }

    pub(crate) fn sets_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Binary(_, Operator::In { .. }, right) => std::slice::from_mut(right),
            Self::Call(call) if is_membership(&call.name) => {
                call.arguments.get_mut(1..).unwrap_or(&mut [])
            }
            _ => &mut [],
        }
    }

    /// The dictionary or Join table that this names, as the first argument of `dictGet` would.
    /// `None` if the name is computed.
    pub(crate) fn as_dictionary(&self) -> Option<Name> {
        let text = match self.without_brackets() {
            Self::Text(bytes) => str::from_utf8(bytes).ok()?,
            Self::Name(name) if name.0.len() > 1 => return Some(name.clone()),
            Self::Name(name) => name.last(),
            _ => return None,
        };
        Some(text.split_once('.').map_or(Name::of([text]), |parts| Name::of(parts.into())))
    }
}

/// Whether a `*` that is the function's one argument stands for no column. The tree leaves it out.
pub(crate) fn counts_rows(function: &str) -> bool {
    crate::sql::vocabulary::listed(&["count", "countState"], function)
}

/// `in`, `globalNotIn`, `nullInIgnoreSet` and the rest of that family.
pub(crate) fn is_membership(function: &str) -> bool {
    let mut rest = function;
    for part in ["global", "not", "null", "in", "ignoreset"] {
        match rest.split_at_checked(part.len()) {
            Some((front, back)) if front.eq_ignore_ascii_case(part) => rest = back,
            _ if part == "in" => return false,
            _ => {}
        }
    }
    rest.is_empty()
}

/// Whether the function's first argument names a dictionary or a Join table.
pub(crate) fn reads_dictionary(function: &str) -> bool {
    let starts_with = |prefix: &&str| {
        function.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    };
    ["dictGet", "dictHas", "dictIsIn", "joinGet", "naiveBayesClassifier"].iter().any(starts_with)
}
