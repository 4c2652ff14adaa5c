//! The language of a file, as rules and packs know it, and how its comments and strings start.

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

    /// Returns whether the position after `before`, the start of a line, is in code, a comment or a
    /// string. Earlier lines are not consulted, since a hunk may begin anywhere.
    pub fn region_after(self, before: &str) -> Region {
        let (comment_markers, quotes): (&[&str], &str) = match self {
            Self::Prose => return Region::Comment,
            Self::Python | Self::Shell => (&["#"], "\"'"),
            Self::Rust => (&["//", "/*"], "\""),
            Self::Javascript | Self::Go | Self::Java => (&["//", "/*"], "\"'`"),
            Self::Other => (&["#", "//", "/*", "--", "<!--"], "\""),
        };
        if comment_markers.contains(&"/*") && before.trim_start().starts_with("* ") {
            return Region::Comment;
        }

        let mut open_quote = None;
        let mut chars = before.char_indices();
        while let Some((at, c)) = chars.next() {
            if let Some(quote) = open_quote {
                if c == '\\' {
                    chars.next();
                } else if c == quote {
                    open_quote = None;
                }
            } else if comment_markers
                .iter()
                .any(|marker| before[at..].starts_with(marker))
            {
                return Region::Comment;
            } else if quotes.contains(c) {
                open_quote = Some(c);
            }
        }
        if open_quote.is_some() {
            Region::String
        } else {
            Region::Code
        }
    }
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
}
