//! Reads git's diff of a span as git writes it.

use std::cell::LazyCell;
use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use super::encryption::Encryption;
use super::escape::escape;
use super::exclude::is_image_or_font;
use super::reader::from_work_tree;
use super::target::Span;
use super::{
    ChangeError, FileReader, LARGEST_DIFF, LARGEST_FILE, MOST_LINES, decoding, file_hunk, patch,
    untracked,
};
use crate::encoding;
use crate::git::{self, GitError, Objects, Repo, TreeEntry, supports_attribute_source};
use crate::model::{FileDiff, FileStatus, Head, Unreadable};

const GLIMPSE_ROWS: usize = 80;

/// By path. Git is asked only if they are needed.
type LazyFiles =
    LazyCell<HashMap<String, FileDiff>, Box<dyn FnOnce() -> HashMap<String, FileDiff>>>;
type LazyTree =
    LazyCell<HashMap<String, TreeEntry>, Box<dyn FnOnce() -> HashMap<String, TreeEntry>>>;

/// The files of a span in path order: those that git diffs, with the untracked ones between them.
pub struct Files {
    repo: Repo,
    head: Head,
    /// The commit whose attributes hold.
    judge: String,
    /// None for a glimpse, which goes nowhere but to the screen.
    encryption: Option<Encryption>,
    objects: Objects,
    reader: FileReader,
    git: Option<git::Stream>,
    /// The first line of the section that is read next.
    opening: Vec<u8>,
    tracked: VecDeque<FileDiff>,
    untracked: VecDeque<PathBuf>,
    /// Files on disk can be read only with the filters that they were written with, so with the
    /// change's own attributes. These are the same with those of the base, for any that the change
    /// has declared binary.
    as_base_has_them: Option<LazyFiles>,
    /// The files of the base, for those whose content is unchanged: git's diff does not name their
    /// blobs.
    base_tree: Option<LazyTree>,
}

impl Files {
    pub fn start(repo: &Repo, span: &Span, paths: &[String]) -> Result<Self, GitError> {
        let git = diff(repo, span, paths, &["--find-renames"], span.attributes())?;
        let encryption = Some(Encryption::new(
            repo,
            [span.judge(), &span.base],
            &span.head,
        ));
        let base_tree = Some(lazy_tree(repo.clone(), span.base.clone()));
        if span.head != Head::WorkTree {
            return Ok(Self {
                encryption,
                base_tree,
                ..Self::reading(repo, span, git, VecDeque::new())
            });
        }
        let files = Self::reading(
            repo,
            span,
            git,
            untracked::list(repo, &pathspecs(repo, paths))?,
        );
        let (repo, span, paths) = (repo.clone(), span.clone(), paths.to_owned());
        let again = move || {
            let git = if supports_attribute_source() {
                diff(
                    &repo,
                    &span,
                    &paths,
                    &["--find-renames"],
                    Some(span.judge()),
                )
            } else {
                diff(&repo, &span, &paths, &["--find-renames", "--text"], None)
            };
            let files = git
                .into_iter()
                .flat_map(|git| Self::reading(&repo, &span, git, VecDeque::new()));
            files
                .map_while(Result::ok)
                .map(|file| (file.path.clone(), file))
                .collect()
        };
        Ok(Self {
            as_base_has_them: Some(LazyCell::new(Box::new(again))),
            encryption,
            base_tree,
            ..files
        })
    }

    /// Also returns about a screenful from a second git that does not look for renames. In a large
    /// change, that search is most of the time before git prints its first line.
    pub fn with_glimpse(
        repo: &Repo,
        span: &Span,
        paths: &[String],
    ) -> Result<(Self, Vec<FileDiff>), ChangeError> {
        let hasty = diff(repo, span, paths, &["--no-renames"], span.attributes())?;
        let files = Self::start(repo, span, paths)?;
        let (mut hasty, mut glimpse, mut rows) = (
            Self::reading(repo, span, hasty, files.untracked.clone()),
            Vec::new(),
            0,
        );
        while rows < GLIMPSE_ROWS
            && let Some(file) = hasty.next().transpose()?
        {
            rows += 2 + file
                .hunks
                .iter()
                .map(|hunk| hunk.old_lines.max(hunk.new_lines) as usize)
                .sum::<usize>();
            glimpse.push(file);
        }
        Ok((files, glimpse))
    }

    fn reading(repo: &Repo, span: &Span, git: git::Stream, untracked: VecDeque<PathBuf>) -> Self {
        Self {
            repo: repo.clone(),
            head: span.head.clone(),
            judge: span.judge().to_owned(),
            encryption: None,
            objects: Objects::open(repo),
            reader: FileReader::new(repo, span.attributes()),
            git: Some(git),
            opening: Vec::new(),
            tracked: VecDeque::new(),
            untracked,
            as_base_has_them: None,
            base_tree: None,
        }
    }

    /// Reads git's output up to the start of the next file.
    fn read_section(&mut self) -> Result<(), ChangeError> {
        let Some(git) = &mut self.git else {
            return Ok(());
        };
        let (mut section, mut lines) = (std::mem::take(&mut self.opening), 0);
        loop {
            let start = section.len();
            let room = LARGEST_DIFF
                .checked_sub(start)
                .ok_or(ChangeError::TooLarge(LARGEST_DIFF >> 20, "MB"))?;
            if (&mut git.stdout)
                .take(room as u64 + 1)
                .read_until(b'\n', &mut section)
                .map_err(GitError::Spawn)?
                == 0
            {
                self.git.take().map_or(Ok(()), |mut git| git.finish())?;
                break;
            }
            lines += 1;
            if lines > 2 * MOST_LINES {
                return Err(ChangeError::TooLarge(MOST_LINES, "lines"));
            }
            if start > 0 && patch::opens_section(&section[start..]) {
                self.opening = section.split_off(start);
                break;
            }
        }
        if !section.is_empty() {
            let file = self.parse(&escape(&section))?;
            self.tracked.push_back(file);
        }
        Ok(())
    }

    fn parse(&self, section: &str) -> Result<FileDiff, ChangeError> {
        let mut file = patch::read_from_git(section)?;
        if self.is_encrypted(&file)? {
            file.unreadable = Some(Unreadable::Encrypted);
            match self.decrypted_versions(&file, section) {
                Some(versions) if !versions.iter().any(|bytes| encoding::is_binary(bytes)) => {
                    decoding::compare_decrypted(&mut file, &versions)?;
                }
                _ => file.hunks.clear(),
            }
            return Ok(file);
        }
        if file.unreadable == Some(Unreadable::Binary) {
            if let Some(text) = self.only_declared_binary(&file)? {
                return Ok(text);
            }
            if !is_image_or_font(&file.path)
                && let Some(new) = self.new_version(&file, section)?
                && !encoding::is_binary(&new)
                && let Some(old) = self.old_version(&file)?
            {
                decoding::compare_utf16(&mut file, &[old, new])?;
            }
        } else if !decoding::is_plain(&file) {
            let versions = decoding::versions(&file, self.old_version(&file)?);
            if !decoding::compare_utf16(&mut file, &versions)? {
                let [old, new] = &versions;
                let declared = self
                    .reader
                    .expected(&file.path, new)?
                    .or(self.reader.expected(&file.path, old)?);
                decoding::decode_hunks(&mut file, &versions, declared);
            }
        }
        if file.old_blob.is_none()
            && matches!(file.status, FileStatus::Renamed | FileStatus::Modified)
        {
            self.complete_from_base(&mut file)?;
        }
        Ok(file)
    }

    /// Git passes neither a symlink nor a submodule through a filter.
    fn is_encrypted(&self, file: &FileDiff) -> Result<bool, GitError> {
        match &self.encryption {
            Some(_) if file.is_symlink() || file.unreadable == Some(Unreadable::Submodule) => {
                Ok(false)
            }
            Some(encryption) => encryption.covers_changed(file),
            None => Ok(false),
        }
    }

    /// Both versions as the user's work tree would hold them. None if they are not to be had, as
    /// without the key.
    fn decrypted_versions(&self, file: &FileDiff, section: &str) -> Option<[Vec<u8>; 2]> {
        self.repo.work_tree.as_ref()?;
        let decrypted = |path: &str, blob: &str| {
            self.objects.blob(blob, LARGEST_FILE).ok()??;
            self.repo.smudged(path, blob).ok()
        };
        let old = match &file.old_blob {
            Some(blob) => decrypted(file.former_path(), blob)?,
            None if file.status == FileStatus::Added => Vec::new(),
            None => return None,
        };
        let new = if file.status == FileStatus::Deleted {
            Vec::new()
        } else if self.head == Head::WorkTree {
            from_work_tree(self.repo.root(), &file.path, LARGEST_FILE)?
        } else {
            decrypted(&file.path, patch::new_blob(section)?)?
        };
        Some([old, new])
    }

    fn read_untracked(&self, path: &Path) -> Result<FileDiff, ChangeError> {
        let mut file = untracked::read(self.repo.root(), path, &self.reader)?;
        if self.is_encrypted(&file)? {
            file.unreadable = Some(Unreadable::Encrypted);
        }
        Ok(file)
    }

    /// The file as text, if it is binary only because the change's own attributes say so.
    fn only_declared_binary(&self, file: &FileDiff) -> Result<Option<FileDiff>, GitError> {
        let Some(files) = &self.as_base_has_them else {
            return Ok(None);
        };
        let on_disk = from_work_tree(self.repo.root(), &file.path, LARGEST_FILE);
        if on_disk.is_some_and(|bytes| encoding::is_binary_to_git(&bytes)) {
            return Ok(None);
        }
        // An old git is told to compare every file as text, so what the base has against that is
        // checked here.
        if !supports_attribute_source() {
            let was_binary = self
                .old_version(file)?
                .is_none_or(|bytes| encoding::is_binary_to_git(&bytes));
            if was_binary || self.repo.is_declared_binary(&self.judge, &file.path)? {
                return Ok(None);
            }
        }
        Ok(files.get(&file.path).cloned())
    }

    /// None if it is too large to read whole.
    fn old_version(&self, file: &FileDiff) -> Result<Option<Vec<u8>>, GitError> {
        match &file.old_blob {
            _ if file.unreadable == Some(Unreadable::Submodule) => Ok(None),
            Some(id) => self.objects.blob(id, LARGEST_FILE),
            None => Ok(Some(Vec::new())),
        }
    }

    /// The same for the new version of a file whose lines git has not shown.
    fn new_version(&self, file: &FileDiff, section: &str) -> Result<Option<Vec<u8>>, GitError> {
        if file.status == FileStatus::Deleted {
            return Ok(Some(Vec::new()));
        }
        // A sparse checkout leaves files out of the work tree.
        if self.head == Head::WorkTree && self.repo.root().join(&file.path).exists() {
            let Some(bytes) = from_work_tree(self.repo.root(), &file.path, LARGEST_FILE) else {
                return Ok(None);
            };
            return self.reader.as_stored(&file.path, bytes);
        }
        match patch::new_blob(section) {
            // Git also names files of the work tree that it has not stored, and such a file may
            // have gone since.
            Some(id) if self.head == Head::WorkTree => {
                Ok(self.objects.blob(id, LARGEST_FILE).ok().flatten())
            }
            Some(id) => self.objects.blob(id, LARGEST_FILE),
            None => Ok(None),
        }
    }

    /// Adds what git leaves out for a file that only has a new name or mode: its blob, and whether
    /// it is a symlink.
    fn complete_from_base(&self, file: &mut FileDiff) -> Result<(), GitError> {
        let Some(entry) = self
            .base_tree
            .as_ref()
            .and_then(|tree| tree.get(file.former_path()))
        else {
            return Ok(());
        };
        file.old_blob = Some(entry.blob.clone());
        if entry.is_link {
            // A relative link that is moved points somewhere else.
            file.mode = Some("symlink".into());
            let target = self.objects.blob(&entry.blob, LARGEST_FILE)?;
            file_hunk::add_with_target(
                file,
                target.as_deref().map(String::from_utf8_lossy).as_deref(),
            );
        }
        Ok(())
    }
}

impl Iterator for Files {
    type Item = Result<FileDiff, ChangeError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.tracked.is_empty()
            && let Err(error) = self.read_section()
        {
            return Some(Err(error));
        }
        let tracked = self.tracked.front();
        match self
            .untracked
            .pop_front_if(|path| tracked.is_none_or(|file| *path.to_string_lossy() < *file.path))
        {
            Some(path) => Some(self.read_untracked(&path)),
            None => self.tracked.pop_front().map(Ok),
        }
    }
}

/// If git cannot list the tree, such files go without their whole text, as those of a patch do.
fn lazy_tree(repo: Repo, tree: String) -> LazyTree {
    LazyCell::new(Box::new(move || {
        let entries = repo.tree(&tree, &[]).into_iter().flatten();
        entries.map(|entry| (entry.path.clone(), entry)).collect()
    }))
}

fn diff(
    repo: &Repo,
    span: &Span,
    paths: &[String],
    options: &[&str],
    attributes: Option<&str>,
) -> Result<git::Stream, GitError> {
    let mut args = match &span.head {
        Head::Commit(head) => vec!["diff-tree", "-r", &span.base, head],
        Head::Index => vec![
            "diff-index",
            "--cached",
            "--ita-invisible-in-index",
            &span.base,
        ],
        Head::WorkTree | Head::Patch => vec!["diff-index", &span.base],
    };
    args.extend(options);
    args.extend([
        "--patch",
        "--full-index",
        "--no-ext-diff",
        "--no-textconv",
        "--no-color",
    ]);
    // Git's default, which a change could otherwise switch off in its own `.gitmodules`.
    args.push("--ignore-submodules=untracked");
    args.extend(["--src-prefix=a/", "--dst-prefix=b/", "--"]);
    args.extend(pathspecs(repo, paths));
    repo.stream(&args, attributes, Vec::new())
}

/// Without paths, the whole work tree is meant, whichever folder the user is in.
fn pathspecs<'a>(repo: &Repo, paths: &'a [String]) -> Vec<&'a str> {
    paths
        .iter()
        .map(String::as_str)
        .chain((paths.is_empty() && repo.work_tree.is_some()).then_some(":/"))
        .collect()
}
