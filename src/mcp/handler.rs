//! Answers MCP requests, whichever transport they came by.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::*,
    service::{NotificationContext, RequestContext, SubscriptionContext},
};
use tokio::sync::mpsc::UnboundedSender;

use super::{Service, call_span, http::downloads, list_changes::ListWatch, resources};
use crate::{
    actors::Session,
    auth::Caller,
    call::{Call, Viewer},
    error::{Error, Kind, Result},
    output::{Audience, view},
    telemetry::Outcome,
    text::{QUOTED_CHARS, clip},
    tools::{Record, Subject},
};

const PROGRESS_EVERY: Duration = Duration::from_secs(1);

type Context = RequestContext<RoleServer>;

/// In an HTTP session, the response to a request, which carries its progress too.
#[derive(Clone)]
pub(super) struct ReplyStream(pub(super) UnboundedSender<Box<ServerJsonRpcMessage>>);

pub(super) struct Handler {
    service: Arc<Service>,
    /// Only on stdio does the process's own key say who is calling.
    is_stdio: bool,
    /// A client may say twice that it is initialized.
    is_notifying: AtomicBool,
}

impl Handler {
    pub(super) fn new(service: Arc<Service>, is_stdio: bool) -> Self {
        Self { service, is_stdio, is_notifying: AtomicBool::new(false) }
    }

    /// The transport has put the session and caller in the request. A stateless one has no
    /// session, and gets one of its own.
    async fn session_and_call(&self, context: &mut Context) -> Result<(Session, Call)> {
        let Service { backend, authenticator, .. } = &*self.service;
        let caller = match context.extensions.get_mut::<http::request::Parts>() {
            Some(request) => request.extensions.remove::<Arc<Caller>>(),
            None if self.is_stdio => authenticator.process_caller().await.ok(),
            None => None,
        };
        let caller = caller.ok_or_else(|| {
            Kind::Forbidden
                .because("MCP_API_KEY is not valid, or no longer is.")
                .hint("Ask for a new key, and restart the server with it.")
        })?;
        // HTTP refuses such a request itself, with a status that has it sent to another instance.
        if self.is_stdio && backend.is_draining() {
            return Err(Error::shutting_down());
        }
        let session = context.extensions.remove().unwrap_or_else(Session::start);
        let mut call = Call::new(backend.clone(), caller);
        let request = context.extensions.get().filter(|_| backend.exports.is_some());
        call.origin = request.map(|request| downloads::origin(&self.service, request).into());
        Ok((session, call))
    }

    /// For a request that needs no session.
    async fn caller(&self, context: &Context) -> Option<Arc<Caller>> {
        match context.extensions.get::<http::request::Parts>() {
            Some(request) => request.extensions.get().cloned(),
            None if self.is_stdio => self.service.authenticator.process_caller().await.ok(),
            None => None,
        }
    }

    /// With instructions that name only the caller's own tools, and extensions that the client has.
    async fn info_for(&self, context: &Context, shows_view: bool) -> ServerConfig {
        let caller = self.caller(context).await;
        let mut info = self.get_info();
        info.capabilities.extensions = shows_view.then(view::extension);
        let own = self.service.toolbox.instructions(caller.as_deref());
        match self.service.backend.instructions.load().as_ref().filter(|_| caller.is_some()) {
            Some(teams) => info.with_instructions(format!("{own}\n\n{teams}")),
            None => info.with_instructions(own),
        }
    }

    /// As [`Self::session_and_call`], for a request that is recorded whatever comes of it.
    async fn begin<'a>(
        &'a self,
        subject: Subject<'a>,
        arguments: &JsonObject,
        context: &mut Context,
    ) -> (Record<'a>, Result<(Session, Call)>) {
        let recorder = &self.service.recorder;
        let tracer = recorder.tracer.as_ref();
        let span = tracer.and_then(|tracer| call_span::start(tracer, subject.method(), context));
        let mut begun = self.session_and_call(context).await;
        let call = begun.as_mut().ok().map(|(_, call)| call);
        let (parameters, arguments) = self.service.toolbox.audited(subject, arguments);
        let mut record = Record::begin(recorder, subject, parameters, arguments, call, span);
        let admitted = record.admit().and(begun);
        (record, admitted)
    }

    /// Runs the work of a request that is not recorded.
    async fn serve<T, F>(
        &self,
        mut context: Context,
        work: impl FnOnce(Call) -> F + Send + 'static,
    ) -> Result<T, ErrorData>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + 'static,
    {
        let (session, call) = self.session_and_call(&mut context).await.map_err(protocol_error)?;
        call.caller().count_call().map_err(protocol_error)?;
        let result = context.ct.run_until_cancelled(run_worded(&session, call, work)).await;
        result.unwrap_or_else(|| Err(cancelled())).map_err(protocol_error)
    }
}

/// Runs `work` in the session, and words the hint of its error for the caller.
async fn run_worded<T, F>(
    session: &Session,
    call: Call,
    work: impl FnOnce(Call) -> F + Send + 'static,
) -> Result<T>
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + 'static,
{
    let caller = call.caller().clone();
    session.run(call, work).await.map_err(|error| Audience::of(&caller).error(error))
}

/// What the caller gets, once it is recorded. `None` is a cancelled call.
async fn recorded<T>(record: &mut Record<'_>, result: Option<Result<T>>) -> Result<T> {
    let outcome = match &result {
        Some(Ok(_)) => Outcome::Ok,
        Some(Err(error)) => Outcome::Failed(error.kind),
        None => Outcome::Cancelled,
    };
    record.finish(outcome).await?;
    result.unwrap_or_else(|| Err(cancelled()))
}

/// Records a call that is answered with a protocol error, and never reaches a tool.
async fn refuse(mut record: Record<'_>, kind: Kind, error: ErrorData) -> ErrorData {
    let error = record.finish(Outcome::Failed(kind)).await.map_or_else(protocol_error, |()| error);
    record.answers_with_code(error.code.0);
    error
}

fn shows_view(context: &Context) -> bool {
    context.client_capabilities().is_some_and(|client| view::is_shown_by(&client))
}

fn cancelled() -> Error {
    Kind::Unavailable.because("The call was cancelled.")
}

fn protocol_error(error: Error) -> ErrorData {
    let data =
        Some(serde_json::json!({ "error": error.kind.as_str(), "hint": error.whole_hint() }));
    match error.kind {
        Kind::NotFound | Kind::Forbidden => ErrorData::resource_not_found(error.message, data),
        Kind::InvalidArgument => ErrorData::invalid_params(error.message, data),
        _ => ErrorData::internal_error(error.message, data),
    }
}

/// For a list that always fits on one page, so that no cursor can be ours.
fn refuse_cursor(request: Option<PaginatedRequestParams>) -> Result<(), ErrorData> {
    cursor(request).map_or(Ok(()), |_| Err(protocol_error(resources::unknown_cursor())))
}

/// Some clients ask for the first page with an empty one.
fn cursor(request: Option<PaginatedRequestParams>) -> Option<String> {
    request?.cursor.filter(|cursor| !cursor.is_empty())
}

/// Never ends. Progress must rise with each notification, so it counts seconds.
async fn report_progress(context: &Context, call: Option<(ProgressToken, Call)>) {
    let Some((token, call)) = call else { return std::future::pending().await };
    let started = std::time::Instant::now();
    loop {
        tokio::time::sleep(PROGRESS_EVERY).await;
        let message = match call.progress().await {
            Some((read, total)) if total >= read && total > 0 => {
                format!("{read} of about {total} rows read")
            }
            Some((read, _)) => format!("{read} rows read"),
            None => "Waiting for ClickHouse".into(),
        };
        let progress =
            ProgressNotificationParam::new(token.clone(), started.elapsed().as_secs() as f64);
        let progress = ProgressNotification::new(progress.with_message(message)).into();
        if let Some(ReplyStream(stream)) = context.extensions.get() {
            let _ = stream.send(ServerJsonRpcMessage::notification(progress).into());
        } else {
            let _ = context.peer.send_notification(progress).await;
        }
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::builder()
            .enable_completions()
            .enable_resources()
            .enable_tools()
            .build();
        if let Some(tools) = capabilities.tools.as_mut().filter(|_| self.service.lists_can_change())
        {
            tools.list_changed = Some(true);
        }
        let identity = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        InitializeResult::new(capabilities).with_server_info(identity)
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        // HTTP sessions share their peers, and each keeps what its id says was agreed.
        if self.is_stdio {
            context.peer.set_peer_info(request.clone());
        }
        let mut agreed = self.negotiate_initialize(&request)?;
        let info = self.info_for(&context, view::is_shown_by(&request.capabilities)).await;
        agreed.instructions = info.instructions;
        agreed.capabilities.extensions = info.capabilities.extensions;
        Ok(agreed)
    }

    async fn discover(&self, context: Context) -> Result<DiscoverResult, ErrorData> {
        let versions = self.supported_protocol_versions().into_owned();
        let info = self.info_for(&context, shows_view(&context)).await;
        Ok(DiscoverResult::from_server_info(versions, info))
    }

    /// An HTTP session hears of changes on its GET stream instead.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if self.is_stdio
            && !self.is_notifying.swap(true, Ordering::Relaxed)
            && let Ok(caller) = self.service.authenticator.process_caller().await
        {
            let service = self.service.clone();
            tokio::spawn(async move {
                let mut list = ListWatch::start(service, caller, true).await;
                while list.changed().await && context.peer.notify_tool_list_changed().await.is_ok()
                {
                }
            });
        }
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        let filter = SubscriptionFilter::builder().tools_list_changed().build();
        self.service.lists_can_change().then_some(filter)
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let notifying = async {
            let Some(caller) = self.caller(context.request_context()).await else { return };
            let mut list = ListWatch::start(self.service.clone(), caller, self.is_stdio).await;
            while list.changed().await {
                // It is refused if the client did not ask for it.
                let _ = context.sink().notify_tool_list_changed().await;
            }
        };
        tokio::select! {
            biased;
            () = Box::pin(notifying) => {}
            () = context.cancelled() => {}
            () = self.service.backend.closed() => {}
        }
        Ok(())
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        refuse_cursor(request)?;
        let Service { backend, toolbox, .. } = &*self.service;
        let mut tools = match self.caller(&context).await {
            Some(caller) => Box::pin(toolbox.list(&Call::new(backend.clone(), caller))).await,
            // Clients list once, and the key may be valid by the time of a call, or the call says why not.
            None => toolbox.built_in(),
        };
        if shows_view(&context) {
            toolbox.offer_view(&mut tools);
        }
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        mut context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default();
        let (mut record, begun) =
            Box::pin(self.begin(Subject::Tool(&request.name), &arguments, &mut context)).await;
        let found = match begun {
            Ok((session, mut call)) => {
                if shows_view(&context) {
                    call.viewer = Viewer::ModelAndView;
                }
                let Some(tool) = self.service.toolbox.find(&call, &request.name, &arguments).await
                else {
                    let message = format!(
                        "There is no tool `{}`; see tools/list.",
                        clip(&request.name, QUOTED_CHARS)
                    );
                    let error = ErrorData::invalid_params(message, None);
                    return Err(Box::pin(refuse(record, Kind::NotFound, error)).await);
                };
                Ok((session, call, tool))
            }
            Err(error) => Err(error),
        };
        let result = async {
            let (session, call, tool) = match found {
                Ok(found) => found,
                Err(error) => return recorded(&mut record, Some(Err(error))).await,
            };
            let watched = context.meta.get_progress_token().map(|token| (token, call.clone()));
            let result = tokio::select! {
                biased;
                output = tool.call(&session, call, arguments, &mut record) => Some(output),
                () = context.ct.cancelled() => None,
                () = report_progress(&context, watched) => Some(Err(Error::internal())),
            };
            recorded(&mut record, result).await
        };
        // Boxed, as rmcp moves a handler's future several times.
        Ok(match Box::pin(result).await {
            Ok(output) => {
                let image = output
                    .png
                    .map(|png| ContentBlock::image(BASE64_STANDARD.encode(png), "image/png"));
                let content = [ContentBlock::text(output.text)].into_iter().chain(image);
                CallToolResult::success(content.collect()).with_meta(output.view).into()
            }
            Err(error) => {
                let text = error.to_json(self.service.backend.limits.result_bytes);
                CallToolResult::error(vec![ContentBlock::text(text)]).into()
            }
        })
    }

    /// Some clients ask for prompts, or set a log level, whatever the capabilities say.
    async fn list_prompts(
        &self,
        request: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        refuse_cursor(request)?;
        Ok(ListPromptsResult::default())
    }

    /// We send no log messages, so every level is honoured.
    #[allow(deprecated, reason = "clients of earlier revisions still send it")]
    async fn set_level(&self, _: SetLevelRequestParams, _: Context) -> Result<(), ErrorData> {
        Ok(())
    }

    async fn list_resources(
        &self,
        request: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        let cursor = cursor(request);
        let view = (cursor.is_none() && shows_view(&context)).then(view::resource);
        self.serve(context, async |call| match resources::may_list(call.caller()) {
            true => resources::list(call, cursor, view).await,
            false => Ok(ListResourcesResult::with_all_items(view.into_iter().collect())),
        })
        .await
    }

    async fn list_resource_templates(
        &self,
        request: Option<PaginatedRequestParams>,
        mut context: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        refuse_cursor(request)?;
        let (_, call) = self.session_and_call(&mut context).await.map_err(protocol_error)?;
        Ok(ListResourceTemplatesResult::with_all_items(resources::templates(&call)))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        mut context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let subject = Subject::Resource(&request.uri);
        let uri = request.uri.clone();
        let (mut record, begun) = self.begin(subject, &JsonObject::new(), &mut context).await;
        let read = async {
            let (session, call) = begun?;
            call.caller().count_call()?;
            // It holds no data, and a host may fetch it apart from the session that named it.
            if uri == view::URI {
                return Ok(view::document());
            }
            if !resources::may_read(call.caller()) {
                return Err(Kind::Forbidden
                    .because("Your key may not read resources.")
                    .hint("Use your tools."));
            }
            run_worded(&session, call, |call| resources::read(call, uri)).await
        };
        let result = context.ct.run_until_cancelled(read).await;
        let text = recorded(&mut record, result).await.map_err(protocol_error);
        let text = text.inspect_err(|error| record.answers_with_code(error.code.0))?;
        let contents = match request.uri.as_str() {
            view::URI => view::contents(text),
            uri => ResourceContents::text(text, uri).with_mime_type(resources::MIME_TYPE),
        };
        Ok(ReadResourceResult::new(vec![contents]).into())
    }

    /// rmcp takes a call or a read whose `params` are malformed for an unknown method.
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        mut context: Context,
    ) -> Result<CustomResult, ErrorData> {
        let subject = Subject::Resource("");
        if request.method == CallToolRequestMethod::VALUE {
            let fault = "`name` must be a string, and `arguments` an object; see tools/list.";
            return Err(ErrorData::invalid_params(fault, None));
        } else if request.method != subject.method() {
            return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, request.method, None));
        }
        let error = ErrorData::invalid_params("`uri` must be a string; see resources/list.", None);
        let (record, _) = Box::pin(self.begin(subject, &JsonObject::new(), &mut context)).await;
        Err(Box::pin(refuse(record, Kind::InvalidArgument, error)).await)
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        context: Context,
    ) -> Result<CompleteResult, ErrorData> {
        if !matches!(&request.r#ref, Reference::Resource(template) if resources::is_template(&template.uri))
        {
            return Ok(CompleteResult::default());
        }
        let given = request.context.and_then(|context| context.arguments).unwrap_or_default();
        let mut names = self
            .serve(context, async |call| {
                let argument = request.argument;
                if !resources::may_complete(call.caller(), &argument.name) {
                    return Ok(Vec::new());
                }
                resources::complete(call, argument.name, argument.value, given).await
            })
            .await?;
        let total = names.len();
        names.truncate(CompletionInfo::MAX_VALUES);
        let completion = CompletionInfo::with_pagination(
            names,
            total.try_into().ok(),
            total > CompletionInfo::MAX_VALUES,
        );
        Ok(CompleteResult::new(completion.map_err(|fault| ErrorData::internal_error(fault, None))?))
    }
}
