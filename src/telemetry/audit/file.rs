//! The audit file itself: private, appended to a whole line at a time, and shared with other servers.

use std::{
    fs::{File, OpenOptions},
    io::{self, Read, Seek, SeekFrom, Write},
    path::Path,
};

pub(super) struct AuditFile {
    file: File,
    /// False for a pipe or a device, which cannot be read back.
    is_regular: bool,
    /// Whether a failed write left part of a line behind.
    is_mid_line: bool,
}

impl AuditFile {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        // Opening a pipe for reading too would hide the loss of its real reader.
        let is_regular = path.metadata().ok().is_none_or(|found| found.is_file());
        let file =
            system::open(OpenOptions::new().append(true).create(true).read(is_regular), path)?;
        Ok(Self { file, is_regular, is_mid_line: false })
    }

    /// On failure, the file that was open stays so.
    pub(super) fn reopen(&mut self, path: &Path) -> io::Result<()> {
        *self = Self { is_mid_line: self.is_mid_line, ..Self::open(path)? };
        Ok(())
    }

    pub(super) fn is_stdout(&self) -> bool {
        system::is_stdout(&self.file)
    }

    /// Writes to a deleted file succeed, and are lost.
    pub(super) fn is_deleted(&self) -> bool {
        self.is_regular && system::is_deleted(&self.file)
    }

    pub(super) fn append(&mut self, line: &str) -> io::Result<()> {
        if !self.is_regular {
            return self.write(line);
        }
        // Keeps other servers' lines out from between the look at the file's end and the write.
        // Where the file system has no locks, each line is still one appending write.
        let _ = self.file.lock();
        let appended = self.append_locked(line);
        let _ = self.file.unlock();
        appended
    }

    fn append_locked(&mut self, line: &str) -> io::Result<()> {
        let (length, mut last) = (self.file.metadata()?.len(), [b'\n']);
        if length > 0 {
            self.file.seek(SeekFrom::Start(length - 1))?;
            let _count = self.file.read(&mut last)?;
        }
        self.is_mid_line = last != [b'\n'];
        self.write(line).inspect_err(|_| {
            // Where this fails too, as in an append-only file, the next write ends the part line.
            if self.file.metadata().is_ok_and(|now| now.len() > length) {
                let _ = self.file.set_len(length);
            }
        })
    }

    fn write(&mut self, line: &str) -> io::Result<()> {
        if self.is_mid_line {
            self.file.write_all(b"\n")?;
            self.is_mid_line = false;
        }
        let written = self.file.write(line.as_bytes())?;
        self.file.write_all(&line.as_bytes()[written..]).inspect_err(|_| self.is_mid_line = true)
    }

    pub(super) fn sync(&self) -> io::Result<()> {
        if self.is_regular { self.file.sync_data() } else { Ok(()) }
    }
}

#[cfg(unix)]
mod system {
    use std::{
        fs::Permissions,
        os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt},
    };

    use rustix::fs::{OFlags, fcntl_setfl, fstat};

    use super::*;

    const PRIVATE: u32 = 0o600;
    const GROUP_AND_OTHERS: u32 = 0o077;

    pub(super) fn open(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
        // Without NONBLOCK, opening a pipe waits for a reader.
        let file =
            options.mode(PRIVATE).custom_flags(OFlags::NONBLOCK.bits().cast_signed()).open(path)?;
        fcntl_setfl(&file, OFlags::APPEND)?;
        let found = file.metadata()?;
        if found.is_file() && found.mode() & GROUP_AND_OTHERS != 0 {
            file.set_permissions(Permissions::from_mode(PRIVATE)).map_err(|error| {
                io::Error::new(error.kind(), format!("it cannot be made private: {error}"))
            })?;
        }
        Ok(file)
    }

    pub(super) fn is_stdout(file: &File) -> bool {
        let both = fstat(file).ok().zip(fstat(io::stdout()).ok());
        both.is_some_and(|(a, b)| (a.st_dev, a.st_ino) == (b.st_dev, b.st_ino))
    }

    pub(super) fn is_deleted(file: &File) -> bool {
        file.metadata().is_ok_and(|found| found.nlink() == 0)
    }
}

/// The file takes its folder's permissions.
#[cfg(not(unix))]
mod system {
    use super::*;

    pub(super) fn open(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
        options.open(path)
    }

    pub(super) fn is_stdout(_: &File) -> bool {
        false
    }

    pub(super) fn is_deleted(_: &File) -> bool {
        false
    }
}
