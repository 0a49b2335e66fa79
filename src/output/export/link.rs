//! Links to files. All that one depends on is in the folder, so it works on any server that has
//! the folder and the scope, and after a restart. The token itself is kept nowhere.

use std::{collections::BTreeMap, fs::File, io::Read};

use serde::{Deserialize, Serialize};

use super::{
    folder::Folder,
    format::Format,
    name::{Content, FileName, short_digest},
};

/// A link is this, a token and a file's name.
pub(crate) const ROUTE: &str = "/exports";

/// Whose file it is.
#[derive(Serialize, Deserialize)]
pub(crate) struct Link {
    /// The link works while a scope with this fingerprint is in force.
    pub(crate) scope: [u8; 32],
    pub(crate) caller: String,
    /// For the audit line. A link that an earlier release made has none.
    #[serde(default)]
    pub(crate) tenant: BTreeMap<String, String>,
    pub(crate) call_id: String,
    pub(crate) connection: String,
    pub(crate) rows: usize,
}

pub(crate) struct Download {
    pub(crate) link: Link,
    pub(crate) file: File,
    pub(crate) name: String,
    /// What a browser saves it as.
    pub(crate) saved_name: String,
    pub(crate) format: Format,
    pub(crate) bytes: u64,
}

/// Why a link gives no file.
pub(crate) enum Missing {
    Expired,
    Unknown,
}

/// 244 bits from the system's random source.
pub(super) fn new_token() -> String {
    [(); 2].map(|()| uuid::Uuid::new_v4().simple().to_string()).concat()
}

/// The name, if it is that of a file which `token` opens and which has not expired.
pub(super) fn name_for(token: &str, name: &str) -> Result<FileName, Missing> {
    match FileName::parse(name).filter(|name| name.id == short_digest(token)) {
        Some(name) if name.has_expired() => Err(Missing::Expired),
        name => name.ok_or(Missing::Unknown),
    }
}

/// It blocks.
pub(super) fn open(folder: &Folder, name: FileName) -> Option<Download> {
    let Content::Rows(format) = name.content else { return None };
    let mut json = String::new();
    folder.open(name.link()).ok()?.read_to_string(&mut json).ok()?;
    let link = serde_json::from_str(&json).ok()?;
    let file = folder.open(name).ok()?;
    Some(Download {
        bytes: file.metadata().ok()?.len(),
        name: name.to_string(),
        saved_name: name.for_download(format),
        link,
        file,
        format,
    })
}
