//! What ClickHouse makes of a defined tool, for `check`.

use super::{availability, errors::THROWN};
use crate::{
    actors::Call,
    config::ToolConfig,
    db::code,
    error::{Error, Result},
    sql::Request,
    tools::advice,
};

/// Errors that a value can cause in a sound query: those of parsing a text, BAD_ARGUMENTS,
/// ARGUMENT_OUT_OF_BOUND, ILLEGAL_DIVISION, UNKNOWN_ELEMENT_OF_ENUM, and an unknown time zone's.
#[rustfmt::skip]
const OF_A_VALUE: &[u32] = &[
    6, 26, 27, 32, 38, 41, 72, 376, 467, 675, 676, 36, 69, 153, 691, 1000, 1001, THROWN,
    code::CANNOT_COMPILE_REGEXP, code::BAD_QUERY_PARAMETER,
];

pub(crate) enum Finding {
    Warning(String),
    Fault(String),
}

/// Nothing, if all is well. `call` is an unrestricted caller's, on the tool's connection.
pub(crate) async fn analyse(config: &ToolConfig, call: &Call) -> Vec<Finding> {
    findings(config, call).await.unwrap_or_else(|error| vec![Finding::Fault(described(error))])
}

async fn findings(config: &ToolConfig, call: &Call) -> Result<Vec<Finding>> {
    let preview = call.catalogue().preview();
    let query = availability::query(config, &preview).await?;
    let made_up = query.template.parameters.iter().filter(|it| it.known_value().is_none());
    let made_up: Vec<_> = made_up.map(|it| it.notes.name.as_str()).collect();
    let mut warnings = Vec::new();
    for params in query.template.examples() {
        let request = Request::defined(query.template.sql.clone(), params, &query.version)?;
        let found = match preview.analyse(&preview.admit(request.clone()).await?).await {
            Ok(()) => advice::unmerged_rows(call, &request).await,
            Err(error)
                if error.message.contains("getSetting")
                    && error.code == Some(code::UNKNOWN_SETTING) =>
            {
                vec![format!("It cannot be analysed without a scope's settings: {error}")]
            }
            Err(error)
                if !made_up.is_empty() && error.code.is_some_and(|it| OF_A_VALUE.contains(&it)) =>
            {
                vec![format!(
                    "It cannot be analysed with made-up values for {}; give each a `default` or `values`. {error}",
                    made_up.join(", ")
                )]
            }
            Err(error) => return Err(advice::next_step(call, &request, error).await),
        };
        for warning in found {
            warnings.extend(Some(warning).filter(|new| !warnings.contains(new)));
        }
    }
    Ok(warnings.into_iter().map(Finding::Warning).collect())
}

fn described(error: Error) -> String {
    format!("{} {}", error.message, error.hint.unwrap_or_default()).trim_end().into()
}
