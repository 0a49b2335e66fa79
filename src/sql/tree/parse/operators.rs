//! Expressions: their aliases, and the operators that join their operands.

use super::{words::NOT_ALIASES, *};

/// How tightly an operator binds, loosest first. Each binds to the left.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Binding {
    Choice,
    Or,
    And,
    Not,
    Test,
    Between,
    Comparison,
    Concat,
    Sum,
    Product,
    TimeZone,
    Element,
}

#[derive(Clone, Copy)]
enum Infix {
    /// `a ? b : c`.
    Choice,
    Chain(Chain),
    Binary(Operator),
    Test(Test),
    Between {
        is_negated: bool,
    },
    TimeZone,
    LocalTimeZone,
    Index,
    Field,
    Cast,
}

const fn test(is_negated: bool, truth: Option<bool>) -> (Infix, Binding) {
    (Infix::Test(Test { is_negated, truth }), Binding::Test)
}

const fn comparison(operator: Operator) -> (Infix, Binding) {
    (Infix::Binary(operator), Binding::Comparison)
}

const fn like(is_negated: bool, ignores_case: bool) -> (Infix, Binding) {
    comparison(Operator::Like { is_negated, ignores_case })
}

const fn matches(is_negated: bool, ignores_case: bool) -> (Infix, Binding) {
    comparison(Operator::Matches { is_negated, ignores_case })
}

const fn within(is_negated: bool, is_global: bool) -> (Infix, Binding) {
    comparison(Operator::In { is_negated, is_global })
}

const INFIXES: &[(&str, (Infix, Binding))] = &[
    ("=", comparison(Operator::Equal)),
    ("AND", (Infix::Chain(Chain::And), Binding::And)),
    ("OR", (Infix::Chain(Chain::Or), Binding::Or)),
    ("==", comparison(Operator::Equal)),
    ("!=", comparison(Operator::NotEqual)),
    ("<>", comparison(Operator::NotEqual)),
    ("<", comparison(Operator::Less)),
    ("<=", comparison(Operator::LessOrEqual)),
    (">", comparison(Operator::Greater)),
    (">=", comparison(Operator::GreaterOrEqual)),
    ("<=>", comparison(Operator::Same)),
    ("+", (Infix::Binary(Operator::Plus), Binding::Sum)),
    ("-", (Infix::Binary(Operator::Minus), Binding::Sum)),
    ("−", (Infix::Binary(Operator::Minus), Binding::Sum)),
    ("*", (Infix::Binary(Operator::Multiply), Binding::Product)),
    ("/", (Infix::Binary(Operator::Divide), Binding::Product)),
    ("%", (Infix::Binary(Operator::Modulo), Binding::Product)),
    ("MOD", (Infix::Binary(Operator::Modulo), Binding::Product)),
    ("DIV", (Infix::Binary(Operator::IntegerDivide), Binding::Product)),
    ("||", (Infix::Chain(Chain::Concat), Binding::Concat)),
    ("[", (Infix::Index, Binding::Element)),
    (".", (Infix::Field, Binding::Element)),
    ("::", (Infix::Cast, Binding::Element)),
    ("?", (Infix::Choice, Binding::Choice)),
    ("IN", within(false, false)),
    ("NOT IN", within(true, false)),
    ("GLOBAL IN", within(false, true)),
    ("GLOBAL NOT IN", within(true, true)),
    ("LIKE", like(false, false)),
    ("ILIKE", like(false, true)),
    ("NOT LIKE", like(true, false)),
    ("NOT ILIKE", like(true, true)),
    ("SIMILAR TO", comparison(Operator::Similar { is_negated: false })),
    ("NOT SIMILAR TO", comparison(Operator::Similar { is_negated: true })),
    ("REGEXP", comparison(Operator::Regexp)),
    ("~", matches(false, false)),
    ("~*", matches(false, true)),
    ("!~", matches(true, false)),
    ("!~*", matches(true, true)),
    ("BETWEEN", (Infix::Between { is_negated: false }, Binding::Between)),
    ("NOT BETWEEN", (Infix::Between { is_negated: true }, Binding::Between)),
    ("IS NULL", test(false, None)),
    ("IS NOT NULL", test(true, None)),
    ("IS UNKNOWN", test(false, None)),
    ("IS NOT UNKNOWN", test(true, None)),
    ("IS TRUE", test(false, Some(true))),
    ("IS NOT TRUE", test(true, Some(true))),
    ("IS FALSE", test(false, Some(false))),
    ("IS NOT FALSE", test(true, Some(false))),
    ("IS DISTINCT FROM", (Infix::Binary(Operator::Distinct), Binding::Test)),
    ("IS NOT DISTINCT FROM", (Infix::Binary(Operator::Same), Binding::Test)),
    ("AT TIME ZONE", (Infix::TimeZone, Binding::TimeZone)),
    ("AT LOCAL", (Infix::LocalTimeZone, Binding::TimeZone)),
];

impl Binding {
    /// What the operand on the right of such an operator must bind with at least.
    fn tighter(self) -> Self {
        match self {
            Self::Choice => Self::Or,
            Self::Or => Self::And,
            Self::And => Self::Not,
            Self::Not => Self::Test,
            Self::Test => Self::Between,
            Self::Between => Self::Comparison,
            Self::Comparison => Self::Concat,
            Self::Concat => Self::Sum,
            Self::Sum => Self::Product,
            Self::Product => Self::TimeZone,
            Self::TimeZone | Self::Element => Self::Element,
        }
    }
}

impl Parser<'_> {
    /// An expression whose alias needs no AS.
    pub(super) fn item(&mut self) -> Option<Expr> {
        let expr = self.expr()?;
        self.with_alias(expr, true)
    }

    /// An expression, with any `AS alias`.
    pub(super) fn aliased(&mut self) -> Option<Expr> {
        let expr = self.expr()?;
        self.with_alias(expr, false)
    }

    pub(super) fn aliased_list(&mut self) -> Option<Vec<Expr>> {
        self.list(Self::aliased)
    }

    pub(super) fn with_alias(&mut self, expr: Expr, may_be_bare: bool) -> Option<Expr> {
        Some(match self.alias(may_be_bare)? {
            Some(alias) => expr.named(alias),
            None => expr,
        })
    }

    pub(super) fn alias(&mut self, may_be_bare: bool) -> Option<Option<String>> {
        let is_bare = may_be_bare && self.tokens.is_name(self.at) && !self.is_any(NOT_ALIASES);
        if self.take("AS") || is_bare { self.identifier().map(Some) } else { Some(None) }
    }

    pub(super) fn expr(&mut self) -> Option<Expr> {
        if self.tokens.is(self.tokens.after(self.at), "->") {
            return self.beneath(1, Self::lambda);
        }
        self.binding(Binding::Choice)
    }

    fn lambda(&mut self) -> Option<Expr> {
        let parameters = match () {
            () if self.take("( )") => Vec::new(),
            () if self.is("(") => self.bracketed(Self::identifiers)?,
            () => vec![self.identifier()?],
        };
        self.expect("->")?;
        Some(Expr::Lambda(parameters, self.expr()?.into()))
    }

    /// An operand, and each operator after it that binds at least as tightly as `least`.
    pub(super) fn binding(&mut self, least: Binding) -> Option<Expr> {
        self.beneath(1, |this: &mut Self| {
            let mut left = this.operand()?;
            while let Some((infix, binding)) = this.infix(least) {
                left = this.operation(left, infix, binding)?;
            }
            Some(left)
        })
    }

    fn infix(&mut self, least: Binding) -> Option<(Infix, Binding)> {
        if self.is_at_end() || self.is(",") {
            return None;
        }
        let (words, found) = INFIXES.iter().find(|(words, _)| self.is(words))?;
        (found.1 >= least && self.take(words)).then_some(*found)
    }

    fn operation(&mut self, left: Expr, infix: Infix, binding: Binding) -> Option<Expr> {
        let right = binding.tighter();
        if let (Expr::Chain(chain, _), Infix::Chain(next)) = (&left, infix)
            && *chain == next
            && let Expr::Chain(chain, mut operands) = left
        {
            operands.push(self.binding(right)?);
            return Some(Expr::Chain(chain, operands));
        }
        self.wrap(1)?;
        match infix {
            Infix::Chain(chain) => Some(Expr::Chain(chain, vec![left, self.binding(right)?])),
            Infix::Binary(operator) => self.binary(left, operator, right),
            Infix::Test(test) => Some(Expr::Test(left.into(), test)),
            Infix::Between { is_negated } => self.between(left, is_negated),
            Infix::Choice => self.choice(left),
            Infix::TimeZone => Some(Expr::call("toTimeZone", vec![left, self.binding(right)?])),
            Infix::LocalTimeZone => {
                Some(Expr::call("toTimeZone", vec![left, Expr::call("timeZone", Vec::new())]))
            }
            Infix::Index => {
                let index = self.aliased()?;
                self.expect("]").map(|()| Expr::Index(left.into(), index.into()))
            }
            Infix::Field if self.take("*") => self.transformed(None, Matched::FieldsOf(left)),
            Infix::Field => {
                let field = self.literal().or_else(|| Some(Expr::text(&self.identifier()?)))?;
                Some(Expr::call("tupleElement", vec![left, field]))
            }
            Infix::Cast => Some(Expr::Cast(left.into(), self.data_type()?.into())),
        }
    }

    fn binary(&mut self, left: Expr, operator: Operator, right: Binding) -> Option<Expr> {
        if right <= Binding::Concat
            && !matches!(operator, Operator::In { .. })
            && let Some(quantifier) = self.quantifier()
        {
            let values = match self.opens_query(self.at) {
                true => Expr::Subquery(self.bracketed_query()?),
                false => self.bracketed(Self::expr)?,
            };
            return Some(Expr::Quantified(left.into(), operator, quantifier, values.into()));
        }
        let expr = Expr::Binary(left.into(), operator, self.binding(right)?.into());
        let takes_escape = matches!(operator, Operator::Like { .. } | Operator::Similar { .. });
        if takes_escape
            && self.tokens.kind(self.at + 1) == Some(TokenKind::Text)
            && self.take("ESCAPE")
        {
            return Some(Expr::Escape(expr.into(), self.text()?));
        }
        Some(expr)
    }

    /// Before anything but a query, `any` is the aggregate function.
    fn quantifier(&mut self) -> Option<Quantifier> {
        let open = self.at + 1;
        if !self.tokens.is(open, "(") || self.is("ANY") && !self.opens_query(open) {
            return None;
        }
        self.choose(&[
            ("ANY", Quantifier::Any),
            ("SOME", Quantifier::Some),
            ("ALL", Quantifier::All),
        ])
    }

    fn between(&mut self, value: Expr, is_negated: bool) -> Option<Expr> {
        let low = self.binding(Binding::Comparison)?;
        self.expect("AND")?;
        let high = self.binding(Binding::Comparison)?;
        Some(Expr::Between(Between { value, is_negated, low, high }.into()))
    }

    fn choice(&mut self, condition: Expr) -> Option<Expr> {
        let then = self.binding(Binding::Or)?;
        self.expect(":")?;
        let otherwise = self.binding(Binding::And)?;
        // ClickHouse takes neither of these after the last operand.
        (!self.is_any(&["?", "OR"])).then(|| Expr::call("if", vec![condition, then, otherwise]))
    }
}
