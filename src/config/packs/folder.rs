//! Reads the files of one pack in the same way, whether they are built into the program, in a
//! folder or in a commit.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use crate::config::{ConfigError, Document};
use crate::git::{Objects, Repo};
use crate::model::words;

pub(super) const DEFAULT_PACK: &str = "general";

const MAX_FILE_BYTES: usize = 256 << 10;

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/packs");

words!(
    /// Where a pack is from. A later variant takes precedence.
    #[derive(Default)]
    Provenance { #[default] Shipped, User, Repository }
);

pub struct PackFolder {
    pub id: String,
    pub provenance: Provenance,
    files: Files,
}

enum Files {
    Shipped,
    Disk(PathBuf),
    /// The repository, and a map from each file name in the pack to its blob id.
    Commit(Repo, BTreeMap<String, String>),
}

impl PackFolder {
    pub const IN_REPOSITORY: &str = ".swisscheese/packs";

    pub(super) fn shipped() -> impl Iterator<Item = Self> {
        let ids = SHIPPED.dirs().filter_map(|folder| folder.path().to_str());
        let mut ids: Vec<&str> = ids.collect();
        // The others take their scale of severity from the default pack.
        ids.sort_by_key(|id| *id != DEFAULT_PACK);
        ids.into_iter().map(|id| Self {
            id: id.into(),
            provenance: Provenance::Shipped,
            files: Files::Shipped,
        })
    }

    pub fn at(path: &Path, provenance: Provenance) -> Self {
        let id = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        Self {
            id,
            provenance,
            files: Files::Disk(path.to_owned()),
        }
    }

    /// Lists the packs in the folder `parent`, which need not exist.
    pub fn all_in(parent: &Path, provenance: Provenance) -> Vec<Self> {
        let entries = match parent.read_dir() {
            Ok(entries) => entries,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Vec::new(),
            Err(error) => {
                tracing::warn!(folder = %parent.display(), %error, "cannot list the packs");
                return Vec::new();
            }
        };
        let mut folders: Vec<Self> = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.is_dir())
            .map(|path| Self::at(&path, provenance))
            .filter(|folder| !folder.id.starts_with('.'))
            .collect();
        folders.sort_by(|a, b| a.id.cmp(&b.id));
        folders
    }

    /// Lists the repository's packs as of `commit`.
    pub fn all_in_commit(repo: &Repo, commit: &str) -> Vec<Self> {
        let entries = match repo.tree(commit, &[Self::IN_REPOSITORY]) {
            Ok(entries) => entries,
            Err(error) => {
                tracing::warn!(commit, %error, "cannot list the repository's packs");
                return Vec::new();
            }
        };
        let prefix = format!("{}/", Self::IN_REPOSITORY);
        let mut blobs_by_pack: BTreeMap<String, BTreeMap<String, String>> = BTreeMap::new();
        for entry in entries {
            if !entry.is_symlink
                && let Some(path) = entry.path.strip_prefix(&prefix)
                && let Some((id, name)) = path.split_once('/')
            {
                blobs_by_pack
                    .entry(id.into())
                    .or_default()
                    .insert(name.into(), entry.blob);
            }
        }
        blobs_by_pack
            .into_iter()
            .map(|(id, blobs)| Self {
                id,
                provenance: Provenance::Repository,
                files: Files::Commit(repo.clone(), blobs),
            })
            .collect()
    }

    /// Returns the path of `file` as shown in error messages.
    pub(super) fn display_name(&self, file: &str) -> String {
        match &self.files {
            Files::Shipped => format!("packs/{}/{file}", self.id),
            Files::Disk(folder) => folder.join(file).display().to_string(),
            Files::Commit(..) => format!("{}/{}/{file}", Self::IN_REPOSITORY, self.id),
        }
    }

    /// Reads one of the pack's files. Returns None if it does not exist.
    pub(super) fn read(&self, file: &str) -> Result<Option<Document>, ConfigError> {
        let name = self.display_name(file);
        match self.read_bytes(file) {
            Ok(bytes) => Ok(bytes.map(|bytes| Document::new(name, &bytes))),
            Err(source) => Err(ConfigError::Unreadable { file: name, source }),
        }
    }

    fn read_bytes(&self, file: &str) -> io::Result<Option<Vec<u8>>> {
        match &self.files {
            Files::Shipped => {
                let file = SHIPPED.get_file(format!("{}/{file}", self.id));
                Ok(file.map(|file| file.contents().to_vec()))
            }
            Files::Disk(folder) => self.read_from_disk(folder, file),
            Files::Commit(repo, blobs) => {
                let Some(id) = blobs.get(file) else {
                    return Ok(None);
                };
                match Objects::open(repo).blob(id, MAX_FILE_BYTES) {
                    Ok(Some(bytes)) => Ok(Some(bytes)),
                    Ok(None) => Err(too_large()),
                    Err(error) => Err(io::Error::other(error)),
                }
            }
        }
    }

    fn read_from_disk(&self, folder: &Path, file: &str) -> io::Result<Option<Vec<u8>>> {
        let path = folder.join(file);
        // Only in the user's own packs may a symlink lead out of the folder.
        let may_read = self.provenance == Provenance::User || is_inside(&path, folder);
        if !may_read || !path.is_file() {
            return Ok(None);
        }
        if path.metadata()?.len() > MAX_FILE_BYTES as u64 {
            return Err(too_large());
        }
        std::fs::read(path).map(Some)
    }
}

fn is_inside(path: &Path, folder: &Path) -> bool {
    match (path.canonicalize(), folder.canonicalize()) {
        (Ok(path), Ok(folder)) => path.starts_with(folder),
        _ => false,
    }
}

fn too_large() -> io::Error {
    io::Error::other(format!("it is larger than {} KB", MAX_FILE_BYTES >> 10))
}
