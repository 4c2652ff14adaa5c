//! Code blocks for the Markdown that the reports write.

use crate::model::printable;

/// `code` inside a fence that is longer than any run of backticks in it.
pub(super) fn code_block(language: &str, code: &str) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!(
        "{fence}{language}\n{}\n{fence}\n\n",
        printable(code.trim_end_matches('\n'))
    )
}

/// The language for a block with the text of the file `path`. A model chooses that name, and some
/// tags make a forge draw or commit a block, so only these few are ever used.
pub(super) fn language_of(path: &str) -> &'static str {
    match path.rsplit_once('.').map_or("", |(_, extension)| extension) {
        "py" => "python",
        "js" | "mjs" | "cjs" | "jsx" => "javascript",
        "ts" | "mts" | "cts" | "tsx" => "typescript",
        "rs" => "rust",
        "go" => "go",
        "sh" => "sh",
        "rb" => "ruby",
        "java" => "java",
        "c" | "h" => "c",
        "cc" | "cpp" | "hpp" => "cpp",
        _ => "",
    }
}
