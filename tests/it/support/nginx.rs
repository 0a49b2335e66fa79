//! A real nginx, which .ci/run puts on the PATH.

use std::process::{Child, Command};

use tempfile::TempDir;

use super::eventually;

pub(crate) struct Nginx {
    child: Child,
    _folder: TempDir,
}

impl Nginx {
    /// `http` goes in that block of the configuration, and has a server listen on `port`.
    pub(crate) fn start(http: &str, port: u16) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"));
        let config = format!(
            "daemon off; master_process off; pid pid; events {{}}
            http {{ access_log off; {} {http} }}",
            temporary.join(" ")
        );
        std::fs::write(folder.path().join("nginx.conf"), config).unwrap();
        let arguments = ["-e", "errors", "-c", "nginx.conf", "-p"];
        let child = Command::new("nginx").args(arguments).arg(folder.path()).spawn().unwrap();
        let nginx = Self { child, _folder: folder };
        eventually("nginx listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        nginx
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
