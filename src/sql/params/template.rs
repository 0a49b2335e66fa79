//! An operator's SQL, and what each of its placeholders may be given.

use serde_json::Value;

use super::{Params, parameter_type::ParameterType, parameter_value::accept, placeholders};
use crate::{
    error::Error,
    sql::{Caps, tokens::Tokens, validate},
    text::{QUOTED_CHARS, clip, list_some},
};

/// Each choice of Identifier values is another statement to check, for each scope.
const MAX_STATEMENTS: usize = 256;

/// What the operator says of a placeholder.
#[derive(Debug, Clone, PartialEq, Default)]
pub(crate) struct ParameterNotes {
    pub(crate) name: String,
    pub(crate) description: Option<String>,
    pub(crate) default: Option<Value>,
    pub(crate) values: Option<Vec<Value>>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Parameter {
    pub(crate) kind: ParameterType,
    /// Its default and values are as [`Self::accept`] spells them.
    pub(crate) notes: ParameterNotes,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Template {
    pub(crate) sql: String,
    pub(crate) parameters: Vec<Parameter>,
}

/// Each text completes a sentence that starts with the place.
#[derive(Debug)]
pub(crate) enum TemplateFault {
    InSql(String),
    InNotes { parameter: String, text: String },
}

impl From<Error> for TemplateFault {
    fn from(error: Error) -> Self {
        Self::InSql(format!("is refused: {}", error.message_and_hint()))
    }
}

impl Parameter {
    pub(crate) fn accept(&self, value: &Value) -> Option<Value> {
        let is_listed =
            |value: &_| self.notes.values.as_ref().is_none_or(|all| all.contains(value));
        accept(&self.kind, value).filter(is_listed)
    }

    /// Completes "must be".
    pub(crate) fn expected(&self) -> String {
        match &self.notes.values {
            Some(values) => format!("one of: {}", list_some(values.iter().map(Value::to_string))),
            None => self.kind.expected(),
        }
    }

    pub(crate) fn is_required(&self) -> bool {
        self.notes.default.is_none() && !self.kind.is_nullable()
    }

    /// The values of an Identifier, each of which makes the statement read something else.
    pub(crate) fn identifiers(&self) -> Option<&[Value]> {
        self.notes.values.as_deref().filter(|_| self.kind == ParameterType::Identifier)
    }

    /// A value that the operator gave, if there is one.
    pub(crate) fn known_value(&self) -> Option<&Value> {
        self.notes.default.as_ref().or_else(|| self.notes.values.as_ref()?.first())
    }

    fn take_notes(&mut self, notes: &ParameterNotes, faults: &mut Vec<TemplateFault>) {
        let mut checked = |this: &Self, key: &str, value: &Value| {
            let accepted = this.accept(value);
            faults.extend(accepted.is_none().then(|| TemplateFault::InNotes {
                parameter: notes.name.clone(),
                text: format!(
                    "has {} {key}, but it must be {}",
                    clip(&value.to_string(), QUOTED_CHARS),
                    this.expected()
                ),
            }));
            accepted
        };
        let values = notes.values.iter().flatten();
        let values: Vec<_> = values.filter_map(|it| checked(self, "in `values`", it)).collect();
        self.notes.values = Some(values).filter(|values| !values.is_empty());
        self.notes.default =
            notes.default.as_ref().and_then(|it| checked(self, "as `default`", it));
        self.notes.description.clone_from(&notes.description);
    }
}

impl Template {
    /// Refuses what a caller with `max_rows` would be refused whatever their values.
    pub(crate) fn new(
        sql: String,
        all_notes: &[ParameterNotes],
        max_rows: usize,
    ) -> Result<Self, Vec<TemplateFault>> {
        let mut parameters = parameters(&sql)?;
        let mut faults = Vec::new();
        for notes in all_notes {
            match parameters.iter_mut().find(|it| it.notes.name == notes.name) {
                Some(parameter) => parameter.take_notes(notes, &mut faults),
                None => faults.push(TemplateFault::InNotes {
                    parameter: notes.name.clone(),
                    text: format!(
                        "names no placeholder; the placeholders are: {}",
                        list_some(parameters.iter().map(|it| &it.notes.name))
                    ),
                }),
            }
        }
        let template = Self { sql, parameters };
        faults.extend(template.check_statements(max_rows).err());
        if faults.is_empty() { Ok(template) } else { Err(faults) }
    }

    fn check_statements(&self, max_rows: usize) -> Result<(), TemplateFault> {
        let is_open =
            |it: &&Parameter| it.kind == ParameterType::Identifier && it.identifiers().is_none();
        if let Some(open) = self.parameters.iter().find(is_open) {
            return Err(TemplateFault::InSql(format!(
                "lets a caller name any table or column with {{{0}:Identifier}}; list the choices as params.{0} = {{ values = [...] }}",
                open.notes.name
            )));
        }
        let choices = self.parameters.iter().filter_map(Parameter::identifiers);
        if choices.fold(1, |count, values| values.len().saturating_mul(count)) > MAX_STATEMENTS {
            return Err(TemplateFault::InSql(format!(
                "has more than {MAX_STATEMENTS} combinations of Identifier values; split the tool"
            )));
        }
        for params in self.examples() {
            validate(&self.sql, &params, Caps { rows: max_rows, ..Caps::INTERNAL })?;
        }
        Ok(())
    }

    /// Values for every placeholder, once for each combination of the Identifiers' values.
    pub(crate) fn examples(&self) -> Vec<Params> {
        self.parameters.iter().fold(vec![Params::new()], |so_far, parameter| {
            let one = [parameter.known_value().cloned().unwrap_or(parameter.kind.example())];
            let mut all = Vec::new();
            for mut params in so_far {
                for value in parameter.identifiers().unwrap_or(&one) {
                    params.insert(parameter.notes.name.clone(), value.clone());
                    all.push(params.clone());
                }
            }
            all
        })
    }
}

/// Each placeholder once. One value can serve two types only if one of them is String.
fn parameters(sql: &str) -> Result<Vec<Parameter>, Vec<TemplateFault>> {
    const TEXT: ParameterType = ParameterType::Text { max_bytes: None };
    let tokens = Tokens::within_limit(sql).map_err(|error| vec![error.into()])?;
    let mut found = Vec::<Parameter>::new();
    let mut faults = Vec::new();
    for placeholder in placeholders(&tokens) {
        let name = placeholder.name;
        let type_name = clip(placeholder.type_name, QUOTED_CHARS);
        let Some(kind) = ParameterType::parse(placeholder.type_name) else {
            faults.push(TemplateFault::InSql(format!(
                "gives `{name}` the unknown type `{type_name}`; use ClickHouse's own name for it, such as String, UInt32, Date or Array(String)"
            )));
            continue;
        };
        match found.iter_mut().find(|it| it.notes.name == name) {
            None => {
                let notes = ParameterNotes { name: name.into(), ..ParameterNotes::default() };
                found.push(Parameter { kind, notes });
            }
            Some(known) if known.kind == kind || kind == TEXT && known.kind.is_single() => {}
            Some(known) if known.kind == TEXT && kind.is_single() => known.kind = kind,
            Some(_) => faults.push(TemplateFault::InSql(format!(
                "gives `{name}` a second type, `{type_name}`; keep to one, and convert it in the SQL"
            ))),
        }
    }
    if faults.is_empty() { Ok(found) } else { Err(faults) }
}
