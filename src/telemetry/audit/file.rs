//! The audit file itself: private, appended to a whole line at a time, and shared with other servers.

use std::{
    fs::{File, OpenOptions},
    io::{self, Read, Seek, SeekFrom, Write},
    path::Path,
};

use crate::os;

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
            os::open_log(OpenOptions::new().append(true).create(true).read(is_regular), path)?;
        Ok(Self { file, is_regular, is_mid_line: false })
    }

    /// Takes the place of `old`, which may be the same pipe with part of a line in it.
    pub(super) fn after(self, old: Option<&Self>) -> Self {
        Self { is_mid_line: old.is_some_and(|old| old.is_mid_line), ..self }
    }

    pub(super) fn is_stdout(&self) -> bool {
        os::is_stdout(&self.file)
    }

    /// Writes to a deleted file succeed, and are lost.
    pub(super) fn may_be_deleted(&self, path: &Path) -> bool {
        self.is_regular && os::may_be_deleted(&self.file, path)
    }

    pub(super) fn has_left(&self, path: &Path) -> bool {
        self.is_regular && !os::is_at(&self.file, path)
    }

    pub(super) fn append(&mut self, line: &str) -> io::Result<()> {
        if !self.is_regular {
            return self.write(line);
        }
        // There a lock would make a log shipper's read fail.
        if cfg!(windows) {
            return self.append_to_file(line);
        }
        // Keeps other servers' lines out from between the look at the file's end and the write.
        // Where the file system has no locks, each line is still one appending write.
        let _ = self.file.lock();
        let appended = self.append_to_file(line);
        let _ = self.file.unlock();
        appended
    }

    fn append_to_file(&mut self, line: &str) -> io::Result<()> {
        let length = self.file.metadata()?.len();
        let mut last = [b'\n'];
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
