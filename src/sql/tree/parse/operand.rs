//! The operands of an expression.

use super::{operators::Binding, words::UNITS, *};
use crate::sql::quote;

const NUMBER_WORDS: &[&str] = &["inf", "infinity", "nan"];
const MINUS: &[&str] = &["-", "−"];

impl Parser<'_> {
    pub(super) fn operand(&mut self) -> Option<Expr> {
        if let Some(text) = self.cast_text() {
            return Some(Expr::TextCast(text, self.data_type()?.into()));
        } else if let Some(literal) = self.literal() {
            return Some(literal);
        }
        match self.tokens.text(self.at) {
            "(" => self.brackets(),
            "[" => self.array(),
            "{" => self.parameter(),
            "*" => self.matcher(None),
            "@@" => self.variable(),
            "+" | "-" | "−" => self.signed(),
            _ => self.word(),
        }
    }

    fn signed(&mut self) -> Option<Expr> {
        let is_negated = self.is_any(MINUS);
        self.advance();
        let operand = self.binding(Binding::Element)?;
        Some(if is_negated { Expr::Negate(operand.into()) } else { operand })
    }

    fn word(&mut self) -> Option<Expr> {
        if self.take("NOT") {
            return Some(Expr::Not(self.binding(Binding::Test)?.into()));
        } else if self.is("ARRAY [") && self.take_foreign("ARRAY") {
            return self.array();
        } else if let Some(expr) = self.attempt(Self::keyword_operand) {
            return Some(expr);
        }
        let name = self.name()?;
        if self.is(". *") || self.is(". COLUMNS (") {
            self.advance();
            self.matcher(Some(name))
        } else if self.is("(") {
            self.call(name.single()?)
        } else {
            Some(Expr::Name(name))
        }
    }

    /// The operands that begin with a word which could also be a column's name.
    fn keyword_operand(&mut self) -> Option<Expr> {
        if self.take("CASE") {
            self.case()
        } else if self.take("INTERVAL") {
            self.interval()
        } else if self.is("COLUMNS (") {
            self.matcher(None)
        } else {
            let function = self.choose(&[("DATE", "toDate"), ("TIMESTAMP", "toDateTime")])?;
            Some(Expr::call(function, vec![Expr::Text(self.text()?)]))
        }
    }

    /// Moves on only if there is one.
    pub(super) fn literal(&mut self) -> Option<Expr> {
        let sign = usize::from(self.is_any(&["-", "+"]));
        let digits = self.at + sign;
        let is_word = self.tokens.is_any(digits, NUMBER_WORDS)
            && !self.tokens.is_any(digits + 1, &["(", "."]);
        if is_word || self.tokens.kind(digits) == Some(TokenKind::Number) {
            let number =
                format!("{}{}", if self.is("-") { "-" } else { "" }, self.tokens.text(digits));
            (0..=sign).for_each(|_| self.advance());
            Some(Expr::Number(number))
        } else if self.take("NULL") {
            Some(Expr::Null)
        } else if let Some(truth) = self.choose(&[("true", true), ("false", false)]) {
            Some(Expr::Bool(truth))
        } else {
            self.text().map(Expr::Text)
        }
    }

    /// The number, or the array or tuple of constants, that comes before a `::`, which is passed too.
    fn cast_text(&mut self) -> Option<String> {
        let tokens = self.tokens;
        let start = self.at;
        let end = tokens.after(start + usize::from(self.is("-")));
        let is_number = tokens.kind(end - 1) == Some(TokenKind::Number);
        let is_constant = |at: usize| match tokens.kind(at) {
            Some(TokenKind::Number | TokenKind::Text) => true,
            _ if tokens.is(at, "-") => {
                tokens.kind(at + 1) == Some(TokenKind::Number)
                    && (at == start || tokens.follows(at, &["(", "[", ","]))
            }
            _ if tokens.is_any(at, &["(", "["]) => {
                at == start || tokens.follows(at, &["(", "[", ","])
            }
            _ => tokens.is_any(at, &[")", "]", ","]),
        };
        if !tokens.is(end, "::") || !(is_number || self.is_any(&["(", "["])) {
            return None;
        } else if let Some(other) = (start..end).find(|at| !is_constant(*at)) {
            self.spend(other - start);
            return None;
        }
        let mut text = String::new();
        while self.at < end {
            let gap = tokens.span(0..self.at).end..tokens.span(self.at..end).start;
            match tokens.sql.get(gap).filter(|_| self.at > start).unwrap_or_default() {
                spaces if spaces.trim_ascii().is_empty() => text += spaces,
                _ => text += " ",
            }
            match self.kind() {
                Some(TokenKind::Text) => text += &quote::bytes(&tokens.bytes(self.at)),
                _ => text += tokens.text(self.at),
            }
            self.advance();
        }
        self.advance();
        Some(text)
    }

    pub(super) fn parameter(&mut self) -> Option<Expr> {
        self.expect("{")?;
        let name = self
            .token(TokenKind::Word)
            .filter(|name| !name.ends_with('$') && name.matches('$').count() < 2)?
            .into();
        self.expect(":")?;
        let kind = self.data_type()?;
        self.expect("}").map(|()| Expr::Parameter(name, kind.into()))
    }

    /// `@@name`, which is MySQL's way to read a setting.
    fn variable(&mut self) -> Option<Expr> {
        self.advance();
        self.take_any(&["session .", "global ."]);
        let name = self.identifier()?;
        let call = Expr::call("globalVariable", vec![Expr::text(&name)]);
        Some(if self.is("AS") { call } else { call.named(format!("@@{name}")) })
    }

    /// A JSON path's `^a`, `@a`, `:Type` and `[]` become the parts that ClickHouse makes of them.
    fn name(&mut self) -> Option<Name> {
        let mut parts = vec![self.identifier()?];
        loop {
            if let Some(mark) = self.take_any(&[". ^", ". @", ". :"]) {
                parts.push(format!("{}{}", &mark[". ".len()..], quote::name(&self.identifier()?)));
            } else if self.is(".") && self.tokens.is_name(self.at + 1) && !self.is(". COLUMNS (") {
                self.advance();
                parts.push(self.identifier()?);
            } else if parts.len() > 1 && self.is("[ ]") {
                let levels = std::iter::from_fn(|| self.take("[ ]").then_some(())).count();
                parts.push(format!(":`{}JSON{}`", "Array(".repeat(levels), ")".repeat(levels)));
            } else {
                return Some(Name(parts));
            }
        }
    }

    fn brackets(&mut self) -> Option<Expr> {
        if self.is_at_subquery() {
            // A column may be called `from`, `with` or `explain`.
            let is_sure = self.tokens.is_any(self.at + 1, &["SELECT", "("]);
            let query = |this: &mut Self| this.bracketed(Self::query).map(Box::new);
            let query = if is_sure { Some(self.bracketed_query()?) } else { self.attempt(query) };
            if let Some(query) = query {
                return Some(Expr::Subquery(query));
            }
        }
        Some(self.bracketed_or_skipped(Self::tuple)?.unwrap_or_default())
    }

    fn tuple(&mut self) -> Option<Expr> {
        if self.is_at_end() {
            return Some(Expr::Tuple(Vec::new()));
        }
        let first = self.aliased()?;
        if !self.take(",") {
            return Some(Expr::Brackets(first.into()));
        }
        let rest = if self.is_at_end() { Vec::new() } else { self.aliased_list()? };
        Some(Expr::Tuple(std::iter::once(first).chain(rest).collect()))
    }

    fn array(&mut self) -> Option<Expr> {
        self.advance();
        let items = if self.is_at_end() { Vec::new() } else { self.aliased_list()? };
        self.expect("]").map(|()| Expr::Array(items))
    }

    fn case(&mut self) -> Option<Expr> {
        let subject = if self.is("WHEN") { None } else { Some(self.aliased()?) };
        let mut branches = Vec::new();
        while self.take("WHEN") {
            let condition = self.aliased()?;
            self.expect("THEN")?;
            branches.push((condition, self.aliased()?));
        }
        let otherwise = self.after("ELSE", Self::aliased)?;
        (!branches.is_empty() && self.take("END")).then_some(())?;
        Some(Expr::Case(Case { subject, branches, otherwise }.into()))
    }

    fn interval(&mut self) -> Option<Expr> {
        // In `INTERVAL '1 day'` the string holds the unit, and a word after it is an alias.
        let text = (self.kind() == Some(TokenKind::Text)).then(|| self.tokens.value(self.at));
        let has_unit = text.is_some_and(|text| {
            UNITS.iter().any(|unit| {
                text.split_whitespace().last().is_some_and(|it| it.eq_ignore_ascii_case(unit))
            })
        });
        if has_unit {
            return Some(Expr::Interval(
                Interval { amount: Expr::Text(self.text()?), units: Vec::new() }.into(),
            ));
        }
        let amount = self.aliased()?;
        let mut units = vec![self.take_any(UNITS)?];
        if matches!(amount, Expr::Text(_))
            && self.tokens.is_any(self.at + 1, UNITS)
            && self.take("TO")
        {
            units.push(self.take_any(UNITS)?);
        }
        Some(Expr::Interval(Interval { amount, units }.into()))
    }
}
