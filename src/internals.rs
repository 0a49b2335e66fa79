//! What this package's own tests and benchmarks need from inside it. Not a stable interface.

use crate::{
    actors::{
        Session,
        cache::{Cache, CacheKey, Lookup, QueryKey},
    },
    auth::Caller,
    call::{Advice, Backend, Call},
    clickhouse::{
        RowSet,
        decode::{decoder::Decoder, sink::Flow},
    },
    config::{Config, Variables},
    sql::{self, Caps, Request, params::Params},
};

/// Each token's start, end and kind.
pub fn tokens(sql: &str) -> Vec<(usize, usize, String)> {
    sql::token_spans(sql)
}

/// What is printed from the tree of `sql`, if the grammar has all of it.
pub fn print(sql: &str) -> Option<String> {
    sql::tree::parse(sql).print()
}

/// Whether the parser gave up on `sql` for its depth, or for the work that it would take.
pub fn is_too_complex(sql: &str) -> bool {
    sql::tree::parse(sql).unknown == Some(sql::tree::Unknown::TooComplex)
}

/// Whether `sql` passes the read-only rules.
pub fn validate(sql: &str) -> bool {
    sql::validate(sql, &Params::new(), Caps::INTERNAL).is_ok()
}

/// Whether `sql` passes the read-only rules with these parameters.
pub fn validate_with(sql: &str, params: &Params) -> bool {
    sql::validate(sql, params, Caps::INTERNAL).is_ok()
}

/// Whether `name` is known as that of a built-in function, with any combinators.
pub fn is_function(name: &str) -> bool {
    sql::vocabulary::is_function(name)
}

fn rows(reply: &[u8], caps: Caps) -> crate::error::Result<RowSet> {
    let mut decoder = Decoder::new(caps, true);
    let _ = reply.chunks(16 * 1024).find(|chunk| decoder.feed(chunk) == Flow::Enough);
    decoder.finish(None)
}

/// A TSV reply as a tool result of at most `max_bytes`.
pub fn decode(reply: &[u8], max_bytes: usize) -> Option<String> {
    let rows = rows(reply, Caps { rows: usize::MAX / 2, bytes: max_bytes }).ok()?;
    Some(rows.fitted(&Default::default(), Default::default(), max_bytes).to_json())
}

/// The actors, with no ClickHouse behind them.
pub struct Actors {
    session: Session,
    cache: Cache,
    call: Call,
    backend: std::sync::Arc<Backend>,
}

impl Actors {
    /// Must be called inside an actix system.
    pub fn start() -> Option<Self> {
        let config = Config::read(Variables::default(), None).ok()?;
        let caller = Caller::unrestricted("bench");
        let backend = Backend::start(&config).ok()?;
        Some(Self {
            session: Session::start(),
            cache: Cache::start(backend.limits, backend.metrics.clone()),
            call: Call::new(backend.clone(), caller),
            backend,
        })
    }

    /// Answers `sql` by way of the cache, with `reply` on a miss. Returns whether it was a hit.
    pub async fn cached(&self, sql: &str, is_fresh: bool, reply: &'static [u8]) -> Option<bool> {
        let request = Request::plain(sql.into()).ok()?.key();
        let caps = self.call.caps();
        let query = QueryKey { caller: 0, connection: 0, request, caps };
        let key = CacheKey { query, advice: Advice::None, declared: None };
        if !is_fresh && self.cache.get(&key).is_some() {
            return Some(true);
        }
        match self.cache.join_or_reserve(key, !is_fresh, self.call.deadline()).await.ok()? {
            Lookup::Shared(_) => Some(true),
            Lookup::Reserved(slot) => {
                slot.fill(async move { rows(reply, caps) }).await.ok().map(|_| false)
            }
        }
    }

    /// To the session actor, on to the validator, and back.
    pub async fn round_trip(&self, sql: &'static str) -> bool {
        let call = Call::new(self.backend.clone(), self.call.caller().clone());
        let work = async |call: Call| {
            call.prepare(Request::plain(sql.into())?, call.caps()).await.map(drop)
        };
        self.session.run(call, work).await.is_ok()
    }
}
