//! Finds the plain text of encrypted files under names that no attribute covers.
//!
//! After `mv people staff`, and until `.gitattributes` follows, git takes `staff/pay.yml` for an
//! ordinary file. Only its name, its content and what the repository has stored for it show that it
//! is not.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::ciphertext::is_scrambled;
use crate::change::head_files::list_head_files;
use crate::change::limits::MAX_FILE_SIZE;
use crate::change::text::reader::read_from_work_tree;
use crate::git::{AttributeReader, GitError, Objects, Repo};
use crate::model::Head;

/// How the ciphertext begins: that of git-crypt, and of OpenSSL as transcrypt runs it.
const CIPHERTEXT_PREFIXES: [&[u8]; 2] = [b"\0GITCRYPT", b"U2FsdGVk"];

pub struct MovedPlainText {
    repo: Repo,
    objects: Objects,
    /// The filters that are known to encrypt.
    filters: Vec<String>,
    /// The files of the head, each with its blob unless it is in the work tree.
    head: BTreeMap<String, Option<String>>,
    /// The blobs that each path has in the trees from before the change.
    earlier: BTreeMap<String, BTreeSet<String>>,
    index: BTreeMap<String, Option<String>>,
    originals: Vec<Original>,
    /// The new and the old name of each folder that has been moved with an encrypted file in it.
    moved_folders: BTreeSet<(String, String)>,
}

/// A file that is or was kept encrypted.
struct Original {
    path: String,
    is_gone: bool,
    lines: HashSet<Vec<u8>>,
}

impl MovedPlainText {
    /// Indexes the files that are or were encrypted. `trees` are from before the change. `filters`
    /// are all filters that git has commands for, and `encrypting` are the ones known to encrypt.
    /// The others are tested on their deleted or moved files.
    pub fn new(
        repo: &Repo,
        trees: &BTreeSet<String>,
        head: &Head,
        filters: &[String],
        encrypting: Vec<String>,
    ) -> Result<Self, GitError> {
        let mut files = list_head_files(repo, head)?;
        files.retain(|path, blob| blob.is_some() || repo.root().join(path).exists());
        let mut moved = Self {
            repo: repo.clone(),
            objects: Objects::open(repo),
            filters: encrypting,
            head: files,
            earlier: BTreeMap::new(),
            index: list_head_files(repo, &Head::Index)?,
            originals: Vec::new(),
            moved_folders: BTreeSet::new(),
        };
        for tree in trees {
            moved.add_gone_files(tree, filters)?;
        }
        moved.add_current_files()?;
        moved.moved_folders = moved.find_moved_folders();
        Ok(moved)
    }

    pub fn encrypting_filters(&self) -> &[String] {
        &self.filters
    }

    /// The names that a new file would have had before its folder was moved.
    pub fn former_paths(&self, path: &str) -> Vec<String> {
        let former =
            |(new, old): &(String, String)| Some(format!("{old}{}", path.strip_prefix(new)?));
        self.moved_folders.iter().filter_map(former).collect()
    }

    /// Whether the head's file at `path` has the plain text of an encrypted one.
    pub fn is_plain_text_at(&self, path: &str) -> Result<bool, GitError> {
        if self.filters.is_empty() {
            return Ok(false);
        }
        let is_new = !self.earlier.contains_key(path);
        if is_new && self.gone_namesakes(path).next().is_some() {
            return Ok(true);
        }
        let Some(text) = self.read(path)? else {
            return Ok(false);
        };
        if self.is_unchanged(path, &text)? {
            return Ok(false);
        }
        let mut stored_blobs = self.earlier.get(path).cloned().unwrap_or_default();
        if let Some(Some(staged)) = self.index.get(path) {
            stored_blobs.insert(staged.clone());
        }
        for blob in &stored_blobs {
            if self.is_ciphertext_of(&text, path, blob)? {
                return Ok(true);
            }
        }
        let lines = significant_lines(&text);
        Ok(self
            .originals
            .iter()
            .any(|original| original.is_source_of(&lines)))
    }

    /// Whether `path` was there before the change, and had exactly this text in every earlier tree.
    fn is_unchanged(&self, path: &str, text: &[u8]) -> Result<bool, GitError> {
        let Some(blobs) = self.earlier.get(path) else {
            return Ok(false);
        };
        for blob in blobs {
            if self.objects.blob(blob, MAX_FILE_SIZE)?.as_deref() != Some(text) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn add_gone_files(&mut self, tree: &str, filters: &[String]) -> Result<(), GitError> {
        let mut attributes = AttributeReader::start(&self.repo, ["filter"], Some(tree))?;
        for entry in self.repo.tree(tree, &[])? {
            let is_first = self
                .earlier
                .entry(entry.path.clone())
                .or_default()
                .insert(entry.blob.clone());
            if !is_first || entry.is_symlink || self.head.contains_key(&entry.path) {
                continue;
            }
            let [filter] = attributes.values(&entry.path)?;
            let Some(filter) = filter.filter(|name| filters.contains(name)) else {
                continue;
            };
            let Some(stored) = self.objects.blob(&entry.blob, MAX_FILE_SIZE)? else {
                continue;
            };
            // Without the key there is no plain text to compare, and the name still counts.
            let plain = self
                .repo
                .smudged_by(&filter, &entry.path, &entry.blob)
                .unwrap_or_else(|_| stored.clone());
            if !self.filters.contains(&filter) {
                if !is_scrambled(&plain, &stored) {
                    continue;
                }
                self.filters.push(filter);
            }
            self.originals.push(Original {
                path: entry.path,
                is_gone: true,
                lines: significant_lines(&plain),
            });
        }
        Ok(())
    }

    fn add_current_files(&mut self) -> Result<(), GitError> {
        for filter in &self.filters {
            for path in self.repo.filtered_paths(filter)? {
                if let Some(plain) = read_from_work_tree(self.repo.root(), &path, MAX_FILE_SIZE) {
                    self.originals.push(Original {
                        path,
                        is_gone: false,
                        lines: significant_lines(&plain),
                    });
                }
            }
        }
        Ok(())
    }

    fn find_moved_folders(&self) -> BTreeSet<(String, String)> {
        let is_new_folder = |folder: &str| {
            self.earlier
                .range(folder.to_owned()..)
                .next()
                .is_none_or(|(path, _)| !path.starts_with(folder))
        };
        let mut folders = BTreeSet::new();
        for path in self.head.keys() {
            if self.earlier.contains_key(path) {
                continue;
            }
            for original in self.gone_namesakes(path) {
                let (new, old) = differing_folders(path, &original.path);
                if !new.is_empty() && is_new_folder(new) {
                    folders.insert((new.to_owned(), old.to_owned()));
                }
            }
        }
        folders
    }

    /// The encrypted files that are gone and had the same file name as `path`.
    fn gone_namesakes(&self, path: &str) -> impl Iterator<Item = &Original> {
        self.originals.iter().filter(move |original| {
            original.is_gone && file_name(&original.path) == file_name(path)
        })
    }

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, GitError> {
        match self.head.get(path) {
            Some(Some(blob)) => self.objects.blob(blob, MAX_FILE_SIZE),
            Some(None) => Ok(read_from_work_tree(self.repo.root(), path, MAX_FILE_SIZE)),
            None => Ok(None),
        }
    }

    /// Whether `blob` is the encrypted form of `text`. This happens after `git mv`, which moves the
    /// ciphertext in the index, and from there into a commit.
    fn is_ciphertext_of(&self, text: &[u8], path: &str, blob: &str) -> Result<bool, GitError> {
        let Some(stored) = self.objects.blob(blob, MAX_FILE_SIZE)? else {
            return Ok(false);
        };
        if stored == text {
            return Ok(false);
        }
        if CIPHERTEXT_PREFIXES
            .iter()
            .any(|prefix| stored.starts_with(prefix))
        {
            return Ok(true);
        }
        let decrypts = |filter: &String| {
            self.repo
                .smudged_by(filter, path, blob)
                .is_ok_and(|plain| !plain.is_empty() && !is_scrambled(text, &plain))
        };
        Ok(is_scrambled(text, &stored) && self.filters.iter().any(decrypts))
    }
}

impl Original {
    /// Whether a file with these `lines` was derived from this original.
    ///
    /// If the original is gone, half of the lines are enough, since a moved file may also have been
    /// edited. If it still exists, all of its lines must match, since a sample file may share most
    /// of them.
    fn is_source_of(&self, lines: &HashSet<Vec<u8>>) -> bool {
        let shared: usize = self.lines.intersection(lines).map(Vec::len).sum();
        let size = |lines: &HashSet<Vec<u8>>| lines.iter().map(Vec::len).sum::<usize>();
        if shared == 0 {
            false
        } else if self.is_gone {
            2 * shared >= size(&self.lines).min(size(lines))
        } else {
            shared == size(&self.lines)
        }
    }
}

/// The lines that have a letter or a digit, without their indentation.
fn significant_lines(text: &[u8]) -> HashSet<Vec<u8>> {
    let lines = text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    lines
        .filter(|line| line.iter().any(u8::is_ascii_alphanumeric))
        .map(<[u8]>::to_vec)
        .collect()
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// `staff/` and `people/`, for `staff/2024/pay.yml` and `people/2024/pay.yml`.
fn differing_folders<'a>(new: &'a str, old: &'a str) -> (&'a str, &'a str) {
    let mut shared = 0;
    for (new_part, old_part) in new
        .split_inclusive('/')
        .rev()
        .zip(old.split_inclusive('/').rev())
    {
        if new_part != old_part {
            break;
        }
        shared += new_part.len();
    }
    (&new[..new.len() - shared], &old[..old.len() - shared])
}
