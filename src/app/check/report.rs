//! What `check` prints: a line for each finding.

use std::io::Write;

#[derive(Default)]
pub(super) struct CheckReport {
    pub(super) has_faults: bool,
}

impl CheckReport {
    pub(super) fn heading(&self, text: &str) {
        print("", text);
    }

    pub(super) fn ok(&self, text: &str) {
        print("ok", text);
    }

    pub(super) fn warn(&self, text: &str) {
        print("warn", text);
    }

    pub(super) fn fault(&mut self, text: &str) {
        self.has_faults = true;
        print("FAIL", text);
    }
}

fn print(mark: &str, text: &str) {
    let _ = writeln!(std::io::stdout(), "{mark:<6}{text}");
}
