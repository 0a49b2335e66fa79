//! A loopback OTLP receiver. It reads protobuf by the field numbers of the OTLP specification, and
//! shares no code with the server's exporter.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

use super::{Value, eventually, json};

/// The head of a request, in lower case, and its body.
type Posted = (String, Vec<u8>);

pub(crate) struct Collector {
    pub(crate) url: String,
    pub(crate) port: u16,
    requests: Arc<Mutex<Vec<Posted>>>,
}

impl Collector {
    pub(crate) fn start() -> Self {
        Self::refusing(&[])
    }

    /// Answers its first requests with these statuses, and keeps none of them.
    pub(crate) fn refusing(statuses: &'static [u16]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let kept = requests.clone();
        std::thread::spawn(move || {
            let mut statuses = statuses.iter().copied();
            for mut socket in listener.incoming().flatten() {
                let Some(request) = read_request(&socket) else { continue };
                let status = statuses.next().unwrap_or(200);
                if status == 200 {
                    kept.lock().unwrap().push(request);
                }
                let reply = format!("HTTP/1.1 {status} -\r\nContent-Length: 0\r\n\r\n");
                let _ = socket.write_all(reply.as_bytes());
            }
        });
        Self { url: format!("http://127.0.0.1:{port}"), port, requests }
    }

    pub(crate) fn requests(&self) -> Vec<Posted> {
        self.requests.lock().unwrap().clone()
    }

    /// Each as one object: its own fields, its attributes, and those of its resource.
    pub(crate) fn spans(&self) -> Vec<Value> {
        let mut spans = Vec::new();
        for (_, body) in self.requests() {
            for group in field(&body, 1) {
                let resource = field(group, 1).into_iter().flat_map(|it| field(it, 1));
                let resource: Vec<_> = resource.collect();
                let own = field(group, 2).into_iter().flat_map(|scope| field(scope, 2));
                spans.extend(own.map(|it| span(it, &resource)));
            }
        }
        spans
    }

    #[track_caller]
    pub(crate) fn span_with(&self, name: &str, value: &Value) -> Value {
        let find = || self.spans().into_iter().find(|span| span[name] == *value);
        eventually(&format!("a span with {name} {value}"), || find().is_some());
        find().unwrap()
    }
}

fn read_request(socket: &TcpStream) -> Option<Posted> {
    let (mut reader, mut head) = (BufReader::new(socket), String::new());
    while !head.ends_with("\r\n\r\n") {
        reader.read_line(&mut head).ok().filter(|count| *count > 0)?;
    }
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "))?;
    let mut body = vec![0; length.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    Some((head, body))
}

fn span(bytes: &[u8], resource: &[&[u8]]) -> Value {
    let text = |bytes| String::from_utf8(Vec::from(bytes)).unwrap();
    let mut span = json!({
        "traceId": hex::encode(only(bytes, 1)), "spanId": hex::encode(only(bytes, 2)),
        "traceState": text(only(bytes, 3)), "parentId": hex::encode(only(bytes, 4)),
        "name": text(only(bytes, 5)), "kind": varint(&mut only(bytes, 6)),
        "status": varint(&mut only(only(bytes, 15), 3)),
    });
    for pair in field(bytes, 9).iter().chain(resource) {
        let value = only(pair, 2);
        span[text(only(pair, 1))] = match fields(value)[..] {
            [(1, string)] => text(string).into(),
            [(2, mut boolean)] => (varint(&mut boolean) == 1).into(),
            [(3, mut integer)] => varint(&mut integer).into(),
            _ => panic!("an attribute of an unexpected type: {value:?}"),
        };
    }
    span
}

fn only(message: &[u8], number: u64) -> &[u8] {
    field(message, number).pop().unwrap_or_default()
}

fn field(message: &[u8], number: u64) -> Vec<&[u8]> {
    fields(message).into_iter().filter(|(it, _)| *it == number).map(|(_, bytes)| bytes).collect()
}

fn fields(mut message: &[u8]) -> Vec<(u64, &[u8])> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        let key = varint(&mut message);
        let length = match key & 7 {
            0 => message.iter().position(|byte| *byte < 0x80).unwrap() + 1,
            1 => 8,
            2 => varint(&mut message) as usize,
            5 => 4,
            other => panic!("wire type {other}"),
        };
        fields.push((key >> 3, message.split_off(..length).unwrap()));
    }
    fields
}

/// 0 if there are no bytes, as for a field that is left out.
fn varint(bytes: &mut &[u8]) -> u64 {
    let length = bytes.iter().position(|byte| *byte < 0x80).map_or(0, |last| last + 1);
    let own = bytes.split_off(..length).unwrap();
    own.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f))
}
