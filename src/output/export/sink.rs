//! The sink that hands a reply to a thread, which writes the file.

use std::sync::{
    Arc, Mutex, OnceLock, PoisonError,
    atomic::{AtomicBool, Ordering},
};

use bytes::Bytes;
use tokio::{
    sync::mpsc,
    task::{JoinHandle, spawn_blocking},
};

use super::{
    conversion::{Conversion, FirstRows, Target, Written},
    fault::ExportFault,
    format::Format,
};
use crate::{
    blocking::off_thread,
    clickhouse::{
        Account, RowSet, ScopeSettings,
        decode::{
            decoder::Decoder,
            exact::Transcoder,
            sink::{Flow, Sink, Summary},
        },
    },
    error::{Error, Kind, Result},
    memory::{LONG_ROWS, Share},
    policy::ScopedQuery,
    sql::{Caps, quote},
};

/// With chunks of up to 400 KB. Once so many wait, the reply is not read, and ClickHouse waits.
const WAITING_CHUNKS: usize = 8;
/// An export with a longer row than this waits until no other has one.
const LONG_ROW_BYTES: usize = 2 << 20;
/// The most that is exported of a result which the scope must see whole. It is about tables, not
/// from them, and so is small.
const CHECKED_WHOLE: Caps = Caps { rows: usize::MAX / 2, bytes: 4 << 20 };

/// One export, as its call and its executor share it.
pub(crate) struct ExportOrder {
    target: Target,
    /// How much of the file's start is also wanted as a row set.
    preview: Caps,
    written: Mutex<Option<Written>>,
}

impl ExportOrder {
    pub(crate) fn new(target: Target, preview: Caps) -> Arc<Self> {
        Arc::new(Self { target, preview, written: Mutex::default() })
    }

    /// Returns how many rows the file has.
    pub(crate) fn fill(&self, written: Written) -> usize {
        self.written.lock().unwrap_or_else(PoisonError::into_inner).insert(written).rows
    }

    pub(crate) fn take(&self) -> Result<Written> {
        let written = self.written.lock().unwrap_or_else(PoisonError::into_inner).take();
        written.ok_or_else(Error::internal)
    }

    /// Exports a list of names that the policy gave without asking ClickHouse.
    pub(crate) async fn write_listing(&self, listing: &RowSet) -> Result<(RowSet, Written)> {
        let lines = ["name".into(), "String".into()].into_iter().chain(listing.lines()?);
        let tsv: String = lines.map(|line: String| format!("{}\n", quote::escape(&line))).collect();
        let target = self.target.clone();
        let preview = self.preview;
        let write = move || {
            let mut conversion = Conversion::new(target, None, preview)?;
            conversion.feed(tsv.as_bytes())?;
            conversion.finish(None, "UTC")
        };
        let (written, sample) = off_thread(write).await??;
        Ok((decode(&sample, preview)?, written))
    }
}

fn decode(sample: &FirstRows, caps: Caps) -> Result<RowSet> {
    let mut decoder = Decoder::new(caps, sample.has_totals);
    decoder.feed(&sample.tsv);
    decoder.finish(None)
}

/// The writer's thread holds this too, since it outlives an export that is cancelled.
#[derive(Default)]
struct LongRows {
    are_seen: AtomicBool,
    share: OnceLock<Share<'static>>,
}

struct Writer {
    chunks: mpsc::Sender<Bytes>,
    thread: JoinHandle<Result<Conversion, ExportFault>>,
}

pub(crate) struct FileSink<'a> {
    order: &'a ExportOrder,
    query: &'a Arc<ScopedQuery>,
    scope_settings: &'a ScopeSettings,
    /// Each attempt has its own, and so its own file. Dropping it ends the thread and the file.
    writer: Option<Writer>,
    /// For the next writer.
    transcoder: Option<Transcoder>,
    long_rows: Arc<LongRows>,
}

impl<'a> FileSink<'a> {
    pub(crate) fn new(
        order: &'a ExportOrder,
        query: &'a Arc<ScopedQuery>,
        scope_settings: &'a ScopeSettings,
    ) -> Self {
        let long_rows = Arc::default();
        Self { order, query, scope_settings, writer: None, transcoder: None, long_rows }
    }

    fn start_writer(&mut self) -> Writer {
        let (chunks, mut waiting) = mpsc::channel::<Bytes>(WAITING_CHUNKS);
        let target = self.order.target.clone();
        let query = self.query.clone();
        let sample = if query.checks_rows() { CHECKED_WHOLE } else { self.order.preview };
        let mut transcoder = self.transcoder.take();
        let long_rows = self.long_rows.clone();
        let thread = spawn_blocking(move || {
            let mut row_bytes = 0;
            let mut conversion = Conversion::new(target, Some(query), sample)?;
            while let Some(chunk) = waiting.blocking_recv() {
                let tsv = transcoder.as_mut().map(|transcoder| transcoder.feed(&chunk));
                let tsv = tsv.as_deref().unwrap_or(&chunk);
                row_bytes = if tsv.contains(&b'\n') { 0 } else { row_bytes + chunk.len() };
                long_rows.are_seen.fetch_or(row_bytes > LONG_ROW_BYTES, Ordering::Relaxed);
                if conversion.feed(tsv)? == Flow::Enough {
                    return Ok(conversion);
                }
            }
            if let Some(transcoder) = transcoder {
                conversion.feed(&transcoder.finish())?;
            }
            Ok(conversion)
        });
        Writer { chunks, thread }
    }

    /// Holds every row of the file to the scope, where that has a say in rows.
    fn check(&self, sample: &FirstRows, written: &Written) -> Result<()> {
        if !self.query.checks_rows() {
            return Ok(());
        }
        let all = self.query.redact(decode(sample, CHECKED_WHOLE)?)?;
        match all.len() == written.rows && !all.has_cut_cells {
            true => Ok(()),
            false => Err(Kind::LimitTooLarge
                .because("This answer is too long to be checked against your scope.")
                .hint("Ask about less at a time.")),
        }
    }
}

impl Sink for FileSink<'_> {
    /// An error in here is ours, so sending the query again would not help.
    type Output = Result<(RowSet, Written)>;

    const IS_BULK: bool = true;

    fn needs_instants(&self) -> bool {
        matches!(self.order.target.format, Format::Parquet)
    }

    fn transcode(&mut self, transcoder: Transcoder) {
        self.transcoder = Some(transcoder);
    }

    fn restart(&mut self) {
        self.writer = None;
        self.transcoder = None;
    }

    async fn feed(&mut self, chunk: Bytes) -> Flow {
        let LongRows { are_seen, share } = &*self.long_rows;
        if share.get().is_none() && are_seen.load(Ordering::Relaxed) {
            let _ = share.set(LONG_ROWS.take(usize::MAX).await);
        }
        let writer = self.writer.take().unwrap_or_else(|| self.start_writer());
        self.writer.insert(writer).chunks.send(chunk).await.map_or(Flow::Enough, |()| Flow::More)
    }

    async fn finish(&mut self, summary: Summary, account: &Account) -> Result<Self::Output> {
        let Writer { chunks, thread } = self.writer.take().unwrap_or_else(|| self.start_writer());
        drop(chunks);
        let Ok(conversion) = thread.await else { return Ok(Err(Error::internal())) };
        if let Some(error) = conversion.as_ref().ok().and_then(Conversion::exception) {
            return Err(error);
        }
        let query = self.query.validated();
        let zone = account.timezone_for(query, self.scope_settings).to_owned();
        let finished = spawn_blocking(move || conversion?.finish(summary.result_rows, &zone));
        let (written, sample) = match finished.await {
            Ok(Ok(finished)) => finished,
            Ok(Err(fault @ ExportFault::Malformed)) => return Err(fault.into()),
            Ok(Err(fault)) => return Ok(Err(fault.into())),
            Err(_) => return Ok(Err(Error::internal())),
        };
        let mut preview = decode(&sample, self.order.preview)?;
        preview.describe(query, self.scope_settings, summary, account);
        // Unless the query had ended by then, the figure is from when the reply began.
        preview.hides_rows_read |= summary.result_rows.is_none();
        Ok(self.check(&sample, &written).map(|()| (preview, written)))
    }
}
