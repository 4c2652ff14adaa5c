//! What the author has changed between two revisions.
//!
//! The earlier revision is merged into the base of the later one, as a rebase would do it, and the
//! result is compared with the later head. So whatever came in with the base is on both sides, and
//! does not show. Where the merge has a conflict, the old side keeps both versions between markers,
//! so that any resolution shows, even one that simply drops the base's side.
//!
//! A revision is its base's blobs and its stored hunks. Its head is never read, so it may have been
//! uncommitted work, or have been force-pushed away.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::file::{ComparedFile, FileNote};
use super::hidden_lines::HiddenLines;
use super::hunks_only::{self, Entries};
use super::renames;
use super::version::{Version, needs_fingerprint};
use crate::change::error::ChangeError;
use crate::change::hunks::HunkIds;
use crate::change::load::decoding::CONTEXT_LINES;
use crate::change::logging::OkOrLog;
use crate::change::text::compare::compare;
use crate::change::text::file_text::FileText;
use crate::change::text::line_map::LineMap;
use crate::change::text::versions::ChangedFileReader;
use crate::git::Repo;
use crate::model::{FileDiff, FileStatus, Side};
use crate::redact::Redactor;

/// The files that differ between two revisions, in path order. `redactor` has the store's key.
pub fn between(
    repo: Option<&Repo>,
    earlier: &Version,
    later: &Version,
    redactor: &Redactor,
) -> Result<Vec<ComparedFile>, ChangeError> {
    let all_files = earlier.change.files.iter().chain(&later.change.files);
    let replay = Replay {
        repo,
        reader: ChangedFileReader::of(repo),
        hidden: HiddenLines::of(all_files, redactor),
        earlier: Files::of(earlier),
        later: Files::of(later),
        base_blobs: OnceCell::new(),
        base_renames: OnceCell::new(),
    };
    let mut compared = replay.run()?;
    compared.sort_by(|a, b| a.diff.path.cmp(&b.diff.path));
    Ok(compared)
}

/// The files of one revision.
struct Files<'a> {
    version: &'a Version,
    by_path: BTreeMap<&'a str, Vec<&'a Arc<FileDiff>>>,
    /// The paths that files have been renamed from.
    vacated: BTreeSet<&'a str>,
}

impl<'a> Files<'a> {
    fn of(version: &'a Version) -> Self {
        let mut by_path = BTreeMap::<_, Vec<_>>::new();
        let mut vacated = BTreeSet::new();
        for file in &version.change.files {
            by_path.entry(file.path.as_str()).or_default().push(file);
            if file.status == FileStatus::Renamed {
                vacated.insert(file.base_path());
            }
        }
        Self {
            version,
            by_path,
            vacated,
        }
    }

    fn at(&self, path: &str) -> Entries<'_> {
        Entries {
            files: self.by_path.get(path).map_or(&[], Vec::as_slice),
            fingerprint: self.version.fingerprints.get(path),
        }
    }

    /// Whether what the revision has for `path`, if anything, is one plain text file.
    fn is_text(&self, path: &str) -> bool {
        match self.at(path).files {
            [] => true,
            [file] => {
                let is_link = file
                    .mode
                    .as_ref()
                    .is_some_and(|mode| mode.contains("symlink"));
                file.unreadable.is_none() && file.notebook.is_none() && !is_link
            }
            _ => false,
        }
    }

    fn base(&self) -> Option<&str> {
        self.version.change.info.base.as_deref()
    }
}

/// A text is needed that the repository does not have.
struct Unavailable;

/// What one side of the comparison has at a path.
#[derive(Default)]
struct Content<'a> {
    /// `None` if there is no such file.
    text: Option<String>,
    /// The revision's own diff of the file, if it has one.
    file: Option<&'a FileDiff>,
    /// On the old side, the text before it was merged into the later base.
    unmerged: Option<String>,
    has_conflict: bool,
}

struct Replay<'a> {
    repo: Option<&'a Repo>,
    reader: ChangedFileReader,
    hidden: HiddenLines<'a>,
    earlier: Files<'a>,
    later: Files<'a>,
    /// The blob of each file of the later base, unless that cannot be listed.
    base_blobs: OnceCell<Option<HashMap<String, String>>>,
    /// What the later base calls the files that the earlier base has under another name.
    base_renames: OnceCell<HashMap<String, String>>,
}

impl<'a> Replay<'a> {
    fn run(&self) -> Result<Vec<ComparedFile>, ChangeError> {
        // The paths that are compared by their hunks, since their texts cannot be had.
        let mut opaque = BTreeSet::new();
        let mut old_sides = self.replay_earlier(&mut opaque);

        let mut compared = Vec::new();
        for (&path, files) in &self.later.by_path {
            if opaque.contains(path) || self.is_same(path) {
                continue;
            }
            let file = files[0];
            let is_renamed = file.status == FileStatus::Renamed;
            let source = if is_renamed { file.base_path() } else { path };
            if !old_sides.contains_key(path) && !old_sides.contains_key(source) {
                let as_it_is = |file: &&Arc<_>| ComparedFile::of_later(Arc::clone(file), None);
                compared.extend(files.iter().map(as_it_is));
                continue;
            }
            for path in [path, source] {
                if !old_sides.contains_key(path) {
                    match self.in_later_base(path) {
                        Ok(content) => _ = old_sides.insert(path.to_owned(), content),
                        Err(Unavailable) => _ = opaque.insert(path.to_owned()),
                    }
                }
            }
        }

        let mut sides = Vec::new();
        for (path, old) in old_sides {
            match self.in_later_head(&path) {
                Ok(new) if !opaque.contains(&path) => sides.push((path, old, new)),
                _ => {
                    opaque.extend(old.file.map(|file| file.path.clone()));
                    opaque.insert(path);
                }
            }
        }
        compared.extend(self.compare_texts(sides)?);
        for path in &opaque {
            let earlier = self.earlier.at(path);
            let later = self.later.at(path);
            compared.extend(hunks_only::compare(earlier, later, &self.hidden));
        }
        Ok(compared)
    }

    /// Whether both revisions make the very same change to the very same file.
    fn is_same(&self, path: &str) -> bool {
        let files = self.later.at(path).files;
        self.earlier.at(path).files == files && !files.iter().any(|file| needs_fingerprint(file))
    }

    /// Whether the later revision is limited to other paths, and so says nothing about this one.
    fn is_left_out(&self, path: &str) -> bool {
        let limits = &self.later.version.change.info.only_paths;
        !limits.is_empty()
            && *limits != self.earlier.version.change.info.only_paths
            && self.later.at(path).files.is_empty()
            && !limits.iter().any(|limit| path.starts_with(limit))
    }

    /// The old side of each path that the earlier revision changes.
    fn replay_earlier(&self, opaque: &mut BTreeSet<String>) -> BTreeMap<String, Content<'a>> {
        let mut old_sides = BTreeMap::new();
        for (&path, files) in &self.earlier.by_path {
            if self.is_same(path) || self.is_left_out(path) {
                continue;
            }
            let file: &'a FileDiff = files[0];
            let source = self.name_in_later_base(file);
            let Ok(content) = self.merge_into_later_base(file, source) else {
                opaque.insert(path.to_owned());
                continue;
            };
            if file.status == FileStatus::Renamed {
                old_sides.entry(source.to_owned()).or_default();
            }
            let target = if file.old_path.is_some() {
                path
            } else {
                source
            };
            old_sides.insert(target.to_owned(), content);
        }
        old_sides
    }

    fn has_same_base(&self) -> bool {
        self.earlier.base() == self.later.base()
    }

    fn base_blobs(&self) -> Option<&HashMap<String, String>> {
        let list = || {
            let tree = self.repo?.at_root().tree(self.later.base()?, &[]);
            let entries = tree.ok_or_log("list the files of a base")?.into_iter();
            Some(entries.map(|entry| (entry.path, entry.blob)).collect())
        };
        self.base_blobs.get_or_init(list).as_ref()
    }

    /// Where the later base has the file that `file` starts from.
    fn name_in_later_base<'s>(&'s self, file: &'s FileDiff) -> &'s str {
        let path = file.base_path();
        let may_have_moved = !self.has_same_base()
            && file.old_blob.is_some()
            && self.base_blobs().is_some_and(|all| !all.contains_key(path));
        if may_have_moved
            && let Some(repo) = self.repo
            && let Some((from, to)) = self.earlier.base().zip(self.later.base())
        {
            let find = || renames::between_commits(repo, from, to);
            let new_name = self.base_renames.get_or_init(find).get(path);
            return new_name.map_or(path, String::as_str);
        }
        path
    }

    /// One version of a changed file, with its hidden lines made comparable.
    fn read(&self, file: &FileDiff, side: Side) -> Result<String, Unavailable> {
        if !self.hidden.concerns(file) {
            let text = self.reader.read(file, side).ok_or(Unavailable)?;
            return Ok(text.text.to_string());
        }
        let text = self.reader.read(&self.hidden.tag_hunks(file), side);
        Ok(self.hidden.tag_text(&text.ok_or(Unavailable)?.text))
    }

    fn in_later_base(&self, path: &str) -> Result<Content<'a>, Unavailable> {
        let Some(blob) = self.base_blobs().ok_or(Unavailable)?.get(path) else {
            return Ok(Content::default());
        };
        let unchanged = FileDiff {
            old_blob: Some(blob.clone()),
            ..FileDiff::without_hunks(path.to_owned(), FileStatus::Modified, None)
        };
        Ok(Content {
            text: Some(self.read(&unchanged, Side::Old)?),
            ..Content::default()
        })
    }

    fn in_later_head(&self, path: &str) -> Result<Content<'a>, Unavailable> {
        if !self.later.is_text(path) {
            return Err(Unavailable);
        }
        let Some(files) = self.later.by_path.get(path) else {
            if self.later.vacated.contains(path) {
                return Ok(Content::default());
            }
            return self.in_later_base(path);
        };
        let file: &'a FileDiff = files[0];
        Ok(Content {
            text: self.new_text(file)?,
            file: Some(file),
            ..Content::default()
        })
    }

    fn new_text(&self, file: &FileDiff) -> Result<Option<String>, Unavailable> {
        if file.status == FileStatus::Deleted {
            return Ok(None);
        }
        self.read(file, Side::New).map(Some)
    }

    /// Makes the earlier revision's change to `file` in the later base, which has it at `source`.
    fn merge_into_later_base(
        &self,
        file: &'a FileDiff,
        source: &str,
    ) -> Result<Content<'a>, Unavailable> {
        if !self.earlier.is_text(&file.path) || !self.later.is_text(&file.path) {
            return Err(Unavailable);
        }
        let authors = self.new_text(file)?;
        let mut content = Content {
            text: authors.clone(),
            file: Some(file),
            unmerged: authors.clone(),
            has_conflict: false,
        };
        let is_new = file.status == FileStatus::Added && file.old_path.is_none();
        if self.has_same_base() || (is_new && self.earlier.vacated.contains(source)) {
            return Ok(content);
        }

        let ancestor = if is_new {
            None
        } else {
            Some(self.read(file, Side::Old)?)
        };
        let in_base = self.in_later_base(source)?.text;
        if in_base == ancestor || in_base == authors {
            return Ok(content);
        }
        if let (Some(in_base), Some(authors)) = (&in_base, &authors) {
            let ancestor = ancestor.unwrap_or_default();
            let merged = merge(&ancestor, in_base, authors, &self.earlier.version.name)?;
            content.text = Some(merged.text);
            content.has_conflict = merged.has_conflict;
        } else {
            // One side has deleted what the other has edited.
            content.text = authors.or(in_base);
            content.has_conflict = true;
        }
        Ok(content)
    }

    /// Makes a diff of each path's two sides. A deleted and an added file that are much the same
    /// become one renamed file.
    fn compare_texts(
        &self,
        sides: Vec<(String, Content, Content)>,
    ) -> Result<Vec<ComparedFile>, ChangeError> {
        let mut ids = HunkIds::default();
        let mut compared = Vec::new();
        let mut deleted = Vec::new();
        let mut added = Vec::new();
        for (path, mut old, new) in sides {
            // Keeping a file that the other side has deleted is a resolution too.
            if old.has_conflict && old.text == new.text {
                old.text = None;
            }
            match (&old.text, &new.text) {
                (None, None) => {}
                (Some(_), None) => deleted.push((path, old, new)),
                (None, Some(_)) => added.push((path, old, new)),
                _ => compared.extend(self.diff(&path, &old, &path, &new, &mut ids)?),
            }
        }

        let old_texts = deleted.iter().flat_map(|(_, old, _)| old.text.as_deref());
        let new_texts = added.iter().flat_map(|(_, _, new)| new.text.as_deref());
        let pairs = renames::pair_similar(&Vec::from_iter(old_texts), &Vec::from_iter(new_texts));
        for (index, (path, old, new)) in deleted.iter().enumerate() {
            let (new_path, new) = match pairs.iter().find(|pair| pair.0 == index) {
                Some(&(_, other)) => (&added[other].0, &added[other].2),
                None => (path, new),
            };
            compared.extend(self.diff(path, old, new_path, new, &mut ids)?);
        }
        for (index, (path, old, new)) in added.iter().enumerate() {
            if pairs.iter().all(|pair| pair.1 != index) {
                compared.extend(self.diff(path, old, path, new, &mut ids)?);
            }
        }
        Ok(compared)
    }

    /// Returns `None` if the two sides are the same.
    fn diff(
        &self,
        old_path: &str,
        old: &Content,
        path: &str,
        new: &Content,
        ids: &mut HunkIds,
    ) -> Result<Option<ComparedFile>, ChangeError> {
        let status = match (&old.text, &new.text) {
            (None, _) => FileStatus::Added,
            (_, None) => FileStatus::Deleted,
            _ if old_path != path => FileStatus::Renamed,
            _ => FileStatus::Modified,
        };
        let old_text = old.text.as_deref().unwrap_or_default();
        let mut diff = FileDiff {
            path: path.to_owned(),
            status,
            old_path: None,
            old_blob: None,
            ..compare(
                old_text,
                new.text.as_deref().unwrap_or_default(),
                CONTEXT_LINES,
            )?
        };
        if status == FileStatus::Renamed {
            diff.old_path = Some(old_path.to_owned());
        }
        if status != FileStatus::Deleted {
            diff.mode = changed_mode(old.file, new.file);
            diff.encoding = changed_encoding(old.file, new.file);
        }
        let has_news = !diff.hunks.is_empty() || diff.mode.is_some() || diff.encoding.is_some();
        if status == FileStatus::Modified && !has_news {
            return Ok(None);
        }
        for hunk in &mut diff.hunks {
            self.hidden.untag_hunk(hunk);
        }

        let mut compared = ComparedFile::new(Arc::new(ids.split_and_assign(diff)));
        compared.old_text = Some(Arc::new(FileText::new(self.hidden.untag(old_text))));
        if old.has_conflict {
            compared.note = Some(FileNote::Conflict);
        } else if new.file.is_none() && old.file.is_some() {
            compared.note = Some(FileNote::TakenBack);
        }
        if let (Some(file), Some(unmerged)) = (old.file, &old.unmerged) {
            compared.from_earlier = Some(LineMap::new(unmerged, old_text));
            compared.earlier_hunks = file.hunks.iter().map(|hunk| hunk.id).collect();
        }
        Ok(Some(compared))
    }
}

struct Merged {
    text: String,
    has_conflict: bool,
}

/// Merges as git does. `name` labels the author's side of a conflict.
fn merge(ancestor: &str, in_base: &str, authors: &str, name: &str) -> Result<Merged, Unavailable> {
    let [ancestor, ours, theirs] = [ancestor, in_base, authors].map(|text| {
        let mut input = git2::MergeFileInput::new();
        input.content(text.as_bytes());
        input
    });
    let mut options = git2::MergeFileOptions::new();
    options.our_label("the new base").their_label(name);
    let merged = git2::merge_file(&ancestor, &ours, &theirs, Some(&mut options))
        .ok_or_log("merge two versions of a file")
        .ok_or(Unavailable)?;
    Ok(Merged {
        text: String::from_utf8_lossy(merged.content()).into_owned(),
        has_conflict: !merged.is_automergeable(),
    })
}

/// What has become of the file's mode between two revisions, if anything.
fn changed_mode(earlier: Option<&FileDiff>, later: Option<&FileDiff>) -> Option<String> {
    let makes_executable = |file: Option<&FileDiff>| {
        let mode = file?.mode.as_deref()?;
        Some(!mode.starts_with("no longer"))
    };
    let is_executable = match (makes_executable(earlier), makes_executable(later)) {
        (before, after) if before == after => return None,
        (_, Some(after)) => after,
        (before, None) => before != Some(true),
    };
    let mode = if is_executable {
        "now executable"
    } else {
        "no longer executable"
    };
    Some(mode.into())
}

fn changed_encoding(earlier: Option<&FileDiff>, later: Option<&FileDiff>) -> Option<String> {
    let before = earlier.and_then(|file| file.encoding.as_ref());
    let after = later.and_then(|file| file.encoding.as_ref());
    match (before, after) {
        _ if before == after => None,
        (Some(before), None) => Some(format!("was {before}")),
        _ => after.cloned(),
    }
}
