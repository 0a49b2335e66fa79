//! OpenTelemetry traces: a span for each call, and one under it for each of its queries.
//!
//! Spans are made here by name rather than taken from the log's subscriber, so that only the
//! attributes chosen for them leave the process.

mod exporter;

use std::{collections::HashMap, time::Duration};

use http::{HeaderMap, HeaderName, HeaderValue};
pub(crate) use opentelemetry::KeyValue;
use opentelemetry::{
    Context,
    propagation::TextMapPropagator,
    trace::{SpanKind, Status, TraceContextExt, Tracer as _, TracerProvider},
};
use opentelemetry_sdk::{
    Resource,
    propagation::TraceContextPropagator,
    trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracer, SdkTracerProvider},
};

use self::exporter::Exporter;
pub(crate) use self::exporter::Post;
use crate::config::TraceConfig;

/// Spans past this backlog are dropped. Each has at most a few kilobytes.
const BACKLOG: usize = 4096;
const BATCH: usize = 512;
/// How long shutdown waits for the collector to take the last spans.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);
/// What W3C Trace Context asks to have passed on.
const LONGEST_TRACESTATE: usize = 512;
/// Of the version, the trace's id, the parent's id and the flags.
const TRACEPARENT_DIGITS: [usize; 4] = [2, 32, 16, 2];

/// The client's span.
pub(crate) struct Parent(Context);

impl Parent {
    /// `None` if `traceparent` is malformed.
    pub(crate) fn parse(traceparent: &str, tracestate: Option<&str>) -> Option<Self> {
        // The propagator would pad a short id.
        let mut fields = traceparent.trim().split('-');
        let is_hex = |field: &str| field.bytes().all(|byte| byte.is_ascii_hexdigit());
        let has_next = |digits| fields.next().is_some_and(|it| it.len() == digits && is_hex(it));
        TRACEPARENT_DIGITS.into_iter().all(has_next).then_some(())?;
        let tracestate = tracestate.filter(|state| state.len() <= LONGEST_TRACESTATE);
        let fields = [("traceparent", Some(traceparent)), ("tracestate", tracestate)];
        let fields: HashMap<String, String> =
            fields.into_iter().filter_map(|(name, it)| Some((name.into(), it?.into()))).collect();
        let context = TraceContextPropagator::new().extract_with_context(&Context::new(), &fields);
        context.has_active_span().then_some(Self(context))
    }
}

pub(crate) struct Tracer {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

impl Tracer {
    pub(crate) fn start(config: &TraceConfig, post: Post) -> Result<Self, String> {
        let attributes = config.resource.iter().cloned();
        let attributes = attributes.map(|(name, value)| KeyValue::new(name, value));
        let resource = Resource::builder_empty().with_attributes(attributes).build();
        let batches = BatchConfigBuilder::default()
            .with_max_queue_size(BACKLOG)
            .with_max_export_batch_size(BATCH)
            .with_scheduled_delay(config.delay);
        let processor = BatchSpanProcessor::builder(Exporter::new(config, post)?);
        let provider = SdkTracerProvider::builder()
            .with_span_processor(processor.with_batch_config(batches.build()).build())
            .with_resource(resource)
            .with_sampler(config.sampler.clone())
            .build();
        Ok(Self { tracer: provider.tracer(env!("CARGO_PKG_NAME")), provider })
    }

    /// `None` if the call is not sampled.
    pub(crate) fn call(&self, parent: Option<Parent>, name: &'static str) -> Option<Span> {
        let parent = parent.map_or_else(Context::new, |parent| parent.0);
        Span::start(&self.tracer, &parent, name, SpanKind::Server)
    }

    pub(crate) fn close(&self) {
        let _ = self.provider.shutdown_with_timeout(FLUSH_TIMEOUT);
    }
}

/// A sampled span. Its clones are the same span.
#[derive(Clone)]
pub(crate) struct Span {
    tracer: SdkTracer,
    context: Context,
}

impl Span {
    fn start(
        tracer: &SdkTracer,
        parent: &Context,
        name: &'static str,
        kind: SpanKind,
    ) -> Option<Self> {
        let span = tracer.span_builder(name).with_kind(kind).start_with_context(tracer, parent);
        let context = parent.with_span(span);
        let is_sampled = context.span().span_context().is_sampled();
        is_sampled.then(|| Self { tracer: tracer.clone(), context })
    }

    pub(crate) fn client(&self, name: &'static str) -> Option<Self> {
        Self::start(&self.tracer, &self.context, name, SpanKind::Client)
    }

    pub(crate) fn rename(&self, name: String) {
        self.context.span().update_name(name);
    }

    pub(crate) fn set(&self, attributes: impl IntoIterator<Item = KeyValue>) {
        self.context.span().set_attributes(attributes);
    }

    pub(crate) fn trace_id(&self) -> String {
        self.context.span().span_context().trace_id().to_string()
    }

    /// What makes another service's spans children of this one.
    pub(crate) fn headers(&self) -> HeaderMap {
        let mut fields = HashMap::<String, String>::new();
        TraceContextPropagator::new().inject_context(&self.context, &mut fields);
        let fields = fields.into_iter().filter(|(_, value)| !value.is_empty());
        fields
            .filter_map(|(name, value)| {
                HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok())
            })
            .collect()
    }

    /// An error's message is left out, as ClickHouse's quote SQL and data.
    pub(crate) fn end(&self, error_type: Option<&str>) {
        let span = self.context.span();
        if let Some(error_type) = error_type {
            span.set_attribute(KeyValue::new("error.type", error_type.to_owned()));
            span.set_status(Status::error(""));
        }
        span.end();
    }
}
