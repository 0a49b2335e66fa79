//! Fetches libchdb, once, from the npm package that ClickHouse's makers publish.

use std::{
    error::Error,
    fs::{self, File},
    io::{BufRead, BufReader, Seek},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::{Digest, Sha512};

use super::VERSION;

const PACKAGE: &str = "@chdb/lib-linux-x64-gnu";
const SHA512: &str =
    "XP97mMqnc5tZpKQywR8N7cLTsHNiTmHr30pC5mzo3jWmukjKn2IBa60c2B/gWUNcuFjOMjWoorQICCqBVj5wpw==";
const MEGABYTES: u64 = 178;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// The library in the user's cache folder. It gets its name only once it is whole and checked.
pub(super) fn library() -> Outcome<PathBuf> {
    let cache = dirs::cache_dir()
        .ok_or("There is no cache folder; set XDG_CACHE_HOME.")?
        .join(env!("CARGO_PKG_NAME"));
    let library = cache.join(format!("libchdb-{VERSION}.so"));
    if library.exists() {
        return Ok(library);
    }
    fs::create_dir_all(&cache)
        .map_err(|error| format!("{} cannot be made: {error}", cache.display()))?;
    let lock = File::create(cache.join("download.lock"))?;
    if lock.try_lock().is_err() {
        tracing::info!(
            event = "engine_download",
            message = "Waiting for another process's download."
        );
        lock.lock()?;
    }
    if !library.exists() {
        // Under the lock, anything here was left by a download that was interrupted.
        let staging = cache.join("download");
        let _ = fs::remove_dir_all(&staging);
        fs::create_dir(&staging)?;
        let fetched = fetch(&staging).and_then(|archive| unpack(&archive, &library));
        let _ = fs::remove_dir_all(&staging);
        fetched?;
    }
    Ok(library)
}

/// npm knows the user's registry, proxy and certificates.
fn fetch(staging: &Path) -> Outcome<PathBuf> {
    let log = staging.join("npm.log");
    let mut npm = Command::new("npm");
    npm.args([
        "pack",
        &format!("{PACKAGE}@{VERSION}"),
        "--ignore-scripts",
        "--loglevel=error",
        "--cache=cache",
    ]);
    let npm = npm
        .current_dir(staging)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::create(&log)?)
        .spawn();
    let mut npm = npm.map_err(|error| format!("npm, which fetches the engine, cannot be run ({error}). Install Node.js, or set CLICKHOUSE_MCP_LIBCHDB."))?;
    for tick in 0.. {
        match npm.try_wait()? {
            Some(status) if status.success() => break,
            Some(_) => {
                return Err(format!(
                    "npm could not fetch {PACKAGE}: {}",
                    crate::text::clip(&fs::read_to_string(log)?, 400)
                )
                .into());
            }
            None if tick % 20 == 0 => {
                let done = (bytes_in(&staging.join("cache")) / 1_000_000).min(MEGABYTES);
                tracing::info!(
                    event = "engine_download",
                    message = format!("Fetched {done} of {MEGABYTES} MB.")
                );
            }
            None => {}
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(staging.join(format!("{}-{VERSION}.tgz", PACKAGE[1..].replace('/', "-"))))
}

fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_in(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}

fn unpack(archive: &Path, library: &Path) -> Outcome<()> {
    tracing::info!(event = "engine_download", message = "Checking and unpacking.");
    let mut reader = BufReader::with_capacity(1 << 20, File::open(archive)?);
    let mut hash = Sha512::new();
    while let chunk @ [_, ..] = reader.fill_buf()? {
        let length = chunk.len();
        hash.update(chunk);
        reader.consume(length);
    }
    if BASE64_STANDARD.encode(hash.finalize()) != SHA512 {
        return Err(format!(
            "The download of {PACKAGE} does not match its pinned checksum, and was discarded."
        )
        .into());
    }
    reader.rewind()?;
    let unpacked = archive.with_extension("so");
    for entry in tar::Archive::new(flate2::bufread::GzDecoder::new(reader)).entries()? {
        let mut entry = entry?;
        if entry.path()?.ends_with("libchdb.so") {
            entry.unpack(&unpacked)?;
        }
    }
    File::open(&unpacked)?.sync_all()?;
    Ok(fs::rename(unpacked, library)?)
}
