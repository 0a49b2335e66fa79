//! Which tools there are, and which of them each caller has.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, OnceLock},
    time::Duration,
};

use rmcp::model::{self, JsonObject};
use tokio::sync::watch;

use super::{
    arguments::Parameter,
    connection_argument,
    entry::OfferedTool,
    instructions::instructions,
    subject::Subject,
    timeout_argument,
    tool::{BuiltIn, Tool},
    view_data::{self, ViewData},
};
use crate::{
    auth::Caller,
    call::{Call, Viewer},
    config::{BUILT_IN_TOOLS, ToolConfig},
    fuzzy,
    output::{Audience, view},
    store::TtlMap,
    telemetry::{Metrics, ToolMetrics},
    text::{QUOTED_CHARS, clip, list_some},
    tools::{
        self,
        defined::{DefinedTools, Offers},
        run_query::export,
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
    built_in: Vec<(Arc<BuiltIn>, Arc<ToolMetrics>)>,
    defined: Arc<DefinedTools>,
    metrics: Arc<Metrics>,
    /// They are made on first use, so that a server with no view has no such series.
    view_metrics: OnceLock<Arc<ToolMetrics>>,
    /// By caller, the last list that they were given, if it had to leave out a tool.
    unfinished: TtlMap<u64, ListState>,
}

impl Toolbox {
    pub(crate) fn new(metrics: Arc<Metrics>, configs: Vec<ToolConfig>) -> Self {
        let defined = Arc::new(DefinedTools::new(metrics.clone()));
        defined.replace(configs);
        let built_in = tools::built_in(&defined).into_iter().map(|tool| {
            let metrics = metrics.for_tool(tool.name());
            (Arc::new(tool), Arc::new(metrics))
        });
        let unfinished = TtlMap::new(UNFINISHED_BYTES, UNFINISHED_TTL);
        let built_in = built_in.collect();
        Self { built_in, defined, metrics, view_metrics: OnceLock::new(), unfinished }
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

    fn built_in_for(&self, caller: &Caller) -> impl Iterator<Item = &BuiltIn> {
        self.built_in.iter().map(|(tool, _)| &**tool).filter(|tool| caller.may_call(tool.name()))
    }

    fn built_in_named(&self, name: &str) -> Option<&(Arc<BuiltIn>, Arc<ToolMetrics>)> {
        self.built_in.iter().find(|(tool, _)| tool.name() == name)
    }

    /// The parameters of the built-in tool that a request names, whether or not its caller has it,
    /// and their arguments. The view's call stands for that of the tool whose result it asks for.
    pub(crate) fn audited<'a>(
        &self,
        subject: Subject,
        arguments: &'a JsonObject,
    ) -> (&'static [Parameter], &'a JsonObject) {
        let (name, arguments) = match subject {
            Subject::Tool(view::DATA_TOOL) => view_data::shown(arguments),
            Subject::Tool(name) => (name, arguments),
            Subject::Resource(_) => return (&[], arguments),
        };
        (self.built_in_named(name).map_or(&[], |(tool, _)| tool.parameters), arguments)
    }

    /// The list for a caller who is not yet known.
    pub(crate) fn built_in(&self) -> Vec<model::Tool> {
        let mut tools: Vec<_> =
            self.built_in.iter().map(|(tool, _)| tool.definition(Audience::default())).collect();
        tools.iter_mut().for_each(export::withdraw);
        tools
    }

    /// The tools as this caller sees them.
    pub(crate) async fn list(&self, call: &Call) -> Vec<model::Tool> {
        let caller = call.caller();
        let offers = self.defined.offers(call).await;
        if offers.has_pending {
            self.unfinished.insert(caller.id, self.state_of(call, &offers), 0);
        } else {
            self.unfinished.remove(&caller.id);
        }
        let tools = self.built_in_for(caller);
        let mut listed: Vec<_> =
            tools.map(|tool| (tool, tool.definition(Audience::of(caller)))).collect();
        listed.iter_mut().for_each(|(_, definition)| timeout_argument::describe(call, definition));
        if !call.may_export() {
            listed.iter_mut().for_each(|(_, definition)| export::withdraw(definition));
        }
        let placed = listed.iter_mut().filter(|(tool, _)| tool.takes_connection());
        connection_argument::offer(call, placed.map(|(_, definition)| definition));
        let defined = offers.ready.iter().map(|offer| offer.definition().clone());
        listed.into_iter().map(|(_, definition)| definition).chain(defined).collect()
    }

    /// Names the interactive view in each tool that it can show, as it can all defined ones, and
    /// adds the tool that the view calls.
    pub(crate) fn offer_view(&self, tools: &mut Vec<model::Tool>) {
        for tool in &mut *tools {
            if self.built_in_named(&tool.name).is_none_or(|(built_in, _)| built_in.has_view()) {
                tool.meta = Some(view::tool_meta());
            }
        }
        if tools.iter().any(|tool| tool.meta.is_some()) {
            tools.push(view_data::definition());
        }
    }

    pub(crate) async fn state(&self, call: &Call) -> ListState {
        self.state_of(call, &self.defined.offers(call).await)
    }

    fn state_of(&self, call: &Call, offers: &Offers) -> ListState {
        let mut hasher = DefaultHasher::new();
        for tool in self.built_in_for(call.caller()) {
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
    pub(crate) async fn find(
        &self,
        call: &Call,
        name: &str,
        arguments: &JsonObject,
    ) -> Option<OfferedTool> {
        if name != view::DATA_TOOL || call.viewer != Viewer::ModelAndView {
            return self.find_own(call, name).await;
        }
        let (shown, arguments) = view_data::shown(arguments);
        let shown = Box::pin(self.find_own(call, shown)).await?.tool;
        let metrics = self.view_metrics.get_or_init(|| self.metrics.for_tool(name).into()).clone();
        let has_view = shown.has_view();
        has_view.then(|| OfferedTool { tool: Arc::new(ViewData::of(shown, arguments)), metrics })
    }

    async fn find_own(&self, call: &Call, name: &str) -> Option<OfferedTool> {
        match self.built_in_named(name).filter(|_| call.caller().may_call(name)) {
            Some((tool, metrics)) => {
                Some(OfferedTool { tool: tool.clone(), metrics: metrics.clone() })
            }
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
        instructions(caller, caller.is_some_and(|it| self.defined.may_have_any(it)))
    }

    /// A warning, if the caller's `allowedTools` has names that no tool has.
    pub(crate) fn unmatched_names(&self, caller: &Caller) -> Option<String> {
        let allowed = caller.allowed_tools()?;
        let defined = self.defined.names();
        let known = || BUILT_IN_TOOLS.iter().copied().chain(defined.iter().map(String::as_str));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_config_knows_the_name_of_each_built_in_tool() {
        let metrics = Metrics::new(prometheus::Registry::new(), Duration::from_secs(1)).unwrap();
        let tools = tools::built_in(&Arc::new(DefinedTools::new(metrics.into())));
        assert_eq!(tools.iter().map(Tool::name).collect::<Vec<_>>(), BUILT_IN_TOOLS);
    }
}
