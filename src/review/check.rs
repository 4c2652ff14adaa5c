//! The check that every finding record passes as it arrives.
//!
//! A slip with one reading is mended here at no cost. Anything else is a fault, worded for the
//! reviewer to correct.

use std::sync::Arc;

use serde_json::Value;
use strum::VariantNames;

use super::locate::{Lines, locate};
use super::suggestion::{self, Subject};
use crate::change::FileText;
use crate::model::{
    Category, Fault, FileDiff, HunkId, Observation, Place, Severity, Side, one_line,
};

const LONGEST_CLAIM: usize = 600;
const LONGEST_TEXT: usize = 8_000;
/// A shorter word is not taken for the start of a category's name, as "perf" is.
const MIN_ABBREVIATION: usize = 4;
/// How other names for security begin. It must be told from the rest, because no mute covers it.
const SECURITY_STEMS: [&str; 14] = [
    "sec",
    "vuln",
    "inject",
    "sqli",
    "xss",
    "csrf",
    "ssrf",
    "rce",
    "cwe",
    "auth",
    "access",
    "permission",
    "crypto",
    "privacy",
];

pub struct Checker {
    /// The files as the reviewer saw them.
    pub files: Vec<Arc<FileDiff>>,
    /// The hunks of the reviewer's task.
    pub assigned: Vec<HunkId>,
    /// Those that the reviewer's pack adds to the built-in ones.
    pub categories: Vec<Category>,
    /// False for a reviewer that is a program reading the lines itself.
    pub needs_quote: bool,
    pub head_text: HeadText,
}

/// The whole new version of a file, if that is to be had.
pub type HeadText = Arc<dyn Fn(&FileDiff) -> Option<FileText> + Send + Sync>;

impl Checker {
    pub fn check(&self, record: &Value) -> Result<Observation, Fault> {
        self.read(record, self.needs_quote)
            .map_err(|reason| self.fault(record.clone(), reason))
    }

    /// Checks a finding that was written without the diff at hand. If it has no quote, its lines
    /// alone place it.
    pub fn check_without_diff(&self, record: &Value) -> Result<Observation, Fault> {
        if text(record, "quote").is_some() {
            return self.check(record);
        }
        let said = self
            .read(record, false)
            .map_err(|reason| self.fault(record.clone(), reason))?;
        // Nothing shows that its reviewer knew what the suggestion would replace.
        Ok(Observation {
            suggestion: None,
            ..said
        })
    }

    /// The fault of an object that names itself a record and is no valid JSON.
    pub fn garbled(&self, text: &str) -> Fault {
        let stated = text.split_once("severity").and_then(|(_, rest)| {
            rest.split(|c: char| !c.is_alphabetic())
                .find(|word| !word.is_empty())
        });
        let record = serde_json::json!({ "severity": stated, "text": shortened(text) });
        self.fault(
            record,
            "the record is not valid JSON; write it on one line, properly escaped".into(),
        )
    }

    /// The hunks of the task that a coverage record names, and the confidence that it states.
    pub fn coverage(&self, record: &Value) -> (Vec<HunkId>, Option<f64>) {
        let named = record["hunks"].as_array().into_iter().flatten();
        let named: std::collections::HashSet<HunkId> =
            named.filter_map(|id| id.as_str()?.parse().ok()).collect();
        (
            self.assigned
                .iter()
                .copied()
                .filter(|id| named.contains(id))
                .collect(),
            confidence(record),
        )
    }

    fn read(&self, record: &Value, needs_quote: bool) -> Result<Observation, String> {
        let severity = severity(record).ok_or(format!(
            "`severity` must be one of {}",
            Severity::VARIANTS.join(", ")
        ))?;
        let claim = text(record, "claim").ok_or("`claim` must say what is wrong")?;
        let path = text(record, "path").ok_or("`path` must name a changed file")?;
        let path = self
            .path(path)
            .ok_or_else(|| format!("`{}` is not a file of this change", one_line(path, 200)))?;
        let quote = text(record, "quote");
        if needs_quote && quote.is_none() {
            return Err("`quote` must hold code copied from the cited lines".into());
        }
        let cited = cited(record, path);
        let lines = |side| Lines::of(self.files.iter().filter(|file| file.path == path), side);
        let found = locate(&cited, if needs_quote { quote } else { None }, lines)?;
        // A suggestion replaces the cited lines, so it is void once nobody can tell which lines
        // were meant.
        let suggestion = record["suggestion"]
            .as_str()
            .filter(|text| !text.is_empty() && text.len() <= LONGEST_TEXT);
        let suggestion =
            suggestion.filter(|_| found.is_what_was_cited && found.place.side == Side::New);
        let mended = suggestion
            .and_then(|code| self.mended(code, &found.place, quote.unwrap_or_default(), claim));
        Ok(Observation {
            lost_suggestion: suggestion.is_some() && mended.is_none(),
            severity,
            category: self.category(record).into(),
            place: found.place,
            hunks: found.hunks,
            quote: shortened(quote.unwrap_or_default()),
            claim: one_line(claim, LONGEST_CLAIM),
            evidence: shortened(text(record, "evidence").unwrap_or_default().trim()),
            suggestion: mended,
            confidence: confidence(record),
        })
    }

    /// `code` as it can be applied at `place`, if it can.
    fn mended(&self, code: &str, place: &Place, quote: &str, claim: &str) -> Option<String> {
        let file = self.files.iter().rfind(|file| file.path == place.path)?;
        suggestion::mend(
            code,
            Subject {
                file,
                text: (self.head_text)(file).as_ref(),
                place,
                quote,
                claim,
            },
        )
    }

    /// The known category that is nearest to the stated one. A category only sorts findings, so
    /// none is lost to it.
    fn category(&self, record: &Value) -> &str {
        let stated = word(record, "category").unwrap_or_default();
        let known = || {
            Category::BUILT_IN
                .into_iter()
                .chain(self.categories.iter().map(Category::as_str))
        };
        let words = || stated.split(|c: char| !c.is_alphanumeric());
        if let Some(name) = known().find(|name| *name == stated) {
            return name;
        }
        if let Some(name) = known().find(|name| words().any(|word| word == *name)) {
            return name;
        }
        if words().any(|word| {
            SECURITY_STEMS
                .into_iter()
                .any(|stem| word.starts_with(stem))
        }) {
            return Category::SECURITY;
        }
        let stems = || {
            words()
                .map(|word| word.trim_end_matches('s'))
                .filter(|stem| stem.len() >= MIN_ABBREVIATION)
        };
        known()
            .find(|name| stems().any(|stem| name.starts_with(stem)))
            .unwrap_or(Category::CORRECTNESS)
    }

    /// The one changed file that `typed` can mean, give or take a prefix and letter case.
    fn path(&self, typed: &str) -> Option<&str> {
        let typed = typed.trim().replace('\\', "/");
        let paths = || self.files.iter().map(|file| file.path.as_str());
        let ends_with = |long: &str, short: &str| {
            long.strip_suffix(short)
                .is_some_and(|rest| rest.ends_with('/'))
        };
        let only = |fits: &dyn Fn(&FileDiff) -> bool| {
            let mut fitting = self
                .files
                .iter()
                .filter(|file| fits(file))
                .map(|file| file.path.as_str());
            fitting
                .next()
                .filter(|first| fitting.all(|other| other == *first))
        };
        (paths().find(|path| *path == typed))
            .or_else(|| {
                paths()
                    .filter(|path| ends_with(&typed, path))
                    .max_by_key(|path| path.len())
            })
            .or_else(|| only(&|file| file.old_path.as_ref() == Some(&typed)))
            .or_else(|| {
                only(&|file| {
                    ends_with(&file.path, &typed) || file.path.eq_ignore_ascii_case(&typed)
                })
            })
    }

    pub fn fault(&self, record: Value, reason: String) -> Fault {
        let hunks = match text(&record, "path").and_then(|typed| self.path(typed)) {
            None => self.assigned.clone(),
            Some(path) => {
                let cited = cited(&record, path);
                let in_file = self
                    .files
                    .iter()
                    .filter(|file| file.path == path)
                    .flat_map(|file| &file.hunks);
                let at_line = in_file
                    .clone()
                    .find(|hunk| hunk.range(cited.side).contains(&cited.line_start));
                at_line.map_or_else(
                    || in_file.map(|hunk| hunk.id).collect(),
                    |hunk| vec![hunk.id],
                )
            }
        };
        Fault {
            reason,
            severity: severity(&record).unwrap_or(Severity::Critical),
            hunks,
            record,
        }
    }
}

/// The place as the record gives it. Line 0 stands for none.
fn cited(record: &Value, path: &str) -> Place {
    let line = |field| number(record, field).map(|line| line as u32);
    let start = line("line_start").or(line("line")).unwrap_or(0);
    let end = line("line_end").filter(|end| *end > 0).unwrap_or(start);
    let side = word(record, "side")
        .and_then(|side| side.parse().ok())
        .unwrap_or_default();
    Place {
        path: path.to_owned(),
        side,
        line_start: start.min(end),
        line_end: start.max(end),
    }
}

fn severity(record: &Value) -> Option<Severity> {
    word(record, "severity")?.parse().ok()
}

fn confidence(record: &Value) -> Option<f64> {
    number(record, "confidence").filter(|share| (0.0..=1.0).contains(share))
}

fn text<'a>(record: &'a Value, field: &str) -> Option<&'a str> {
    record[field]
        .as_str()
        .filter(|text| !text.trim().is_empty())
}

fn word(record: &Value, field: &str) -> Option<String> {
    Some(
        text(record, field)?
            .trim()
            .to_lowercase()
            .replace([' ', '_'], "-"),
    )
}

fn number(record: &Value, field: &str) -> Option<f64> {
    record[field]
        .as_f64()
        .or_else(|| text(record, field)?.trim().parse().ok())
}

fn shortened(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(LONGEST_TEXT)];
    if kept.len() < text.len() {
        format!("{kept}…")
    } else {
        text.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::change::testing::change_of;

    fn checker() -> Checker {
        let body =
            " def f(x):\n-    guard(x)\n+    y = g(x)\n+    save(y)\n+    y += 1\n+    save(y)\n";
        let files = change_of(&[("shop/db.py", body)]).files;
        Checker {
            assigned: vec![files[0].hunks[0].id],
            files,
            categories: Vec::new(),
            needs_quote: true,
            head_text: std::sync::Arc::new(|_| None),
        }
    }

    fn check(changes: Value) -> Result<Observation, Fault> {
        let mut record = json!({"severity": "warning", "category": "correctness", "path": "shop/db.py", "line_start": 2,
                                "quote": "y = g(x)", "claim": "g can fail", "suggestion": "    y = h(x)"});
        record
            .as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        checker().check(&record)
    }

    #[test]
    fn slips_with_one_reading_are_mended() {
        for (changes, place) in [
            (
                json!({"severity": " Warning", "category": "Test Coverage", "line_start": "2"}),
                "shop/db.py:2",
            ),
            (json!({"path": "/tmp/checkout/shop/db.py"}), "shop/db.py:2"),
            (
                json!({"path": "db.py", "quote": "y=G( x )"}),
                "shop/db.py:2",
            ),
            (json!({"line_start": 900}), "shop/db.py:2"),
            (json!({"line_start": null}), "shop/db.py:2"),
            (
                json!({"quote": "   2 +    y = g(x)\n   3 +    save(y)"}),
                "shop/db.py:2-3",
            ),
            (json!({"quote": "save(y)", "line_start": 6}), "shop/db.py:5"),
            (json!({"quote": "guard(x)"}), "shop/db.py:2 (old)"),
            (json!({"line_start": 1, "line_end": 4}), "shop/db.py:1-4"),
        ] {
            assert_eq!(
                check(changes.clone()).map(|said| said.place.to_string()),
                Ok(place.into()),
                "{changes}"
            );
        }
    }

    #[test]
    fn an_unknown_category_becomes_the_nearest_known_one() {
        for (stated, category) in [
            (json!("bug"), "correctness"),
            (json!("错误"), "correctness"),
            (json!(null), "correctness"),
            (json!("Perf"), "performance"),
            (json!("missing tests"), "test-coverage"),
            (json!("accessibility issue"), "accessibility"),
            (json!("SQL injection"), "security"),
            (json!("access control"), "security"),
            (json!("correctness/security"), "security"),
        ] {
            assert_eq!(
                check(json!({"category": stated}))
                    .unwrap()
                    .category
                    .as_str(),
                category,
                "{stated}"
            );
        }
    }

    #[test]
    fn without_the_diff_a_line_in_a_hunk_does_for_a_quote() {
        let at = |line: u32| {
            let record = json!({"severity": "nit", "path": "db.py", "line_start": line, "claim": "g fails", "suggestion": "h"});
            checker().check_without_diff(&record)
        };
        let said = at(2).unwrap();
        assert_eq!(
            (said.place.to_string(), said.suggestion),
            ("shop/db.py:2".into(), None)
        );
        assert!(at(0).is_err() && at(900).is_err());
    }

    #[test]
    fn other_faults_are_named() {
        for (changes, reason) in [
            (json!({"severity": "high"}), "`severity` must be"),
            (json!({"claim": 3}), "`claim` must"),
            (json!({"path": "ghost.py"}), "not a file of this change"),
            (json!({"quote": " "}), "`quote` must"),
            (json!({"quote": "haunt()"}), "is not in"),
            (
                json!({"quote": "save(y)", "line_start": 4}),
                "more than one place",
            ),
        ] {
            assert!(
                check(changes.clone()).unwrap_err().reason.contains(reason),
                "{changes}"
            );
        }
    }

    #[test]
    fn a_suggestion_goes_when_its_lines_are_in_doubt_and_the_finding_stays() {
        assert!(
            check(json!({"line_start": 4}))
                .unwrap()
                .suggestion
                .is_some()
        );
        assert!(
            check(json!({"line_start": 7, "line_end": 9}))
                .unwrap()
                .suggestion
                .is_none()
        );
        assert!(
            check(json!({"line_start": 2, "line_end": 90}))
                .unwrap()
                .suggestion
                .is_none()
        );
    }

    #[test]
    fn a_fault_without_a_place_taints_the_whole_task() {
        assert_eq!(
            checker().garbled("{\"type\":\"finding\",\"sev").hunks,
            checker().assigned
        );
        assert_eq!(
            check(json!({"path": "shop/dbs.py"})).unwrap_err().hunks,
            checker().assigned
        );
    }

    #[test]
    fn a_severity_that_cannot_be_read_may_be_critical() {
        assert_eq!(
            check(json!({"severity": "blocker"})).unwrap_err().severity,
            Severity::Critical
        );
        assert_eq!(
            checker()
                .garbled(r#"{"severity": "nit", "claim": "cut"#)
                .severity,
            Severity::Nit
        );
    }
}
