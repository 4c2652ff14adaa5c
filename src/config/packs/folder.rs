//! The files of one pack, wherever they are kept.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use crate::config::{ConfigError, Document};
use crate::git::{Objects, Repo};
use crate::model::words;

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/packs");

words!(
    /// In rising precedence.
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
    /// Blobs by their name in the folder.
    Commit(Repo, BTreeMap<String, String>),
}

impl PackFolder {
    pub const IN_REPOSITORY: &str = ".swisscheese/packs";
    /// Bytes.
    const LARGEST_FILE: usize = 256 << 10;

    pub(super) fn shipped() -> impl Iterator<Item = Self> {
        let ids = SHIPPED.dirs().filter_map(|folder| folder.path().to_str());
        ids.map(|id| Self {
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

    pub fn all_in(parent: &Path, provenance: Provenance) -> Vec<Self> {
        let paths = parent
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let mut folders: Vec<_> = paths
            .filter(|path| path.is_dir())
            .map(|path| Self::at(&path, provenance))
            .collect();
        folders.retain(|folder| !folder.id.starts_with('.'));
        folders.sort_by(|a, b| a.id.cmp(&b.id));
        folders
    }

    /// Those that `commit` holds.
    pub fn all_at(repo: &Repo, commit: &str) -> Vec<Self> {
        let mut folders: BTreeMap<String, BTreeMap<String, String>> = BTreeMap::new();
        for entry in repo
            .tree(commit, &[Self::IN_REPOSITORY])
            .unwrap_or_default()
        {
            let inside = entry
                .path
                .strip_prefix(Self::IN_REPOSITORY)
                .and_then(|path| path.get(1..)?.split_once('/'));
            if let Some((id, name)) = inside.filter(|_| !entry.is_link) {
                folders
                    .entry(id.into())
                    .or_default()
                    .insert(name.into(), entry.blob);
            }
        }
        let folder = |(id, blobs)| Self {
            id,
            provenance: Provenance::Repository,
            files: Files::Commit(repo.clone(), blobs),
        };
        folders.into_iter().map(folder).collect()
    }

    /// How errors name a file of the pack.
    pub(super) fn name_of(&self, file: &str) -> String {
        match &self.files {
            Files::Shipped => format!("packs/{}/{file}", self.id),
            Files::Disk(folder) => folder.join(file).display().to_string(),
            Files::Commit(..) => format!("{}/{}/{file}", Self::IN_REPOSITORY, self.id),
        }
    }

    /// None if there is no such file. One that a link puts outside the folder is none of the
    /// pack's.
    pub(super) fn read(&self, file: &str) -> Result<Option<Document>, ConfigError> {
        let name = self.name_of(file);
        let unreadable = |source| ConfigError::Unreadable {
            file: name.clone(),
            source,
        };
        let too_large = || {
            unreadable(std::io::Error::other(format!(
                "it has over {} KB",
                Self::LARGEST_FILE >> 10
            )))
        };
        let bytes = match &self.files {
            Files::Shipped => SHIPPED
                .get_file(format!("{}/{file}", self.id))
                .map(|file| file.contents().to_vec()),
            Files::Disk(folder) => {
                let is_inside = |real: PathBuf| {
                    folder
                        .canonicalize()
                        .is_ok_and(|folder| real.starts_with(folder))
                };
                let path = folder.join(file);
                let may_read =
                    self.provenance == Provenance::User || path.canonicalize().is_ok_and(is_inside);
                match path
                    .metadata()
                    .ok()
                    .filter(|metadata| metadata.is_file() && may_read)
                {
                    Some(metadata) if metadata.len() > Self::LARGEST_FILE as u64 => {
                        return Err(too_large());
                    }
                    found => found
                        .map(|_| std::fs::read(path))
                        .transpose()
                        .map_err(unreadable)?,
                }
            }
            Files::Commit(repo, blobs) => {
                let blob = blobs
                    .get(file)
                    .map(|id| Objects::open(repo).blob(id, Self::LARGEST_FILE))
                    .transpose();
                let blob = blob.map_err(|error| unreadable(std::io::Error::other(error)))?;
                blob.map(|bytes| bytes.ok_or_else(too_large)).transpose()?
            }
        };
        Ok(bytes.map(|bytes| Document::new(name, &bytes)))
    }
}
