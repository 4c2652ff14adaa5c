//! Groups files by whose code can use whose, so that a name in a Python file is never looked for in
//! a Go file.

use super::grammar::Grammar;
use super::language::Language;

const MAKEFILE_NAMES: [&str; 3] = ["Makefile", "makefile", "GNUmakefile"];
const PROSE_FILE_NAMES: [&str; 6] = [
    "README",
    "LICENSE",
    "NOTICE",
    "CHANGELOG",
    "AUTHORS",
    "COPYING",
];

/// Languages whose code can use each other's names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LanguageGroup {
    Rust,
    Python,
    Javascript,
    Go,
    /// Java, Kotlin, Scala and Groovy.
    Jvm,
    /// C, C++ and Objective-C.
    C,
    Ruby,
    Shell,
    Make,
    Yaml,
    /// Settings, tables and markup, which define nothing for other files.
    Data,
    Prose,
    /// Any other language, known by its extension.
    Other(String),
}

impl LanguageGroup {
    pub fn of(path: &str) -> Self {
        let name = path.rsplit('/').next().unwrap_or(path);
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        match Grammar::of(path).map_or(extension, |grammar| grammar.group) {
            "rust" => Self::Rust,
            // A notebook is read as the text of its cells, which nearly always is Python.
            "python" | "ipynb" => Self::Python,
            "javascript" | "vue" | "svelte" | "astro" => Self::Javascript,
            "go" => Self::Go,
            "java" | "kt" | "kts" | "scala" | "groovy" | "gradle" => Self::Jvm,
            "c" | "m" | "mm" | "cu" | "cuh" | "inl" => Self::C,
            "ruby" => Self::Ruby,
            "mk" | "mak" | "make" => Self::Make,
            "yml" | "yaml" => Self::Yaml,
            "json" | "jsonl" | "toml" | "ini" | "cfg" | "csv" | "tsv" | "xml" | "svg" | "html"
            | "htm" | "lock" | "snap" | "mod" | "sum" | "properties" | "diff" | "patch" => {
                Self::Data
            }
            "markdown" => Self::Prose,
            "exs" => Self::Other("ex".into()),
            "pm" => Self::Other("pl".into()),
            "psm1" => Self::Other("ps1".into()),
            _ if Language::of(path) == Language::Prose => Self::Prose,
            _ if MAKEFILE_NAMES.contains(&stem) => Self::Make,
            _ if PROSE_FILE_NAMES.contains(&name) => Self::Prose,
            _ if stem.is_empty() => Self::Data,
            // A file without an extension is most often a script.
            "sh" | "bash" | "zsh" | "" => Self::Shell,
            other => Self::Other(other.into()),
        }
    }

    /// Whether such files define and use names.
    pub fn is_code(&self) -> bool {
        !matches!(self, Self::Yaml | Self::Data | Self::Prose)
    }

    /// Whether a method needs `self` or the like to name another member of its type.
    pub fn needs_receiver(&self) -> bool {
        matches!(
            self,
            Self::Python | Self::Javascript | Self::Rust | Self::Go
        )
    }

    /// What starts a comment that runs to the end of its line.
    pub(super) fn line_comments(&self) -> &'static [&'static str] {
        match self {
            Self::Python | Self::Ruby | Self::Shell | Self::Make | Self::Yaml => &["#"],
            Self::Rust | Self::Javascript | Self::Go | Self::Jvm | Self::C => &["//"],
            Self::Data | Self::Prose => &[],
            Self::Other(_) => &["//", "# ", "-- "],
        }
    }

    pub(super) fn has_block_comments(&self) -> bool {
        self.line_comments().contains(&"//")
    }
}
