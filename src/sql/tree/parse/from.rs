//! What follows FROM: tables, and the joins between them.

use super::*;

#[rustfmt::skip]
const KINDS: [(&str, JoinKind); 6] = [
    ("INNER", JoinKind::Inner), ("LEFT", JoinKind::Left), ("RIGHT", JoinKind::Right),
    ("FULL", JoinKind::Full), ("CROSS", JoinKind::Cross), ("PASTE", JoinKind::Paste),
];

#[rustfmt::skip]
const STRICTNESSES: [(&str, Strictness); 6] = [
    ("ALL", Strictness::All), ("ANY", Strictness::Any), ("ASOF", Strictness::Asof),
    ("SEMI", Strictness::Semi), ("ANTI", Strictness::Anti), ("ONLY", Strictness::Anti),
];

impl Parser<'_> {
    /// With `precedes_select`, the word SELECT is no alias.
    pub(super) fn from(&mut self, precedes_select: bool) -> Option<Vec<FromItem>> {
        let mut items = vec![self.source(precedes_select)?.into()];
        self.joins(&mut items, precedes_select)?;
        Some(items)
    }

    pub(super) fn joins(&mut self, items: &mut Vec<FromItem>, precedes_select: bool) -> Option<()> {
        let array_joins =
            [("ARRAY JOIN", false), ("INNER ARRAY JOIN", false), ("LEFT ARRAY JOIN", true)];
        loop {
            if let Some(is_left) = self.choose(&array_joins) {
                items.push(FromItem::ArrayJoin { is_left, arrays: self.aliased_list()? });
            } else if self.take(",") {
                let is_lateral = self.opens_query(self.at + 1) && self.take_foreign("LATERAL");
                let join = Join { is_lateral, ..Join::default() };
                items.push(FromItem::Source(join, self.source(precedes_select)?));
            } else if let Some(mut join) = self.attempt(Self::join_words) {
                let source = self.source(precedes_select)?;
                self.join_condition(&mut join)?;
                items.push(FromItem::Source(join, source));
            } else {
                return Some(());
            }
        }
    }

    pub(super) fn join_words(&mut self) -> Option<Join> {
        let is_global = self.choose(&[("GLOBAL", true), ("LOCAL", false)]).unwrap_or(false);
        let is_natural = self.take("NATURAL");
        let mut strictness = self.choose(&STRICTNESSES);
        let kind = self.choose(&KINDS);
        strictness = strictness.or_else(|| self.choose(&STRICTNESSES));
        if matches!(kind, Some(JoinKind::Left | JoinKind::Right | JoinKind::Full)) {
            self.take("OUTER");
        }
        strictness = strictness.or_else(|| self.choose(&STRICTNESSES));
        self.expect("JOIN")?;
        let is_filter = matches!(strictness, Some(Strictness::Semi | Strictness::Anti));
        Some(Join {
            kind: kind.unwrap_or(if is_filter { JoinKind::Left } else { JoinKind::Inner }),
            is_lateral: self.opens_query(self.at + 1) && self.take("LATERAL"),
            strictness,
            is_global,
            is_natural,
            on: None,
            using: None,
        })
    }

    fn join_condition(&mut self, join: &mut Join) -> Option<()> {
        if self.take("USING ( )") {
            join.using = Some(Vec::new());
        } else if self.take("USING") {
            let is_bracketed = self.is("(");
            join.using = Some(match is_bracketed {
                true => self.bracketed(Self::aliased_list)?,
                false => self.aliased_list()?,
            });
        } else {
            join.on = self.after("ON", Self::expr)?;
        }
        Some(())
    }

    pub(super) fn source(&mut self, precedes_select: bool) -> Option<Source> {
        let mut source = Source::from(self.relation()?);
        let is_keyword = precedes_select && self.is("SELECT")
            || self.is("FETCH FIRST")
            || self.is("FETCH NEXT")
            || self.is("NATURAL") && self.is_at_join();
        if !is_keyword {
            source.alias = self.alias(true)?;
        }
        if self.is("(") {
            source.columns = self.bracketed(Self::identifiers)?;
        }
        source.is_final = self.take("FINAL");
        if self.reads_foreign && source.is_final && source.alias.is_none() {
            source.alias = self.alias(true)?;
        }
        if self.take("SAMPLE") {
            let size = self.ratio()?;
            source.sample = Some(Sample { size, offset: self.after("OFFSET", Self::ratio)? });
        }
        Some(source)
    }

    fn is_at_join(&self) -> bool {
        let next = self.at + 1;
        self.tokens.is(next, "JOIN") || KINDS.iter().any(|(word, _)| self.tokens.is(next, word))
    }

    fn ratio(&mut self) -> Option<Ratio> {
        let number = |this: &mut Self| this.token(TokenKind::Number).map(String::from);
        Some(Ratio(number(self)?, self.after("/", number)?))
    }

    fn relation(&mut self) -> Option<Relation> {
        if self.opens_query(self.at) {
            return self.bracketed_query().map(Relation::Subquery);
        } else if self.is("(") {
            let from =
                self.beneath(QUERY_LEVELS, |this: &mut Self| this.bracketed(Self::bracketed_from))?;
            let select = Select { items: vec![Expr::star(Vec::new())], from, ..Select::default() };
            return Some(Relation::Subquery(Box::new(select.into())));
        } else if self.is("view (") {
            self.advance();
            return self.bracketed_query().map(Relation::View);
        }
        let name = self.table_name()?;
        if !self.is("(") {
            return Some(Relation::Table(name));
        }
        let (arguments, settings) = self
            .bracketed_or_skipped(Self::table_arguments)?
            .unwrap_or((vec![Expr::Unknown], Vec::new()));
        Some(Relation::Function { name, arguments, settings })
    }

    /// The rows of `(VALUES …)`, or a join in brackets.
    fn bracketed_from(&mut self) -> Option<Vec<FromItem>> {
        if !self.is("VALUES (") {
            return self.from(false).filter(|items| items.len() > 1);
        }
        self.advance();
        let name = Name::of(["SQLStandardValues"]);
        let arguments = self.list(Self::expr)?;
        Some(vec![
            Source::from(Relation::Function { name, arguments, settings: Vec::new() }).into(),
        ])
    }

    fn table_arguments(&mut self) -> Option<(Vec<Expr>, Vec<Setting>)> {
        let mut arguments = Vec::new();
        while !(self.is_at_end() || self.is("SETTINGS") && self.tokens.is(self.at + 2, "=")) {
            arguments.push(self.aliased()?);
            if !self.take(",") {
                break;
            }
        }
        Some((arguments, self.settings()?))
    }

    pub(super) fn table_name(&mut self) -> Option<Name> {
        if self.kind() == Some(TokenKind::Text) {
            let name = String::from_utf8(self.text()?).ok().filter(|name| !name.is_empty())?;
            return Some(Name(vec![name]));
        }
        let first = self.identifier()?;
        Some(Name(std::iter::once(first).chain(self.after(".", Self::identifier)?).collect()))
    }
}
