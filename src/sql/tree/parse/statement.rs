//! The kinds of statement, and the clauses that close any of them.

use super::*;

impl Parser<'_> {
    pub(super) fn statement(mut self) -> Tree {
        let body = self.body();
        let settings = body.as_ref().and_then(|_| self.closing_clauses());
        let stopped = settings.is_none().then_some(self.furthest);
        let at = |token: usize| self.tokens.span(token..token + 1).start;
        let malformed = (0..self.tokens.len()).find(|at| self.lacks_exponent(*at));
        let unknown = match self.skipped.or(stopped).or(malformed) {
            _ if self.is_too_complex => Some(Unknown::TooComplex),
            token => token.map(|token| Unknown::Syntax { at: at(token) }),
        };
        Tree {
            body: body.unwrap_or(Body::Unknown),
            settings: settings.unwrap_or_default(),
            unknown,
        }
    }

    /// `1e` is no number, and printed at the end of the SQL it would be read as a name.
    fn lacks_exponent(&self, at: usize) -> bool {
        let text = self.tokens.text(at).trim_end_matches(['+', '-']);
        let marks = if text.contains(['x', 'X']) { ['p', 'P'] } else { ['e', 'E'] };
        self.tokens.kind(at) == Some(TokenKind::Number) && text.ends_with(marks)
    }

    /// The format is dropped, since the server chooses its own.
    fn closing_clauses(&mut self) -> Option<Vec<Setting>> {
        let mut settings = self.settings()?;
        if self.take("FORMAT") {
            self.identifier()?;
            settings.extend(self.settings()?);
        }
        (self.at == self.tokens.len()).then_some(settings)
    }

    fn body(&mut self) -> Option<Body> {
        if self.take("DESCRIBE") || self.take("DESC") {
            self.described().map(|source| Body::Describe(source.into()))
        } else if self.take("EXISTS") {
            Some(Body::Exists(self.table_kind(), self.table_name()?))
        } else if self.take("SHOW CREATE") {
            Some(Body::Definition(self.table_kind(), self.table_name()?))
        } else if self.take("SHOW COLUMNS") || self.take("SHOW FIELDS") {
            self.take_any(&["FROM", "IN"])?;
            self.table_name().map(Body::Columns)
        } else if self.take("SHOW DATABASES") {
            self.listing(Listed::Databases)
        } else if self.take("SHOW TABLES") {
            let database = match self.take_any(&["FROM", "IN"]) {
                Some(_) => Some(self.identifier()?),
                None => None,
            };
            self.listing(Listed::Tables { database })
        } else {
            self.query().map(Body::Query)
        }
    }

    fn described(&mut self) -> Option<Source> {
        if self.at + 1 < self.tokens.len() {
            self.take("TABLE");
        }
        match self.is_any(&["SELECT", "WITH"]) {
            true => Some(Relation::Subquery(self.query()?.into()).into()),
            false => self.source(false),
        }
    }

    /// With no name after it, a kind's word is itself the name.
    fn table_kind(&mut self) -> TableKind {
        let kinds = [
            ("TABLE", TableKind::Table),
            ("VIEW", TableKind::View),
            ("DICTIONARY", TableKind::Dictionary),
        ];
        let kind = self.tokens.is_name(self.at + 1).then(|| self.choose(&kinds));
        kind.flatten().unwrap_or(TableKind::Table)
    }

    fn listing(&mut self, of: Listed) -> Option<Body> {
        let likes = [
            ("LIKE", (false, false)),
            ("ILIKE", (false, true)),
            ("NOT LIKE", (true, false)),
            ("NOT ILIKE", (true, true)),
        ];
        let filter = match self.choose(&likes) {
            Some((is_negated, ignores_case)) => {
                let pattern = String::from_utf8(self.text()?).ok()?;
                Some(NameFilter { pattern, is_negated, ignores_case })
            }
            None => None,
        };
        let limit =
            self.after("LIMIT", |this: &mut Self| this.token(TokenKind::Number)?.parse().ok())?;
        Some(Body::List(List { of, filter, limit }))
    }

    /// Empty if there is no SETTINGS clause.
    pub(super) fn settings(&mut self) -> Option<Vec<Setting>> {
        let setting = |this: &mut Self| {
            let name = this.identifier()?;
            // A name alone switches the setting on.
            let value = this.after("=", Self::setting_value)?.unwrap_or(Expr::Bool(true));
            Some(Setting { name, value })
        };
        Some(self.after("SETTINGS", |this: &mut Self| this.list(setting))?.unwrap_or_default())
    }

    pub(super) fn setting_value(&mut self) -> Option<Expr> {
        if self.is("{") { self.parameter() } else { self.literal() }
    }
}
