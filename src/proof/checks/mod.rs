//! Tells a result that shows something from one that only seems to.
//!
//! | Module | Asks |
//! |---|---|
//! | `new_files` | Are the reproduction's files new, and do they leave the code under test alone? |
//! | `output` | Did it print a `DEFECT:` line, and what of its output may be kept? |
//! | `test_reports` | Did a test run at all, and which ones failed? |
//! | `hidden` | Could a placeholder or a missing file have caused the failure? |
//! | `new_code` | Does it use something that the base does not have? |
//! | `later_code` | Has a push or a patch removed what it tests, or changed how it runs? |
//! | `judge` | What is the result of one run, given all these? |

#[cfg(any(test, fuzzing))]
mod fuzz;
mod hidden;
mod judge;
mod later_code;
mod new_code;
mod new_files;
mod output;
mod test_reports;

#[cfg(any(test, fuzzing))]
pub use fuzz::{check_new_files, check_output};
pub use judge::{Judge, Run, error};
pub use later_code::{
    check_replay, is_test_harness, missing_subject, tested_definitions, tested_files,
};
pub use new_code::new_code_used;
pub use new_files::check_reproduction;

use crate::model::Reproduction;
use crate::syntax::is_name_character;

/// The command and the files of a reproduction, as one text to search.
fn text_of(reproduction: &Reproduction) -> String {
    let parts = reproduction
        .command
        .iter()
        .chain(reproduction.files.values());
    parts.map(|part| format!("{part}\n")).collect()
}

/// Whether `text` has `name`, and not only as a part of a longer name.
fn mentions(text: &str, name: &str) -> bool {
    text.match_indices(name).any(|(start, _)| {
        !text[..start].ends_with(is_name_character)
            && !text[start + name.len()..].starts_with(is_name_character)
    })
}

/// The path by which a source file is imported: `a/b` for `a/b.py` and for `a/b/index.js`.
fn module_path(path: &str) -> &str {
    let name_start = path.rfind('/').map_or(0, |slash| slash + 1);
    let stem = match path[name_start..].rfind('.') {
        Some(dot) if dot > 0 => &path[..name_start + dot],
        _ => path,
    };
    let mut folders = ["/__init__", "/index", "/mod"].into_iter();
    folders
        .find_map(|name| stem.strip_suffix(name))
        .unwrap_or(stem)
}

#[cfg(test)]
fn reproduction_of(files: &[(&str, &str)]) -> Reproduction {
    let files = files
        .iter()
        .map(|(path, text)| ((*path).into(), (*text).into()));
    Reproduction {
        files: files.collect(),
        command: vec!["run".into()],
        ..Reproduction::missing("ann".into())
    }
}
