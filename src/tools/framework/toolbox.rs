//! Which tools there are, and which of them each caller has.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use rmcp::model;
use tokio::sync::watch;

use super::{connection_argument, entry::OfferedTool, guidance, timeout_argument, tool::Tool};
use crate::{
    auth::Caller,
    call::Call,
    config::{BUILT_IN_TOOLS, ToolConfig},
    fuzzy,
    output::view,
    store::TtlMap,
    telemetry::Metrics,
    text::{QUOTED_CHARS, clip, list_some},
    tools::{
        aggregate, cache_stats, clear_cache,
        defined::{DefinedTools, Offers},
        describe_table, explain_change, explain_query, list_databases, list_tables,
        run_query::{self, export},
        search_schema,
    },
};

const UNFINISHED_BYTES: usize = 1 << 20;
/// A client starts to listen at about the time that it first lists.
const UNFINISHED_TTL: Duration = Duration::from_secs(60);

/// Stands for one caller's list.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct ListState {
    pub(crate) digest: u64,
    /// Whether a tool is left out that may yet appear with no reload.
    pub(crate) has_pending: bool,
}

pub(crate) struct Toolbox {
    built_in: Vec<OfferedTool>,
    defined: Arc<DefinedTools>,
    /// By caller, the last list that they were given, if it had to leave out a tool.
    unfinished: TtlMap<u64, ListState>,
}

impl Toolbox {
    pub(crate) fn new(metrics: Arc<Metrics>, configs: Vec<ToolConfig>) -> Self {
        let defined = Arc::new(DefinedTools::new(metrics.clone()));
        defined.replace(configs);
        let built_in = [
            run_query::SPEC.tool(),
            search_schema::tool(defined.clone()),
            list_databases::SPEC.tool(),
            list_tables::SPEC.tool(),
            describe_table::SPEC.tool(),
            aggregate::SPEC.tool(),
            explain_change::SPEC.tool(),
            explain_query::SPEC.tool(),
            cache_stats::SPEC.tool(),
            clear_cache::SPEC.tool(),
        ];
        debug_assert!(built_in.iter().map(|tool| tool.name()).eq(BUILT_IN_TOOLS));
        let entry = |tool: Box<dyn Tool>| OfferedTool {
            metrics: metrics.for_tool(tool.name()).into(),
            tool: tool.into(),
        };
        let unfinished = TtlMap::new(UNFINISHED_BYTES, UNFINISHED_TTL);
        Self { built_in: built_in.map(entry).into(), defined, unfinished }
    }

    /// Replaces all the defined tools at once. A call under way keeps the tool that it began with.
    pub(crate) fn define(&self, configs: Vec<ToolConfig>) {
        self.defined.replace(configs);
    }

    /// Has each listener look at its own list again.
    pub(crate) fn announce_change(&self) {
        self.defined.changes.send_replace(());
    }

    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.defined.changes.subscribe()
    }

    fn built_in_for(&self, caller: &Caller) -> impl Iterator<Item = &OfferedTool> {
        self.built_in.iter().filter(|entry| caller.may_call(entry.tool.name()))
    }

    pub(crate) fn built_in(&self) -> Vec<model::Tool> {
        let mut tools: Vec<_> =
            self.built_in.iter().map(|it| it.tool.definition().clone()).collect();
        tools.iter_mut().for_each(export::withdraw);
        tools
    }

    /// The tools as this caller sees them.
    pub(crate) async fn list(&self, call: &Call) -> Vec<model::Tool> {
        let (caller, offers) = (call.caller(), self.defined.offers(call).await);
        match offers.has_pending {
            true => self.unfinished.insert(caller.id, self.state_of(call, &offers), 0),
            false => drop(self.unfinished.remove(&caller.id)),
        }
        let tools = self.built_in_for(caller).map(|entry| &entry.tool);
        let mut listed: Vec<_> = tools.map(|tool| (tool, tool.definition().clone())).collect();
        for (_, definition) in listed.iter_mut().filter(|_| caller.allowed_tools().is_some()) {
            let description = definition.description.take();
            definition.description = description.map(|it| guidance::for_caller(caller, &it).into());
        }
        listed.iter_mut().for_each(|(_, definition)| timeout_argument::describe(call, definition));
        if !call.may_export() {
            listed.iter_mut().for_each(|(_, definition)| export::withdraw(definition));
        }
        let placed = listed.iter_mut().filter(|(tool, _)| tool.takes_connection());
        connection_argument::offer(call, placed.map(|(_, definition)| definition));
        let defined = offers.ready.iter().map(|offer| offer.definition().clone());
        listed.into_iter().map(|(_, definition)| definition).chain(defined).collect()
    }

    /// Names the interactive view in each tool that returns rows or drivers, as all defined ones do.
    pub(crate) fn offer_view(tools: &mut [model::Tool]) {
        let shown = [run_query::SPEC.name, aggregate::SPEC.name, explain_change::SPEC.name];
        for tool in tools {
            if shown.contains(&&*tool.name) || !BUILT_IN_TOOLS.contains(&&*tool.name) {
                tool.meta = Some(view::tool_meta());
            }
        }
    }

    pub(crate) async fn state(&self, call: &Call) -> ListState {
        self.state_of(call, &self.defined.offers(call).await)
    }

    fn state_of(&self, call: &Call, offers: &Offers) -> ListState {
        let mut hasher = DefaultHasher::new();
        for OfferedTool { tool, .. } in self.built_in_for(call.caller()) {
            tool.name().hash(&mut hasher);
            call.connections()
                .filter(|_| tool.takes_connection())
                .for_each(|it| it.hash(&mut hasher));
        }
        call.may_export().hash(&mut hasher);
        offers.ready.iter().for_each(|offer| offer.digest.hash(&mut hasher));
        ListState { digest: hasher.finish(), has_pending: offers.has_pending }
    }

    pub(crate) fn unfinished_list(&self, caller: &Caller) -> Option<ListState> {
        self.unfinished.get(&caller.id)
    }

    /// `None` both for a tool that does not exist and for one that the caller may not know of.
    pub(crate) async fn find(&self, call: &Call, name: &str) -> Option<OfferedTool> {
        match self.built_in_for(call.caller()).find(|entry| entry.tool.name() == name) {
            Some(entry) => Some(entry.clone()),
            None => {
                let (tool, metrics) = Box::pin(self.defined.find(call, name)).await?;
                Some(OfferedTool { tool, metrics })
            }
        }
    }

    /// Why the caller's scope keeps them from a defined tool, if it does. It is for the operator.
    pub(crate) async fn refusal(&self, call: &Call, name: &str) -> Option<crate::error::Error> {
        self.defined.refusal(call, name).await
    }

    /// `None` stands for a caller who is not yet known.
    pub(crate) fn instructions(&self, caller: Option<&Caller>) -> String {
        guidance::instructions(caller, caller.is_some_and(|it| self.defined.may_have_any(it)))
    }

    /// A warning, if the caller's `allowedTools` has names that no tool has.
    pub(crate) fn unmatched_names(&self, caller: &Caller) -> Option<String> {
        let (allowed, defined) = (caller.allowed_tools()?, self.defined.names());
        let known = || BUILT_IN_TOOLS.into_iter().chain(defined.iter().map(String::as_str));
        let unmatched = allowed.iter().filter(|name| known().all(|known| known != *name));
        let described = |name: &String| match fuzzy::near_miss(name, known()) {
            Some(near) => format!("`{}` (did you mean `{near}`?)", clip(name, QUOTED_CHARS)),
            None => format!("`{}`", clip(name, QUOTED_CHARS)),
        };
        let names: Vec<_> = unmatched.map(described).collect();
        (!names.is_empty()).then(|| {
            format!(
                "The scope of `{}` allows tools that do not exist: {}.",
                caller.name,
                list_some(names)
            )
        })
    }
}
