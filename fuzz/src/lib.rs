//! What must hold of the SQL parser and printer for any input.

use clickhouse_mcp_server::internals;

/// The server's limits on SQL, from docs/configuration.md.
pub const MAX_BYTES: usize = 256 * 1024;
const MAX_BRACKETS: usize = 400;

/// Printing adds quotes and brackets, and writes short forms out.
const MAX_GROWTH: usize = 100;
/// That of a thread that Rust spawns, which is less than the server's main thread has.
const STACK_BYTES: libc::rlim_t = 2 << 20;

/// Printed SQL is of linear length, and prints as itself.
pub fn check(sql: &str) {
    let Some(printed) = internals::print(sql) else { return };
    assert!(
        printed.len() <= sql.len() * MAX_GROWTH,
        "{} bytes became {}",
        sql.len(),
        printed.len()
    );
    match internals::print(&printed) {
        Some(again) => assert_eq!(again, printed),
        None => assert!(is_past_a_limit(&printed), "this does not parse: {printed}"),
    }
}

fn is_past_a_limit(sql: &str) -> bool {
    let mut depth = 0_usize;
    let is_too_deep = internals::tokens(sql).into_iter().any(|(.., kind)| {
        depth = (depth + usize::from(kind == "Open")).saturating_sub(usize::from(kind == "Close"));
        depth > MAX_BRACKETS
    });
    sql.len() > MAX_BYTES || is_too_deep || internals::is_too_complex(sql)
}

/// Also gives libFuzzer's handler a stack of its own. Without one, an overflow would end the
/// process before the input was saved.
pub fn limit_stack() {
    let spare = vec![0_u8; 1 << 20].leak();
    let stack =
        libc::stack_t { ss_sp: spare.as_mut_ptr().cast(), ss_size: spare.len(), ss_flags: 0 };
    let limit = libc::rlimit { rlim_cur: STACK_BYTES, rlim_max: STACK_BYTES };
    // SAFETY: the spare stack is never freed, and a zeroed action is the default one.
    unsafe {
        let action = libc::sigaction { sa_flags: libc::SA_ONSTACK, ..std::mem::zeroed() };
        assert_eq!(libc::sigaltstack(&stack, std::ptr::null_mut()), 0);
        assert_eq!(libc::sigaction(libc::SIGSEGV, &action, std::ptr::null_mut()), 0);
        assert_eq!(libc::setrlimit(libc::RLIMIT_STACK, &limit), 0);
    }
}
