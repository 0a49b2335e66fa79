//! Reloading with no signal.

use std::{fs, os::unix::fs::symlink, path::Path};

use rustix::process::Signal;

use crate::support::*;

const INTERVAL: &str = "CLICKHOUSE_MCP_RELOAD_INTERVAL";

fn tool(name: &str) -> String {
    format!("[tools.{name}]\ndescription = 'One.'\nsql = 'SELECT 1'\n")
}

fn watching(folder: &Path) -> Setup {
    Setup::new()
        .env(INTERVAL, 0.1)
        .env("MCP_AUTH_SCOPES_FILE", folder.join("scopes.json").display())
        .env("CLICKHOUSE_MCP_CONFIG", folder.join("config.toml").display())
}

fn write_files(folder: &Path, key: &str, tool_name: &str) {
    fs::write(folder.join("scopes.json"), json!({key: {"maxRowLimit": 2}}).to_string()).unwrap();
    fs::write(folder.join("config.toml"), tool(tool_name)).unwrap();
}

#[track_caller]
fn wait_for(server: &Server, event: &str, count: usize) {
    eventually(event, || server.logs(event).len() >= count);
}

/// A server that watches `folder`, and has an audit log there for [`wait_for_a_whole_look`].
fn watching_with_a_log(folder: &Path) -> Server {
    watching(folder).env("CLICKHOUSE_MCP_AUDIT_LOG", folder.join("audit.jsonl").display()).http()
}

/// A look at the files logs nothing unless they have changed, but it begins by reopening an audit log
/// that has gone. The first reopening may belong to an earlier look, and the third ends the second.
fn wait_for_a_whole_look(server: &Server, folder: &Path) {
    for _ in 0..3 {
        let before = server.logs("audit_reopened").len();
        fs::remove_file(folder.join("audit.jsonl")).unwrap();
        wait_for(server, "audit_reopened", before + 1);
    }
}

#[test]
fn a_kubernetes_volume_is_followed_through_its_links() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    // As the kubelet does it: each file is a link through `..data`, which one rename replaces.
    let publish = |version: &str| {
        fs::create_dir(path(version)).unwrap();
        write_files(&path(version), &format!("{version}-key"), version);
        let certificate = Certificate::write(&path(version));
        symlink(version, path("..data_tmp")).unwrap();
        fs::rename(path("..data_tmp"), path("..data")).unwrap();
        certificate
    };
    let old = publish("old");
    for name in ["scopes.json", "config.toml", "cert.pem", "key.pem"] {
        symlink(format!("..data/{name}"), path(name)).unwrap();
    }
    let server = watching(folder.path())
        .env("CLICKHOUSE_MCP_TLS_CERT", path("cert.pem").display())
        .env("CLICKHOUSE_MCP_TLS_KEY", path("key.pem").display())
        .http();
    let client = |certificate: &Certificate, key: &str| {
        HttpClient::stateless(&certificate.tunnel(&server.address))
            .header("Authorization", &format!("Bearer {key}"))
    };
    assert_eq!(client(&old, "old-key").call("old", json!({}))["rows"], json!([[1]]));

    let new = publish("new");
    fs::remove_dir_all(path("old")).unwrap();
    server.wait_for_log("certificate_reloaded");
    assert_eq!(client(&new, "new-key").call("new", json!({}))["rows"], json!([[1]]));
    assert_eq!(client(&new, "old-key").status(), 401);

    Certificate::write(&path("new"));
    wait_for(&server, "certificate_reloaded", 2);
    assert_eq!(server.logs("files_changed").len(), 2);
}

#[test]
fn half_written_files_are_reported_once_and_taken_when_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    write_files(folder.path(), "old-key", "old");
    let server = watching_with_a_log(folder.path());

    fs::write(path("scopes.json"), r#"{"new-key": {"maxRo"#).unwrap();
    fs::write(path("config.toml"), "").unwrap();
    server.wait_for_log("scopes_reload_failed");
    server.wait_for_log("tools_reload_failed");
    wait_for_a_whole_look(&server, folder.path());
    assert_eq!(server.logs("scopes_reload_failed").len(), 1);
    assert_eq!(server.logs("tools_reload_failed").len(), 1);
    assert_eq!(server.client_with("old-key").call("old", json!({}))["rows"], json!([[1]]));

    // As an editor saves.
    fs::create_dir(path("saved")).unwrap();
    write_files(&path("saved"), "new-key", "new");
    for name in ["scopes.json", "config.toml"] {
        fs::rename(path("saved").join(name), path(name)).unwrap();
    }
    server.wait_for_log("tools_reloaded");
    assert_eq!(server.client_with("new-key").call("new", json!({}))["rows"], json!([[1]]));
    assert_eq!(server.client_with("old-key").status(), 401);
}

#[test]
fn nothing_is_reloaded_unasked_or_unchanged() {
    let changed = tempfile::tempdir().unwrap();
    let same = tempfile::tempdir().unwrap();
    write_files(changed.path(), "old-key", "old");
    write_files(same.path(), "old-key", "old");
    let by_default = watching(changed.path()).env(INTERVAL, "").http();
    let watcher = watching_with_a_log(same.path());
    let witness = watching(changed.path()).http();
    write_files(changed.path(), "new-key", "new");
    write_files(same.path(), "old-key", "old");
    // By then, a server that watched the changed files has had time to reload them.
    witness.wait_for_log("scopes_reloaded");
    wait_for_a_whole_look(&watcher, same.path());
    for server in [by_default, watcher] {
        assert_eq!(server.logs("scopes_reloaded").len(), 0);
        assert_eq!(server.client_with("old-key").call("old", json!({}))["rows"], json!([[1]]));
    }
}

#[test]
fn a_file_that_hangs_holds_up_no_call_and_no_stop() {
    let folder = tempfile::tempdir().unwrap();
    write_files(folder.path(), "key", "one");
    let mut server = watching(folder.path()).http();
    let scopes = folder.path().join("scopes.json");
    fs::remove_file(&scopes).unwrap();
    run_program(std::process::Command::new("mkfifo").arg(&scopes));
    // This returns once the server has opened it, and the server then waits for content.
    let _writer = fs::File::options().write(true).open(&scopes).unwrap();
    assert_eq!(server.client_with("key").call("one", json!({}))["rows"], json!([[1]]));
    server.signal(Signal::TERM);
    assert!(server.exit_status().success());
}

#[test]
fn a_rotated_audit_log_is_reopened() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("audit.jsonl");
    let old = folder.path().join("audit.1");
    let config = folder.path().join("config.toml");
    fs::write(&config, tool("old")).unwrap();
    let setup = Setup::new().env(INTERVAL, 0.1).env("CLICKHOUSE_MCP_CONFIG", config.display());
    let server = setup.env("CLICKHOUSE_MCP_AUDIT_LOG", log.display()).http();
    let lines = |path: &Path| fs::read_to_string(path).unwrap().lines().count();
    server.client().query("SELECT 1");
    fs::rename(&log, &old).unwrap();
    server.wait_for_log("audit_reopened");
    server.client().query("SELECT 2");
    assert_eq!((lines(&old), lines(&log)), (1, 1));

    // A link to a folder cannot be opened, and takes the file's place in one step.
    fs::remove_file(&old).and_then(|()| fs::hard_link(&log, &old)).unwrap();
    symlink(".", folder.path().join("link")).unwrap();
    fs::rename(folder.path().join("link"), &log).unwrap();
    server.wait_for_log("audit_reopen_failed");
    // The look that finds this change has tried the audit log again.
    fs::write(&config, tool("new")).unwrap();
    server.wait_for_log("tools_reloaded");
    server.client().query("SELECT 3");
    assert_eq!((server.logs("audit_reopen_failed").len(), lines(&old)), (1, 2));
    fs::remove_file(&log).unwrap();
    wait_for(&server, "audit_reopened", 2);
    server.client().query("SELECT 4");
    assert_eq!(lines(&log), 1);
}

#[test]
fn a_config_file_under_home_is_found_and_a_removed_tool_loses_its_series() {
    let home = tempfile::tempdir().unwrap();
    let write = |name| std::fs::write(home.path().join("c.toml"), tool(name)).unwrap();
    write("first");
    let setup = Setup::new().env("HOME", home.path().display());
    let server = setup.args(&["--config", "~/c.toml"]).http();
    let has_series = |name| server.get("/metrics").1.contains(&format!("tool=\"{name}\""));
    assert!(has_series("first"));
    write("second");
    server.reload("tools_reloaded");
    assert_eq!([has_series("first"), has_series("second")], [false, true]);
}
