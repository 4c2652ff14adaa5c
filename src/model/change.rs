//! The change under review: its files, their hunks, and places in them.
//!
//! A *revision* is one exact version of a change. A *series* is all the revisions of one piece of
//! work, such as a branch or a pull request. A *run* is one review of one revision.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cell, Family, HunkId, Layer, Notebook, Pull, words};

/// Begins the [reason](ChangeInfo::skip_reason) why a vendored or minified file is skipped.
pub const UNREAD_PREFIX: &str = "unread: ";

/// A change, fixed when its run starts. Files are in path order.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub info: ChangeInfo,
    pub files: Vec<Arc<FileDiff>>,
}

impl Change {
    /// The files that voters get: those that are neither excluded nor unreadable.
    pub fn reviewable_files(&self) -> impl Iterator<Item = &Arc<FileDiff>> {
        self.files
            .iter()
            .filter(|file| self.info.skip_reason(file).is_none())
    }
}

/// All information about a change except its files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangeInfo {
    pub title: String,
    /// A description of which changes are under review.
    pub scope: String,
    /// The commit or tree that the change is measured from. A patch has none.
    pub base: Option<String>,
    pub head: Head,
    /// The head's commit, or the one that uncommitted work is on.
    #[serde(default)]
    pub tip: Option<String>,
    /// The branch that the work is on, unless that is the default branch.
    #[serde(default)]
    pub branch: Option<String>,
    /// The work tree's root, or the git directory of a bare repository.
    pub root: Option<PathBuf>,
    /// What identifies the repository across its work trees. Empty outside any.
    pub repository: String,
    /// What identifies the series within the repository, such as a branch.
    pub series: String,
    /// A digest of the base and of every file's diff.
    pub revision: String,
    pub author_families: Vec<Family>,
    #[serde(default)]
    pub is_on_default_branch: bool,
    /// Whether someone other than the user may have written part of the change.
    #[serde(rename = "is_foreign", default)]
    pub may_have_other_authors: bool,
    #[serde(default)]
    pub pull: Option<Box<Pull>>,
    /// The paths that the user has limited the review to, if any.
    #[serde(rename = "only", default)]
    pub only_paths: Vec<String>,
    /// Whether the change includes all the work in its series: a whole pull request, or a branch
    /// with its uncommitted work.
    #[serde(rename = "is_whole", default)]
    pub covers_series: bool,
    /// Paths that voters do not get, each with the reason.
    pub excluded: BTreeMap<String, String>,
    /// The excluded paths that are code, and are left out only for their cost: vendored and
    /// minified files. They rule out an approval.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unread: BTreeSet<String>,
    /// The `exclude` patterns of the repository and of the user. No reviewer may read a file that
    /// they exclude.
    #[serde(rename = "exclude", default, skip_serializing_if = "Vec::is_empty")]
    pub exclude_patterns: Vec<String>,
    /// The added lines in which redaction hid a string only because it looked random. No reviewer
    /// has seen these strings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub random_strings: Vec<Place>,
    #[serde(rename = "supplied", default)]
    pub external_context: ExternalContext,
    /// The files in which the head differs from what the repository has, each with its text, or
    /// `None` if it is deleted. Only the review of a fix's patch has any, and it is never stored.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(skip)]
    pub overlay: BTreeMap<String, Option<String>>,
}

/// What is known of a change from outside its repository. It is kept with the run, which may be
/// resumed without it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Supplied")]
pub struct ExternalContext {
    /// What the change is meant to do, each text with where it is from.
    pub intent: Vec<(String, String)>,
    /// For each file in the coverage data, the added lines that no test runs, in order.
    pub untested: BTreeMap<String, Vec<u32>>,
    /// The reason for each input that could not be used.
    pub gaps: Vec<(Layer, String)>,
}

impl ChangeInfo {
    /// The commit from which settings, packs and conventions are read. For a pull request that is
    /// its target, because its author can choose its base.
    pub fn settings_commit(&self) -> Option<&str> {
        match &self.pull {
            Some(pull) => Some(&pull.target),
            None => self.base.as_deref(),
        }
    }

    pub fn is_untested(&self, path: &str, line: u32) -> bool {
        self.external_context
            .untested
            .get(path)
            .is_some_and(|lines| lines.binary_search(&line).is_ok())
    }

    /// Why this file is excluded. A symlink or a new mode under an excluded path is still reviewed.
    pub fn exclusion_reason(&self, file: &FileDiff) -> Option<&String> {
        if file.is_symlink_or_mode_only() {
            None
        } else {
            self.excluded.get(&file.path)
        }
    }

    /// Whether this file is excluded as one of the [unread](Self::unread) ones.
    pub fn is_unread(&self, file: &FileDiff) -> bool {
        self.exclusion_reason(file).is_some() && self.unread.contains(&file.path)
    }

    /// Why voters do not get this file. The text is hashed into the id of the revision, so it must
    /// not change.
    pub fn skip_reason(&self, file: &FileDiff) -> Option<String> {
        match self.exclusion_reason(file) {
            Some(reason) if self.is_unread(file) => Some(format!("{UNREAD_PREFIX}{reason}")),
            Some(reason) => Some(format!("excluded: {reason}")),
            None => file.unreadable.map(|why| why.to_string().replace('-', " ")),
        }
    }
}

/// Where the new side of a change comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Head {
    Commit(String),
    Index,
    WorkTree,
    #[default]
    Patch,
}

words!(FileStatus {
    Added,
    Deleted,
    Modified,
    Renamed
});

words!(
    /// Why a file's content cannot be shown to a reviewer.
    Unreadable {
        Binary, Submodule, TooLarge, KeyFile, Unmerged, Inaccessible, Undecodable, Encrypted
    }
);

words!(
    /// The version of a file that a line number refers to.
    #[derive(Default)]
    Side { Old, #[default] New }
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileDiff {
    /// A deleted file's path is its old one.
    pub path: String,
    pub old_path: Option<String>,
    pub status: FileStatus,
    pub added: u32,
    pub removed: u32,
    /// The old content's object id. With the hunks, it gives both versions whole.
    pub old_blob: Option<String>,
    /// A file mode worth a reader's notice, in words: "now executable", "symlink".
    pub mode: Option<String>,
    pub unreadable: Option<Unreadable>,
    pub hunks: Vec<Hunk>,
    /// How the text was decoded, unless it was UTF-8. Together with the text, it fixes the original
    /// bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// The lines in which redaction has replaced something.
    #[serde(rename = "hidden", default, skip_serializing_if = "Vec::is_empty")]
    pub redacted_lines: Vec<RedactedLineHash>,
    /// Set for a Jupyter notebook, whose hunks are not the file's own text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notebook: Option<Notebook>,
}

/// Stands in for a redacted line wherever two versions of it are compared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "HiddenLine")]
pub struct RedactedLineHash {
    pub hunk: HunkId,
    /// The zero-based index of the line within the hunk.
    pub position: usize,
    /// A keyed hash of the line before redaction.
    pub digest: String,
}

impl FileDiff {
    /// The file's path in the base revision.
    pub fn base_path(&self) -> &str {
        self.old_path.as_ref().unwrap_or(&self.path)
    }

    pub fn is_symlink(&self) -> bool {
        self.mode.as_deref() == Some("symlink")
    }

    /// Whether this diff only describes a symlink or a new mode, and has none of a file's text.
    pub fn is_symlink_or_mode_only(&self) -> bool {
        let is_mode_alone =
            self.mode.is_some() && self.status != FileStatus::Added && !self.has_line_changes();
        (self.is_symlink() || is_mode_alone) && self.hunks.first().is_some_and(Hunk::is_file_hunk)
    }

    /// Whether the repository stores the file encrypted. Its hunks may hold decrypted text, which
    /// must only be shown to the user.
    pub fn is_encrypted(&self) -> bool {
        self.unreadable == Some(Unreadable::Encrypted)
    }

    /// Returns the file's [encoding](Self::encoding), or `None` if `text` has the same bytes in
    /// UTF-8.
    pub fn encoding_of(&self, text: &str) -> Option<&str> {
        if text.is_ascii() && !self.is_utf16() {
            None
        } else {
            self.encoding.as_deref()
        }
    }

    /// Whether either version of the file is UTF-16, which git and the forges treat as binary.
    pub fn is_utf16(&self) -> bool {
        self.encoding
            .as_ref()
            .is_some_and(|encoding| encoding.contains("UTF-16"))
    }

    /// Returns all hunks except the [file hunk](Hunk::is_file_hunk).
    pub fn text_hunks(&self) -> impl Iterator<Item = &Hunk> {
        self.hunks.iter().filter(|hunk| !hunk.is_file_hunk())
    }

    pub fn has_line_changes(&self) -> bool {
        self.text_hunks().next().is_some()
    }

    /// The cells of one version of a notebook, in order. Any other file has none.
    pub fn cells(&self, side: Side) -> &[Cell] {
        match (&self.notebook, side) {
            (Some(notebook), Side::Old) => &notebook.old_cells,
            (Some(notebook), Side::New) => &notebook.new_cells,
            (None, _) => &[],
        }
    }

    pub fn cell_at(&self, side: Side, line: u32) -> Option<&Cell> {
        let cells = self.cells(side);
        let cell = cells.get(cells.partition_point(|cell| cell.lines.end <= line))?;
        if cell.lines.contains(&line) {
            Some(cell)
        } else {
            None
        }
    }

    /// The cell that a hunk of a notebook is in.
    pub fn cell_of(&self, hunk: &Hunk) -> Option<&Cell> {
        let side = if hunk.new_lines > 0 {
            Side::New
        } else {
            Side::Old
        };
        self.cell_at(side, hunk.range(side).start)
    }

    /// The line of the file itself that holds `line`. The two differ only in a notebook that has
    /// several lines of a cell on one line of the file.
    pub fn line_in_file(&self, side: Side, line: u32) -> u32 {
        match self.cell_at(side, line) {
            Some(cell) => cell.line_in_file(line),
            None => line,
        }
    }

    /// The [lines of the file itself](Self::line_in_file) that hold `place`.
    pub fn place_in_file(&self, place: &Place) -> Place {
        let line_start = self.line_in_file(place.side, place.line_start);
        Place {
            line_start,
            line_end: line_start.max(self.line_in_file(place.side, place.line_end)),
            ..place.clone()
        }
    }

    /// The reverse of [`Self::place_in_file`], for a place that a forge names. Where one line of the
    /// file holds several of a notebook, the first that has changed stands for them.
    pub fn place_in_hunks(&self, place: &Place) -> Place {
        let side = place.side;
        if self
            .cells(side)
            .iter()
            .all(|cell| cell.lines_in_file.is_empty())
        {
            return place.clone();
        }
        let lines = self.text_hunks().flat_map(Hunk::lines);
        let best = lines
            .filter_map(|line| Some((line.kind == LineKind::Context, line.number(side)?)))
            .filter(|(_, number)| place.lines().contains(&self.line_in_file(side, *number)))
            .min();
        match best {
            Some((_, number)) => Place {
                line_start: number,
                line_end: number,
                ..place.clone()
            },
            None => place.clone(),
        }
    }

    /// A file without hunks.
    pub fn without_hunks(path: String, status: FileStatus, unreadable: Option<Unreadable>) -> Self {
        Self {
            path,
            old_path: None,
            status,
            added: 0,
            removed: 0,
            old_blob: None,
            mode: None,
            unreadable,
            hunks: Vec::new(),
            encoding: None,
            redacted_lines: Vec::new(),
            notebook: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hunk {
    pub id: HunkId,
    /// As in git, a side without lines starts at the line before the hunk.
    pub old_start: u32,
    pub old_lines: u32,
    pub new_start: u32,
    pub new_lines: u32,
    /// The declaration that the hunk is in or begins with.
    pub heading: String,
    /// The lines of a unified diff, each with its marker and a line feed.
    pub body: Arc<str>,
}

impl Hunk {
    pub const NO_NEWLINE: &str = "\\ No newline at end of file\n";

    /// A file hunk that says `sentence`. It has no id yet.
    pub fn file_hunk(heading: String, sentence: &str) -> Self {
        let body = format!("\\ {sentence}\n").into();
        Self {
            id: HunkId(0),
            old_start: 0,
            old_lines: 0,
            new_start: 0,
            new_lines: 0,
            heading,
            body,
        }
    }

    /// Whether this hunk describes a change to the file as a whole, such as a rename or a new mode,
    /// instead of a change to its text.
    ///
    /// A file has at most one, and it comes first. Its body is one sentence, which [`Self::lines`]
    /// gives as an unchanged line 0 on both sides. So it can be cited, quoted and compared like any
    /// line, and overlaps no real one.
    pub fn is_file_hunk(&self) -> bool {
        self.old_lines == 0 && self.new_lines == 0
    }

    /// The numbers of this hunk's lines on one side.
    pub fn range(&self, side: Side) -> std::ops::Range<u32> {
        if self.is_file_hunk() {
            return 0..1;
        }
        let (start, lines) = match side {
            Side::Old => (self.old_start, self.old_lines),
            Side::New => (self.new_start, self.new_lines),
        };
        let first = start.saturating_add(u32::from(lines == 0));
        first..first.saturating_add(lines)
    }

    /// The lines of the body with their numbers. "No newline" notices are left out.
    pub fn lines(&self) -> impl Iterator<Item = DiffLine<'_>> {
        let mut next_old = self.range(Side::Old).start;
        let mut next_new = self.range(Side::New).start;
        let mut offset = 0;
        self.body.split_terminator('\n').filter_map(move |raw| {
            let start = offset + 1;
            offset += raw.len() + 1;
            let kind = match raw.as_bytes().first()? {
                b'+' => LineKind::Added,
                b'-' => LineKind::Removed,
                b' ' => LineKind::Context,
                b'\\' if self.is_file_hunk() => LineKind::Context,
                _ => return None,
            };
            let mut old = None;
            if kind != LineKind::Added {
                old = Some(next_old);
                next_old = next_old.saturating_add(1);
            }
            let mut new = None;
            if kind != LineKind::Removed {
                new = Some(next_new);
                next_new = next_new.saturating_add(1);
            }
            let rest = self.body.get(offset..);
            let lacks_newline = rest.is_some_and(|rest| rest.starts_with('\\'));
            Some(DiffLine {
                kind,
                old,
                new,
                text: &raw[1..],
                offset: start,
                has_newline: !lacks_newline,
            })
        })
    }

    /// The hunk as git prints it.
    pub fn text(&self) -> String {
        let Self {
            old_start,
            old_lines,
            new_start,
            new_lines,
            heading,
            body,
            ..
        } = self;
        let header = format!("@@ -{old_start},{old_lines} +{new_start},{new_lines} @@ {heading}");
        format!("{}\n{body}", header.trim_end())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    Context,
    Added,
    Removed,
}

impl LineKind {
    pub fn marker(self) -> char {
        match self {
            Self::Context => ' ',
            Self::Added => '+',
            Self::Removed => '-',
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct DiffLine<'a> {
    pub kind: LineKind,
    pub old: Option<u32>,
    pub new: Option<u32>,
    /// The line without its diff marker and line feed. A carriage return is kept.
    pub text: &'a str,
    /// Where `text` starts in the hunk's body.
    pub offset: usize,
    /// False for a last line that has no line feed.
    pub has_newline: bool,
}

impl DiffLine<'_> {
    pub fn number(&self, side: Side) -> Option<u32> {
        match side {
            Side::Old => self.old,
            Side::New => self.new,
        }
    }
}

/// A run of lines in one version of one file. Line 0 stands for the file as a whole.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Place {
    pub path: String,
    pub side: Side,
    pub line_start: u32,
    pub line_end: u32,
}

impl Place {
    /// The place of a [file hunk](Hunk::is_file_hunk).
    pub fn whole_file(path: String) -> Self {
        Self {
            path,
            side: Side::New,
            line_start: 0,
            line_end: 0,
        }
    }

    /// The place of one line.
    pub fn line(path: String, side: Side, number: u32) -> Self {
        Self {
            path,
            side,
            line_start: number,
            line_end: number,
        }
    }

    pub fn is_whole_file(&self) -> bool {
        self.line_end == 0
    }

    pub fn lines(&self) -> std::ops::Range<u32> {
        self.line_start..self.line_end.saturating_add(1)
    }

    /// How many lines apart two places are: 0 if they overlap, and `None` across files or sides.
    pub fn distance(&self, other: &Self) -> Option<u32> {
        if self.side != other.side || self.path != other.path {
            return None;
        }
        let later_start = self.line_start.max(other.line_start);
        let earlier_end = self.line_end.min(other.line_end);
        Some(later_start.saturating_sub(earlier_end))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_whole_file() {
            return f.write_str(&self.path);
        }
        write!(f, "{}:{}", self.path, self.line_start)?;
        if self.line_end > self.line_start {
            write!(f, "-{}", self.line_end)?;
        }
        if self.side == Side::Old {
            f.write_str(" (old)")
        } else {
            Ok(())
        }
    }
}
