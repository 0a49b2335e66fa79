//! Calls of functions, including those with keywords among their arguments, and their windows.

use super::{
    operators::Binding,
    words::{TAKE_UNIT, TIME_PARTS, UNITS},
    *,
};
use crate::sql::vocabulary::listed;

impl Parser<'_> {
    /// What follows the function's name.
    pub(super) fn call(&mut self, name: &str) -> Option<Expr> {
        let is = |word: &str| name.eq_ignore_ascii_case(word);
        let special: fn(&mut Self) -> Option<Expr> = match () {
            () if is("exists") => return self.bracketed_query().map(Expr::Exists),
            () if is("cast") => Self::cast,
            () if is("extract") => Self::extract,
            () if is("substring") => Self::substring,
            () if is("position") => Self::position,
            () if is("trim") && self.tokens.is_any(self.at + 1, &SIDES) => Self::trim,
            () if name == "lambda" => {
                // A caller may also have a lambda of that name.
                let lambda = self.attempt(|this: &mut Self| this.bracketed(Self::lambda_call));
                return lambda.or_else(|| self.plain_call(name));
            }
            () => return self.plain_call(name),
        };
        Some(self.bracketed_or_skipped(special)?.unwrap_or_default())
    }

    fn plain_call(&mut self, name: &str) -> Option<Expr> {
        let mut call = Box::new(Call { name: name.into(), ..Call::default() });
        self.arguments(&mut call)?;
        if self.is("(") && !call.is_distinct {
            call.parameters = Some(std::mem::take(&mut call.arguments));
            self.arguments(&mut call)?;
        }
        let is_star = call.arguments == [Expr::star(Vec::new())] && !call.is_distinct;
        if is_star && counts_rows(name) {
            call.arguments.clear();
        }
        self.call_suffixes(&mut call)?;
        Some(Expr::Call(call))
    }

    fn arguments(&mut self, call: &mut Call) -> Option<()> {
        let arguments = self.bracketed_or_skipped(|this: &mut Self| {
            if !this.tokens.is_any(this.at + 1, &[",", ")"]) && !this.take("ALL") {
                call.is_distinct = this.take("DISTINCT");
            }
            match () {
                () if this.is_at_end() => Some(Vec::new()),
                () if listed(TAKE_UNIT, &call.name) => this.unit_and_arguments(),
                () if listed(&["overlay", "overlayUTF8"], &call.name) => {
                    this.separated(&["PLACING", "FROM", "FOR"])
                }
                () => {
                    let mut arguments = this.lambda_and_arguments()?;
                    if this.take_foreign("ORDER BY") {
                        arguments.push(this.ordering()?);
                    }
                    Some(arguments)
                }
            }
        })?;
        call.arguments = arguments.unwrap_or(vec![Expr::Unknown]);
        Some(())
    }

    fn call_suffixes(&mut self, call: &mut Call) -> Option<()> {
        if self.take_foreign("WITHIN GROUP ( ORDER BY") {
            call.arguments.push(self.ordering()?);
            self.expect(")")?;
        }
        if self.take("FILTER ( WHERE") {
            call.filter = Some(self.aliased()?);
            self.expect(")")?;
        }
        call.respects_nulls = self.choose(&[("RESPECT NULLS", true), ("IGNORE NULLS", false)]);
        call.over = self.after("OVER", |this: &mut Self| match this.is("(") {
            true => this.bracketed(Self::window).map(|window| Over::Window(window.into())),
            false => this.identifier().map(Over::Named),
        })?;
        Some(())
    }

    /// In `f(x, y -> …)`, every name before the arrow is a parameter of the lambda.
    fn lambda_and_arguments(&mut self) -> Option<Vec<Expr>> {
        let tokens = self.tokens;
        let is_parameter = |at: &usize| tokens.is_name(*at) && tokens.is(at + 1, ",");
        let leading = (self.at..).step_by(2).take_while(is_parameter).count();
        if leading == 0 || !tokens.is(self.at + 2 * leading + 1, "->") {
            return self.aliased_list();
        }
        let parameters = self.identifiers()?;
        self.expect("->")?;
        let lambda = Expr::Lambda(parameters, self.expr()?.into());
        let lambda = self.with_alias(lambda, false)?;
        let rest = self.after(",", Self::aliased_list)?.unwrap_or_default();
        Some(std::iter::once(lambda).chain(rest).collect())
    }

    /// `lambda(tuple(x), body)`.
    fn lambda_call(&mut self) -> Option<Expr> {
        self.take("tuple");
        let parameters =
            if self.take("( )") { Vec::new() } else { self.bracketed(Self::identifiers)? };
        self.expect(",")?;
        Some(Expr::Lambda(parameters, self.expr()?.into()))
    }

    fn unit_and_arguments(&mut self) -> Option<Vec<Expr>> {
        let unit = self.tokens.is(self.at + 1, ",").then(|| self.take_any(UNITS)).flatten();
        if unit.is_some() {
            self.advance();
        }
        Some(unit.map(Expr::Keyword).into_iter().chain(self.list(Self::item)?).collect())
    }

    /// Arguments with either a comma or the next of `words` between them.
    fn separated(&mut self, words: &[&str]) -> Option<Vec<Expr>> {
        let mut arguments = Vec::new();
        loop {
            let expr = self.expr()?;
            let word = words.get(arguments.len());
            let may_be_bare = word.is_none_or(|word| !self.is(word));
            arguments.push(self.with_alias(expr, may_be_bare)?);
            if !self.take(",") && !word.is_some_and(|word| self.take(word)) {
                return Some(arguments);
            }
        }
    }

    fn substring(&mut self) -> Option<Expr> {
        Some(Expr::call("substring", self.separated(&["FROM", "FOR"])?))
    }

    fn position(&mut self) -> Option<Expr> {
        if !self.tokens.level(self.tokens.inside(self.at - 1)).any(|at| self.tokens.is(at, "IN")) {
            return Some(Expr::call("position", self.list(Self::item)?));
        }
        let needle = self.binding(Binding::Concat)?;
        let may_be_bare = !self.is("IN");
        let needle = self.with_alias(needle, may_be_bare)?;
        self.expect("IN")?;
        Some(Expr::call("position", vec![self.item()?, needle]))
    }

    fn extract(&mut self) -> Option<Expr> {
        if !self.tokens.is(self.at + 1, "FROM") {
            return Some(Expr::call("extract", self.list(Self::item)?));
        }
        let unit = self.take_any(UNITS).or_else(|| self.take_any(TIME_PARTS))?;
        self.advance();
        Some(Expr::Extract(unit, self.item()?.into()))
    }

    fn trim(&mut self) -> Option<Expr> {
        let side = self.take_any(&SIDES)?;
        let characters = self.item()?;
        self.expect("FROM")?;
        Some(Expr::Trim(side, characters.into(), self.item()?.into()))
    }

    /// `CAST(a AS Type)` or `CAST(a, 'Type')`, in either of which `a` may have an alias.
    fn cast(&mut self) -> Option<Expr> {
        let mut value = self.expr()?;
        if !self.is("AS") || self.tokens.is_any(self.at + 2, &["AS", ","]) {
            value = self.with_alias(value, true)?;
        }
        if self.take(",") {
            return Some(Expr::call("CAST", vec![value, self.item()?]));
        }
        self.expect("AS")?;
        Some(Expr::Cast(value.into(), self.data_type()?.into()))
    }

    /// What is inside a window's brackets.
    pub(super) fn window(&mut self) -> Option<Window> {
        const FRAME_UNITS: [&str; 3] = ["ROWS", "RANGE", "GROUPS"];
        let mut window = Window::default();
        if !(self.is_at_end()
            || self.is("PARTITION BY")
            || self.is("ORDER BY")
            || self.is_any(&FRAME_UNITS))
        {
            window.parent = Some(self.identifier()?);
        }
        window.partition = self.after("PARTITION BY", Self::aliased_list)?.unwrap_or_default();
        window.order =
            self.after("ORDER BY", |this: &mut Self| this.list(Self::order))?.unwrap_or_default();
        if let Some(unit) = self.take_any(&FRAME_UNITS) {
            let has_end = self.take("BETWEEN");
            let start = self.bound()?;
            let end = if has_end { Some(self.after("AND", Self::bound)??) } else { None };
            window.frame = Some(Frame { unit, start, end });
        }
        Some(window)
    }

    fn bound(&mut self) -> Option<Bound> {
        if self.take("CURRENT ROW") {
            return Some(Bound::CurrentRow);
        }
        let offset = if self.take("UNBOUNDED") { None } else { Some(self.expr()?) };
        let is_before = self.choose(&[("PRECEDING", true), ("FOLLOWING", false)])?;
        Some(if is_before { Bound::Preceding(offset) } else { Bound::Following(offset) })
    }
}

const SIDES: [&str; 3] = ["BOTH", "LEADING", "TRAILING"];
