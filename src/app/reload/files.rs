//! Tells whether the files that a reload reads have changed.
//!
//! It compares what they hold, read by path. Times and inodes would miss a swapped symbolic link,
//! or take a file that was saved unchanged for a new one. Only a dbt manifest, which may be very
//! large, goes by its size and time.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use sha2::{Digest, Sha256};

use crate::config::{Config, ScopeSource, manifest_paths};

#[derive(Clone, PartialEq)]
enum Content {
    Unreadable,
    Empty,
    Digest([u8; 32]),
}

impl Content {
    fn of(path: &Path) -> Self {
        // To read a pipe would take its content, or wait for ever.
        match path.is_file().then(|| std::fs::read(path)) {
            Some(Ok(bytes)) if bytes.is_empty() => Self::Empty,
            Some(Ok(bytes)) => Self::Digest(Sha256::digest(bytes).into()),
            _ => Self::Unreadable,
        }
    }
}

fn size_and_time(path: &Path) -> Option<(u64, SystemTime)> {
    let file = path.metadata().ok()?;
    Some((file.len(), file.modified().ok()?))
}

#[derive(Clone, PartialEq)]
pub(super) struct Contents {
    config: Option<Content>,
    others: Vec<Content>,
    manifests: Vec<Option<(u64, SystemTime)>>,
}

impl Contents {
    pub(super) fn has_empty_config(&self) -> bool {
        self.config == Some(Content::Empty)
    }
}

pub(super) struct Files {
    config: Option<PathBuf>,
    others: Vec<PathBuf>,
}

impl Files {
    pub(super) fn of(config: &Config) -> Self {
        let mut others = Vec::new();
        if let Some(ScopeSource::File(path)) = &config.auth.scopes {
            others.push(path.clone());
        }
        if let Some(files) = config.served_certificate() {
            others.extend([files.chain.clone(), files.key.clone()]);
        }
        Self { config: config.file.clone(), others }
    }

    /// It blocks.
    pub(super) fn contents(&self) -> Contents {
        let config = self.config.as_deref().filter(|path| path.is_file());
        let manifests = config.map(manifest_paths).unwrap_or_default();
        Contents {
            manifests: manifests.iter().map(|path| size_and_time(path)).collect(),
            config: self.config.as_deref().map(Content::of),
            others: self.others.iter().map(|path| Content::of(path)).collect(),
        }
    }
}
