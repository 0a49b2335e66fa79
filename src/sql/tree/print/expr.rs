//! Writes expressions.

use super::*;

impl Display for Expr {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Null => out.write_str("NULL"),
            Self::Bool(truth) => truth.fmt(out),
            Self::Number(digits) => out.write_str(digits),
            Self::Text(bytes) => out.write_str(&quote::bytes(bytes)),
            Self::Parameter(name, kind) => write!(out, "{{{name}:{kind}}}"),
            Self::Name(name) => name.fmt(out),
            Self::Cte(cte) => out.write_str(&quote::name(&cte.name)),
            Self::Keyword(word) => out.write_str(word),
            Self::Matcher(matcher) => matcher.fmt(out),
            Self::Call(call) => call.fmt(out),
            Self::Case(case) => case.fmt(out),
            Self::Interval(interval) => interval.fmt(out),
            Self::Unknown => Err(fmt::Error),
            Self::Brackets(inner) => write!(out, "({inner})"),
            Self::Tuple(items) => write!(out, "({}{})", list(items), when(items.len() == 1, ",")),
            Self::Array(items) => write!(out, "[{}]", list(items)),
            Self::Subquery(query) => write!(out, "({query})"),
            Self::Exists(query) => write!(out, "EXISTS ({query})"),
            Self::Alias(inner, alias) => {
                write!(out, "{} AS {}", inner.unnamed(), quote::name(alias))
            }
            Self::Lambda(parameters, body) => {
                write!(out, "({}) -> {}", names(parameters), body.unnamed())
            }
            Self::Cast(value, kind) => write!(out, "CAST({} AS {kind})", value.unnamed()),
            Self::TextCast(text, kind) => write!(out, "{text}::{kind}"),
            Self::Extract(unit, time) => write!(out, "EXTRACT({unit} FROM {time})"),
            Self::Trim(side, characters, text) => {
                write!(out, "TRIM({side} {characters} FROM {text})")
            }
            Self::Negate(_)
            | Self::Not(_)
            | Self::Chain(..)
            | Self::Binary(..)
            | Self::Escape(..) => self.write_operation(out, false),
            Self::Quantified(..) | Self::Test(..) | Self::Between(_) | Self::Index(..) => {
                self.write_operation(out, false)
            }
        }
    }
}

impl Expr {
    /// For a place that takes no alias but in brackets.
    pub(super) fn unnamed(&self) -> impl Display {
        self.enclosed(matches!(self, Self::Alias(..)))
    }

    fn enclosed(&self, is_needed: bool) -> impl Display {
        fmt::from_fn(move |out| if is_needed { write!(out, "({self})") } else { self.fmt(out) })
    }

    /// For a place beside an operator.
    fn operand(&self) -> impl Display {
        self.enclosed(self.first_operand().is_some() || self.has_open_end())
    }

    /// The operand with which an operation begins.
    fn first_operand(&self) -> Option<&Self> {
        match self {
            Self::Binary(first, ..) | Self::Quantified(first, ..) => Some(first),
            Self::Test(first, _) | Self::Escape(first, _) => Some(first),
            Self::Between(between) => Some(&between.value),
            Self::Chain(_, operands) => operands.first(),
            _ => None,
        }
    }

    /// Whether an operator beside it could be read as a part of it.
    fn has_open_end(&self) -> bool {
        matches!(
            self,
            Self::Alias(..) | Self::Lambda(..) | Self::Not(_) | Self::Negate(_) | Self::Matcher(_)
        )
    }

    fn begins_with_bracket(&self) -> bool {
        match self {
            Self::Brackets(_) | Self::Tuple(_) | Self::Subquery(_) => true,
            Self::Index(first, _) | Self::Cast(first, _) => first.begins_with_bracket(),
            _ => self.first_operand().is_some_and(Self::begins_with_bracket),
        }
    }

    /// With `keeps_start`, no bracket is added at the front.
    fn write_operation(&self, out: &mut Formatter, keeps_start: bool) -> fmt::Result {
        let first = |first: &Self, out: &mut Formatter| match first.first_operand() {
            Some(_) if keeps_start || self.goes_on_from(first) => {
                first.write_operation(out, keeps_start)
            }
            _ => first.operand().fmt(out),
        };
        match self {
            // Up to 25.8, `NOT (a) = b` is `not(a) = b`. It keeps whichever meaning the server gives it.
            Self::Not(inner) if inner.begins_with_bracket() => {
                out.write_str("NOT ")?;
                inner.write_operation(out, true)
            }
            Self::Not(inner) => write!(out, "NOT {}", inner.operand()),
            Self::Negate(inner) => write!(out, "-{}", inner.indexed()),
            Self::Index(array, index) => write!(out, "{}[{index}]", array.indexed()),
            Self::Chain(chain, operands) => {
                operands.iter().take(1).try_for_each(|operand| first(operand, out))?;
                operands
                    .iter()
                    .skip(1)
                    .try_for_each(|operand| write!(out, " {chain} {}", operand.operand()))
            }
            Self::Binary(left, operator, right) => {
                first(left, out)?;
                write!(out, " {operator} {}", right.operand())
            }
            Self::Escape(like, escape) => {
                like.write_operation(out, keeps_start)?;
                write!(out, " ESCAPE {}", quote::bytes(escape))
            }
            Self::Quantified(left, operator, quantifier, values) => {
                first(left, out)?;
                write!(
                    out,
                    " {operator} {quantifier} {}",
                    values.enclosed(!matches!(**values, Self::Subquery(_)))
                )
            }
            Self::Test(value, Test { is_negated, truth }) => {
                first(value, out)?;
                let tested = truth.map_or("NULL", |truth| if truth { "TRUE" } else { "FALSE" });
                write!(out, " IS {}{tested}", when(*is_negated, "NOT "))
            }
            Self::Between(between) => {
                let Between { value, is_negated, low, high } = &**between;
                first(value, out)?;
                write!(
                    out,
                    " {}BETWEEN {} AND {}",
                    when(*is_negated, "NOT "),
                    low.operand(),
                    high.operand()
                )
            }
            _ => self.fmt(out),
        }
    }

    /// Whether both are sums or both are products. A long run of those would nest too deep in brackets.
    fn goes_on_from(&self, first: &Self) -> bool {
        use Operator::*;
        let (Self::Binary(_, later, _), Self::Binary(_, earlier, _)) = (self, first) else {
            return false;
        };
        matches!(
            (earlier, later),
            (Plus | Minus, Plus | Minus) | (Multiply | Divide, Multiply | Divide)
        )
    }

    /// For a place after a minus sign or before an index, where a number's own sign could mislead.
    fn indexed(&self) -> impl Display {
        let is_number = matches!(self, Self::Number(_) | Self::TextCast(..));
        self.enclosed(is_number || self.first_operand().is_some() || self.has_open_end())
    }
}

impl Display for Chain {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Or => "OR",
            Self::And => "AND",
            Self::Concat => "||",
        })
    }
}

impl Display for Quantifier {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Any => "ANY",
            Self::Some => "SOME",
            Self::All => "ALL",
        })
    }
}

impl Display for Operator {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let not = |is_negated| when(is_negated, "NOT ");
        out.write_str(match *self {
            Self::Equal => "=",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::Same => "<=>",
            Self::Distinct => "IS DISTINCT FROM",
            Self::Regexp => "REGEXP",
            Self::Plus => "+",
            Self::Minus => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Modulo => "%",
            Self::IntegerDivide => "DIV",
            Self::In { is_negated, is_global } => {
                return write!(out, "{}{}IN", when(is_global, "GLOBAL "), not(is_negated));
            }
            Self::Like { is_negated, ignores_case } => {
                return write!(out, "{}{}LIKE", not(is_negated), when(ignores_case, "I"));
            }
            Self::Similar { is_negated } => return write!(out, "{}SIMILAR TO", not(is_negated)),
            Self::Matches { is_negated, ignores_case } => {
                return write!(out, "{}~{}", when(is_negated, "!"), when(ignores_case, "*"));
            }
        })
    }
}

impl Display for Case {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "CASE{}", clause(" ", self.subject.as_ref()))?;
        for (condition, value) in &self.branches {
            write!(out, " WHEN {condition} THEN {value}")?;
        }
        write!(out, "{} END", clause(" ELSE ", self.otherwise.as_ref()))
    }
}

impl Display for Interval {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let units = (!self.units.is_empty()).then(|| self.units.join(" TO "));
        write!(out, "INTERVAL {}{}", self.amount.operand(), clause(" ", units))
    }
}

impl Display for Call {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(&quote::name(&self.name))?;
        self.parameters.iter().try_for_each(|parameters| write!(out, "({})", list(parameters)))?;
        // Among the arguments of `position`, IN is a separator. An arrow takes all names before it.
        let is_position = self.name.eq_ignore_ascii_case("position");
        write!(out, "({}", when(self.is_distinct, "DISTINCT "))?;
        for (index, argument) in self.arguments.iter().enumerate() {
            let is_enclosed = match argument {
                Expr::Alias(inner, _) => {
                    is_position || index > 0 && matches!(**inner, Expr::Lambda(..))
                }
                Expr::Lambda(..) => is_position || index > 0,
                _ => is_position && (argument.first_operand().is_some() || argument.has_open_end()),
            };
            write!(out, "{}{}", when(index > 0, ", "), argument.enclosed(is_enclosed))?;
        }
        out.write_str(")")?;
        self.filter.iter().try_for_each(|filter| write!(out, " FILTER (WHERE {filter})"))?;
        let nulls = self.respects_nulls.map(|it| if it { "RESPECT NULLS" } else { "IGNORE NULLS" });
        clause(" ", nulls).fmt(out)?;
        match &self.over {
            Some(Over::Named(name)) => write!(out, " OVER {}", quote::name(name)),
            Some(Over::Window(window)) => write!(out, " OVER ({window})"),
            None => Ok(()),
        }
    }
}

impl Display for Window {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        clause("", self.parent.as_deref().map(quote::name)).fmt(out)?;
        list_clause(" PARTITION BY ", &self.partition).fmt(out)?;
        list_clause(" ORDER BY ", &self.order).fmt(out)?;
        match &self.frame {
            Some(Frame { unit, start, end: Some(end) }) => {
                write!(out, " {unit} BETWEEN {start} AND {end}")
            }
            Some(Frame { unit, start, end: None }) => write!(out, " {unit} {start}"),
            None => Ok(()),
        }
    }
}

impl Display for Bound {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let (offset, side) = match self {
            Self::CurrentRow => return out.write_str("CURRENT ROW"),
            Self::Preceding(offset) => (offset, "PRECEDING"),
            Self::Following(offset) => (offset, "FOLLOWING"),
        };
        match offset {
            Some(offset) => write!(out, "{} {side}", offset.operand()),
            None => write!(out, "UNBOUNDED {side}"),
        }
    }
}

impl Display for Matcher {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.qualifier.iter().try_for_each(|qualifier| write!(out, "{qualifier}."))?;
        match &self.columns {
            Matched::All => out.write_str("*")?,
            Matched::Pattern(pattern) => write!(out, "COLUMNS({})", quote::bytes(pattern))?,
            Matched::Like { pattern, ignores_case } => {
                write!(out, "* {}LIKE {}", when(*ignores_case, "I"), quote::bytes(pattern))?;
            }
            Matched::FieldsOf(tuple) => write!(out, "{}.*", tuple.indexed())?,
            Matched::Names(names) => write!(out, "COLUMNS({})", list(names))?,
        }
        self.transformers.iter().try_for_each(|transformer| write!(out, " {transformer}"))
    }
}

impl Display for Transformer {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Apply { function, prefix } => {
                write!(
                    out,
                    "APPLY ({function}{})",
                    clause(", ", prefix.as_deref().map(quote::bytes))
                )
            }
            Self::Except { is_strict, names: excepted } => {
                write!(out, "EXCEPT {}({})", when(*is_strict, "STRICT "), names(excepted))
            }
            Self::ExceptPattern(pattern) => write!(out, "EXCEPT ({})", quote::bytes(pattern)),
            Self::Replace { is_strict, replacements } => {
                let replacement = |(value, name): &(Expr, String)| {
                    format!("{} AS {}", value.unnamed(), quote::name(name))
                };
                write!(
                    out,
                    "REPLACE {}({})",
                    when(*is_strict, "STRICT "),
                    list_of(replacements, replacement)
                )
            }
        }
    }
}

impl Display for Applied {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Lambda(lambda) => lambda.fmt(out),
            Self::Function { name, parameters } => {
                out.write_str(&quote::name(name))?;
                parameters.iter().try_for_each(|parameters| write!(out, "({})", list(parameters)))
            }
        }
    }
}
