//! A pack is a folder of review instructions. This module reads its `PACK.md`, whose format
//! `docs/packs.md` describes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use regex::Regex;
use strum::VariantArray;

use super::examples::{self, Example};
use super::false_positives::{self, FalsePositive};
use super::file_filter::FileFilter;
use super::folder::{DEFAULT_PACK, PackFolder, Provenance};
use super::front_matter;
use crate::config::{ConfigError, Document};
use crate::model::{Category, FindingDetails, Severity, one_line, words};

const MAX_NAME_LENGTH: usize = 80;

words!(
    /// The read-only operations that a reviewer may perform on its copy of the code.
    Tool { Read, Grep, Glob }
);

#[derive(Clone, Debug, Default)]
pub struct Pack {
    pub id: String,
    pub provenance: Provenance,
    pub name: String,
    /// The categories that the pack reviews. None means all of them.
    pub categories: Option<Vec<Category>>,
    pub applies_to: FileFilter,
    pub severity_ladder: BTreeMap<Severity, String>,
    pub withheld_tools: Vec<Tool>,
    /// The name and the text of each file that its body refers to.
    pub linked_files: Vec<(String, String)>,
    pub body: String,
    pub examples: Vec<Example>,
    pub false_positives: Vec<FalsePositive>,
    /// The ids of its rules. They are filled in once all packs have been read.
    pub rule_ids: Vec<String>,
    /// Notes for the pack's author about settings that have no effect.
    pub notes: Vec<String>,
    /// The packs that the repository adds for every reviewer.
    pub added: Vec<Arc<Pack>>,
}

impl Pack {
    pub const FILE: &str = "PACK.md";
    pub const DEFAULT: &str = DEFAULT_PACK;
    /// The packs of a council review, which the voters take in this order.
    pub const COUNCIL: [&str; 5] = [
        "security",
        "performance",
        "compatibility",
        "quality",
        "product",
    ];

    pub(super) fn read(folder: &PackFolder) -> Result<Self, ConfigError> {
        let Some(document) = folder.read(Self::FILE)? else {
            let missing = Document::new(folder.display_name(Self::FILE), b"");
            return Err(missing.error_at(
                0,
                "the file is missing",
                "write the pack's instructions there",
            ));
        };
        if !Self::is_id(&folder.id) {
            return Err(document.error_at(
                0,
                format!("`{}` is not a valid name for a pack", folder.id),
                "rename its folder, using only letters, digits, `-` and `_`",
            ));
        }
        let (front, body_start) = front_matter::parse(&document)?;
        let body_lines: Vec<&str> = document.text[body_start..]
            .trim()
            .lines()
            .map(str::trim_end)
            .collect();
        if body_lines.is_empty() {
            return Err(document.error_at(
                body_start,
                "the pack has no instructions",
                "write what to look for after the front matter",
            ));
        }

        let allowlist = front.tool_allowlist.as_deref();
        Ok(Self {
            id: folder.id.clone(),
            provenance: folder.provenance,
            name: one_line(front.name.as_ref().unwrap_or(&folder.id), MAX_NAME_LENGTH),
            categories: normalize_categories(front.categories, &document)?,
            applies_to: front.applies_to.unwrap_or_default(),
            severity_ladder: front.severity_ladder.unwrap_or_default(),
            withheld_tools: allowlist.map(tools_not_in).unwrap_or_default(),
            notes: allowlist.map(unknown_tool_notes).unwrap_or_default(),
            linked_files: read_linked_files(folder, &document, body_start)?,
            body: body_lines.join("\n"),
            examples: examples::read(folder)?,
            false_positives: false_positives::read(folder)?,
            rule_ids: Vec::new(),
            added: Vec::new(),
        })
    }

    pub fn is_id(word: &str) -> bool {
        !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    }

    /// Describes the files that the pack applies to, for display.
    pub fn describe_files(&self) -> String {
        if self.applies_to.entries.is_empty() {
            "all".into()
        } else {
            self.applies_to.entries.join(", ")
        }
    }

    /// Describes the pack's categories, for display.
    pub fn describe_categories(&self) -> String {
        let Some(categories) = &self.categories else {
            return "all".into();
        };
        let names: Vec<&str> = categories.iter().map(Category::as_str).collect();
        names.join(", ")
    }

    /// Iterates over this pack, then the packs that the repository adds to it.
    pub fn with_added(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.added.iter().map(|pack| &**pack))
    }

    /// The categories that findings may have beyond the built-in ones.
    pub fn custom_categories(&self) -> Vec<Category> {
        let custom: BTreeSet<&Category> = self
            .with_added()
            .flat_map(|pack| pack.categories.iter().flatten())
            .filter(|category| !Category::BUILT_IN.contains(&category.as_str()))
            .collect();
        custom.into_iter().cloned().collect()
    }

    /// Returns the reason if `finding` matches a known false positive. `code` is the code it cites.
    pub fn false_positive_reason(&self, finding: &FindingDetails, code: &str) -> Option<String> {
        let path = &finding.place.path;
        for pack in self
            .with_added()
            .filter(|pack| pack.applies_to.matches(path))
        {
            for known in &pack.false_positives {
                if known.matches(path, &finding.claim, code) {
                    return Some(format!("{}/{}: {}", pack.id, known.id, known.text));
                }
            }
        }
        None
    }
}

fn tools_not_in(allowlist: &[String]) -> Vec<Tool> {
    let is_allowed = |tool: Tool| allowlist.iter().any(|name| name.parse() == Ok(tool));
    Tool::VARIANTS
        .iter()
        .copied()
        .filter(|tool| !is_allowed(*tool))
        .collect()
}

fn unknown_tool_notes(allowlist: &[String]) -> Vec<String> {
    allowlist
        .iter()
        .filter(|name| name.parse::<Tool>().is_err())
        .map(|name| format!("no reviewer gets the tool `{name}`; only read, grep and glob exist"))
        .collect()
}

/// Normalizes categories to the spelling used in findings: "Error Handling" becomes
/// "error-handling".
fn normalize_categories(
    declared: Option<Vec<Category>>,
    document: &Document,
) -> Result<Option<Vec<Category>>, ConfigError> {
    let Some(declared) = declared else {
        return Ok(None);
    };
    let names: Vec<String> = declared
        .iter()
        .map(|category| {
            category
                .as_str()
                .trim()
                .to_lowercase()
                .replace([' ', '_'], "-")
        })
        .collect();
    if names.is_empty() || !names.iter().all(|name| Pack::is_id(name)) {
        return Err(document.error_at(
            document.offset_of("categories"),
            "`categories` must list plain words",
            "write it like [security, style], or leave it out to cover all categories",
        ));
    }
    Ok(Some(names.into_iter().map(Category::from).collect()))
}

/// Reads the pack's files that its body refers to, as `[text](name.md)`, in backticks, or as
/// `@name.md`. A missing file is an error only for a link, since the other two forms may name a
/// file in the reviewed code.
fn read_linked_files(
    folder: &PackFolder,
    document: &Document,
    body_start: usize,
) -> Result<Vec<(String, String)>, ConfigError> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"(?:\./)?(\w[\w./-]*\.\w+)";
        let pattern = format!(r"\]\({name}(?:#[^)]*)?\)|`{name}`|(?:^|\s)@{name}");
        Regex::new(&pattern).expect("the pattern is valid")
    });

    let mut files: Vec<(String, String)> = Vec::new();
    for captures in REFERENCE.captures_iter(&document.text[body_start..]) {
        let link = captures.get(1);
        let Some(reference) = link.or(captures.get(2)).or(captures.get(3)) else {
            continue;
        };
        let name = reference.as_str();
        if name == Pack::FILE || files.iter().any(|(known, _)| known == name) {
            continue;
        }
        if !name.contains("..")
            && let Some(file) = folder.read(name)?
        {
            files.push((name.into(), file.text.trim().into()));
        } else if link.is_some() {
            return Err(document.error_at(
                body_start + reference.start(),
                format!("it links to {name}, which is not in the pack"),
                "add the file, or remove the link",
            ));
        }
    }
    Ok(files)
}
