//! Linux and macOS.

use std::{
    fs::{DirBuilder, File, Metadata, OpenOptions, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt},
    path::Path,
};

use rustix::{
    fs::{OFlags, fcntl_setfl},
    process::{Resource, Rlimit, geteuid, getrlimit, setrlimit},
};
use tokio::{
    net::TcpSocket,
    signal::unix::{Signal, SignalKind, signal},
};

const PRIVATE_FILE: u32 = 0o600;
const PRIVATE_FOLDER: u32 = 0o700;
const GROUP_AND_OTHERS: u32 = 0o077;

/// Runs `main` with the stack that a main thread has on Unix.
pub(crate) fn with_full_stack<T: Send>(main: impl FnOnce() -> T + Send) -> T {
    main()
}

/// With SIGXFSZ caught, a write past `ulimit -f` fails like any other. tokio never removes a handler.
pub(crate) fn survive_file_size_limit() -> io::Result<()> {
    signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw())).map(drop)
}

/// Ends at SIGTERM or SIGINT.
pub(crate) fn stop_request() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Each SIGHUP.
pub(crate) struct ReloadRequests(Signal);

impl ReloadRequests {
    pub(crate) fn new() -> io::Result<Self> {
        signal(SignalKind::hangup()).map(Self)
    }

    pub(crate) async fn next(&mut self) {
        self.0.recv().await;
    }
}

pub(crate) fn prepare_to_listen(socket: &TcpSocket) -> io::Result<()> {
    // The usual soft limit of 1,024 descriptors is far below the cap on sessions.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    // A restart need not wait for the last process's connections to time out.
    socket.set_reuseaddr(true)
}

/// With any parent that is missing.
pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(PRIVATE_FOLDER).recursive(true).create(path)
}

pub(crate) fn create_private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().mode(PRIVATE_FILE).write(true).create_new(true).open(path)
}

/// Follows no symbolic link, and waits for no pipe.
pub(crate) fn open_without_following(path: &Path) -> io::Result<File> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK;
    OpenOptions::new().custom_flags(flags.bits().cast_signed()).read(true).open(path)
}

pub(crate) fn is_own(metadata: &Metadata) -> bool {
    metadata.uid() == geteuid().as_raw()
}

/// Opens a file to append to, and makes it private.
pub(crate) fn open_log(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    // Without NONBLOCK, opening a pipe waits for a reader.
    let flags = OFlags::NONBLOCK.bits().cast_signed();
    let file = options.mode(PRIVATE_FILE).custom_flags(flags).open(path)?;
    fcntl_setfl(&file, OFlags::APPEND)?;
    let found = file.metadata()?;
    if found.is_file() && found.mode() & GROUP_AND_OTHERS != 0 {
        file.set_permissions(Permissions::from_mode(PRIVATE_FILE)).map_err(|error| {
            io::Error::new(error.kind(), format!("it cannot be made private: {error}"))
        })?;
    }
    Ok(file)
}

/// Whether `file`, which was opened at `path`, may have been deleted since.
pub(crate) fn may_be_deleted(file: &File, _path: &Path) -> bool {
    file.metadata().is_ok_and(|found| found.nlink() == 0)
}

/// Whether `path` leads to `file`.
pub(crate) fn is_at(file: &File, path: &Path) -> bool {
    let both = file.metadata().ok().zip(path.metadata().ok());
    both.is_some_and(|(a, b)| (a.dev(), a.ino()) == (b.dev(), b.ino()))
}

pub(crate) fn is_stdout(file: &File) -> bool {
    let both = rustix::fs::fstat(file).ok().zip(rustix::fs::fstat(io::stdout()).ok());
    both.is_some_and(|(a, b)| (a.st_dev, a.st_ino) == (b.st_dev, b.st_ino))
}
