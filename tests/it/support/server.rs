//! The binary under test.

use std::{
    io::{BufRead, BufReader, Read, Write},
    process::{Child, ChildStdin, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex, mpsc},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};

use super::*;

/// How to start a server. It inherits none of the developer's own settings.
pub(crate) struct Setup(pub(crate) Command);

impl Setup {
    pub(crate) fn bare() -> Self {
        let mut command = Command::new(BINARY);
        let is_setting = |name: &str| {
            ["CLICKHOUSE_", "MCP_", "CACHE_", "LOG_LEVEL", "OTEL_"]
                .iter()
                .any(|prefix| name.starts_with(prefix))
        };
        let kept = std::env::vars()
            .filter(|(name, _)| !is_setting(name) || name == "CLICKHOUSE_MCP_LIBCHDB");
        command.env_clear().envs(kept).current_dir(env!("CARGO_TARGET_TMPDIR"));
        Self(command)
    }

    pub(crate) fn at(url: &str) -> Self {
        Self::bare().env("CLICKHOUSE_URL", url).env("CLICKHOUSE_DATABASE", "shop")
    }

    pub(crate) fn new() -> Self {
        Self::at(&CLICKHOUSE.url())
    }

    /// Runs the build that `variable` names, if it is set. It must come before any arguments.
    pub(crate) fn with_binary_from(self, variable: &str) -> Self {
        let Some(path) = std::env::var_os(variable) else { return self };
        let mut command = Command::new(std::fs::canonicalize(path).expect(variable));
        let folder = self.0.get_current_dir().unwrap_or(env!("CARGO_TARGET_TMPDIR").as_ref());
        let variables = self.0.get_envs().filter_map(|(name, value)| Some((name, value?)));
        command.env_clear().envs(variables).current_dir(folder);
        Self(command)
    }

    pub(crate) fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.0.env(name, value.to_string());
        self
    }

    /// In place of the developer's own, which are otherwise kept for downloading the engine.
    pub(crate) fn proxy(mut self, variable: &str, url: &str) -> Self {
        self.0.env_remove("NO_PROXY").env_remove("no_proxy");
        self.env(variable, url)
    }

    pub(crate) fn args(mut self, arguments: &[&str]) -> Self {
        self.0.args(arguments);
        self
    }

    pub(crate) fn user(self, user: &str) -> Self {
        self.env("CLICKHOUSE_USER", user)
            .env("CLICKHOUSE_PASSWORD", if user == "default" { "" } else { PASSWORD })
    }

    pub(crate) fn database(self, name: &str) -> Self {
        self.env("CLICKHOUSE_DATABASE", name)
    }

    pub(crate) fn scopes(self, scopes: Value) -> Self {
        self.env("MCP_AUTH_SCOPES", scopes)
    }

    /// The scope of the caller on stdio.
    pub(crate) fn stdio_scope(self, scope: &Value) -> Self {
        self.scopes(json!({"k": scope})).env("MCP_API_KEY", "k")
    }

    /// Gives it a config file that holds `toml`.
    pub(crate) fn config(self, toml: &str) -> Self {
        let path = format!("{}/{}.toml", env!("CARGO_TARGET_TMPDIR"), unique());
        std::fs::write(&path, toml).unwrap();
        self.args(&["--config", &path])
    }

    fn spawn(mut self) -> Server {
        let mut child = self
            .0
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let stderr = child.stderr.take().unwrap();
        let log = Arc::new(Mutex::new(Vec::new()));
        let kept = log.clone();
        std::thread::spawn(move || lines(stderr).for_each(|line| kept.lock().unwrap().push(line)));
        Server { child, log, address: String::new() }
    }

    pub(crate) fn http(self) -> Server {
        self.http_on(0)
    }

    pub(crate) fn http_on(self, port: u16) -> Server {
        let mut server = self.args(&["--http", &port.to_string()]).spawn();
        server.address = server.wait_for_log("listening")["address"].as_str().unwrap().into();
        server
    }

    /// A server on stdio, before any handshake.
    pub(crate) fn raw_stdio(self) -> StdioClient {
        let mut server = self.spawn();
        let (stdout, (sender, replies)) = (server.child.stdout.take().unwrap(), mpsc::channel());
        std::thread::spawn(move || lines(stdout).try_for_each(|line| sender.send(line)));
        StdioClient { stdin: server.child.stdin.take().into(), replies, server }
    }

    pub(crate) fn stdio(self) -> StdioClient {
        let client = self.raw_stdio();
        client.handshake();
        client
    }

    /// The [`Self::output`] of `check`.
    pub(crate) fn check(self) -> (bool, String) {
        self.args(&["check"]).output()
    }

    /// What `grants` prints on stdout, which must be comments and one whole statement a line.
    #[track_caller]
    pub(crate) fn grants(self) -> String {
        let output = self.args(&["grants"]).0.stdin(Stdio::null()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let printed = String::from_utf8(output.stdout).unwrap();
        assert!(statements(&printed).all(|line| line.ends_with(';')), "{printed}");
        printed
    }

    /// Runs to the end, and returns whether it succeeded and all that it printed.
    pub(crate) fn output(mut self) -> (bool, String) {
        let output = self.0.stdin(Stdio::null()).output().unwrap();
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }
}

/// Runs `check` at once over stateless HTTP, in an HTTP session, and on stdio.
pub(crate) fn on_each_transport(setup: impl Fn() -> Setup, check: impl Fn(&dyn Mcp) + Sync) {
    let server = setup().http();
    std::thread::scope(|scope| {
        scope.spawn(|| check(&server.client()));
        scope.spawn(|| check(&server.client().in_session()));
        check(&setup().stdio());
    });
}

fn lines(stream: impl Read) -> impl Iterator<Item = String> {
    BufReader::new(stream).lines().map_while(Result::ok)
}

pub(crate) struct Server {
    pub(crate) child: Child,
    pub(crate) address: String,
    log: Arc<Mutex<Vec<String>>>,
}

impl Server {
    pub(crate) fn log_text(&self) -> String {
        self.log.lock().unwrap().join("\n")
    }

    pub(crate) fn logs(&self, event: &str) -> Vec<Value> {
        let lines = self.log.lock().unwrap().clone();
        let lines = lines.iter().map(|line| line.parse::<Value>().expect(line));
        lines.filter(|line| line["event"] == event).collect()
    }

    #[track_caller]
    pub(crate) fn wait_for_log(&self, event: &str) -> Value {
        eventually(event, || {
            assert_eq!(self.logs("startup_failed"), [Value::Null; 0]);
            !self.logs(event).is_empty()
        });
        self.logs(event).remove(0)
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Sends SIGHUP, and returns the next line with this `event`.
    #[track_caller]
    pub(crate) fn reload(&self, event: &str) -> Value {
        let before = self.logs(event).len();
        self.signal(Signal::HUP);
        eventually(event, || self.logs(event).len() > before);
        self.logs(event).remove(before)
    }

    pub(crate) fn exit_status(&mut self) -> ExitStatus {
        eventually("exit", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    pub(crate) fn get(&self, path: &str) -> (u16, String) {
        let mut response = agent().get(format!("http://{}{path}", self.address)).call().unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    /// One series of `/metrics`, named without our prefix.
    /// A `series` that names no connection is that of `default`.
    #[track_caller]
    pub(crate) fn metric(&self, series: &str) -> f64 {
        let (_, mut text) = self.get("/metrics");
        if !series.contains("connection=") {
            text = text.replace("{connection=\"default\"}", "");
            text = text.replace("connection=\"default\",", "");
        }
        let value =
            text.lines().find_map(|line| line.strip_prefix(&format!("clickhouse_mcp_{series} ")));
        value.expect(series).parse().unwrap()
    }

    pub(crate) fn client(&self) -> HttpClient {
        HttpClient::stateless(&self.address)
    }

    pub(crate) fn client_with(&self, key: &str) -> HttpClient {
        self.client().header("Authorization", &format!("Bearer {key}"))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

pub(crate) struct StdioClient {
    pub(crate) server: Server,
    stdin: Mutex<Option<ChildStdin>>,
    replies: mpsc::Receiver<String>,
}

impl StdioClient {
    pub(crate) fn write(&self, line: &[u8]) {
        self.stdin.lock().unwrap().as_mut().unwrap().write_all(&[line, b"\n"].concat()).unwrap();
    }

    pub(crate) fn read_json(&self) -> Value {
        self.replies.recv_timeout(Duration::from_secs(120)).unwrap().parse().unwrap()
    }

    /// Fails on anything but a protocol message.
    pub(crate) fn read(&self) -> Value {
        let message = self.read_json();
        assert_eq!(message["jsonrpc"], "2.0");
        message
    }

    pub(crate) fn close_stdin(&self) {
        self.stdin.lock().unwrap().take();
    }
}

impl Mcp for StdioClient {
    fn exchange(&self, message: Value) -> Vec<Value> {
        self.write(message.to_string().as_bytes());
        let mut received = Vec::<Value>::new();
        while !message["id"].is_null()
            && received.last().is_none_or(|last| last["id"] != message["id"])
        {
            received.push(self.read());
        }
        received
    }
}
