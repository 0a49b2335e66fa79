//! The input is one statement.
#![no_main]

use clickhouse_mcp_server_fuzz::{check, limit_stack};

libfuzzer_sys::fuzz_target!(init: limit_stack(), |sql: &str| check(sql));
