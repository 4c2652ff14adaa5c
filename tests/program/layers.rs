//! A module imports only from the rows below its own.

use std::path::{Path, PathBuf};

const ROWS: [&[&str]; 15] = [
    &["cli"],
    &["cockpit"],
    &["server"],
    &["queue", "evaluation"],
    &["engine"],
    &["forge"],
    &["prompt", "reviewers", "report"],
    &["sandbox"],
    &["context"],
    &["store"],
    &["review"],
    &["change"],
    &["config"],
    &["git", "syntax", "redact", "encoding", "tls"],
    &["model"],
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| {
        if path.is_dir() {
            sources(&path)
        } else {
            vec![path]
        }
    });
    files
        .filter(|path| {
            path.extension().is_some_and(|extension| extension == "rs")
                && !path.ends_with("tests.rs")
        })
        .collect()
}

#[test]
fn no_import_runs_upward_or_sideways() {
    let row = |module: &str| {
        ROWS.iter()
            .position(|row| row.contains(&module))
            .unwrap_or_else(|| panic!("{module} is in no row"))
    };
    let imports = regex::Regex::new(r"crate::(?:(\w+)|\{([\w, ]+)\})").unwrap();
    let folders = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("src")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    for folder in folders.filter(|path| path.is_dir()) {
        let module = folder.file_name().unwrap().to_str().unwrap();
        for file in sources(&folder) {
            let text = std::fs::read_to_string(&file).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            for used in imports
                .captures_iter(code)
                .flat_map(|found| found.get(1).or(found.get(2)).unwrap().as_str().split(", "))
            {
                assert!(
                    used == module || row(used) > row(module),
                    "{} imports {used}",
                    file.display()
                );
            }
        }
    }
}
