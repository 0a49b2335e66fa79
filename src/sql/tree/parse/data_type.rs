//! Types.

use super::*;
use crate::sql::vocabulary::listed;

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

impl Parser<'_> {
    pub(super) fn data_type(&mut self) -> Option<DataType> {
        self.beneath(1, |this: &mut Self| {
            let name = this.type_name()?;
            let arguments = match () {
                () if this.take("( )") => Some(Vec::new()),
                () if this.is("(") => Some(this.bracketed(Self::type_arguments)?),
                () => None,
            };
            Some(DataType { name, arguments })
        })
    }

    /// It is printed with no quotes, so it must be a word.
    pub(super) fn plain_word(&mut self) -> Option<String> {
        let is_plain = |name: &String| {
            name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        self.identifier().filter(is_plain)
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

    fn type_arguments(&mut self) -> Option<Vec<TypeArgument>> {
        let mut arguments = vec![self.type_argument()?];
        while self.take(",") && !self.is_at_end() {
            arguments.push(self.type_argument()?);
        }
        Some(arguments)
    }

    fn type_argument(&mut self) -> Option<TypeArgument> {
        let ends = |this: &Self| this.is(",") || this.is_at_end();
        let whole_type = |this: &mut Self| this.data_type().filter(|_| ends(this));
        let second = self.at + 1;
        let is_field = self.tokens.is_name(self.at)
            && (self.tokens.is_name(second) || self.tokens.is(second, "."));
        if self.take("SKIP REGEXP") {
            self.text().map(TypeArgument::SkipPattern)
        } else if is_field && self.tokens.text(self.at) == "SKIP" {
            self.advance();
            self.path().map(TypeArgument::SkipPath)
        } else if is_field && let Some(kind) = self.attempt(whole_type) {
            Some(TypeArgument::Type(kind))
        } else if is_field {
            Some(TypeArgument::Field(self.path()?, self.data_type()?))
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
            self.data_type().map(TypeArgument::Type)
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
