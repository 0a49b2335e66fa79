//! The part of `check` that covers defined tools and `allowedTools`.

use super::Report;
use crate::{
    access::{Authenticator, Caller},
    actors::{Backend, Call},
    config::Config,
    text::list_some,
    tools::{Finding, Toolbox, analyse},
};

pub(super) async fn check(
    config: &Config,
    authenticator: &Authenticator,
    report: &mut Report,
) -> Result<(), String> {
    let (tools, callers) = (&config.tools.tools, authenticator.callers());
    let backend = Backend::start(config)?;
    let toolbox = Toolbox::new(backend.metrics.clone(), tools.clone());
    for tool in tools {
        let name = &tool.name;
        let call = Call::new(backend.clone(), Caller::unrestricted("check")).on(&tool.connection);
        let findings = analyse(tool, &call.map_err(|error| error.message)?).await;
        if findings.is_empty() {
            report.line("ok", &format!("The tool `{name}` passes ClickHouse's analysis."));
        }
        for finding in findings {
            match finding {
                Finding::Warning(text) => {
                    report.line("warn", &format!("The tool `{name}`: {text}"))
                }
                Finding::Fault(text) => report.fault(&format!("The tool `{name}`: {text}")),
            }
        }
    }
    for caller in callers {
        toolbox.unmatched_names(&caller).iter().for_each(|warning| report.line("warn", warning));
        let mut barred = Vec::new();
        for tool in
            tools.iter().filter(|it| caller.allowed_tools().is_some() && caller.may_call(&it.name))
        {
            let call = Call::new(backend.clone(), caller.clone());
            barred.extend(toolbox.find(&call, &tool.name).await.is_none().then_some(&tool.name));
        }
        if !barred.is_empty() {
            report.line("warn", &format!(
                "The scope of `{}` names tools in allowedTools that its connections, tables, columns or grants keep it from running: {}.",
                caller.name,
                list_some(barred)
            ));
        }
    }
    Ok(())
}
