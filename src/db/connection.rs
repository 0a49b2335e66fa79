//! Running queries under one login: failover, retries, and stopping a query that nobody awaits.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use arc_swap::ArcSwapOption;
use base64::{Engine, prelude::BASE64_STANDARD};
use clickhouse::{Client, query::BytesCursor};
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

use super::{
    Account, RowSet,
    catalogue::Catalogue,
    code,
    connector::client_builder,
    decoder::{Decoder, Flow},
    failure::Failure,
    replicas::{Replica, Replicas},
};
use crate::{
    config::{ClickHouseConfig, Login},
    error::{Error, Kind, Result},
    sql::{Caps, ValidatedQuery, params::Params, quote, validate},
    text::url_part,
};

const RELEARN_AFTER: Duration = Duration::from_secs(300);
/// How long a query gets to end by itself, or after each KILL.
const GRACE: Duration = Duration::from_millis(50);
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Connection {
    pub(crate) catalogue: Catalogue,
    replicas: Arc<Replicas>,
    pooled: Client,
    /// Opens a new connection each time: after a restart, every pooled one may be stale.
    unpooled: Client,
    database: String,
    account: ArcSwapOption<Account>,
    learning: Mutex<()>,
}

impl Connection {
    pub(super) fn new(config: &ClickHouseConfig, login: &Login, replicas: Arc<Replicas>) -> Self {
        let client = |max_idle| {
            let http = client_builder(max_idle).build(replicas.connector.clone());
            let client = Client::with_http_client(http)
                .with_product_info(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
                .with_database(&config.database)
                .with_roles(&login.role);
            if config.tls.logs_in && login.user == config.login.user {
                return client
                    .with_user(&login.user)
                    .with_header("X-ClickHouse-SSL-Certificate-Auth", "on");
            }
            // Unlike ClickHouse's own headers, this carries any password and is understood by proxies.
            let credentials = BASE64_STANDARD.encode(format!("{}:{}", login.user, login.password));
            client.with_header("Authorization", format!("Basic {credentials}"))
        };
        Self {
            catalogue: Catalogue::default(),
            pooled: client(usize::MAX),
            unpooled: client(0),
            database: config.database.clone(),
            account: ArcSwapOption::empty(),
            learning: Mutex::default(),
            replicas,
        }
    }

    /// `None` until a query has run.
    pub(crate) fn account(&self) -> Option<Arc<Account>> {
        self.account.load_full()
    }

    async fn kill(&self, replica: &Replica, query_id: &str) -> Result<(), Failure> {
        let sql = format!("KILL QUERY WHERE query_id = {} ASYNC", quote::literal(query_id));
        let killing =
            self.unpooled.clone().with_url(replica.url.as_str()).query_raw(&sql).execute();
        killing.await.map_err(|error| Failure::of(error, replica.url.scheme() == "https"))
    }
}

/// What one query is run with.
pub(crate) struct Run<'a> {
    pub(crate) query: &'a ValidatedQuery,
    pub(crate) id: &'a str,
    pub(crate) caller: &'a str,
    pub(crate) deadline: Instant,
}

/// One query's time in ClickHouse. [`Self::read`] may be dropped at any point; [`Self::stop`]
/// then ends whatever it left running.
pub(crate) struct Execution<'a> {
    connection: &'a Connection,
    run: Run<'a>,
    /// Where the query may still be running.
    replica: Option<Arc<Replica>>,
    reply: Option<BytesCursor>,
    is_learning: bool,
}

impl<'a> Execution<'a> {
    pub(crate) fn new(connection: &'a Connection, run: Run<'a>) -> Self {
        Self { connection, run, replica: None, reply: None, is_learning: false }
    }

    pub(crate) async fn read(&mut self) -> Result<RowSet> {
        let known =
            self.connection.account().filter(|account| account.learned.elapsed() < RELEARN_AFTER);
        let account = match known {
            Some(account) => account,
            None => self.learn().await?,
        };
        match self.read_as(&account).await {
            // The account's profile may have changed since we learned it.
            Err(error)
                if matches!(
                    error.code,
                    Some(code::READONLY | code::SETTING_CONSTRAINT_VIOLATION)
                ) =>
            {
                let account = self.learn().await?;
                self.read_as(&account).await
            }
            result => result,
        }
    }

    /// Why there was no answer in time, which tells the caller whether the query is to blame.
    pub(crate) fn timed_out(&self, limit: Duration) -> Error {
        let seconds = limit.as_secs_f64();
        if !self.connection.replicas.are_located() {
            Kind::Unavailable
                .because("The demo ClickHouse is still being downloaded or started.")
                .hint("Try again in a minute; the server's log shows the progress.")
        } else if self.is_learning {
            Kind::Timeout
                .because(format!("ClickHouse did not answer within {seconds} s."))
                .hint("Try again: an idle ClickHouse Cloud service can take a minute to wake.")
        } else {
            Kind::Timeout.because(format!("The query did not finish within {seconds} s."))
        }
    }

    async fn learn(&mut self) -> Result<Arc<Account>> {
        let (connection, asked) = (self.connection, std::time::Instant::now());
        self.is_learning = true;
        let _alone = connection.learning.lock().await;
        let account = match connection.account().filter(|account| account.learned > asked) {
            Some(account) => account,
            None => Arc::new(self.probe().await?),
        };
        connection
            .replicas
            .connector
            .errors_are_marked
            .store(account.marks_errors(), Ordering::Relaxed);
        if connection.account.swap(Some(account.clone())).is_none() && !account.can_cancel() {
            tracing::warn!(
                event = "cannot_cancel",
                caller = self.run.caller,
                message = Account::CANNOT_CANCEL
            );
        }
        self.is_learning = false;
        Ok(account)
    }

    async fn probe(&mut self) -> Result<Account> {
        let probe = validate(&Account::probe(), &Params::new(), Caps::INTERNAL)?;
        let (reply, replica) = self.fetch(&probe, &[]).await.map_err(|error| match error.code {
            Some(code::UNKNOWN_DATABASE) => Kind::Unavailable
                .because(format!("The database `{}` does not exist.", self.connection.database))
                .hint("Set CLICKHOUSE_DATABASE to one that does."),
            _ if error.kind == Kind::Unavailable => error,
            _ => Error { kind: Kind::Unavailable, code: None, ..error },
        })?;
        let can_kill = match self.connection.kill(&replica, self.run.id).await {
            Ok(()) => true,
            Err(Failure::Answered(_)) => false,
            Err(failure) => return Err(failure.into_error()),
        };
        Account::from_probe(&reply, can_kill)
    }

    async fn read_as(&mut self, account: &Account) -> Result<RowSet> {
        let Run { query, caller, deadline, .. } = self.run;
        let settings = account.settings(query, deadline - Instant::now(), caller)?;
        let (mut rows, _) = self.fetch(query, &settings).await?;
        rows.timezone = rows
            .has_zoneless_times
            .then(|| query.timezone().unwrap_or(&account.timezone).to_owned());
        rows.notes.extend(account.caveat.clone());
        Ok(rows)
    }

    /// Tries each replica in turn. A read can safely be repeated.
    async fn fetch(
        &mut self,
        query: &ValidatedQuery,
        settings: &[(String, String)],
    ) -> Result<(RowSet, Arc<Replica>)> {
        let connection = self.connection;
        let mut last = Error::internal();
        for replica in connection.replicas.by_preference().await? {
            for client in [&connection.pooled, &connection.unpooled] {
                let failure = match self.attempt(client, &replica, query, settings).await {
                    Ok(rows) => return Ok((rows, replica)),
                    Err(failure) => failure,
                };
                let had_begun = self.reply.take().is_some_and(|reply| reply.received_bytes() > 0);
                let may_be_stale = matches!(failure, Failure::Broken(_)) && !had_begun;
                match failure {
                    Failure::Answered(error)
                        if error.code != Some(code::QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING) =>
                    {
                        self.replica = None;
                        return Err(error);
                    }
                    Failure::Unreachable(_) => self.replica = None,
                    _ => self.stop().await,
                }
                last = failure.into_error();
                if !may_be_stale {
                    break;
                }
            }
            connection.replicas.suspect(&replica);
        }
        Err(last)
    }

    async fn attempt(
        &mut self,
        client: &Client,
        replica: &Arc<Replica>,
        query: &ValidatedQuery,
        settings: &[(String, String)],
    ) -> Result<RowSet, Failure> {
        let failed = |error| Failure::of(error, replica.url.scheme() == "https");
        let started = Instant::now();
        // ClickHouse reports rows read when its buffer first fills, so that figure is final only
        // for a reply that fits. Without a LIMIT, though, the cap should be noticed early.
        let buffer = if query.is_bounded() { query.caps().bytes.min(1 << 20) } else { 2048 };
        let caller = url_part(self.run.caller);
        let request = client.clone().with_url(replica.url.as_str()).query_raw(query.sql());
        let request =
            request.with_product_info("mcp-caller", caller).with_setting("query_id", self.run.id);
        let mut request = request.with_setting("buffer_size", buffer.to_string());
        for (name, value) in settings {
            request = request.with_setting(name, value);
        }
        for (name, value) in query.params() {
            request = request.with_setting(format!("param_{name}"), value);
        }
        self.replica = Some(replica.clone());
        let reply = self.reply.insert(request.fetch_bytes(query.format()).map_err(failed)?);
        let mut decoder = Decoder::new(query.caps(), query.may_have_totals());
        let mut ended = true;
        while let Some(chunk) = reply.next().await.map_err(failed)? {
            if decoder.feed(&chunk) == Flow::Enough {
                ended = false;
                break;
            }
        }
        let figure = |name| reply.summary()?.get(name)?.parse::<u64>().ok();
        let mut rows = decoder.finish(figure("result_rows")).map_err(|error| match error.code {
            Some(_) => Failure::Answered(error),
            None => Failure::Broken(error),
        })?;
        rows.rows_read = figure("read_rows").unwrap_or_default();
        rows.bytes_read = figure("read_bytes").unwrap_or_default();
        rows.elapsed = started.elapsed();
        if ended {
            (self.replica, self.reply) = (None, None);
        }
        Ok(rows)
    }

    /// Returns once ClickHouse has ended the query, or after two seconds.
    pub(crate) async fn stop(&mut self) {
        let (connection, id, mut reply) = (self.connection, self.run.id, self.reply.take());
        let Some(replica) = self.replica.take() else {
            return;
        };
        if Instant::now() >= self.run.deadline {
            connection.replicas.suspect(&replica);
        }
        let can_kill = connection.account().is_some_and(|account| account.can_kill);
        let ends_soon = async |reply: &mut Option<BytesCursor>| {
            let Some(reply) = reply else { return false };
            timeout(GRACE, async { while let Ok(Some(_)) = reply.next().await {} }).await.is_ok()
        };
        // A KILL can overtake its query, so it is repeated until the reply ends. Without the right
        // to KILL, dropping the reply closes the connection, which is the other way to cancel.
        let killing = async {
            while !ends_soon(&mut reply).await && can_kill {
                if connection.kill(&replica, id).await.is_err() || reply.is_none() {
                    break;
                }
            }
        };
        let _ = timeout(STOP_TIMEOUT, killing).await;
    }
}
