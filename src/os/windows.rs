//! Windows, where a new file or folder takes its parent's permissions.

use std::{
    fs::{self, File, Metadata, OpenOptions},
    io,
    os::windows::fs::OpenOptionsExt,
    path::Path,
    thread,
};

use same_file::Handle;
use tokio::{
    net::TcpSocket,
    signal::windows::{ctrl_break, ctrl_c, ctrl_close, ctrl_shutdown},
};

const FILE_FLAG_OPEN_REPARSE_POINT: u32 = 0x0020_0000;

/// Runs `main` with the stack that a main thread has on Unix.
pub(crate) fn with_full_stack<T: Send>(main: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| {
        let builder =
            thread::Builder::new().name("main".into()).stack_size(crate::threads::STACK_BYTES);
        #[expect(clippy::expect_used, reason = "nothing has started yet, not even the log")]
        let running = builder.spawn_scoped(scope, main).expect("a thread can be started");
        running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Windows has no such signal.
pub(crate) fn survive_file_size_limit() -> io::Result<()> {
    Ok(())
}

/// Ends at Ctrl-C or Ctrl-Break, or when the console closes or the system shuts down.
pub(crate) fn stop_request() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = ctrl_c()?;
    let mut broken = ctrl_break()?;
    let mut close = ctrl_close()?;
    let mut shutdown = ctrl_shutdown()?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = broken.recv() => {}
            _ = close.recv() => {}
            _ = shutdown.recv() => {}
        }
        // With no listener left, a second Ctrl-C would end the process in mid-drain.
        std::mem::forget((interrupt, broken, close, shutdown));
    })
}

/// There is nothing like SIGHUP, so none ever comes.
pub(crate) struct ReloadRequests;

impl ReloadRequests {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self)
    }

    pub(crate) async fn next(&mut self) {
        std::future::pending().await
    }
}

/// `SO_REUSEADDR` is left off: here it would let two servers take the same port.
pub(crate) fn prepare_to_listen(_: &TcpSocket) -> io::Result<()> {
    Ok(())
}

pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

pub(crate) fn create_private_file(path: &Path) -> io::Result<File> {
    File::create_new(path)
}

/// Opens a symbolic link itself, which is then seen not to be a file.
pub(crate) fn open_without_following(path: &Path) -> io::Result<File> {
    OpenOptions::new().custom_flags(FILE_FLAG_OPEN_REPARSE_POINT).read(true).open(path)
}

/// Only the folder's permissions keep other users' files out.
pub(crate) fn is_own(_: &Metadata) -> bool {
    true
}

pub(crate) fn open_log(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.open(path)
}

/// Whether `file`, which was opened at `path`, may have been deleted since.
pub(crate) fn may_be_deleted(file: &File, path: &Path) -> bool {
    !is_at(file, path)
}

/// Whether `path` leads to `file`.
pub(crate) fn is_at(file: &File, path: &Path) -> bool {
    is_same(file, Handle::from_path(path))
}

pub(crate) fn is_stdout(file: &File) -> bool {
    is_same(file, Handle::stdout())
}

fn is_same(file: &File, other: io::Result<Handle>) -> bool {
    let both = file.try_clone().and_then(Handle::from_file).ok().zip(other.ok());
    both.is_some_and(|(a, b)| a == b)
}
