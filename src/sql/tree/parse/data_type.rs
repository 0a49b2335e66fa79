//! Types.

use super::*;
use crate::sql::{quote::is_plain_word, vocabulary::listed};

/// The words that go on a type's name, after each of the first words that they can follow.
const LONGER_NAMES: [(&[&str], &[&str]); 4] = [
    (
        &["NATIONAL"],
        &["CHARACTER LARGE OBJECT", "CHARACTER VARYING", "CHAR VARYING", "CHARACTER", "CHAR"],
    ),
    (&["BINARY", "CHARACTER", "CHAR", "NCHAR"], &["LARGE OBJECT", "VARYING"]),
    (&["DOUBLE"], &["PRECISION"]),
    (&INTEGERS, &["SIGNED", "UNSIGNED"]),
];

const INTEGERS: [&str; 7] =
    ["INT", "INT1", "INTEGER", "TINYINT", "SMALLINT", "MEDIUMINT", "BIGINT"];

/// What becomes of a type's argument that the grammar lacks.
#[derive(Clone, Copy, PartialEq)]
enum Unknowns {
    Refused,
    Kept,
}

impl Type {
    /// `None` unless all of `text` is a type. ClickHouse may write one that is newer than the
    /// grammar, so an argument that the grammar lacks is kept as text.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        if is_plain_word(text) {
            return Some(Self::new(text, None));
        }
        let tokens = Tokens::new(text).ok()?;
        let mut parser = Parser::new(&tokens);
        parser.type_with(Unknowns::Kept).filter(|_| parser.at == tokens.len())
    }
}

impl Parser<'_> {
    pub(super) fn data_type(&mut self) -> Option<Type> {
        self.type_with(Unknowns::Refused)
    }

    fn type_with(&mut self, unknowns: Unknowns) -> Option<Type> {
        self.beneath(1, |this: &mut Self| {
            let name = this.type_name()?;
            let is_json = name.eq_ignore_ascii_case("JSON");
            let arguments = if this.take("( )") {
                Some(Vec::new())
            } else if this.is("(") {
                Some(this.bracketed(|this: &mut Self| this.type_arguments(is_json, unknowns))?)
            } else {
                None
            };
            Some(Type::new(name, arguments))
        })
    }

    /// It is printed with no quotes, so it must be a word.
    pub(super) fn plain_word(&mut self) -> Option<String> {
        self.identifier().filter(|name| is_plain_word(name))
    }

    fn type_name(&mut self) -> Option<String> {
        let first = self.plain_word()?;
        // ClickHouse ignores MySQL's width, as in `INT(11)`.
        if listed(&INTEGERS, &first) && self.is("(") {
            self.bracketed(|this: &mut Self| this.token(TokenKind::Number))?;
        }
        let longer = LONGER_NAMES.iter().find(|(firsts, _)| listed(firsts, &first));
        Some(match longer.and_then(|(_, rest)| self.take_any(rest)) {
            Some(rest) => format!("{first} {rest}"),
            None => first,
        })
    }

    fn type_arguments(&mut self, is_json: bool, unknowns: Unknowns) -> Option<Vec<TypeArgument>> {
        let mut arguments = Vec::new();
        while arguments.is_empty() || self.take(",") && !self.is_at_end() {
            let known = self.attempt(|this: &mut Self| {
                this.type_argument(is_json, unknowns).filter(|_| this.ends_argument())
            });
            arguments.push(match known {
                None if unknowns == Unknowns::Kept => self.unknown_argument(),
                known => known?,
            });
        }
        Some(arguments)
    }

    fn ends_argument(&self) -> bool {
        self.is(",") || self.is_at_end()
    }

    fn unknown_argument(&mut self) -> TypeArgument {
        let start = self.at;
        while !self.ends_argument() {
            self.at = self.tokens.after(self.at);
        }
        TypeArgument::Unknown(self.tokens.source(start..self.at).into())
    }

    fn type_argument(&mut self, is_json: bool, unknowns: Unknowns) -> Option<TypeArgument> {
        let whole_type =
            |this: &mut Self| this.type_with(unknowns).filter(|_| this.ends_argument());
        let second = self.at + 1;
        let is_field = self.tokens.is_name(self.at)
            && (self.tokens.is_name(second) || self.tokens.is(second, "."));
        if is_json && self.take("SKIP REGEXP") {
            self.text().map(TypeArgument::SkipPattern)
        } else if is_json && is_field && self.tokens.text(self.at) == "SKIP" {
            self.advance();
            self.path().map(TypeArgument::SkipPath)
        } else if is_field && let Some(kind) = self.attempt(whole_type) {
            Some(TypeArgument::Type(kind))
        } else if is_field {
            Some(TypeArgument::Field(self.path()?, self.type_with(unknowns)?))
        } else if self.tokens.is(second, "=") {
            let member = self.text();
            let option = if member.is_none() { self.plain_word() } else { None };
            let value = self.after("=", Self::literal)??;
            Some(match member {
                Some(member) => TypeArgument::Member(member, value),
                None => TypeArgument::Option(option?, value),
            })
        } else if let Some(literal) = self.attempt(Self::constant) {
            Some(TypeArgument::Literal(literal))
        } else {
            self.type_with(unknowns).map(TypeArgument::Type)
        }
    }

    /// A literal, or an array of them.
    fn constant(&mut self) -> Option<Expr> {
        if !self.take("[") {
            return self.literal();
        }
        let items = if self.is_at_end() { Vec::new() } else { self.list(Self::literal)? };
        self.expect("]").map(|()| Expr::Array(items))
    }

    fn path(&mut self) -> Option<Name> {
        let mut parts = vec![self.identifier()?];
        while self.take(".") {
            parts.push(self.identifier()?);
        }
        Some(Name(parts))
    }
}
