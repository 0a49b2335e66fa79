//! The child process that runs ClickHouse from libchdb. This is the crate's only unsafe code.

use std::{
    error::Error,
    ffi::{CStr, CString, c_char, c_int, c_void},
    fs::{self, File},
    io,
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use libloading::Library;
use rustix::process::{Signal, getpgrp, getpid, kill_current_process_group, kill_process};

use super::download;

/// Runs `start.sql` and then serves HTTP. The last statement never ends, which keeps the listener open.
const SERVE: &str = "SYSTEM START LISTEN HTTP;
    SELECT getServerPort('http_port') INTO OUTFILE 'port' TRUNCATE FORMAT TSV;
    SELECT sleepEachRow(1) FROM system.numbers SETTINGS max_block_size = 1 FORMAT Null";

/// Returns only if the engine fails, having written why to `error` in `folder`.
pub(crate) fn run(folder: &Path, library: Option<PathBuf>, is_confined: bool) {
    if let Err(error) = serve(folder, library, is_confined) {
        let _ = fs::write(folder.join("error"), crate::error::with_causes(&*error));
    }
}

fn serve(folder: &Path, library: Option<PathBuf>, is_confined: bool) -> Result<(), Box<dyn Error>> {
    die_with_parent(folder.to_owned())?;
    let library = library.map_or_else(download::library, Ok)?;
    std::env::set_current_dir(folder)?;
    let query = format!("--query={}\n{SERVE}", fs::read_to_string("start.sql")?);
    let arguments = ["clickhouse", "--config-file=config.xml", "--path=store", &query];
    let arguments = arguments.into_iter().map(CString::new).collect::<Result<Vec<_>, _>>()?;
    let unusable = |error: libloading::Error| {
        let causes = crate::error::with_causes(&error);
        format!("{} cannot be loaded as libchdb: {causes}", library.display())
    };
    // Loading reads the system's libraries, so it comes first.
    let loaded = load(&library).map_err(unusable)?;
    if is_confined {
        #[cfg(target_os = "linux")]
        super::confine::to_folder(Path::new("."), &library)?;
    }
    Err(run_clickhouse_local(loaded, &arguments).map_err(unusable)?.into())
}

/// Our stdin is a pipe that only the parent holds open, so it ends however the parent does.
fn die_with_parent(folder: PathBuf) -> io::Result<()> {
    let mut parent_pipe = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    // ClickHouse would read its own stdin as data for an INSERT.
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    std::thread::spawn(move || {
        let _ = io::copy(&mut parent_pipe, &mut io::sink());
        // The engine may be adding files while we remove them.
        let _ = (0..10).find(|_| fs::remove_dir_all(&folder).is_ok() || !folder.exists());
        // Our own group also holds npm, if it is still downloading.
        let _ = if getpgrp() == getpid() {
            kill_current_process_group(Signal::KILL)
        } else {
            kill_process(getpid(), Signal::KILL)
        };
    });
    Ok(())
}

/// The library is never unloaded, since its threads may still be running.
#[allow(unsafe_code)]
fn load(library: &Path) -> Result<&'static Library, libloading::Error> {
    // SAFETY: libchdb's initialisers ask nothing of the program that loads it.
    Ok(Box::leak(Box::new(unsafe { Library::new(library) }?)))
}

/// Blocks while ClickHouse runs, and returns its error.
#[allow(unsafe_code)]
fn run_clickhouse_local(
    library: &Library,
    arguments: &[CString],
) -> Result<String, libloading::Error> {
    type Run = unsafe extern "C" fn(c_int, *const *const c_char) -> *mut c_void;
    type ErrorOf = unsafe extern "C" fn(*mut c_void) -> *const c_char;
    let pointers: Vec<_> =
        arguments.iter().map(|argument| argument.as_ptr()).chain([std::ptr::null()]).collect();
    // SAFETY: the signatures are those in chdb.h, the arguments outlive the call, and null results
    // are checked.
    unsafe {
        let result =
            library.get::<Run>(b"chdb_query_cmdline")?(arguments.len() as c_int, pointers.as_ptr());
        let error_of = library.get::<ErrorOf>(b"chdb_result_error")?;
        let error = if result.is_null() { std::ptr::null() } else { error_of(result) };
        Ok(if error.is_null() {
            "The engine stopped.".into()
        } else {
            CStr::from_ptr(error).to_string_lossy().into()
        })
    }
}
