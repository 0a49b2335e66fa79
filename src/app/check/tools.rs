//! The part of `check` that covers defined tools and `allowedTools`.

use super::report::CheckReport;
use crate::{
    auth::{Authenticator, Caller},
    call::{Backend, Call},
    config::Config,
    tools::{ToolFinding, Toolbox, analyse},
};

pub(super) async fn check(
    config: &Config,
    authenticator: &Authenticator,
    report: &mut CheckReport,
) -> Result<(), String> {
    let tools = &config.tools.tools;
    let callers = authenticator.callers();
    let backend = Backend::start(config)?;
    let toolbox = Toolbox::new(backend.metrics.clone(), tools.clone());
    for tool in tools {
        let name = &tool.name;
        let mut logins = vec![Caller::unrestricted("check")];
        for caller in callers.iter().filter(|caller| caller.may_call(name)) {
            match toolbox.refusal(&Call::new(backend.clone(), caller.clone()), name).await {
                Some(reason) if caller.allowed_tools().is_some() => report.warn(&format!(
                    "The scope of `{}` names a tool in allowedTools that the rest of the scope keeps it from running: {name}. {reason}",
                    caller.name
                )),
                None if caller.has_own_login() || caller.scope_settings.is_tenant() => {
                    logins.push(caller.as_unknown_tenant());
                }
                _ => {}
            }
        }
        let call_as = |login| Call::new(backend.clone(), login).on(&tool.connection);
        let findings = analyse(tool, logins.into_iter().map(call_as)).await;
        if findings.is_empty() {
            report.ok(&format!("The tool `{name}` passes ClickHouse's analysis."));
        }
        for finding in findings {
            match finding {
                ToolFinding::Warning(text) => report.warn(&format!("The tool `{name}`: {text}")),
                ToolFinding::Fault(text) => report.fault(&format!("The tool `{name}`: {text}")),
            }
        }
    }
    for caller in callers {
        toolbox.unmatched_names(&caller).iter().for_each(|warning| report.warn(warning));
    }
    Ok(())
}
