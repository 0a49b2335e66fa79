//! A file that is being written. It is gone when dropped, unless it has been published.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
};

use super::{
    fault::ExportFault,
    folder::Folder,
    name::{Content, FileName, Owner, Subject, short_digest},
};

/// A named draft is safe from sweeps for this long without its lock, which is time to take that.
const SECONDS_TO_LOCK: i64 = 5;

pub(super) struct Draft {
    file: File,
    /// `None` for a file with no name, which not even a crash can leave behind.
    path: Option<PathBuf>,
    folder: Arc<Folder>,
    owner: Owner,
    /// What is reserved in the folder, which is all that has been written.
    bytes: u64,
    max_bytes: u64,
}

impl Draft {
    pub(super) fn new(
        folder: Arc<Folder>,
        owner: Owner,
        max_bytes: u64,
    ) -> Result<Self, ExportFault> {
        folder.prepare_for(owner)?;
        match nameless::create(&folder.path) {
            Ok(file) => Ok(Self { file, path: None, folder, owner, bytes: 0, max_bytes }),
            Err(_) => Self::named(folder, owner, max_bytes),
        }
    }

    fn named(folder: Arc<Folder>, owner: Owner, max_bytes: u64) -> Result<Self, ExportFault> {
        let name = FileName {
            subject: Subject::default(),
            expires: chrono::Utc::now().timestamp() + SECONDS_TO_LOCK,
            id: short_digest(&uuid::Uuid::new_v4().to_string()),
            content: Content::Draft,
            owner,
        };
        let file = folder.create(name)?;
        let path = Some(folder.path_of(name));
        let draft = Self { file, path, folder, owner, bytes: 0, max_bytes };
        draft.file.lock()?;
        Ok(draft)
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(super) fn has_room_for(&self, bytes: usize) -> bool {
        self.bytes + bytes as u64 <= self.max_bytes
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<(), ExportFault> {
        if !self.has_room_for(bytes.len()) {
            return Err(ExportFault::TooLarge(self.max_bytes));
        }
        self.folder.reserve(self.owner, bytes.len() as u64)?;
        self.bytes += bytes.len() as u64;
        Ok(self.file.write_all(bytes)?)
    }

    /// The file appears under `name` all at once.
    pub(super) fn publish(mut self, name: FileName) -> io::Result<()> {
        let target = self.folder.path_of(name);
        self.folder.keep(self.owner, self.bytes, || match &self.path {
            Some(path) => fs::rename(path, &target),
            None => nameless::link(&self.file, &target),
        })?;
        self.path = None;
        self.bytes = 0;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // A published file is closed at once: on Windows, its lock would keep readers out.
        if self.path.is_none() && self.bytes == 0 {
            return;
        }
        let Self { owner, bytes, .. } = *self;
        let folder = self.folder.clone();
        let path = self.path.take();
        // The last handle to close frees the space, which for a large file is too slow for the
        // server's thread.
        let last = self.file.try_clone();
        let tidy = move || {
            let _ = path.map(fs::remove_file);
            folder.release(owner, bytes);
            drop(last);
        };
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => {
                runtime.spawn_blocking(tidy);
            }
            Err(_) => tidy(),
        }
    }
}

#[cfg(target_os = "linux")]
mod nameless {
    use std::{fs::File, io, os::fd::AsRawFd, path::Path};

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    const DESCRIPTORS: &str = "/proc/self/fd";

    /// Fails on file systems without `O_TMPFILE`, such as NFS.
    pub(super) fn create(folder: &Path) -> io::Result<File> {
        std::fs::metadata(DESCRIPTORS)?;
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        Ok(open(folder, flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    pub(super) fn link(file: &File, target: &Path) -> io::Result<()> {
        let source = format!("{DESCRIPTORS}/{}", file.as_raw_fd());
        Ok(linkat(CWD, source, CWD, target, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use std::{fs::File, io, path::Path};

    pub(super) fn create(_: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use prometheus::IntGauge;

    use super::*;
    use crate::output::export::Format;

    #[test]
    fn a_named_draft_is_kept_only_if_published_or_while_its_writer_lives() {
        let place = tempfile::tempdir().unwrap();
        let used = IntGauge::new("used", "-").unwrap();
        let folder = Arc::new(Folder::new(place.path().into(), 100, false, used.clone()));
        let count = || fs::read_dir(place.path()).unwrap().count();
        let written = || {
            let mut draft = Draft::named(folder.clone(), [1; 6], 100).unwrap();
            draft.write(b"rows").unwrap();
            draft
        };
        drop(written());
        assert_eq!((count(), used.get()), (0, 0));

        let old = FileName {
            subject: Subject::of("orders"),
            expires: 1,
            owner: [1; 6],
            id: [2; 12],
            content: Content::Draft,
        };
        let writer = folder.create(old).unwrap();
        writer.lock().unwrap();
        folder.sweep().unwrap();
        assert_eq!(count(), 1);
        drop(writer);
        folder.sweep().unwrap();
        assert_eq!(count(), 0);

        let name = FileName { expires: i64::MAX, content: Content::Rows(Format::Csv), ..old };
        written().publish(name).unwrap();
        assert_eq!((count(), used.get()), (1, 4));
        assert_eq!(fs::read(folder.path_of(name)).unwrap(), b"rows");
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_full_disk_is_named() {
        let place = tempfile::tempdir().unwrap();
        let used = IntGauge::new("used", "-").unwrap();
        let folder = Arc::new(Folder::new(place.path().into(), 100, false, used));
        let mut draft = Draft::new(folder, [1; 6], 100).unwrap();
        draft.file = File::options().write(true).open("/dev/full").unwrap();
        let error = crate::error::Error::from(draft.write(b"rows").unwrap_err());
        assert_eq!(error.message, "The disk that holds the exports is full.");
    }
}
