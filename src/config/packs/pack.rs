//! One pack, and the format of its `PACK.md`. `docs/packs.md` describes it.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use globset::GlobSet;
use regex::Regex;
use serde::Deserialize;

use super::lore::{self, Example, FalsePositive};
use super::{PackFolder, Provenance};
use crate::config::{ConfigError, Document, PathPattern};
use crate::model::{Category, Observation, Severity, nearest, one_line, words};
use crate::syntax::LANGUAGE_NAMES;

words!(
    /// All that a reviewer may ever do with its copy of the code.
    Tool { Read, Grep, Glob }
);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FrontMatter {
    name: Option<String>,
    categories: Option<Vec<Category>>,
    applies_to: Option<Reach>,
    severity_ladder: Option<BTreeMap<Severity, String>>,
    tool_allowlist: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default)]
pub struct Pack {
    pub id: String,
    pub provenance: Provenance,
    pub name: String,
    /// None covers every category.
    pub categories: Option<Vec<Category>>,
    pub applies_to: Reach,
    pub severity_ladder: BTreeMap<Severity, String>,
    pub withheld_tools: Vec<Tool>,
    /// The files that it refers to, each with its text.
    pub reading: Vec<(String, String)>,
    pub body: String,
    pub examples: Vec<Example>,
    pub false_positives: Vec<FalsePositive>,
    pub rule_ids: Vec<String>,
    /// What it asks for in vain.
    pub notes: Vec<String>,
    /// The packs that the repository adds to every seat.
    pub added: Vec<Arc<Pack>>,
}

impl Pack {
    pub const FILE: &str = "PACK.md";
    pub const DEFAULT: &str = "general";
    pub const COUNCIL: [&str; 5] = [
        "security",
        "performance",
        "compatibility",
        "quality",
        "product",
    ];

    pub(super) fn read(folder: &PackFolder) -> Result<Self, ConfigError> {
        let missing = || {
            Document::new(folder.name_of(Self::FILE), b"").fault(
                0,
                "it is missing",
                "write the persona there",
            )
        };
        let document = folder.read(Self::FILE)?.ok_or_else(missing)?;
        if !Self::is_id(&folder.id) {
            return Err(document.fault(
                0,
                "the folder's name is no id",
                "use letters, digits, `-` and `_`",
            ));
        }
        let (front, start) = front_matter(&document)?;
        let body = document.text[start..].trim();
        if body.is_empty() {
            return Err(document.fault(
                start,
                "the pack has no persona",
                "write it after the front matter",
            ));
        }
        let withheld = |allowed: &Vec<String>| {
            let all = <Tool as strum::VariantArray>::VARIANTS.iter().copied();
            all.filter(|tool| !allowed.iter().any(|name| name.parse() == Ok(*tool)))
                .collect()
        };
        let foreign = front
            .tool_allowlist
            .iter()
            .flatten()
            .filter(|name| name.parse::<Tool>().is_err());
        Ok(Self {
            id: folder.id.clone(),
            provenance: folder.provenance,
            name: one_line(front.name.as_ref().unwrap_or(&folder.id), 80),
            categories: categories(front.categories, &document)?,
            applies_to: front.applies_to.unwrap_or_default(),
            severity_ladder: front.severity_ladder.unwrap_or_default(),
            withheld_tools: front
                .tool_allowlist
                .as_ref()
                .map(withheld)
                .unwrap_or_default(),
            notes: foreign
                .map(|name| {
                    format!("no reviewer gets the tool `{name}`; there are read, grep and glob")
                })
                .collect(),
            reading: reading(folder, &document, start)?,
            body: body
                .lines()
                .map(str::trim_end)
                .collect::<Vec<_>>()
                .join("\n"),
            examples: lore::examples(folder)?,
            false_positives: lore::false_positives(folder)?,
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

    /// The files that it applies to, in words.
    pub fn files(&self) -> String {
        if self.applies_to.words.is_empty() {
            "all".into()
        } else {
            self.applies_to.words.join(", ")
        }
    }

    /// Its categories, in words.
    pub fn field(&self) -> String {
        self.categories.as_ref().map_or("all".into(), |own| {
            own.iter()
                .map(Category::as_str)
                .collect::<Vec<_>>()
                .join(", ")
        })
    }

    /// Itself, and what is added to it.
    pub fn with_added(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.added.iter().map(|pack| &**pack))
    }

    /// The categories that findings may have beyond the built-in ones.
    pub fn own_categories(&self) -> Vec<Category> {
        let declared = self
            .with_added()
            .flat_map(|pack| pack.categories.iter().flatten());
        let own = declared.filter(|category| !Category::BUILT_IN.contains(&category.as_str()));
        own.cloned()
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// Why `said`, which cites `code`, is known to be wrong.
    pub fn known_as_wrong(&self, said: &Observation, code: &str) -> Option<String> {
        self.with_added()
            .filter(|pack| pack.applies_to.holds(&said.place.path))
            .find_map(|pack| {
                let known = pack
                    .false_positives
                    .iter()
                    .find(|known| known.matches(&said.place.path, &said.claim, code))?;
                Some(format!("{}/{}: {}", pack.id, known.id, known.text))
            })
    }
}

/// Also returns where the body starts.
fn front_matter(document: &Document) -> Result<(FrontMatter, usize), ConfigError> {
    static FENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^---[ \t]*$").expect("the pattern is valid"));
    let text = &document.text;
    let first = text.len() - text.trim_start().len();
    static STRAY: LazyLock<Regex> = LazyLock::new(|| {
        let key = "(?:categories|applies_to|severity_ladder|tool_allowlist)";
        Regex::new(&format!(
            r"(?m)^(?:---|\+\+\+)[ \t]*\n(?:\w.*\n)*?{key}\s*[:=]"
        ))
        .expect("the pattern is valid")
    });
    if !text[first..].starts_with("---") {
        if let Some(stray) = STRAY.find(text) {
            let hint = "begin the file with it, as YAML between two lines of ---";
            return Err(document.fault(
                stray.start(),
                "this front matter would be read as the persona",
                hint,
            ));
        }
        return Ok((FrontMatter::default(), 0));
    }
    // Read as a persona, front matter would let the pack vote on categories that it does not look
    // at.
    let unclosed = || {
        document.fault(
            first,
            "the front matter has no end",
            "close it with a line of ---",
        )
    };
    let close = FENCE.find_at(text, first + 3).ok_or_else(unclosed)?;
    let yaml = &text[first + 3..close.start()];
    let front: Option<FrontMatter> = serde_saphyr::from_str(yaml).map_err(|error| {
        let line = error
            .location()
            .map_or(1, |location| location.line() as usize);
        let offset = first
            + 3
            + yaml
                .split_inclusive('\n')
                .take(line.saturating_sub(1))
                .map(str::len)
                .sum::<usize>();
        let message = error.without_snippet().to_string();
        let message = message.split(" at line ").next().unwrap_or_default();
        let known = [
            "name",
            "categories",
            "applies_to",
            "severity_ladder",
            "tool_allowlist",
        ];
        match message
            .strip_prefix("unknown field `")
            .and_then(|rest| rest.split('`').next())
        {
            Some(key) => {
                let hint = format!(
                    "did you mean `{}`?",
                    nearest(key, known).unwrap_or_default()
                );
                document.fault(offset, format!("unknown key `{key}`"), hint)
            }
            None => document.fault(
                offset,
                one_line(message, 200),
                "mend the front matter; lists are written [a, b]",
            ),
        }
    })?;
    Ok((front.unwrap_or_default(), close.end()))
}

/// Spelled as findings spell them.
fn categories(
    declared: Option<Vec<Category>>,
    document: &Document,
) -> Result<Option<Vec<Category>>, ConfigError> {
    let Some(declared) = declared else {
        return Ok(None);
    };
    let words: Vec<String> = declared
        .iter()
        .map(|it| it.as_str().trim().to_lowercase().replace([' ', '_'], "-"))
        .collect();
    if words.is_empty() || !words.iter().all(|word| Pack::is_id(word)) {
        let at = document.text.find("categories").unwrap_or(0);
        return Err(document.fault(
            at,
            "`categories` must list plain words",
            "leave it out to cover all",
        ));
    }
    Ok(Some(words.into_iter().map(Category::from).collect()))
}

/// The files of the pack that its body links to, or names in backticks or after an at sign.
fn reading(
    folder: &PackFolder,
    document: &Document,
    start: usize,
) -> Result<Vec<(String, String)>, ConfigError> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"(?:\./)?(\w[\w./-]*\.\w+)";
        Regex::new(&format!(
            r"\]\({name}(?:#[^)]*)?\)|`{name}`|(?:^|\s)@{name}"
        ))
        .expect("the pattern is valid")
    });
    let mut reading: Vec<(String, String)> = Vec::new();
    for found in REFERENCE.captures_iter(&document.text[start..]) {
        let Some(name) = found.iter().skip(1).flatten().next() else {
            continue;
        };
        if name.as_str() == Pack::FILE || reading.iter().any(|(known, _)| known == name.as_str()) {
            continue;
        }
        match if name.as_str().contains("..") {
            None
        } else {
            folder.read(name.as_str())?
        } {
            Some(file) => reading.push((name.as_str().into(), file.text.trim().into())),
            None if found.get(1).is_some() => {
                let fault = format!("it links to {}, which is not in the pack", name.as_str());
                return Err(document.fault(
                    start + name.start(),
                    fault,
                    "add the file, or drop the link",
                ));
            }
            None => {}
        }
    }
    Ok(reading)
}

/// The files that a pack applies to: languages by name, and globs. Empty for all.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Reach {
    pub words: Vec<String>,
    globs: GlobSet,
}

impl TryFrom<Vec<String>> for Reach {
    type Error = String;

    fn try_from(words: Vec<String>) -> Result<Self, String> {
        let mut globs = GlobSet::builder();
        for word in &words {
            let patterns = match LANGUAGE_NAMES
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(word))
            {
                Some((_, extensions)) => extensions
                    .split(' ')
                    .map(|extension| format!("*.{extension}"))
                    .collect(),
                // A slip in a language would otherwise be a folder that is nowhere.
                None if word.starts_with('!') => {
                    return Err(format!(
                        "`{word}` cannot take files away; list those that count"
                    ));
                }
                None if word.chars().all(|c| c.is_ascii_lowercase())
                    || is_nearly_a_language(word) =>
                {
                    let near =
                        nearest(word, LANGUAGE_NAMES.map(|(name, _)| name)).unwrap_or_default();
                    return Err(format!(
                        "`{word}` is no language, as `{near}` is, and no glob, as `{word}/` is"
                    ));
                }
                None => vec![word.clone()],
            };
            for pattern in patterns {
                for glob in PathPattern::try_from(pattern)
                    .map_err(|error| error.to_string())?
                    .globs
                {
                    globs.add(glob);
                }
            }
        }
        Ok(Self {
            words,
            globs: globs.build().map_err(|error| error.to_string())?,
        })
    }
}

fn is_nearly_a_language(word: &str) -> bool {
    let is_near = |(name, _): &(&str, &str)| strsim::osa_distance(name, &word.to_lowercase()) == 1;
    word.len() > 3
        && word.chars().all(|c| c.is_ascii_alphabetic())
        && LANGUAGE_NAMES.iter().any(is_near)
}

impl Reach {
    pub fn holds(&self, path: &str) -> bool {
        self.words.is_empty() || self.globs.is_match(path)
    }
}
