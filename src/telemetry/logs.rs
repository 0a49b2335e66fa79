//! The log: one flat JSON object a line on stderr.

use std::{
    io::{self, BufWriter, Stderr, Write},
    time::Duration,
};

use tracing::{Level, Subscriber};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{Layer, filter::filter_fn, layer::SubscriberExt, registry::LookupSpan};

use super::json_lines::JsonLines;

/// Lines past this backlog are dropped, so that a stderr nobody reads cannot stall calls.
const BACKLOG: usize = 16_384;

/// What a pipe holds on Linux.
const BATCH_BYTES: usize = 64 << 10;
const PAUSE_BETWEEN_BATCHES: Duration = Duration::from_millis(10);

/// The most characters of SQL in a line.
pub(crate) const LOGGED_SQL: usize = 500;

/// Dropping the guard writes out what is still waiting.
pub(crate) fn start(level: Level) -> WorkerGuard {
    let builder = NonBlockingBuilder::default().buffered_lines_limit(BACKLOG);
    let (writer, guard) =
        builder.finish(Batched(BufWriter::with_capacity(BATCH_BYTES, io::stderr())));
    let subscriber = tracing_subscriber::registry().with(log_layer(level, writer));
    // This fails only if a program that embeds us has a subscriber of its own.
    let _ = tracing::subscriber::set_global_default(subscriber);
    std::panic::set_hook(Box::new(|panic| tracing::error!(event = "panic", error = %panic)));
    guard
}

/// Only our own events and spans: libraries log whole requests, which hold keys and data.
fn log_layer<S>(level: Level, writer: impl Write + Clone + 'static) -> impl Layer<S>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    // A warning needs its call's id even when `info` lines are off.
    let span_level = level.max(Level::INFO);
    let is_wanted = filter_fn(move |metadata| {
        *metadata.level() <= if metadata.is_span() { span_level } else { level }
            && metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    });
    JsonLines(writer).with_filter(is_wanted.with_max_level_hint(span_level))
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
        self.0.flush().map(|()| std::thread::sleep(PAUSE_BETWEEN_BATCHES))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn a_line_has_the_fields_of_our_spans_once_and_nothing_of_a_library() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let layer = log_layer(Level::WARN, Arc::new(file.reopen().unwrap()));
        tracing::subscriber::with_default(tracing_subscriber::registry().with(layer), || {
            let call = tracing::info_span!("call", callId = %"c1", tool = "outer", late = 0_u64);
            call.record("late", 1_u64).in_scope(|| {
                let _library = tracing::error_span!(target: "rmcp", "request", key = "k").entered();
                tracing::error!(target: "rmcp", key = "k");
                tracing::info!(event = "too_low");
                tracing::warn!(event = "inside", tool = "a\"\n");
            });
            tracing::error!(event = "outside", durationMs = 1.5, cacheHit = true);
        });
        let log = std::fs::read_to_string(file.path()).unwrap();
        let lines = log.lines().map(|line| line.split_once(r#"Z","#).unwrap());
        let (starts, rests): (Vec<_>, Vec<_>) = lines.unzip();
        assert!(starts.iter().all(|start| start.starts_with(r#"{"timestamp":"2"#)));
        assert_eq!(
            rests,
            [
                r#""level":"warn","event":"inside","tool":"a\"\n","late":1,"callId":"c1"}"#,
                r#""level":"error","event":"outside","durationMs":1.5,"cacheHit":true}"#
            ]
        );
    }
}
