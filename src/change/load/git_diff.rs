//! Runs `git diff` on a range, and reads its output one file at a time while git is still writing.
//!
//! Git's diff leaves things out: untracked files, the text of UTF-16 and encrypted files, and the
//! blob of a file that was only renamed. They are filled in here.

use std::cell::LazyCell;
use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use super::target::DiffRange;
use super::untracked::UntrackedListing;
use super::{decoding, notebooks, untracked};
use crate::change::chapter::Chapter;
use crate::change::encryption::Encryption;
use crate::change::error::ChangeError;
use crate::change::exclude::is_image_or_font;
use crate::change::hunks::file_hunk;
use crate::change::limits::{MAX_DIFF_SIZE, MAX_FILE_SIZE, MAX_LINES};
use crate::change::logging::OkOrLog;
use crate::change::patch;
use crate::change::text::escape::escape;
use crate::change::text::reader::{FileReader, read_from_work_tree};
use crate::encoding;
use crate::git::{self, GitError, Objects, Repo, TreeEntry, supports_attribute_source};
use crate::model::{FileDiff, FileStatus, Head, Unreadable, is_notebook_path};

/// About a screenful.
const PREVIEW_ROWS: usize = 80;
/// The preview gives up looking for code after this many files.
const MAX_PREVIEW_FILES: usize = 200;

/// Maps from paths to entries, which run git only on first use.
type LazyFiles =
    LazyCell<HashMap<String, FileDiff>, Box<dyn FnOnce() -> HashMap<String, FileDiff>>>;
type LazyTree =
    LazyCell<HashMap<String, TreeEntry>, Box<dyn FnOnce() -> HashMap<String, TreeEntry>>>;

/// An iterator over the files of a range in path order: those that git diffs, with the untracked
/// ones between them.
pub struct GitDiff {
    repo: Repo,
    head: Head,
    /// The commit whose attributes apply.
    trusted_commit: String,
    /// `None` for a preview, which is only shown on screen and needs no encryption check.
    encryption: Option<Encryption>,
    objects: Objects,
    reader: FileReader,
    /// None once git has finished.
    git: Option<git::Stream>,
    /// The first line of the section that is read next.
    next_header: Vec<u8>,
    tracked: VecDeque<FileDiff>,
    untracked: VecDeque<PathBuf>,
    /// The same diff under the base's attributes, used for any file that the change declares
    /// binary. The main diff must use the change's own attributes, because files on disk can only
    /// be read with the filters that wrote them.
    with_base_attributes: Option<LazyFiles>,
    /// The files of the base, for those whose content is unchanged: git's diff does not name their
    /// blobs.
    base_tree: Option<LazyTree>,
}

/// The first files of a range, for the first screen.
pub struct Preview {
    pub files: Vec<FileDiff>,
    /// All untracked files, so that the full diff need not list them again.
    pub untracked: VecDeque<PathBuf>,
}

impl GitDiff {
    pub fn start(repo: &Repo, range: &DiffRange, paths: &[String]) -> Result<Self, GitError> {
        let mut untracked = VecDeque::new();
        if range.head == Head::WorkTree {
            untracked = UntrackedListing::start(repo, &pathspecs(repo, paths))?.wait()?;
        }
        Self::start_with_untracked(repo, range, paths, untracked)
    }

    /// Like [`Self::start`], for a caller that has already listed the untracked files.
    pub fn start_with_untracked(
        repo: &Repo,
        range: &DiffRange,
        paths: &[String],
        untracked: VecDeque<PathBuf>,
    ) -> Result<Self, GitError> {
        let git = spawn_diff(
            repo,
            range,
            paths,
            &["--find-renames"],
            range.attribute_source(),
        )?;
        let encryption = Encryption::new(repo, [range.trusted_commit(), &range.base], &range.head);
        let mut with_base_attributes = None;
        if range.head == Head::WorkTree {
            with_base_attributes = Some(lazy_diff_with_base_attributes(
                repo.clone(),
                range.clone(),
                paths.to_owned(),
            ));
        }
        Ok(Self {
            encryption: Some(encryption),
            with_base_attributes,
            base_tree: Some(lazy_tree(repo.clone(), range.base.clone())),
            ..Self::from_stream(repo, range, git, untracked)
        })
    }

    /// Reads the first files from a git that does not look for renames. In a large change, that
    /// search is most of the time before git prints its first line. A range that ends in the work
    /// tree needs the `listing` of its untracked files.
    pub fn preview(
        repo: &Repo,
        range: &DiffRange,
        paths: &[String],
        listing: Option<UntrackedListing>,
    ) -> Result<Preview, ChangeError> {
        let git = spawn_diff(
            repo,
            range,
            paths,
            &["--no-renames"],
            range.attribute_source(),
        )?;
        let untracked = match listing {
            Some(listing) => listing.wait()?,
            None => VecDeque::new(),
        };
        let mut diff = Self::from_stream(repo, range, git, untracked.clone());

        let mut files = Vec::new();
        let mut rows = 0;
        while rows < PREVIEW_ROWS
            && files.len() < MAX_PREVIEW_FILES
            && let Some(file) = diff.next().transpose()?
        {
            // The cockpit opens on the code, so only that fills its first screen.
            if Chapter::of(&file) == Chapter::Core {
                rows += 2;
                for hunk in &file.hunks {
                    rows += hunk.old_lines.max(hunk.new_lines) as usize;
                }
            }
            files.push(file);
        }
        Ok(Preview { files, untracked })
    }

    fn from_stream(
        repo: &Repo,
        range: &DiffRange,
        git: git::Stream,
        untracked: VecDeque<PathBuf>,
    ) -> Self {
        Self {
            repo: repo.clone(),
            head: range.head.clone(),
            trusted_commit: range.trusted_commit().to_owned(),
            encryption: None,
            objects: Objects::open(repo),
            reader: FileReader::new(repo, range.attribute_source()),
            git: Some(git),
            next_header: Vec::new(),
            tracked: VecDeque::new(),
            untracked,
            with_base_attributes: None,
            base_tree: None,
        }
    }

    /// Reads git's output up to the start of the next file.
    fn read_section(&mut self) -> Result<(), ChangeError> {
        let Some(git) = &mut self.git else {
            return Ok(());
        };
        let mut section = std::mem::take(&mut self.next_header);
        let mut lines = 0;
        loop {
            let start = section.len();
            let room = MAX_DIFF_SIZE
                .checked_sub(start)
                .ok_or(ChangeError::TooLarge(MAX_DIFF_SIZE >> 20, "MB"))?;
            let length = (&mut git.stdout)
                .take(room as u64 + 1)
                .read_until(b'\n', &mut section)
                .map_err(GitError::Spawn)?;
            if length == 0 {
                if let Some(mut git) = self.git.take() {
                    git.finish()?;
                }
                break;
            }
            lines += 1;
            if lines > 2 * MAX_LINES {
                return Err(ChangeError::TooLarge(MAX_LINES, "lines"));
            }
            if start > 0 && patch::starts_section(&section[start..]) {
                self.next_header = section.split_off(start);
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
        let mut file = patch::parse_git_output(section)?;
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
            if let Some(text) = self.text_diff_if_only_declared_binary(&file)? {
                return Ok(text);
            }
            if !is_image_or_font(&file.path)
                && let Some(new) = self.new_version(&file, section)?
                && !encoding::is_binary(&new)
                && let Some(old) = self.old_version(&file)?
            {
                let versions = [old, new];
                // People mark notebooks as binary to keep their outputs out of diffs.
                if !decoding::compare_utf16(&mut file, &versions)? && is_notebook_path(&file.path) {
                    decoding::compare_as_text(&mut file, &versions)?;
                }
            }
        } else if !decoding::needs_no_decoding(&file) {
            self.decode(&mut file)?;
        }
        if file.old_blob.is_none()
            && matches!(file.status, FileStatus::Renamed | FileStatus::Modified)
        {
            self.complete_from_base(&mut file)?;
        }
        Ok(file)
    }

    /// Turns escaped hunks into text.
    fn decode(&self, file: &mut FileDiff) -> Result<(), ChangeError> {
        let versions = decoding::raw_versions(file, self.old_version(file)?);
        if decoding::compare_utf16(file, &versions)? {
            return Ok(());
        }
        let [old, new] = &versions;
        let for_new = self.reader.expected_encoding(&file.path, new)?;
        let for_old = self.reader.expected_encoding(&file.path, old)?;
        decoding::decode_hunks(file, &versions, for_new.or(for_old));
        Ok(())
    }

    /// Whether `file` is encrypted. Symlinks and submodules never are, since git does not filter
    /// them.
    fn is_encrypted(&self, file: &FileDiff) -> Result<bool, GitError> {
        if file.is_symlink() || file.unreadable == Some(Unreadable::Submodule) {
            return Ok(false);
        }
        match &self.encryption {
            Some(encryption) => encryption.is_encrypted_file(file),
            None => Ok(false),
        }
    }

    /// Both versions as the user's work tree would hold them. None if they are not available, as
    /// without the key.
    fn decrypted_versions(&self, file: &FileDiff, section: &str) -> Option<[Vec<u8>; 2]> {
        self.repo.work_tree.as_ref()?;
        let decrypted = |path: &str, blob: &str| {
            // This only checks that the blob is there, and not too large.
            self.objects
                .blob(blob, MAX_FILE_SIZE)
                .ok_or_log("read an encrypted file")??;
            let plain = self.repo.smudged(path, blob);
            if plain.is_err() {
                // The error is left out, since a filter may print anything.
                tracing::debug!(path, "cannot decrypt a file");
            }
            plain.ok()
        };
        let old = match &file.old_blob {
            Some(blob) => decrypted(file.base_path(), blob)?,
            None if file.status == FileStatus::Added => Vec::new(),
            None => return None,
        };
        let new = if file.status == FileStatus::Deleted {
            Vec::new()
        } else if self.head == Head::WorkTree {
            read_from_work_tree(self.repo.root(), &file.path, MAX_FILE_SIZE)?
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
    fn text_diff_if_only_declared_binary(
        &self,
        file: &FileDiff,
    ) -> Result<Option<FileDiff>, GitError> {
        let Some(files) = &self.with_base_attributes else {
            return Ok(None);
        };
        let on_disk = read_from_work_tree(self.repo.root(), &file.path, MAX_FILE_SIZE);
        if on_disk.is_some_and(|bytes| encoding::is_binary_to_git(&bytes)) {
            return Ok(None);
        }
        // An old git is told to compare every file as text, so this checks whether the file is
        // binary in the base.
        if !supports_attribute_source() {
            let was_binary = self
                .old_version(file)?
                .is_none_or(|bytes| encoding::is_binary_to_git(&bytes));
            if was_binary
                || self
                    .repo
                    .is_declared_binary(&self.trusted_commit, &file.path)?
            {
                return Ok(None);
            }
        }
        Ok(files.get(&file.path).cloned())
    }

    /// The bytes of the old version. None if it is too large to read whole.
    fn old_version(&self, file: &FileDiff) -> Result<Option<Vec<u8>>, GitError> {
        if file.unreadable == Some(Unreadable::Submodule) {
            return Ok(None);
        }
        match &file.old_blob {
            Some(id) => self.objects.blob(id, MAX_FILE_SIZE),
            None => Ok(Some(Vec::new())),
        }
    }

    /// The new version of a file whose lines git has not shown. None if it cannot be read whole.
    fn new_version(&self, file: &FileDiff, section: &str) -> Result<Option<Vec<u8>>, GitError> {
        if file.status == FileStatus::Deleted {
            return Ok(Some(Vec::new()));
        }
        // A sparse checkout leaves files out of the work tree.
        if self.head == Head::WorkTree && self.repo.root().join(&file.path).exists() {
            let Some(bytes) = read_from_work_tree(self.repo.root(), &file.path, MAX_FILE_SIZE)
            else {
                return Ok(None);
            };
            return self.reader.as_stored(&file.path, bytes);
        }
        match patch::new_blob(section) {
            // Git also names files of the work tree that it has not stored, and such a file may
            // have gone since.
            Some(id) if self.head == Head::WorkTree => {
                Ok(self.objects.blob(id, MAX_FILE_SIZE).ok().flatten())
            }
            Some(id) => self.objects.blob(id, MAX_FILE_SIZE),
            None => Ok(None),
        }
    }

    /// Adds what git leaves out for a file that only has a new name or mode: its blob, and whether
    /// it is a symlink.
    fn complete_from_base(&self, file: &mut FileDiff) -> Result<(), GitError> {
        let Some(entry) = self
            .base_tree
            .as_ref()
            .and_then(|tree| tree.get(file.base_path()))
        else {
            return Ok(());
        };
        file.old_blob = Some(entry.blob.clone());
        if entry.is_symlink {
            // A relative link that is moved points somewhere else.
            file.mode = Some("symlink".into());
            let target = self.objects.blob(&entry.blob, MAX_FILE_SIZE)?;
            file_hunk::add_with_target(
                file,
                target.as_deref().map(String::from_utf8_lossy).as_deref(),
            );
        }
        Ok(())
    }
}

impl Iterator for GitDiff {
    type Item = Result<FileDiff, ChangeError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.tracked.is_empty()
            && let Err(error) = self.read_section()
        {
            return Some(Err(error));
        }
        let tracked = self.tracked.front();
        let comes_first =
            |path: &mut PathBuf| tracked.is_none_or(|file| *path.to_string_lossy() < *file.path);
        let file = match self.untracked.pop_front_if(comes_first) {
            Some(path) => self.read_untracked(&path),
            None => Ok(self.tracked.pop_front()?),
        };
        Some(file.and_then(|mut file| {
            notebooks::read(&mut file, Some(&self.objects))?;
            Ok(file)
        }))
    }
}

/// The diff of the work tree under the attributes of the base. A file that git fails to give here
/// stays binary.
fn lazy_diff_with_base_attributes(repo: Repo, range: DiffRange, paths: Vec<String>) -> LazyFiles {
    LazyCell::new(Box::new(move || {
        let started = if supports_attribute_source() {
            spawn_diff(
                &repo,
                &range,
                &paths,
                &["--find-renames"],
                Some(range.trusted_commit()),
            )
        } else {
            spawn_diff(&repo, &range, &paths, &["--find-renames", "--text"], None)
        };
        match started {
            Ok(git) => GitDiff::from_stream(&repo, &range, git, VecDeque::new())
                .map_while(Result::ok)
                .map(|file| (file.path.clone(), file))
                .collect(),
            Err(error) => {
                tracing::debug!(%error, "cannot diff with the attributes of the base");
                HashMap::new()
            }
        }
    }))
}

/// The entries of `tree`. If git cannot list it, a file that was only renamed goes without its
/// whole text, as the files of a patch do.
fn lazy_tree(repo: Repo, tree: String) -> LazyTree {
    LazyCell::new(Box::new(move || match repo.tree(&tree, &[]) {
        Ok(entries) => entries
            .into_iter()
            .map(|entry| (entry.path.clone(), entry))
            .collect(),
        Err(error) => {
            tracing::debug!(%error, "cannot list the files of the base");
            HashMap::new()
        }
    }))
}

fn spawn_diff(
    repo: &Repo,
    range: &DiffRange,
    paths: &[String],
    options: &[&str],
    attributes: Option<&str>,
) -> Result<git::Stream, GitError> {
    let mut args = match &range.head {
        Head::Commit(head) => vec!["diff-tree", "-r", &range.base, head],
        Head::Index => vec![
            "diff-index",
            "--cached",
            "--ita-invisible-in-index",
            &range.base,
        ],
        Head::WorkTree | Head::Patch => vec!["diff-index", &range.base],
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

/// Returns the pathspecs for git. No paths means the whole work tree, whatever the current folder
/// is.
pub fn pathspecs<'a>(repo: &Repo, paths: &'a [String]) -> Vec<&'a str> {
    if paths.is_empty() && repo.work_tree.is_some() {
        return vec![":/"];
    }
    paths.iter().map(String::as_str).collect()
}
