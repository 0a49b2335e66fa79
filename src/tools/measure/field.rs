//! One value of each row: a column, a Map key, a JSON path, a tuple's field or an expression.

use super::{
    joins::Localised,
    outline::outline,
    source::{ALIAS, ask, invalid, qualified},
    subject::Subject,
};
use crate::{
    advice,
    call::Call,
    catalogue::Column,
    error::Result,
    note::Note,
    sql::{
        Request,
        quote::literal,
        row_expression::{Form, RowExpression},
        tree::parse,
        types::{Class, Type},
    },
    text::find_word,
    tools::framework::raw_sql::check_subqueries,
};

/// Whose columns a field is made of.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::tools) enum Reads {
    Own,
    Joined,
    Both,
}

#[derive(Clone)]
pub(in crate::tools) struct Field {
    /// As the caller wrote it.
    pub(crate) name: String,
    /// Needs no further brackets, and can be grouped by.
    pub(crate) sql: String,
    pub(crate) kind: Type,
    /// Text from a Map or from JSON, which may well hold numbers.
    pub(super) is_untyped: bool,
    /// Whether it is the value of a key, so that a blank stands for a row without the key.
    pub(crate) is_map_key: bool,
    /// For a Map key, the condition that a row has it.
    presence: Option<String>,
    /// Whether it makes several rows of one.
    pub(in crate::tools) repeats_rows: bool,
    pub(in crate::tools) reads: Reads,
}

impl Field {
    pub(crate) fn column(column: &Column) -> Self {
        Self::typed(&column.name, qualified(&column.name), column.kind().clone())
    }

    pub(super) fn typed(name: &str, sql: String, kind: Type) -> Self {
        let is_untyped = *kind.class() == Class::Mixed;
        Self {
            name: name.into(),
            // ClickHouse neither groups by a Dynamic nor sums one.
            sql: match is_untyped {
                true => format!("if(isNull({sql}), NULL, toString({sql}))"),
                false => sql,
            },
            kind: if is_untyped { Type::of("Nullable(String)") } else { kind },
            is_untyped,
            is_map_key: false,
            presence: None,
            repeats_rows: false,
            reads: Reads::Own,
        }
    }

    /// For anything but a column, this asks ClickHouse for the type, which reads no rows.
    pub(crate) async fn new(call: &Call, subject: Subject<'_>, text: &str) -> Result<Self> {
        let no_column = match subject.column(text) {
            Ok(column) => return Ok(Self::column(column)),
            Err(error) => error,
        };
        let text = text.trim();
        let (local, reads_joined) = match Localised::of(subject, text) {
            Localised::Field(field) => return Ok(field),
            Localised::Text { text, reads_joined } => (text, reads_joined),
        };
        let is_column = |name: &str| subject.has_root(name);
        let RowExpression { sql, form, repeats_rows, ends_in_key } =
            match RowExpression::parse(&local, ALIAS, is_column) {
                Ok(expression) => expression,
                Err(fault) => return Err(no_column.hint(not_one_expression(fault))),
            };
        check_subqueries(call, || parse(&format!("SELECT {sql}")))?;
        match &form {
            Form::Path { root, rest } => match subject.column(root) {
                Ok(column) if rest.is_empty() => return Ok(Self::column(column)),
                Ok(column) if *column.class() == Class::String => {
                    return Ok(Self::in_json_text(text, column, rest));
                }
                Err(error) if rest.is_empty() && !is_column(root) => return Err(error),
                _ => {}
            },
            Form::Words { first } if !is_column(first) => return Err(no_column),
            _ => {}
        }

        let kind = type_of(call, subject, &sql).await?;
        let mut field = Self::typed(text, sql, kind);
        field.repeats_rows = repeats_rows;
        field.is_map_key = ends_in_key;
        if reads_joined {
            let reads_own = find_word(&field.sql, ALIAS).is_some();
            field.reads = if reads_own { Reads::Both } else { Reads::Joined };
        }
        if let Form::Key { map, key } = &form
            && subject.column(map).is_ok_and(|it| matches!(it.class(), Class::Map(..)))
        {
            field.is_untyped |= *field.class() == Class::String;
            field.presence = (field.class().is_scalar())
                .then(|| format!("mapContains({}, {key})", qualified(map)));
        }
        Ok(field)
    }

    /// `body.user.id`, where `body` is a String.
    fn in_json_text(name: &str, column: &Column, keys: &[String]) -> Self {
        let keys = keys.iter().map(|key| format!(", {}", literal(key)));
        let path = qualified(&column.name) + &keys.collect::<String>();
        let sql = format!(
            "multiIf(JSONType({path}) = 'String', JSONExtractString({path}), JSONType({path}) = 'Null', NULL, JSONExtractRaw({path}))"
        );
        Self { is_untyped: true, ..Self::typed(name, sql, Type::of("Nullable(String)")) }
    }

    /// As [`Self::new`], for a place where repeating rows would change every other figure.
    pub(super) async fn single(call: &Call, subject: Subject<'_>, text: &str) -> Result<Self> {
        let field = Self::new(call, subject, text).await?;
        match field.repeats_rows {
            false => Ok(field),
            true => Err(invalid(
                "arrayJoin would repeat rows here, and so change the other figures.",
                "Use arraySum, arrayExists or the op `has`, or group by it.",
            )),
        }
    }

    pub(crate) fn class(&self) -> &Class {
        self.kind.class()
    }

    /// With NULL for a Map key that a row lacks, where ClickHouse gives 0 or ''.
    pub(super) fn where_present(mut self) -> Self {
        if let Some(presence) = self.presence.take() {
            self.sql = format!("if({presence}, {}, NULL)", self.sql);
            self.kind = Type::of(&format!("Nullable({})", self.kind.unwrapped()));
        }
        self
    }

    /// With NULL in the rows that fail `condition`.
    pub(super) fn only_where(&self, condition: Option<&Self>) -> Self {
        let sql = condition.map(|it| format!("if({}, {}, NULL)", it.sql, self.sql));
        Self { sql: sql.unwrap_or_else(|| self.sql.clone()), ..self.clone() }
    }

    /// Untyped text as a number, or NULL where it is none. Anything else stays as it is.
    pub(super) fn as_number(&self) -> Self {
        match self.is_untyped {
            true => {
                let sql = format!("toFloat64OrNull({})", self.sql);
                let number = Self::typed(&self.name, sql, Type::of("Nullable(Float64)"));
                Self { reads: self.reads, ..number }
            }
            false => self.clone(),
        }
    }
}

/// Asks ClickHouse, which reads no rows.
pub(super) async fn type_of(call: &Call, subject: Subject<'_>, sql: &str) -> Result<Type> {
    let question = format!("SELECT {sql} FROM {} LIMIT 0", outline(call, subject).await);
    let answer = match ask(call, question.clone()).await {
        Ok(answer) => answer,
        Err(error) => {
            let request = Request::plain(question)?;
            return Err(Box::pin(advice::next_step(call, &request, error)).await);
        }
    };
    match &answer.rows.kinds[..] {
        [kind] => Ok(kind.clone()),
        _ => Err(invalid(
            "An expression is not one value.",
            "Give each column or expression by itself.",
        )),
    }
}

fn not_one_expression(fault: &str) -> Note {
    Note::from(format!(
        "Nor is it one expression: {fault}. Give one such as attrs['key'] or status = 'Error'"
    ))
    .then_pointer(&["run_query"], ", or use run_query")
    .then(".")
}
