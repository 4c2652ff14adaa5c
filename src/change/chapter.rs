//! Sorts the files of a change into chapters, so that it can be read with the code first.
//!
//! A file's chapter follows from its path and its own diff. It needs no model and no other file,
//! so it is known as soon as the file is, and never changes afterwards. A chapter decides only the
//! order of reading: it has no effect on what is reviewed.

use super::exclude::{LOCK_FILES, is_image_or_font};
use crate::model::{FileDiff, FileStatus};
use crate::syntax::is_test_path;

const GENERATED_FOLDERS: [&str; 6] = [
    "__generated__",
    "dist",
    "generated",
    "node_modules",
    "third_party",
    "vendor",
];
const GENERATED_ENDINGS: [&str; 10] = [
    ".css.map", ".g.dart", ".js.map", ".min.css", ".min.js", ".pb.cc", ".pb.go", ".pb.h", ".snap",
    "_pb2.py",
];
/// Generators put one of these within the first [`HEADER_LINES`] lines.
const GENERATED_MARKERS: [&str; 2] = ["@generated", "DO NOT EDIT"];
const HEADER_LINES: u32 = 5;

const CONFIG_NAMES: [&str; 14] = [
    "BUILD",
    "CMakeLists.txt",
    "CODEOWNERS",
    "Dockerfile",
    "Gemfile",
    "Justfile",
    "MANIFEST.in",
    "Makefile",
    "Pipfile",
    "Procfile",
    "go.mod",
    "justfile",
    "pom.xml",
    "setup.py",
];
const CONFIG_EXTENSIONS: [&str; 14] = [
    "bazel",
    "cfg",
    "cmake",
    "conf",
    "csproj",
    "gemspec",
    "gradle",
    "ini",
    "json",
    "jsonc",
    "properties",
    "toml",
    "yaml",
    "yml",
];

const DOC_FOLDERS: [&str; 3] = ["doc", "docs", "documentation"];
const DOC_NAMES: [&str; 7] = [
    "AUTHORS",
    "CHANGELOG",
    "CHANGES",
    "COPYING",
    "LICENSE",
    "NOTICE",
    "README",
];
const DOC_EXTENSIONS: [&str; 6] = ["adoc", "markdown", "md", "mdx", "rst", "txt"];

/// The chapters, in the order in which they are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Chapter {
    Core,
    Tests,
    Configuration,
    Docs,
    /// What a tool has written, and files that were only renamed.
    Mechanical,
}

impl Chapter {
    pub fn of(file: &FileDiff) -> Self {
        let is_only_renamed =
            file.status == FileStatus::Renamed && !file.has_line_changes() && file.mode.is_none();
        if is_only_renamed || has_generated_header(file) {
            return Self::Mechanical;
        }
        Self::of_path(&file.path)
    }

    fn of_path(path: &str) -> Self {
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let top_folder = folders.split('/').next().unwrap_or_default();

        let is_generated = LOCK_FILES.contains(&name)
            || is_image_or_font(path)
            || GENERATED_ENDINGS
                .iter()
                .any(|ending| name.ends_with(ending))
            || folders
                .split('/')
                .any(|folder| GENERATED_FOLDERS.contains(&folder));
        // `requirements/dev.txt` and `requirements-dev.txt` list Python packages.
        let is_requirements = extension == "txt" && path.contains("requirements");
        let is_doc = DOC_FOLDERS.contains(&top_folder)
            || DOC_EXTENSIONS.contains(&extension)
            || DOC_NAMES.contains(&name);

        if is_generated {
            Self::Mechanical
        } else if path.starts_with('.') || CONFIG_NAMES.contains(&name) || is_requirements {
            Self::Configuration
        } else if is_test_path(path) && !DOC_FOLDERS.contains(&top_folder) {
            Self::Tests
        } else if is_doc {
            Self::Docs
        } else if name.starts_with('.') || CONFIG_EXTENSIONS.contains(&extension) {
            Self::Configuration
        } else {
            Self::Core
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Core => "Code",
            Self::Tests => "Tests",
            Self::Configuration => "Config",
            Self::Docs => "Docs",
            Self::Mechanical => "Mechanical",
        }
    }
}

fn has_generated_header(file: &FileDiff) -> bool {
    let Some(hunk) = file.hunks.first() else {
        return false;
    };
    hunk.lines()
        .take_while(|line| line.new.or(line.old) <= Some(HEADER_LINES))
        .any(|line| {
            GENERATED_MARKERS
                .iter()
                .any(|marker| line.text.contains(marker))
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::testing::change_of;

    #[test]
    fn a_path_tells_the_chapter() {
        let cases = [
            ("src/flask/app.py", Chapter::Core),
            ("src/config/mod.rs", Chapter::Core),
            ("db/0042_coupons.sql", Chapter::Core),
            ("src/latest.py", Chapter::Core),
            ("tests/test_app.py", Chapter::Tests),
            ("command_test.go", Chapter::Tests),
            ("tests/data/order.json", Chapter::Tests),
            (".github/workflows/tests.yml", Chapter::Configuration),
            ("pyproject.toml", Chapter::Configuration),
            ("requirements/tests.txt", Chapter::Configuration),
            ("lib/CMakeLists.txt", Chapter::Configuration),
            ("CHANGES.rst", Chapter::Docs),
            ("docs/conf.py", Chapter::Docs),
            ("docs/tests.md", Chapter::Docs),
            ("Cargo.lock", Chapter::Mechanical),
            ("web/package-lock.json", Chapter::Mechanical),
            ("vendor/x/y.go", Chapter::Mechanical),
            ("docs/logo.png", Chapter::Mechanical),
        ];
        for (path, chapter) in cases {
            assert_eq!(Chapter::of_path(path), chapter, "{path}");
        }
    }

    #[test]
    fn only_a_marker_at_the_top_makes_a_file_generated() {
        let far_down = format!("{}+marker = '@generated'\n", "+x = 1\n".repeat(9));
        let change = change_of(&[
            ("a.go", "+// Code generated by stringer. DO NOT EDIT.\n"),
            ("b.py", &far_down),
        ]);

        assert_eq!(Chapter::of(&change.files[0]), Chapter::Mechanical);
        assert_eq!(Chapter::of(&change.files[1]), Chapter::Core);
    }
}
