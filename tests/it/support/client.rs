//! An MCP client that works at the level of the wire.

use std::{io::Write, net::TcpStream, ops::Index};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Value, agent, json, unique};

const IN_SESSION: &str = "2025-11-25";
pub(crate) const STATELESS: &str = "2026-07-28";

pub(crate) fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": unique(), "method": method, "params": params})
}

pub(crate) fn tool_call(tool: &str, arguments: Value) -> Value {
    request("tools/call", json!({"name": tool, "arguments": arguments}))
}

pub(crate) fn query_call(sql: &str) -> Value {
    tool_call("run_query", json!({ "query": sql }))
}

pub(crate) fn cancellation(request: &Value) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request["id"]}})
}

pub(crate) fn initialize() -> Value {
    request(
        "initialize",
        json!({"protocolVersion": IN_SESSION, "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}}),
    )
}

/// Turns a request into one of the stateless revision, and returns the headers that must go with it.
pub(crate) fn make_stateless(message: &mut Value) -> Vec<(String, String)> {
    let meta = &mut message["params"]["_meta"];
    meta["io.modelcontextprotocol/protocolVersion"] = STATELESS.into();
    let capabilities = &mut meta["io.modelcontextprotocol/clientCapabilities"];
    if capabilities.is_null() {
        *capabilities = json!({});
    }
    let name = message["params"]["name"].as_str().or(message["params"]["uri"].as_str());
    let headers = [
        ("MCP-Protocol-Version", Some(STATELESS)),
        ("Mcp-Method", message["method"].as_str()),
        ("Mcp-Name", name),
    ];
    headers.into_iter().filter_map(|(header, value)| Some((header.into(), value?.into()))).collect()
}

pub(crate) trait Mcp {
    /// Sends a message, and returns everything that came back for it.
    fn exchange(&self, message: Value) -> Vec<Value>;

    fn handshake(&self) -> Value {
        let result = self.exchange(initialize()).remove(0)["result"].take();
        self.exchange(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        result
    }

    fn ask(&self, method: &str, params: Value) -> Value {
        self.exchange(request(method, params)).pop().unwrap()
    }

    fn tools(&self) -> Value {
        self.ask("tools/list", json!({}))["result"]["tools"].take()
    }

    fn call(&self, tool: &str, arguments: Value) -> Reply {
        Reply::of(&self.exchange(tool_call(tool, arguments)).pop().unwrap())
    }

    fn query(&self, sql: &str) -> Reply {
        self.call("run_query", json!({ "query": sql }))
    }

    /// With a time limit of its own, so that the test's other calls need not be quick.
    fn query_within(&self, seconds: u32, sql: &str) -> Reply {
        self.call("run_query", json!({"query": sql, "timeout": seconds}))
    }

    fn fresh(&self, sql: &str) -> Reply {
        self.call("run_query", json!({"query": sql, "fresh": true}))
    }
}

/// A tool's result. Indexing it gives a field, and fails with the whole text if there is none.
#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) text: String,
    pub(crate) json: Value,
    pub(crate) image: Value,
}

impl Reply {
    pub(crate) fn of(response: &Value) -> Self {
        let result = &response["result"];
        let text = result["content"][0]["text"]
            .as_str()
            .unwrap_or_else(|| panic!("{response}"))
            .to_owned();
        let json: Value = text.parse().unwrap();
        assert_eq!(result["isError"] == true, json.get("error").is_some(), "{response}");
        Self { text, json, image: result["content"][1].clone() }
    }

    /// The error's kind, or `ok`.
    pub(crate) fn outcome(&self) -> &str {
        self.json["error"].as_str().unwrap_or("ok")
    }

    pub(crate) fn notes(&self) -> String {
        assert_eq!(self.outcome(), "ok", "{}", self.text);
        self.json.get("notes").map(Value::to_string).unwrap_or_default()
    }

    /// Three bytes for each pixel of the chart.
    pub(crate) fn pixels(&self) -> Vec<u8> {
        let data = self.image["data"].as_str().unwrap_or_else(|| panic!("no image: {}", self.text));
        let png = BASE64_STANDARD.decode(data).unwrap();
        let mut reader = png::Decoder::new(std::io::Cursor::new(png)).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        reader.next_frame(&mut pixels).unwrap();
        pixels
    }

    /// One field of each object in a list.
    #[track_caller]
    pub(crate) fn each(&self, list: &str, field: &str) -> Vec<Value> {
        self[list].as_array().unwrap().iter().map(|item| item[field].clone()).collect()
    }

    #[track_caller]
    pub(crate) fn says(&self, outcome: &str, part: &str) {
        assert!(
            self.outcome() == outcome && self.text.contains(part),
            "expected {outcome} with {part:?}: {}",
            self.text
        );
    }
}

impl Index<&str> for Reply {
    type Output = Value;

    #[track_caller]
    fn index(&self, field: &str) -> &Value {
        assert!(self.json.get(field).is_some(), "no {field} in {}", self.text);
        &self.json[field]
    }
}

#[derive(Clone)]
pub(crate) struct HttpClient {
    address: String,
    headers: Vec<(String, String)>,
    pub(crate) session: Option<String>,
    /// What `initialize` agreed on.
    revision: Option<&'static str>,
    agent: ureq::Agent,
}

impl HttpClient {
    pub(crate) fn stateless(address: &str) -> Self {
        let headers = [
            ("Content-Type", "application/json"),
            ("Accept", "application/json, text/event-stream"),
        ];
        Self {
            address: address.into(),
            headers: headers.map(|(name, value)| (name.into(), value.into())).into(),
            session: None,
            revision: None,
            agent: agent(),
        }
    }

    /// The same client, with its session, calling another instance.
    pub(crate) fn at(&self, address: &str) -> Self {
        Self { address: address.into(), ..self.clone() }
    }

    pub(crate) fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    #[track_caller]
    pub(crate) fn in_session(self) -> Self {
        self.in_session_from(initialize())
    }

    #[track_caller]
    pub(crate) fn in_session_from(mut self, initialize: Value) -> Self {
        let mut response = self.send("POST", initialize);
        assert_eq!(response.status(), 200);
        response.body_mut().read_to_vec().unwrap();
        // A server need not give an id, and Toolbox does not.
        self.session =
            response.headers().get("mcp-session-id").map(|id| id.to_str().unwrap().into());
        self.revision = Some(IN_SESSION);
        self.exchange(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        self
    }

    /// The headers and body that carry `message`.
    pub(crate) fn prepare(&self, mut message: Value) -> (Vec<(String, String)>, String) {
        let mut headers = self.headers.clone();
        headers.extend(self.session.clone().map(|id| ("Mcp-Session-Id".into(), id)));
        match self.revision {
            Some(revision) => headers.push(("MCP-Protocol-Version".into(), revision.into())),
            None if self.session.is_some() || message["method"] == "initialize" => {}
            None => headers.extend(make_stateless(&mut message)),
        }
        (headers, if message.is_null() { String::new() } else { message.to_string() })
    }

    pub(crate) fn send(&self, method: &str, message: Value) -> http::Response<ureq::Body> {
        let (headers, body) = self.prepare(message);
        let request =
            http::Request::builder().method(method).uri(format!("http://{}/mcp", self.address));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        self.agent.run(request.body(body).unwrap()).unwrap()
    }

    /// The status of a request that needs no ClickHouse.
    pub(crate) fn status(&self) -> u16 {
        self.send("POST", request("tools/list", json!({}))).status().as_u16()
    }

    /// Sends a message without waiting. Dropping the socket drops the request.
    pub(crate) fn begin(&self, message: Value) -> TcpStream {
        let (headers, body) = self.prepare(message);
        let mut socket = TcpStream::connect(&self.address).unwrap();
        socket.write_all(&raw_post(&self.address, &headers, &body)).unwrap();
        socket
    }
}

pub(crate) fn raw_post(address: &str, headers: &[(String, String)], body: &str) -> Vec<u8> {
    let headers: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    format!(
        "POST /mcp HTTP/1.1\r\nHost: {address}\r\n{headers}Content-Length: {}\r\n\r\n{body}",
        body.len()
    )
    .into()
}

/// The messages in a JSON or event-stream body.
pub(crate) fn messages(body: &str) -> Vec<Value> {
    let lines = body.lines().map(|line| line.trim_start_matches("data:").trim_start());
    lines.filter(|line| line.starts_with('{')).map(|line| line.parse().unwrap()).collect()
}

impl Mcp for HttpClient {
    fn exchange(&self, message: Value) -> Vec<Value> {
        let mut response = self.send("POST", message);
        let body = response.body_mut().read_to_string().unwrap();
        assert!(
            response.status().is_success() || body.starts_with('{'),
            "{}: {body}",
            response.status()
        );
        messages(&body)
    }
}
