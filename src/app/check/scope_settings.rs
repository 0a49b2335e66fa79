//! What `check` says of a scope's `clickhouseSettings` and `maxBytesToRead`.

use std::sync::Arc;

use super::report::CheckReport;
use crate::{
    auth::Caller,
    call::{Backend, Call},
};

const NUMBER_BYTES: usize = 1024;

pub(super) async fn check(
    backend: &Arc<Backend>,
    caller: &Arc<Caller>,
    connection: &str,
    report: &mut CheckReport,
) {
    if caller.scope_settings.is_empty() {
        return;
    }
    let call = Call::new(backend.clone(), caller.clone()).on(connection);
    let (Ok(call), name) = (call, &caller.name) else { return };
    if let Err(error) = call.one_row::<(u64,)>("SELECT 1".into(), NUMBER_BYTES).await {
        return report
            .fault(&format!("The scope of `{name}` is refused: {}", error.message_and_hint()));
    }
    report.ok(&format!("The settings of `{name}` take effect."));
    if let Some(account) = call.account() {
        for setting in caller.scope_settings.fallbacks(&account) {
            report.warn(&format!(
                "`{setting}` has a value even when none is sent, so it is read back before each query of `{name}`. A custom setting with no value in the profile spares that."
            ));
        }
    }
}
