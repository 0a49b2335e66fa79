//! The folder of exports: what is ours in it, who may add how much, and clean-up. All of it blocks.

use std::{
    collections::HashMap,
    fs::{self, File, Metadata},
    io,
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use prometheus::IntGauge;

use super::{
    fault::ExportFault,
    name::{Content, FileName, Owner},
};
use crate::os;

/// For each caller, so that small files cannot use up the inodes.
const MOST_FILES: usize = 1000;

#[derive(Default, Clone, Copy)]
struct Held {
    bytes: u64,
    files: usize,
}

#[derive(Default)]
struct Ledger {
    /// As the folder was when last read, and what this process has added since.
    kept: HashMap<Owner, Held>,
    /// Bytes of this process's drafts.
    drafts: HashMap<Owner, u64>,
}

impl Ledger {
    fn total(&self) -> u64 {
        self.kept.values().map(|held| held.bytes).chain(self.drafts.values().copied()).sum()
    }

    fn release(&mut self, owner: Owner, bytes: u64) {
        self.drafts.entry(owner).and_modify(|held| *held -= bytes);
        self.drafts.retain(|_, held| *held > 0);
    }
}

pub(super) struct Folder {
    /// Absolute.
    pub(super) path: PathBuf,
    capacity: u64,
    has_many_callers: bool,
    ledger: Mutex<Ledger>,
    used: IntGauge,
}

impl Folder {
    pub(super) fn new(
        path: PathBuf,
        capacity: u64,
        has_many_callers: bool,
        used: IntGauge,
    ) -> Self {
        Self { path, capacity, has_many_callers, ledger: Mutex::default(), used }
    }

    pub(super) fn path_of(&self, name: FileName) -> PathBuf {
        self.path.join(name.to_string())
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes the folder if it is missing, and sees that `owner` may have another file.
    pub(super) fn prepare_for(&self, owner: Owner) -> Result<(), ExportFault> {
        os::create_private_folder(&self.path)?;
        self.sweep()?;
        match self.ledger().kept.get(&owner) {
            Some(held) if held.files >= MOST_FILES => Err(ExportFault::TooManyFiles(MOST_FILES)),
            _ => Ok(()),
        }
    }

    /// Nothing is evicted. One of many callers may hold half of what the others leave, so there is
    /// always room for the next.
    pub(super) fn reserve(&self, owner: Owner, bytes: u64) -> Result<(), ExportFault> {
        let mut ledger = self.ledger();
        let own = ledger.kept.get(&owner).map_or(0, |held| held.bytes)
            + ledger.drafts.get(&owner).unwrap_or(&0);
        let left = self.capacity.saturating_sub(ledger.total() - own);
        if own + bytes > if self.has_many_callers { left / 2 } else { left } {
            return Err(ExportFault::NoRoom);
        }
        *ledger.drafts.entry(owner).or_default() += bytes;
        self.used.set(ledger.total() as i64);
        Ok(())
    }

    pub(super) fn release(&self, owner: Owner, bytes: u64) {
        let mut ledger = self.ledger();
        ledger.release(owner, bytes);
        self.used.set(ledger.total() as i64);
    }

    /// Counts a draft's `bytes` as kept, if `publish` works. No sweep can count them twice.
    pub(super) fn keep(
        &self,
        owner: Owner,
        bytes: u64,
        publish: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let mut ledger = self.ledger();
        publish()?;
        ledger.release(owner, bytes);
        let held = ledger.kept.entry(owner).or_default();
        *held = Held { bytes: held.bytes + bytes, files: held.files + 1 };
        Ok(())
    }

    /// Removes our files that have expired or whose writer has died, and counts the rest.
    pub(super) fn sweep(&self) -> io::Result<()> {
        let mut ledger = self.ledger();
        let mut kept = HashMap::<Owner, Held>::new();
        for entry in fs::read_dir(&self.path)?.flatten() {
            let Some(name) = entry.file_name().to_str().and_then(FileName::parse) else { continue };
            // This does not follow a symbolic link.
            let Some(metadata) = entry.metadata().ok().filter(is_own_file) else { continue };
            // A writer holds its lock for as long as it lives.
            let is_in_use = name.content == Content::Draft
                && self.open(name).is_ok_and(|file| file.try_lock().is_err());
            let is_gone = name.has_expired() && !is_in_use && fs::remove_file(entry.path()).is_ok();
            if !is_gone && matches!(name.content, Content::Rows(_)) {
                let held = kept.entry(name.owner).or_default();
                *held = Held { bytes: held.bytes + metadata.len(), files: held.files + 1 };
            }
        }
        ledger.kept = kept;
        self.used.set(ledger.total() as i64);
        Ok(())
    }

    pub(super) fn create(&self, name: FileName) -> io::Result<File> {
        os::create_private_file(&self.path_of(name))
    }

    /// Refuses a symbolic link, a pipe, and another user's file.
    pub(super) fn open(&self, name: FileName) -> io::Result<File> {
        let file = os::open_without_following(&self.path_of(name))?;
        if is_own_file(&file.metadata()?) { Ok(file) } else { Err(io::ErrorKind::NotFound.into()) }
    }
}

/// How often [`Folder::sweep`] is worth running for files that last `ttl`.
pub(super) fn sweep_every(ttl: Duration) -> Duration {
    ttl.clamp(Duration::from_secs(1), Duration::from_secs(60))
}

fn is_own_file(metadata: &Metadata) -> bool {
    metadata.is_file() && os::is_own(metadata)
}
