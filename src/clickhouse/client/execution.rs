//! Running one query: failover, retries, and stopping a query that nobody awaits.

use std::{borrow::Cow, sync::Arc, time::Duration};

use futures_util::future::select;
use tokio::time::{Instant, sleep, timeout};

use super::{
    control::Target,
    failure::{Failure, code, unreadable},
    login::{LoginClient, Socket},
    replicas::Replica,
    request::HttpQuery,
};
use crate::{
    clickhouse::{
        account::{
            Account, path_databases,
            read_back::TRUSTED_FOR,
            scope_settings::{Required, ScopeSettings},
        },
        decode::{
            exact::{Transcoder, Watch},
            reply::{Form, HttpReply, Reading},
            sink::Sink,
            typed_rows::{Fetch, TypedRows},
        },
    },
    error::{Error, Kind, Result},
    sql::ValidatedQuery,
};

const RELEARN_AFTER: Duration = Duration::from_secs(300);
/// How long a query gets to end by itself, or after each KILL.
const GRACE: Duration = Duration::from_millis(50);
/// How long stopping a query is usually given.
pub(crate) const STOP_TIMEOUT: Duration = Duration::from_secs(2);
/// Twice ClickHouse's usual `receive_timeout`, which ends a query that waits for a frozen shard.
const LONGEST_STOP: Duration = Duration::from_secs(600);
/// Behind a balancer, each KILL may reach another server. With four, this many all miss 1 time in 100.
const MOST_KILLS: usize = 16;
/// The size of ClickHouse's own buffer for a reply.
const FULL_BUFFER: usize = 1 << 20;
/// Small, so that a query with no LIMIT is seen to pass the cap early.
const SMALL_BUFFER: usize = 2048;

/// What one query is run with.
pub(crate) struct Run<'a> {
    pub(crate) query: &'a ValidatedQuery,
    pub(crate) id: &'a str,
    pub(crate) caller: &'a str,
    pub(crate) scope_settings: &'a ScopeSettings,
    /// Has ClickHouse continue a trace.
    pub(crate) trace_headers: Option<&'a http::HeaderMap>,
    pub(crate) deadline: Instant,
    /// The time that its whole call was given.
    pub(crate) timeout: Duration,
    /// The most rows that it may read, if it is a query that nobody asked for.
    pub(crate) read_limit: Option<u64>,
    pub(crate) is_background: bool,
}

#[derive(Clone)]
enum Stage {
    Idle,
    Learning(Arc<Replica>),
    /// The query may be running there.
    Sent {
        replica: Arc<Replica>,
        account: Arc<Account>,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Delivery {
    Streamed,
    /// ClickHouse holds the reply back until the query ends, so an error is in the headers.
    Whole,
}

/// Where and how a query is sent this time.
struct Attempt {
    replica: Arc<Replica>,
    account: Arc<Account>,
    required: Required,
    socket: Socket,
    delivery: Delivery,
    /// `None` for TSV.
    transcoder: Option<Box<Transcoder>>,
}

/// Makes one attempt at a query, and reads the reply.
trait Exchange<'a, T>: AsyncFnMut(&mut Execution<'a>, &Attempt) -> Result<Reading<T>, Failure> {}

impl<'a, T, F> Exchange<'a, T> for F where
    F: AsyncFnMut(&mut Execution<'a>, &Attempt) -> Result<Reading<T>, Failure>
{
}

/// One query's time in ClickHouse. [`Self::read`] or [`Self::fetch`] may be dropped at any point;
/// [`Self::stop`] then ends whatever it left running.
pub(crate) struct Execution<'a> {
    client: &'a LoginClient,
    run: Run<'a>,
    stage: Stage,
    reply: Option<HttpReply>,
}

impl<'a> Execution<'a> {
    pub(crate) fn new(client: &'a LoginClient, run: Run<'a>) -> Self {
        Self { client, run, stage: Stage::Idle, reply: None }
    }

    /// Runs the query, and streams its reply into `sink`.
    pub(crate) async fn read<S: Sink>(&mut self, mut sink: S) -> Result<S::Output> {
        self.on_any_replica(async |this: &mut Self, attempt: &Attempt| {
            let result = this.read_once(attempt, &mut sink).await;
            if !matches!(result, Ok(Reading::Certain(_))) {
                sink.restart();
            }
            result
        })
        .await
    }

    /// Runs a look-up, whose rows the clickhouse crate reads.
    pub(crate) async fn fetch(&mut self, fetch: Fetch) -> Result<TypedRows> {
        self.on_any_replica(async |this: &mut Self, attempt: &Attempt| {
            this.fetch_once(attempt, fetch).await.map(Reading::Certain)
        })
        .await
    }

    /// Tries each replica in turn. A read can safely be repeated.
    async fn on_any_replica<T>(&mut self, mut exchange: impl Exchange<'a, T>) -> Result<T> {
        let replicas = &self.client.replicas;
        replicas.located().await?;
        loop {
            let mut last = Error::internal();
            for replica in replicas.by_preference() {
                match self.on_replica(&replica, &mut exchange).await {
                    Ok(output) => return Ok(output),
                    Err(Failure::Answered(error)) => return Err(error),
                    Err(failure) => last = failure.into_error(),
                }
                replicas.skip_while_down(&replica);
            }
            // A probe gives up sooner than a caller may, while a service wakes.
            if last.kind != Kind::Timeout {
                return Err(last);
            }
        }
    }

    /// Why there was no answer in time, which tells the caller whether the query is to blame.
    pub(crate) fn timed_out(&self, limit: Duration) -> Error {
        let seconds = limit.as_secs_f64();
        if !self.client.replicas.are_located() {
            Kind::Unavailable
                .because("The demo ClickHouse is still being downloaded or started.")
                .hint("Try again in a minute; the server's log shows the progress.")
        } else if matches!(self.stage, Stage::Learning(_)) {
            Kind::Timeout
                .because(format!("ClickHouse did not answer within {seconds} s."))
                .hint("Try again: an idle ClickHouse Cloud service can take a minute to wake.")
        } else {
            Kind::Timeout.because(format!("The query did not finish within {seconds} s."))
        }
    }

    /// Sends the query again for each of four reasons, at most once for each.
    async fn on_replica<T>(
        &mut self,
        replica: &Arc<Replica>,
        exchange: &mut impl Exchange<'a, T>,
    ) -> Result<T, Failure> {
        let account = self.learn(replica, RELEARN_AFTER).await?;
        if !account.path_databases.is_empty() {
            Box::pin(path_databases::check(self.client, replica, &account, self.run.query)).await?;
        }
        let mut attempt = Attempt {
            replica: replica.clone(),
            required: self.confirm(replica, &account, TRUSTED_FOR).await?,
            account,
            socket: Socket::Pooled,
            delivery: Delivery::Streamed,
            transcoder: None,
        };
        let mut has_relearned = false;
        loop {
            if attempt.account.has_progress_headers() {
                attempt.socket = Socket::ManyHeaders;
            }
            let result = exchange(self, &attempt).await;
            let has_begun = self.reply.as_ref().is_some_and(|reply| reply.has_begun);
            self.note_end(&result).await;
            match result {
                Ok(Reading::Certain(output)) => return Ok(output),
                Ok(Reading::Ambiguous) if attempt.delivery == Delivery::Streamed => {
                    attempt.delivery = Delivery::Whole
                }
                Ok(Reading::Ambiguous) => return Err(Failure::Answered(unreadable())),
                Ok(Reading::Inexact(transcoder)) => {
                    Box::pin(self.end_run(&attempt)).await.map_err(Failure::Answered)?;
                    attempt.transcoder = Some(transcoder);
                }
                // The account's profile may have changed since we learned it.
                Err(
                    Failure::Answered(Error {
                        code: Some(code::READONLY | code::SETTING_CONSTRAINT_VIOLATION),
                        ..
                    })
                    | Failure::Altered(_),
                ) if !has_relearned => {
                    attempt.account = self.learn(replica, Duration::ZERO).await?;
                    attempt.required =
                        self.confirm(replica, &attempt.account, Duration::ZERO).await?;
                    has_relearned = true;
                }
                Err(Failure::Broken(_)) if !has_begun && attempt.socket == Socket::Pooled => {
                    attempt.socket = Socket::New
                }
                Err(Failure::Answered(error)) => {
                    let account = &attempt.account;
                    // This is how a row policy meets a setting that was lost on the way.
                    if error.code == Some(code::UNKNOWN_SETTING) {
                        self.confirm(replica, account, Duration::ZERO).await?;
                    }
                    let Run { query, scope_settings, .. } = self.run;
                    let plain = scope_settings.over_budget(query, account, &error);
                    let error = plain
                        .unwrap_or_else(|| account.with_likely_settings(query.purpose(), error));
                    return Err(Failure::Answered(error));
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    async fn learn(
        &mut self,
        replica: &Arc<Replica>,
        max_age: Duration,
    ) -> Result<Arc<Account>, Failure> {
        self.stage = Stage::Learning(replica.clone());
        let account = self.client.account_on(replica, max_age, self.run.caller).await;
        self.stage = Stage::Idle;
        account
    }

    /// What the caller's scope needs in force, once that is known to take effect.
    async fn confirm(
        &mut self,
        replica: &Arc<Replica>,
        account: &Account,
        max_age: Duration,
    ) -> Result<Required, Failure> {
        let Run { query, scope_settings, .. } = self.run;
        scope_settings.check(query).map_err(Failure::Answered)?;
        let required = scope_settings.required(query, account).map_err(Failure::Answered)?;
        if required.settings.is_empty() {
            return Ok(required);
        }
        self.stage = Stage::Learning(replica.clone());
        let confirmed = Box::pin(self.client.confirm(replica, account, &required, max_age)).await;
        self.stage = Stage::Idle;
        confirmed.map(|()| required)
    }

    async fn read_once<S: Sink>(
        &mut self,
        attempt: &Attempt,
        sink: &mut S,
    ) -> Result<Reading<S::Output>, Failure> {
        let sent = Instant::now();
        let Attempt { account, transcoder, .. } = attempt;
        let Run { query, scope_settings, .. } = self.run;
        let format = transcoder.as_ref().map_or(query.format(), |it| it.format());
        let mut request = self.begin(attempt, format, S::IS_BULK)?;
        request.set("default_format", format);
        let reply = self.client.send(request, &attempt.replica, attempt.socket).await?;
        let reply = self.reply.insert(reply);
        check_id(account, self.run.id, reply.query_id.as_deref())?;
        if reply.format.as_deref().is_some_and(|written| written != format) {
            return Err(altered("default_format"));
        }
        let zone = sink.needs_instants().then(|| account.timezone_for(query, scope_settings));
        let form = match transcoder {
            Some(transcoder) => Form::Transcoded(Transcoder::clone(transcoder)),
            None => Form::Tsv {
                watch: Watch::new(zone),
                // The other formats have no totals, and this run must end before another begins.
                may_ask_again: (account.can_kill || query.is_bounded()) && !query.may_have_totals(),
            },
        };
        reply.read_into(sink, form, account, sent).await
    }

    async fn fetch_once(&mut self, attempt: &Attempt, fetch: Fetch) -> Result<TypedRows, Failure> {
        let Attempt { replica, account, socket, .. } = attempt;
        let sent = Instant::now();
        let query = self.begin(attempt, self.run.query.format(), false)?;
        let max_bytes = self.run.query.caps().bytes;
        let mut rows = self.client.fetch(query, replica, *socket, fetch, max_bytes).await?;
        rows.elapsed = sent.elapsed();
        rows.notes = account.notes(self.run.query, &[]);
        Ok(rows)
    }

    /// The request for `attempt`. From here on, the query is taken to be running.
    fn begin(
        &mut self,
        attempt: &Attempt,
        format: &str,
        is_bulk: bool,
    ) -> Result<HttpQuery<'a>, Failure> {
        let Attempt { replica, account, required, delivery, .. } = attempt;
        let Run { query, id, caller, scope_settings, trace_headers, deadline, timeout, .. } =
            self.run;
        account.check(query, timeout).map_err(Failure::Answered)?;
        let mut settings = account.settings(query, deadline - Instant::now(), caller, is_bulk);
        if let Some(rows) = self.run.read_limit {
            // A limit on rows is held against the hidden ones too, and so would tell their number.
            let counts_hidden_rows = scope_settings.is_tenant() || query.reads_hidden_rows();
            account.bound((!counts_hidden_rows).then_some(rows), &mut settings);
        }
        if self.run.is_background {
            account.give_way(&mut settings);
        }
        scope_settings.add(required, &mut settings);
        let sql = query.sql_for(format).map_err(Failure::Answered)?;
        let sql = match account.keeps_query_ids {
            true => sql,
            false => Cow::from(format!("{}{sql}", id_comment(id))),
        };
        let mut request = HttpQuery {
            sql,
            params: query.params(),
            settings,
            caller,
            trace_headers,
            multipart_keeps_settings: !account.has_old_http_interface(),
            longest_field: account.longest_field(),
        };
        request.set("query_id", id);
        request.set("buffer_size", &buffer_size(query, account, is_bulk).to_string());
        if *delivery == Delivery::Whole {
            request.set("wait_end_of_query", "1");
        }
        self.stage = Stage::Sent { replica: replica.clone(), account: account.clone() };
        Ok(request)
    }

    /// A failed attempt is stopped now, so that its id is free. One that gave enough is left for
    /// [`Self::stop`], so that the caller need not wait.
    async fn note_end<T>(&mut self, result: &Result<T, Failure>) {
        match result {
            Ok(_) if self.reply.as_ref().is_some_and(|reply| !reply.has_ended) => {}
            Err(Failure::Altered(_)) => _ = timeout(STOP_TIMEOUT, self.stop()).await,
            Err(Failure::Broken(_) | Failure::IdInUse(_)) => {
                self.reply = None;
                let _ = timeout(STOP_TIMEOUT, self.stop()).await;
            }
            _ => {
                self.stage = Stage::Idle;
                self.reply = None;
            }
        }
    }

    /// Ends the query before it is sent again under the same id. Unlike [`Self::stop`], this never
    /// gives up on a KILL, which could then arrive late and end the second run.
    async fn end_run(&mut self, Attempt { replica, account, .. }: &Attempt) -> Result<()> {
        while let Some(reply) = &mut self.reply
            && timeout(GRACE, reply.discard()).await.is_err()
        {
            if account.can_kill {
                let id = reply.query_id.clone().unwrap_or(self.run.id.into());
                let kill = self.client.kill(replica, account, Target::Id(&id));
                while_discarding(Some(reply), kill).await.map_err(Failure::into_error)?;
            }
        }
        self.stage = Stage::Idle;
        self.reply = None;
        Ok(())
    }

    /// Returns once ClickHouse has ended the query, or no longer answers at all. Until then the query
    /// keeps its place in the pool, so that stuck ones cannot pile up.
    pub(crate) async fn stop(&mut self) {
        let client = self.client;
        let id = self.run.id;
        let mut reply = self.reply.take();
        // It stays set until the end, so that a stop which is cut short can be made again.
        let stage = self.stage.clone();
        if let Stage::Learning(replica) | Stage::Sent { replica, .. } = &stage
            && Instant::now() >= self.run.deadline
        {
            client.replicas.skip_while_down(replica);
        }
        let Stage::Sent { replica, account } = stage else { return };
        let in_force = reply.as_ref().and_then(|reply| reply.query_id.clone());
        let comment = id_comment(id);
        let target = match &in_force {
            Some(id) => Target::Id(id),
            None if account.keeps_query_ids => Target::Id(id),
            None => Target::TextStartingWith(&comment),
        };
        let ends_within = async |span, reply: &mut Option<HttpReply>| {
            let Some(reply) = reply else { return false };
            timeout(span, reply.discard()).await.is_ok()
        };
        // A KILL can overtake its query, so it is repeated until the reply ends. Without the right
        // to KILL, dropping the reply closes the connection, which is the other way to cancel.
        let killing = async {
            let (started, mut kills, mut was_found) = (Instant::now(), 0, false);
            // A query that outlives many KILLs gets the next ones ever more seldom.
            let pause = || (started.elapsed() / 4).clamp(GRACE, STOP_TIMEOUT);
            while !ends_within(pause(), &mut reply).await && account.can_kill {
                let kill = client.kill(&replica, &account, target);
                let Ok(is_found) = while_discarding(reply.as_mut(), kill).await else { break };
                kills += 1;
                was_found |= is_found;
                // With no reply to watch, the query has ended once a KILL no longer finds it.
                if reply.is_some() {
                    continue;
                } else if is_found {
                    sleep(pause()).await;
                } else if was_found || account.cancels_on_close || kills == MOST_KILLS {
                    break;
                }
            }
        };
        let is_down = async {
            sleep(STOP_TIMEOUT).await;
            while client.is_up(&replica).await {
                sleep(STOP_TIMEOUT).await;
            }
        };
        // Boxed, so that the future of every query is no larger for it.
        let _ = timeout(LONGEST_STOP, select(Box::pin(killing), Box::pin(is_down))).await;
        self.stage = Stage::Idle;
    }
}

/// ClickHouse holds a KILL back while its query waits on a full socket, so the reply is read meanwhile.
async fn while_discarding<T>(reply: Option<&mut HttpReply>, kill: impl Future<Output = T>) -> T {
    let discard = async {
        if let Some(reply) = reply {
            reply.discard().await;
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        answer = kill => answer,
        never = discard => never,
    }
}

/// Starts the SQL where a proxy replaces ids, so that the query can still be found.
fn id_comment(id: &str) -> String {
    format!("/* {id} */ ")
}

/// A proxy that has begun to change the id may be dropping the role or the settings too.
fn check_id(account: &Account, sent: &str, in_force: Option<&str>) -> Result<(), Failure> {
    match in_force {
        Some(id) if account.keeps_query_ids && id != sent => Err(altered("query_id")),
        _ => Ok(()),
    }
}

fn altered(parameter: &str) -> Failure {
    Failure::Altered(
        Kind::Unavailable
            .because(format!("A proxy in front of ClickHouse changed or dropped `{parameter}`."))
            .hint("Have it pass that URL parameter on."),
    )
}

/// ClickHouse reports rows read when its buffer first fills, so that figure is final only for a
/// reply that fits.
fn buffer_size(query: &ValidatedQuery, account: &Account, is_bulk: bool) -> usize {
    match (is_bulk || query.is_bounded(), account.has_old_http_interface()) {
        (false, _) => SMALL_BUFFER,
        (true, false) if is_bulk => FULL_BUFFER,
        (true, false) => query.caps().bytes.min(FULL_BUFFER),
        // It sends each block at once, unless it is asked for more than its own buffer.
        (true, true) => FULL_BUFFER + 1,
    }
}
