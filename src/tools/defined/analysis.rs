//! What ClickHouse makes of a defined tool, for `check`.

use super::{
    availability::{self, Comment},
    errors::THROWN,
};
use crate::{
    advice,
    call::Call,
    clickhouse::code,
    config::ToolConfig,
    error::{Error, Kind, Result},
    policy::Preview,
    sql::Request,
};

/// Errors that a value can cause in a sound query: those of parsing a text, BAD_ARGUMENTS,
/// ARGUMENT_OUT_OF_BOUND, ILLEGAL_DIVISION, UNKNOWN_ELEMENT_OF_ENUM, and an unknown time zone's.
#[rustfmt::skip]
const OF_A_VALUE: &[u32] = &[
    6, 26, 27, 32, 38, 41, 72, 376, 467, 675, 676, 36, 69, 153, 691, 1000, 1001, THROWN,
    code::CANNOT_COMPILE_REGEXP, code::BAD_QUERY_PARAMETER,
];

pub(crate) enum ToolFinding {
    Warning(String),
    Fault(String),
}

/// Nothing, if all is well. `calls` have no rules on tables and are on the tool's connection. Each
/// is tried only if the one before it lacked a grant or a setting.
pub(crate) async fn analyse(
    config: &ToolConfig,
    calls: impl Iterator<Item = Result<Call>>,
) -> Vec<ToolFinding> {
    let mut last = Error::internal();
    let mut has_tried_tenant = false;
    for call in calls {
        has_tried_tenant |=
            call.as_ref().is_ok_and(|call| call.caller().scope_settings.is_tenant());
        match async { findings(config, &call?).await }.await {
            Ok(findings) => return findings,
            Err(error) => last = error,
        }
        if !may_be_of_login(&last) {
            break;
        }
    }
    if last.code == Some(code::UNKNOWN_SETTING)
        && last.message.contains("getSetting")
        && !has_tried_tenant
    {
        return vec![ToolFinding::Warning(format!(
            "It cannot be analysed without a scope's settings: {last}"
        ))];
    }
    vec![ToolFinding::Fault(last.message_and_hint())]
}

/// A login with no grant on a view is not shown that it exists.
fn may_be_of_login(error: &Error) -> bool {
    match error.code {
        Some(code) => [
            code::UNKNOWN_SETTING,
            code::ACCESS_DENIED,
            code::UNKNOWN_TABLE,
            code::UNKNOWN_DATABASE,
        ]
        .contains(&code),
        None => matches!(error.kind, Kind::NotFound | Kind::Forbidden),
    }
}

async fn findings(config: &ToolConfig, call: &Call) -> Result<Vec<ToolFinding>> {
    let preview = Preview::in_call(call.catalogue());
    let query = availability::query(config, &preview, Comment::Whole).await?;
    let made_up = query.template.parameters.iter().filter(|it| it.known_value().is_none());
    let made_up: Vec<_> = made_up.map(|it| it.notes.name.as_str()).collect();
    let mut warnings = Vec::new();
    for params in query.template.examples() {
        let request = Request::defined(query.template.sql.clone(), params, &query.version)?;
        let found = match preview.analyse(&preview.check_scope(request.clone()).await?).await {
            Ok(()) => advice::unmerged_rows(call, &request)
                .await
                .iter()
                .map(ToString::to_string)
                .collect(),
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
    Ok(warnings.into_iter().map(ToolFinding::Warning).collect())
}
