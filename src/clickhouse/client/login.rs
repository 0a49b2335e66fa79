//! One login's link to the replicas: its HTTP clients, and what its account may do on each.

use std::{
    sync::Arc,
    thread::{self, ThreadId},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use dashmap::DashMap;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header::AUTHORIZATION};
use http_body_util::Full;
use hyper_util::client::legacy::{Builder, Client};
use tokio::time::timeout;

use super::{
    connector::{Connector, client_builder},
    control::{Control, Target},
    failure::{Failure, NOT_CLICKHOUSE, code},
    replicas::{PING_TIMEOUT, Replica, Replicas},
    request::HttpQuery,
};
use crate::{
    clickhouse::{
        account::{Account, read_back::ReadBack, scope_settings::Required},
        decode::{
            reply::HttpReply,
            typed_rows::{Fetch, TypedRows},
        },
    },
    config::{ClickHouseConfig, Login},
    error::{Cause, Error, Kind, Result},
    store::Refreshed,
};

/// Every query waits for the one probe, so one that was lost on the way must not last.
const PROBE_TIMEOUT: Duration = Duration::from_secs(20);
/// How long an account that must not be used is taken to stay so.
const REFUSAL_TTL: Duration = Duration::from_secs(1);
/// Health checks must not become a stream of failed logins.
const HEALTH_LOGIN_EVERY: Duration = Duration::from_secs(60);
/// With a progress header every 100 ms, as is usual, this is enough for a query of 50 minutes.
const MOST_HEADERS: usize = 30_000;
/// A progress header has about 200 bytes.
const LONGEST_HEAD: usize = MOST_HEADERS * 400;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Socket {
    Pooled,
    /// After a restart, every pooled one may be stale.
    New,
    /// New, and with room for a great many headers, which makes each reply dearer to read.
    ManyHeaders,
}

pub(crate) struct LoginClient {
    pub(in crate::clickhouse) replicas: Arc<Replicas>,
    /// A socket is served by the thread that opened it, so each thread keeps its own.
    pooled: DashMap<ThreadId, Client<Connector, Full<Bytes>>>,
    unpooled: Client<Connector, Full<Bytes>>,
    many_headers: Client<Connector, Full<Bytes>>,
    /// For look-ups.
    typed_pooled: clickhouse::Client,
    /// For the probe, KILL, and a look-up that needs a new socket or room for many headers.
    typed_unpooled: clickhouse::Client,
    credentials: Vec<(&'static str, String)>,
    pub(crate) database: String,
    login: Login,
    /// From `CLICKHOUSE_HTTP_HEADERS`.
    headers: HeaderMap,
    /// By the replica's place in the list. Each may have its own version and profile.
    accounts: DashMap<usize, Refreshed<Result<Arc<Account>>>>,
    read_back: ReadBack,
}

fn many_headers() -> Builder {
    let mut builder = client_builder(0);
    builder.http1_max_headers(MOST_HEADERS).http1_max_buf_size(LONGEST_HEAD);
    builder
}

impl LoginClient {
    pub(in crate::clickhouse) fn new(
        config: &ClickHouseConfig,
        login: &Login,
        replicas: Arc<Replicas>,
    ) -> Self {
        let connector = || replicas.connector.clone();
        let credentials = if config.tls.logs_in && login.user == config.login.user {
            let by_certificate = ("x-clickhouse-ssl-certificate-auth", "on".into());
            vec![("x-clickhouse-user", login.user.clone()), by_certificate]
        } else if config.headers.contains_key(AUTHORIZATION) {
            vec![
                ("x-clickhouse-user", login.user.clone()),
                ("x-clickhouse-key", login.password.clone()),
            ]
        } else {
            // Unlike ClickHouse's own headers, this carries any password and is understood by proxies.
            let basic = BASE64_STANDARD.encode(format!("{}:{}", login.user, login.password));
            vec![("authorization", format!("Basic {basic}"))]
        };
        let logged_in = |client: clickhouse::Client| {
            let client = client
                .with_product_info(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
                .with_database(&config.database)
                .with_roles(&login.role)
                // This asks for plain RowBinary, which no setting in a profile changes.
                .with_validation(false);
            credentials
                .iter()
                .fold(client, |client, (name, value)| client.with_header(*name, value))
        };
        Self {
            pooled: DashMap::new(),
            unpooled: client_builder(0).build(connector()),
            many_headers: many_headers().build(connector()),
            typed_pooled: logged_in(clickhouse::Client::with_http_client(
                client_builder(usize::MAX).build(connector()),
            )),
            typed_unpooled: logged_in(clickhouse::Client::with_http_client(
                many_headers().build(connector()),
            )),
            credentials,
            database: config.database.clone(),
            login: login.clone(),
            headers: config.headers.clone(),
            accounts: DashMap::new(),
            read_back: ReadBack::default(),
            replicas,
        }
    }

    /// On the replica that queries go to first. `None` until a query has run.
    pub(crate) fn account(&self) -> Option<Arc<Account>> {
        let known =
            |replica: &Arc<Replica>| (*self.accounts.get(&replica.index)?.last()?).clone().ok();
        self.replicas.by_preference().iter().find_map(known)
    }

    /// The account as it was no more than `max_age` ago. `caller` is named in a warning.
    pub(super) async fn account_on(
        &self,
        replica: &Arc<Replica>,
        max_age: Duration,
        caller: &str,
    ) -> Result<Arc<Account>, Failure> {
        let account = self.accounts.entry(replica.index).or_default().clone();
        let last = account.last();
        let is_first = last.is_none();
        let max_age =
            if last.is_some_and(|last| last.is_err()) { max_age.min(REFUSAL_TTL) } else { max_age };
        let load = || {
            let control = self.control(replica);
            let caller = caller.to_owned();
            let login = self.login.clone();
            let database = self.database.clone();
            let replica = replica.clone();
            async move {
                let account = timeout(PROBE_TIMEOUT, control.learn(&login, &database)).await;
                let account =
                    account.map_err(|_| Kind::Timeout.because("ClickHouse did not answer."))??;
                if is_first && account.as_ref().is_ok_and(|account| !account.can_cancel()) {
                    tracing::warn!(
                        event = "cannot_cancel",
                        caller,
                        message = Account::CANNOT_CANCEL
                    );
                }
                if let Some(message) = account.as_ref().ok().and_then(Account::untested_warning) {
                    replica.version_warning.call_once(|| {
                        tracing::warn!(
                            event = "untested_version",
                            replica = replica.address(),
                            message
                        );
                    });
                }
                Ok(account.map(Arc::new))
            }
        };
        account.get(max_age, load).await.and_then(|learnt| (*learnt).clone()).map_err(|error| {
            match error.code {
                None => self.without_secrets(Failure::Unreachable(error)),
                Some(code::UNKNOWN_DATABASE) => Failure::Answered(
                    Kind::Unavailable
                        .because(format!("The database `{}` does not exist.", self.database))
                        .hint("Set CLICKHOUSE_DATABASE to one that does."),
                ),
                Some(_) if error.kind == Kind::Unavailable => Failure::Answered(error),
                // The caller's query is not to blame.
                Some(_) => {
                    Failure::Answered(Error { kind: Kind::Unavailable, code: None, ..error })
                }
            }
        })
    }

    /// Fails unless a scope's settings took effect on `replica` no more than `max_age` ago.
    pub(in crate::clickhouse) async fn confirm(
        &self,
        replica: &Replica,
        account: &Account,
        required: &Required,
        max_age: Duration,
    ) -> Result<(), Failure> {
        let control = || self.control(replica);
        let confirmed = self.read_back.confirm(replica.index, control, account, required, max_age);
        confirmed.await.map_err(|error| match error.code {
            None => self.without_secrets(Failure::Unreachable(error)),
            // The caller's query is not to blame.
            Some(_) => Failure::Answered(Error { code: None, ..error }),
        })
    }

    pub(super) async fn send(
        &self,
        mut query: HttpQuery<'_>,
        replica: &Replica,
        socket: Socket,
    ) -> Result<HttpReply, Failure> {
        query.set("database", &self.database);
        if let Some(role) = &self.login.role {
            query.set("role", role);
        }
        let request =
            self.headers(replica).and_then(|headers| query.request(&replica.url, headers));
        let request = request.map_err(Failure::Answered)?;
        let new_pool = || client_builder(usize::MAX).build(self.replicas.connector.clone());
        let sending = match socket {
            Socket::Pooled => {
                self.pooled.entry(thread::current().id()).or_insert_with(new_pool).request(request)
            }
            Socket::New => self.unpooled.request(request),
            Socket::ManyHeaders => self.many_headers.request(request),
        };
        let response = sending.await;
        let response = response.map_err(|error| Failure::of_network(&error, replica.uses_tls()))?;
        HttpReply::open(response, replica.uses_tls())
            .await
            .map_err(|failure| self.without_secrets(failure))
    }

    /// Sends a look-up by way of the clickhouse crate, and reads about `max_bytes` of it at most.
    pub(super) async fn fetch(
        &self,
        query: HttpQuery<'_>,
        replica: &Replica,
        socket: Socket,
        fetch: Fetch,
        max_bytes: usize,
    ) -> Result<TypedRows, Failure> {
        let client = match socket {
            Socket::Pooled => &self.typed_pooled,
            Socket::New | Socket::ManyHeaders => &self.typed_unpooled,
        };
        let rows = fetch(query.for_crate(self.aimed_at(replica, client)), max_bytes).await;
        rows.map_err(|error| self.without_secrets(Failure::of(error, replica.uses_tls())))
    }

    /// Returns whether the query was found.
    pub(super) async fn kill(
        &self,
        replica: &Replica,
        account: &Account,
        target: Target<'_>,
    ) -> Result<bool, Failure> {
        self.control(replica).kill(account, target).await
    }

    pub(in crate::clickhouse) async fn is_up(&self, replica: &Replica) -> bool {
        match self.replicas.ping(replica).await {
            // A proxy may pass on queries alone.
            Some(status) if status.is_client_error() => {
                timeout(PING_TIMEOUT, self.control(replica).is_answered()).await == Ok(true)
            }
            status => status == Some(StatusCode::OK),
        }
    }

    /// Whether what is in force for the account rules out every query.
    pub(in crate::clickhouse) async fn is_refused(&self, replica: &Arc<Replica>) -> bool {
        let account = self.accounts.entry(replica.index).or_default().clone();
        // An account that works is left alone, so that an idle service may sleep.
        if account.last().is_none_or(|last| last.is_err())
            && !account.has_failed_within(HEALTH_LOGIN_EVERY)
        {
            let _ = timeout(PING_TIMEOUT, self.account_on(replica, REFUSAL_TTL, "health")).await;
        }
        account.last().is_some_and(|last| last.is_err())
    }

    pub(in crate::clickhouse) fn control(&self, replica: &Replica) -> Control {
        Control {
            client: self.aimed_at(replica, &self.typed_unpooled),
            uses_tls: replica.uses_tls(),
        }
    }

    fn aimed_at(&self, replica: &Replica, client: &clickhouse::Client) -> clickhouse::Client {
        let mut client = client.clone().with_url(replica.url.as_str());
        for (name, value) in &self.gateway_headers(replica) {
            client = client.with_header(name.as_str(), String::from_utf8_lossy(value.as_bytes()));
        }
        client
    }

    /// For whatever stands between us and ClickHouse.
    fn gateway_headers(&self, replica: &Replica) -> HeaderMap {
        let mut headers = self.headers.clone();
        headers.extend(replica.proxy_login.clone());
        headers
    }

    fn headers(&self, replica: &Replica) -> Result<HeaderMap> {
        let mut headers = self.gateway_headers(replica);
        for (name, value) in &self.credentials {
            let value = HeaderValue::try_from(value).map_err(|_| Error::internal())?;
            headers.insert(HeaderName::from_static(name), value);
        }
        Ok(headers)
    }

    /// A gateway's refusal may quote the headers that it got, whole or in part.
    fn without_secrets(&self, mut failure: Failure) -> Failure {
        if let Failure::Unreachable(error) = &mut failure
            && !self.headers.is_empty()
            && matches!(error.cause, Cause::NotClickHouse { .. })
        {
            error.message = format!("{NOT_CLICKHOUSE}. It is not shown, as it may quote a header.");
        }
        failure
    }
}
