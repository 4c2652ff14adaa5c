//! Finds the added lines that no test runs, from coverage data that is already there. No test is
//! run for it.

mod formats;
mod path_index;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use self::formats::{Coverage, LineCoverage, parse};
use self::path_index::PathIndex;
use crate::encoding::decode_document;
use crate::model::{Change, ExternalContext, FileDiff, Head, Layer, LineKind, pluralize};

const USUAL_PLACES: [&str; 7] = [
    "lcov.info",
    "coverage.lcov",
    "coverage/lcov.info",
    "target/lcov.info",
    "coverage.xml",
    "cobertura.xml",
    "coverage/cobertura-coverage.xml",
];

/// The largest coverage report that is read, in bytes.
const MAX_FILE_SIZE: u64 = 128 << 20;

/// Reads the files that the user has `named`, or else those in the usual places.
pub fn add_untested_lines(change: &Change, named: &[PathBuf], supplied: &mut ExternalContext) {
    let is_discovered = named.is_empty();
    let reports = if is_discovered {
        discover(change)
    } else {
        named.to_vec()
    };

    let mut measured = BTreeMap::new();
    for report in &reports {
        if let Some(problem) = merge_report(change, report, is_discovered, &mut measured) {
            let name = report.file_name().unwrap_or_default().to_string_lossy();
            supplied
                .gaps
                .push((Layer::Coverage, format!("{name} {problem}")));
        }
    }

    for file in &change.files {
        if let Some(lines) = measured.get(&*file.path) {
            supplied
                .untested
                .insert(file.path.clone(), untested_lines(file, lines).collect());
        }
    }
}

/// Finds coverage reports in the usual places. Returns none unless the head is the work tree, since
/// that is what they were measured on.
fn discover(change: &Change) -> Vec<PathBuf> {
    let (Some(root), Head::WorkTree) = (&change.info.root, &change.info.head) else {
        return Vec::new();
    };
    USUAL_PLACES
        .iter()
        .map(|place| root.join(place))
        .filter(|path| {
            path.symlink_metadata()
                .is_ok_and(|metadata| metadata.is_file())
        })
        .collect()
}

/// Adds what one report says of the changed files to `measured`. Returns what is wrong with the
/// report, worded to follow its name.
fn merge_report<'a>(
    change: &'a Change,
    report: &Path,
    is_discovered: bool,
    measured: &mut BTreeMap<&'a str, LineCoverage>,
) -> Option<String> {
    let coverage = match read(report) {
        Ok(coverage) => coverage,
        Err(problem) => return Some(problem),
    };
    tracing::debug!(report = %report.display(), files = coverage.len(), "read coverage data");

    let root = change.info.root.as_deref();
    let index = PathIndex::new(&coverage);
    let mut has_changed_file = false;
    let mut newer_files = 0;
    for file in &change.files {
        let Some(name) = index.find(root, &file.path) else {
            continue;
        };
        has_changed_file = true;
        if is_discovered && root.is_some_and(|root| is_newer(&root.join(&file.path), report)) {
            newer_files += 1;
            continue;
        }

        let lines = measured.entry(&file.path).or_default();
        for (line, is_run) in &coverage[name] {
            *lines.entry(*line).or_default() |= is_run;
        }
    }

    if newer_files > 0 {
        let files = pluralize(newer_files, "changed file");
        Some(format!("is older than {files}, and is not used there"))
    } else if !has_changed_file && !is_discovered {
        Some("names no changed file".into())
    } else {
        None
    }
}

fn is_newer(file: &Path, other: &Path) -> bool {
    // A file that was deleted has no time.
    let modified = |path: &Path| {
        path.metadata()
            .and_then(|metadata| metadata.modified())
            .ok()
    };
    modified(file) > modified(other)
}

fn read(path: &Path) -> Result<Coverage, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot be read: {error}"))?;
    if bytes.len() as u64 > MAX_FILE_SIZE {
        return Err(format!("has over {} MB", MAX_FILE_SIZE >> 20));
    }
    parse(&decode_document(&bytes))
}

/// The added lines that were measured and never run.
fn untested_lines(file: &FileDiff, coverage: &LineCoverage) -> impl Iterator<Item = u32> {
    file.hunks
        .iter()
        .flat_map(|hunk| hunk.lines())
        .filter(|line| line.kind == LineKind::Added)
        .filter_map(|line| line.new)
        .filter(|line| coverage.get(line) == Some(&false))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn untested(data: &str, path: &str) -> Option<Vec<u32>> {
        let coverage = parse(data).unwrap();
        let lines = &coverage[PathIndex::new(&coverage).find(None, path)?];
        Some(
            lines
                .iter()
                .filter(|(_, is_run)| !**is_run)
                .map(|(line, _)| *line)
                .collect(),
        )
    }

    #[test]
    fn a_line_is_untested_only_if_it_was_measured_and_no_record_ran_it() {
        let lcov = "TN:\r\nSF:/ci/shop/a.py\r\nDA:1,0\r\nDA:2,0,x\r\nDA:x\r\nend_of_record\r\nSF:/ci/shop/a.py\r\nDA:1,7\r\n";
        let xml = r#"<?xml version="1.0"?><!DOCTYPE coverage SYSTEM "x.dtd"><coverage><sources><source>/ci/shop</source></sources>
            <class filename="a.py"><line number="1" hits="0"/><line hits="0" number="2"/></class>
            <class filename="a.py"><line number="1" hits="3"/></class></coverage>"#;
        for data in [lcov, xml] {
            assert_eq!(
                [untested(data, "shop/a.py"), untested(data, "other/a.py")],
                [Some(vec![2]), None]
            );
        }
        assert_eq!(
            untested("SF:x/a.py\nDA:1,0\nSF:y/a.py\nDA:1,0\n", "a.py"),
            None
        );
        assert!(
            ["", "{}", "<a><b></a>"]
                .iter()
                .all(|data| parse(data).is_err())
        );
    }
}
