//! A load generator on one thread. It shares the cores with what it measures, so it does little.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

use httparse::Status;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{contenders::Contender, database::Database};

const CONNECTIONS: usize = 16;

/// A query, and texts that only its right answer holds.
pub(crate) type Question = (String, Vec<String>);

pub(crate) struct Turn {
    pub(crate) calls_per_second: f64,
    pub(crate) cpu_ms_per_call: f64,
}

/// Keeps every connection busy for `length`, and panics on any wrong reply. `ask` is given a
/// number that it has never had before.
pub(crate) fn turn(
    database: &Database,
    contender: &Contender,
    ask: fn(u64) -> Question,
    length: Duration,
) -> Turn {
    static NUMBER: AtomicU64 = AtomicU64::new(1);
    let clients: Vec<_> = (0..CONNECTIONS).map(|_| contender.connect(database)).collect();
    let cpu_time = || contender.process().map_or(Duration::ZERO, |process| process.cpu_time());
    let (cpu_before, started) = (cpu_time(), Instant::now());
    let calling = clients.iter().map(async |(address, request)| {
        let (mut connection, mut calls) = (Connection::open(address).await, 0);
        while started.elapsed() < length {
            let number = NUMBER.fetch_add(1, Ordering::Relaxed);
            let (sql, expected) = ask(number);
            let reply = connection.exchange(&request(&sql, number)).await;
            let holds = |text: &String| memchr::memmem::find(reply, text.as_bytes()).is_some();
            assert!(
                expected.iter().all(holds),
                "{}: {sql}: {}",
                contender.name(),
                String::from_utf8_lossy(reply)
            );
            calls += 1;
        }
        calls
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    let calls: u32 = runtime.block_on(futures_util::future::join_all(calling)).iter().sum();
    Turn {
        calls_per_second: f64::from(calls) / started.elapsed().as_secs_f64(),
        cpu_ms_per_call: (cpu_time() - cpu_before).as_secs_f64() * 1000.0 / f64::from(calls),
    }
}

struct Connection {
    socket: TcpStream,
    received: Vec<u8>,
    body: Vec<u8>,
}

impl Connection {
    async fn open(address: &str) -> Self {
        let socket = TcpStream::connect(address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        Self { socket, received: Vec::with_capacity(1 << 18), body: Vec::new() }
    }

    /// Returns the response's body.
    async fn exchange(&mut self, request: &[u8]) -> &[u8] {
        self.socket.write_all(request).await.unwrap();
        self.received.clear();
        while read_body(&self.received, &mut self.body).is_none() {
            assert_ne!(self.socket.read_buf(&mut self.received).await.unwrap(), 0, "closed early");
        }
        &self.body
    }
}

/// `None` until the whole response has arrived.
fn read_body(received: &[u8], body: &mut Vec<u8>) -> Option<()> {
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut response = httparse::Response::new(&mut headers);
    let Status::Complete(head) = response.parse(received).unwrap() else { return None };
    assert_eq!(response.code, Some(200), "{}", String::from_utf8_lossy(received));
    let mut rest = &received[head..];
    body.clear();
    if let Some(header) =
        response.headers.iter().find(|it| it.name.eq_ignore_ascii_case("content-length"))
    {
        body.extend(rest.get(..str::from_utf8(header.value).unwrap().parse().unwrap())?);
        return Some(());
    }
    rest.ends_with(b"0\r\n\r\n").then_some(())?;
    loop {
        let Status::Complete((start, size)) = httparse::parse_chunk_size(rest).unwrap() else {
            return None;
        };
        let (chunk, after) = rest[start..].split_at_checked(size as usize)?;
        body.extend(chunk);
        rest = after.get(2..)?;
        if size == 0 {
            return Some(());
        }
    }
}
