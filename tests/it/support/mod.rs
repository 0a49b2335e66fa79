//! What the tests and benchmarks start and talk to. Everything listens on loopback only.

mod accounts;
mod clickhouse;
mod client;
mod cluster;
mod collector;
mod company;
mod engine;
mod gateway;
mod https;
mod issuer;
mod nginx;
mod proxy;
mod server;

use std::{
    process::Command,
    time::{Duration, Instant},
};

pub(crate) use serde_json::{Value, json};

pub(crate) use self::{
    accounts::*, clickhouse::*, client::*, cluster::*, collector::*, company::*, engine::*,
    gateway::*, https::*, issuer::*, nginx::*, proxy::*, server::*,
};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_clickhouse-mcp-server");
/// How many tools a caller with no `allowedTools` gets, apart from the defined ones.
pub(crate) const BUILT_IN: usize = 12;

/// Waits for `done`. The bound only ends a test that would hang; it is not a speed target.
#[track_caller]
pub(crate) fn eventually(what: &str, mut done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !done() {
        assert!(started.elapsed() < Duration::from_secs(25), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Whether a reply says that values or joins are still being learnt.
pub(crate) fn is_still_learning(reply: &str) -> bool {
    reply.contains("not been read yet") || reply.contains("not been measured yet")
}

/// The first reply to the call that was not given while values or joins were still being learnt.
pub(crate) fn once_learnt(client: &impl Mcp, tool: &str, arguments: Value) -> Reply {
    let mut reply = None;
    eventually("nothing is still being learnt", || {
        !is_still_learning(&reply.insert(client.call(tool, arguments.clone())).text)
    });
    reply.unwrap()
}

/// Runs it to a successful end. What it prints is shown only if it fails.
#[track_caller]
pub(crate) fn run_program(command: &mut Command) {
    let output = command.output().unwrap();
    let printed = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&printed));
}

/// Each field of `expected` is the same in `object`.
#[track_caller]
pub(crate) fn assert_has(object: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(object[name], *value, "{name} in {object}");
    }
}

/// `object` with the fields of `more`.
pub(crate) fn merged(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

/// A word that no other test uses.
pub(crate) fn unique() -> String {
    format!("u{}", uuid::Uuid::new_v4().simple())
}

/// A number that makes a generated test longer or different.
pub(crate) fn number_from_env(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |value| value.parse().expect(variable))
}

/// Runs for ten minutes while using no CPU, and can be found by `mark`.
pub(crate) fn slow_query(mark: &str) -> String {
    format!("SELECT count() AS {mark} FROM shop.slow")
}

pub(crate) fn agent() -> ureq::Agent {
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
    // Each connection zeroes its buffers, which is slow in a debug build.
    let config = config.input_buffer_size(16 << 10).output_buffer_size(16 << 10);
    config.timeout_global(Some(Duration::from_secs(120))).build().into()
}
