//! What can be told about source code from its name and text.

mod declarations;
mod grammar;
pub mod highlight;
mod imports;
mod kin;
mod mask;
mod references;
mod tree;

pub use declarations::{Item, ItemKind, block_end, guess_items};
pub use grammar::Grammar;
pub use imports::{Import, imports};
pub use kin::Kin;
pub use mask::{STRING_FILLER, indent_of, mask, names_in, open_brackets};
pub use references::{Reference, Segment, references};
pub use tree::{Definition, LARGEST_PARSED, Tree, UseKind};

use crate::model::words;

words!(
    /// The languages that rules are written for. `Javascript` includes TypeScript, and `Java`
    /// includes Kotlin.
    Language { Rust, Python, Javascript, Go, Java, Shell, Prose, Other }
);

words!(
    /// The part of a line that a position falls in.
    Region { Code, Comment, String }
);

/// The languages that a pack can apply to, each with its extensions.
pub const LANGUAGE_NAMES: [(&str, &str); 22] = [
    ("rust", "rs"),
    ("python", "py pyi"),
    ("javascript", "js jsx mjs cjs vue svelte"),
    ("typescript", "ts tsx mts cts"),
    ("go", "go"),
    ("java", "java"),
    ("kotlin", "kt kts"),
    ("c", "c h"),
    ("cpp", "cc cpp cxx h hh hpp hxx"),
    ("c++", "cc cpp cxx h hh hpp hxx"),
    ("csharp", "cs"),
    ("ruby", "rb rake"),
    ("php", "php"),
    ("swift", "swift"),
    ("scala", "scala"),
    ("shell", "sh bash zsh"),
    ("sql", "sql"),
    ("html", "html htm"),
    ("css", "css scss sass less"),
    ("markdown", "md mdx"),
    ("yaml", "yml yaml"),
    ("terraform", "tf tfvars"),
];

impl Language {
    pub fn of(path: &str) -> Self {
        match path.rsplit_once('.').map_or("", |(_, extension)| extension) {
            "rs" => Self::Rust,
            "py" | "pyi" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" | "vue" | "svelte" => {
                Self::Javascript
            }
            "go" => Self::Go,
            "java" | "kt" | "kts" => Self::Java,
            "sh" | "bash" | "zsh" => Self::Shell,
            "md" | "mdx" | "rst" | "txt" | "adoc" | "po" => Self::Prose,
            _ => Self::Other,
        }
    }

    /// The region in which `before`, the start of a line, ends. Earlier lines are not consulted,
    /// since a hunk may begin anywhere.
    pub fn region_after(self, before: &str) -> Region {
        let (comments, quotes): (&[&str], &str) = match self {
            Self::Prose => return Region::Comment,
            Self::Python | Self::Shell => (&["#"], "\"'"),
            Self::Rust => (&["//", "/*"], "\""),
            Self::Javascript | Self::Go | Self::Java => (&["//", "/*"], "\"'`"),
            Self::Other => (&["#", "//", "/*", "--", "<!--"], "\""),
        };
        if comments.contains(&"/*") && before.trim_start().starts_with("* ") {
            return Region::Comment;
        }
        let mut open = None;
        let mut chars = before.char_indices();
        while let Some((at, c)) = chars.next() {
            match open {
                Some(_) if c == '\\' => drop(chars.next()),
                Some(quote) if c == quote => open = None,
                None if comments
                    .iter()
                    .any(|marker| before[at..].starts_with(marker)) =>
                {
                    return Region::Comment;
                }
                None if quotes.contains(c) => open = Some(c),
                _ => {}
            }
        }
        if open.is_some() {
            Region::String
        } else {
            Region::Code
        }
    }
}

/// Whether the path is, by the usual conventions, that of a test or of its data.
pub fn is_test_path(path: &str) -> bool {
    const WORDS: [&str; 8] = [
        "test", "tests", "spec", "specs", "testdata", "fixtures", "conftest", "mocks",
    ];
    let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
    path.split(['/', '_', '.', '-'])
        .any(|word| WORDS.contains(&word))
        || stem.ends_with("Test")
        || stem.ends_with("Tests")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regions_follow_quotes_and_comment_markers() {
        assert_eq!(
            Language::Python.region_after(r##"x = "a \" # " + "##),
            Region::Code
        );
        assert_eq!(
            Language::Python.region_after("x = 1  # it's "),
            Region::Comment
        );
        assert_eq!(
            Language::Rust.region_after("fn f<'a>(x: &'a str) { "),
            Region::Code
        );
        assert_eq!(Language::Go.region_after("url := `http://"), Region::String);
    }

    #[test]
    fn tests_are_told_by_whole_words() {
        assert!(
            ["a/test_x.py", "x_test.go", "x.spec.ts", "src/FooTest.java"]
                .into_iter()
                .all(is_test_path)
        );
        assert!(
            !["latest.py", "src/contest/x.rs", "inspect.ts"]
                .into_iter()
                .any(is_test_path)
        );
    }
}
