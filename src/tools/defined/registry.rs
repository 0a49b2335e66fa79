//! The defined tools in force, and what has been found of each for each scope.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use dashmap::DashMap;
use futures_util::future::join_all;
use tokio::{
    sync::{Semaphore, watch},
    time::{Instant, timeout},
};

use super::{
    availability::{self, Availability},
    errors::TELL_OPERATOR,
    offer::Offer,
};
use crate::{
    auth::Caller,
    call::Call,
    catalogue::TTL,
    config::{ToolConfig, ToolSource},
    error::{Error, Kind, Result},
    policy::Preview,
    store::{Age, RefreshedMap},
    telemetry::{Metrics, ToolMetrics},
};

/// For one tool's availabilities, which are one for each scope.
const AVAILABILITY_BYTES: usize = 16 << 20;
/// How long a list waits for ClickHouse. A tool that takes longer is announced when it is ready.
const LIST_PATIENCE: Duration = Duration::from_secs(2);
/// A call is held to the scope anyway, so the availability of a tool made from SQL may be old.
const SQL_MAX_AGE: Duration = Duration::from_secs(60);
/// A search of one connection is not held up by another.
const OTHER_CONNECTION_PATIENCE: Duration = Duration::from_millis(100);
/// On one connection, so that a long list does not fill its queue.
const JUDGED_AT_ONCE: usize = 4;
const BROKEN_MAX_AGE: Duration = Duration::from_secs(1);

struct Defined {
    config: Arc<ToolConfig>,
    metrics: Arc<ToolMetrics>,
    /// SQL as a caller with no rules and no login of their own has it, which takes no look-up.
    whole: Option<Availability>,
    availabilities: RefreshedMap<u64, Availability>,
}

struct Loaded {
    tools: Vec<Arc<Defined>>,
    at: Instant,
}

pub(in crate::tools) struct DefinedTools {
    loaded: ArcSwap<Loaded>,
    metrics: Arc<Metrics>,
    /// By connection.
    turns: DashMap<String, Arc<Semaphore>>,
    /// Fires when some caller's list may have changed.
    pub(in crate::tools) changes: watch::Sender<()>,
}

#[derive(Default)]
pub(in crate::tools) struct Offers {
    pub(in crate::tools) ready: Vec<Arc<Offer>>,
    /// Whether a tool is left out that may yet appear with no reload.
    pub(in crate::tools) has_pending: bool,
}

impl DefinedTools {
    pub(crate) fn new(metrics: Arc<Metrics>) -> Self {
        let loaded = ArcSwap::from_pointee(Loaded { tools: Vec::new(), at: Instant::now() });
        Self { loaded, metrics, turns: DashMap::new(), changes: watch::Sender::new(()) }
    }

    /// An unchanged tool keeps its availabilities, to stand in if ClickHouse cannot give new ones.
    pub(crate) fn replace(&self, configs: Vec<ToolConfig>) {
        let old = self.loaded.load();
        let removed = old.tools.iter().map(|old| &old.config.name);
        removed
            .filter(|name| configs.iter().all(|new| new.name != **name))
            .for_each(|name| self.metrics.forget_tool(name));
        let kept_or_made = |config: ToolConfig| {
            let kept = old.tools.iter().find(|old| *old.config == config).cloned();
            kept.unwrap_or_else(|| Defined::new(config, &self.metrics).into())
        };
        let tools = configs.into_iter().map(kept_or_made).collect();
        self.loaded.store(Loaded { tools, at: Instant::now() }.into());
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.loaded.load().tools.iter().map(|tool| tool.config.name.clone()).collect()
    }

    /// Whether any is left once `allowedTools` and `connections` have had their say.
    pub(in crate::tools) fn may_have_any(&self, caller: &Caller) -> bool {
        self.loaded.load().tools.iter().any(|tool| tool.is_open_to(caller))
    }

    pub(in crate::tools) async fn offers(&self, call: &Call) -> Offers {
        self.offers_within(call, |_| LIST_PATIENCE).await
    }

    pub(in crate::tools) async fn offers_to_search(&self, call: &Call) -> Vec<Arc<Offer>> {
        let patience = |tool: &ToolConfig| match tool.connection == call.connection_name() {
            true => LIST_PATIENCE,
            false => OTHER_CONNECTION_PATIENCE,
        };
        self.offers_within(call, patience).await.ready
    }

    async fn offers_within(
        &self,
        call: &Call,
        patience: impl Fn(&ToolConfig) -> Duration,
    ) -> Offers {
        let loaded = self.loaded.load_full();
        let open = loaded.tools.iter().filter(|tool| tool.is_open_to(call.caller()));
        let availabilities =
            open.map(|tool| self.availability(tool, loaded.at, call, |_| patience(&tool.config)));
        let mut offers = Offers::default();
        for availability in join_all(availabilities).await {
            match availability {
                Ok(Availability::Offered(offer)) => offers.ready.push(offer),
                Ok(Availability::OutOfScope(_)) => {}
                Ok(Availability::Broken(_)) | Err(_) => offers.has_pending = true,
            }
        }
        offers
    }

    /// `None` both for a tool that does not exist and for one that the caller may not know of.
    pub(crate) async fn find(
        &self,
        call: &Call,
        name: &str,
    ) -> Option<(Arc<Offer>, Arc<ToolMetrics>)> {
        let loaded = self.loaded.load_full();
        let caller = call.caller();
        let tool =
            loaded.tools.iter().find(|it| it.config.name == name && it.is_open_to(caller))?;
        let patience = |last: Option<&Availability>| match last {
            Some(Availability::Offered(_)) if tool.whole.is_some() => Duration::ZERO,
            Some(_) => LIST_PATIENCE,
            None => call.time_to_spare(Duration::MAX),
        };
        let error = match self.availability(tool, loaded.at, call, patience).await {
            Ok(Availability::Offered(offer)) => return Some((offer, tool.metrics.clone())),
            Ok(Availability::OutOfScope(_)) => return None,
            Ok(Availability::Broken(_)) => Kind::Unavailable
                .because("What this tool reads is missing, or does not match its definition.")
                .hint(TELL_OPERATOR),
            Err(error) => error,
        };
        // Until it is known to be in their scope, only a key that names the tool may hear of it.
        let may_know = caller.allowed_tools().is_some() || !is_judged(caller);
        may_know.then(|| (Offer::failing(&tool.config, error).into(), tool.metrics.clone()))
    }

    /// Why the caller's scope keeps them from this tool, if it does. It is for the operator.
    pub(in crate::tools) async fn refusal(&self, call: &Call, name: &str) -> Option<Error> {
        let loaded = self.loaded.load_full();
        let tool = loaded.tools.iter().find(|it| it.config.name == name)?;
        if !call.caller().may_use(&tool.config.connection) {
            let reason = format!("The scope lacks the connection `{}`.", tool.config.connection);
            return Some(Kind::Forbidden.because(reason));
        }
        let patience = |_: Option<&Availability>| call.time_to_spare(Duration::MAX);
        match self.availability(tool, loaded.at, call, patience).await {
            Ok(Availability::OutOfScope(reason)) => Some(reason),
            _ => None,
        }
    }

    /// Waits as long as `patience` says, given the last availability, and then settles for that one.
    async fn availability(
        &self,
        tool: &Defined,
        loaded_at: Instant,
        call: &Call,
        patience: impl Fn(Option<&Availability>) -> Duration,
    ) -> Result<Availability> {
        if let Some(whole) = tool.whole.as_ref().filter(|_| !is_judged(call.caller())) {
            return Ok(whole.clone().under_settings_of(call.caller()));
        }
        let preview = Preview::new(&call.on(&tool.config.connection)?.catalogue());
        let key = preview.scope_id();
        let last = tool.availabilities.last(&key);
        let max_age = match last.as_ref().map(|last| (last.as_of, &**last)) {
            Some((as_of, _)) if as_of < loaded_at => loaded_at.elapsed().min(TTL),
            Some((_, Availability::Broken(_))) => BROKEN_MAX_AGE,
            _ if tool.whole.is_some() => SQL_MAX_AGE,
            _ => TTL,
        };
        let load = || {
            let config = tool.config.clone();
            let preview = preview.clone();
            let changes = self.changes.clone();
            let last = last.clone();
            let caller = call.caller().clone();
            let turns = self.turns.entry(config.connection.clone());
            let turns = turns.or_insert_with(|| Semaphore::new(JUDGED_AT_ONCE).into()).clone();
            async move {
                let _turn = turns.acquire().await;
                let availability = availability::judge(&config, &preview, &caller).await?;
                if !last.is_some_and(|last| last.looks_like(&availability)) {
                    log_if_broken(&config, &caller, &availability);
                    changes.send_replace(());
                }
                Ok(availability)
            }
        };
        let loading = tool.availabilities.get(&key, Age::AtMost(max_age), load);
        let loaded = timeout(patience(last.as_deref()), loading).await.unwrap_or_else(|_| {
            Err(Kind::Unavailable.because("ClickHouse has not yet said what this tool reads."))
        });
        loaded
            .or_else(|error| last.clone().ok_or(error))
            .map(|availability| (*availability).clone().under_settings_of(call.caller()))
    }
}

impl Defined {
    fn new(config: ToolConfig, metrics: &Metrics) -> Self {
        let whole = match &config.source {
            ToolSource::Sql(template) => {
                Some(Offer::new(&config, availability::of_sql(&config, template)))
            }
            ToolSource::View { .. } => None,
        };
        Self {
            whole: whole.map(|offer| Availability::Offered(offer.into())),
            metrics: metrics.for_tool(&config.name).into(),
            availabilities: RefreshedMap::new(AVAILABILITY_BYTES),
            config: config.into(),
        }
    }

    fn is_open_to(&self, caller: &Caller) -> bool {
        caller.may_call(&self.config.name) && caller.may_use(&self.config.connection)
    }
}

/// Whether rules or grants may keep the caller from what the server's own account reads.
fn is_judged(caller: &Caller) -> bool {
    caller.is_restricted() || caller.has_own_login()
}

fn log_if_broken(config: &ToolConfig, caller: &Caller, availability: &Availability) {
    if let Availability::Broken(error) = availability {
        tracing::warn!(
            event = "tool_unavailable",
            tool = config.name,
            connection = config.connection,
            caller = caller.name,
            error = error.message,
            hint = error.whole_hint(),
        );
    }
}
