//! One flat JSON object a line on stderr.

use std::{
    fmt::Debug,
    io::{self, BufWriter, Stderr, Write},
    time::Duration,
};

use chrono::{SecondsFormat, Utc};
use serde::Serialize;
use tracing::{
    Event, Level, Metadata, Subscriber,
    field::{Field, Visit},
    level_filters::LevelFilter,
    span,
};
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};

/// Lines past this backlog are dropped, so that a stderr nobody reads cannot stall calls.
const BACKLOG: usize = 16_384;

/// The most characters of SQL in a line.
pub(crate) const LOGGED_SQL: usize = 500;

/// Dropping the guard writes out what is still waiting.
pub(crate) fn start(level: Level) -> WorkerGuard {
    let builder = NonBlockingBuilder::default().buffered_lines_limit(BACKLOG);
    let (writer, guard) = builder.finish(Batched(BufWriter::with_capacity(1 << 16, io::stderr())));
    // This fails only if a program that embeds us has a subscriber of its own.
    let _ = tracing::subscriber::set_global_default(JsonLines { level, writer });
    std::panic::set_hook(Box::new(|panic| tracing::error!(event = "panic", error = %panic)));
    guard
}

/// Milliseconds to the microsecond, for `durationMs`.
pub(crate) fn millis(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}

/// Rests after each write, so that under load the logging thread is not woken for every line.
struct Batched(BufWriter<Stderr>);

impl Write for Batched {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().map(|()| std::thread::sleep(Duration::from_millis(10)))
    }
}

struct JsonLines {
    level: Level,
    writer: NonBlocking,
}

impl Subscriber for JsonLines {
    /// Only our own events: libraries log whole requests, which hold keys and data.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event()
            && *metadata.level() <= self.level
            && metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level.into())
    }

    fn event(&self, event: &Event) {
        let mut line = Line(Vec::with_capacity(320));
        line.field("timestamp", &Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true));
        line.field("level", &event.metadata().level().as_str().to_ascii_lowercase());
        event.record(&mut line);
        line.0.extend(b"}\n");
        let _ = self.writer.clone().write_all(&line.0);
    }

    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

struct Line(Vec<u8>);

impl Line {
    fn field(&mut self, name: &str, value: &(impl Serialize + ?Sized)) {
        self.0.push(if self.0.is_empty() { b'{' } else { b',' });
        self.0.push(b'"');
        self.0.extend(name.as_bytes());
        self.0.extend(b"\":");
        let _ = serde_json::to_writer(&mut self.0, value);
    }
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.field(field.name(), value);
    }
    fn record_bool(&mut self, field: &Field, value: bool) {
        self.field(field.name(), &value);
    }
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.field(field.name(), &value);
    }
    fn record_f64(&mut self, field: &Field, value: f64) {
        self.field(field.name(), &value);
    }
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.field(field.name(), &format!("{value:?}"));
    }
}
