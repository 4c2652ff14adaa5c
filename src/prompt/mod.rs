//! What a reviewer is asked, and in which portions.

mod batch;
mod hearing;
mod schema;

use std::fmt::Write;

use sha2::{Digest, Sha256};

pub use batch::{batches, estimate_call, estimate_tokens};
pub use hearing::compose_hearing;
pub use schema::schema;

use crate::config::Pack;
use crate::contract::{Category, Change, ChangeInfo, Correction, FileDiff, Hunk, HunkId, Pull, Seat, one_line};
use crate::redact::Redacted;

const CHARTER: &str = include_str!("charter.md");
/// Raise this with any change to how `compose` words things. The charter and the pack are hashed.
const LAYOUT_VERSION: u32 = 1;
const MOST_LISTED_FILES: usize = 60;
/// Bytes.
const LONGEST_DESCRIPTION: usize = 6_000;
const LONGEST_ISSUE: usize = 2_000;

pub struct Brief<'a> {
    pub change: &'a Redacted<Change>,
    pub seat: &'a Seat,
    pub pack: &'a Pack,
    pub hunks: &'a [HunkId],
    /// Empty for a first answer.
    pub corrections: &'a [Correction],
}

impl Brief<'_> {
    /// The hunks of the task, each with its file, in path order.
    pub fn hunks(&self) -> impl Iterator<Item = (&FileDiff, &Hunk)> {
        let wanted: std::collections::HashSet<_> = self.hunks.iter().copied().collect();
        let all = self.change.files.iter().flat_map(|file| file.hunks.iter().map(move |hunk| (&**file, hunk)));
        all.filter(move |(_, hunk)| wanted.contains(&hunk.id))
    }
}

/// Names the wording that a finding was raised under, so that scores of different wordings can be told apart.
pub fn version(pack: &Pack) -> String {
    let digest = Sha256::digest(format!("{LAYOUT_VERSION}{CHARTER}{:?}{}", pack.severity_ladder, pack.body));
    format!("{digest:x}")[..8].to_owned()
}

/// The order runs from what is the same for every call to what is not, so that providers can cache the start. It also
/// puts all rules before any untrusted text, and the diff last, where a model attends to it best.
pub fn compose(brief: &Brief) -> String {
    let mut prompt = format!("{CHARTER}\n# Severity\n\n");
    for (severity, meaning) in brief.pack.severity_ladder.iter().rev() {
        let _ = writeln!(prompt, "- `{severity}`: {meaning}");
    }
    let _ = writeln!(prompt, "\n# Your seat: {}\n\n{}\n\n{}", brief.pack.name, brief.pack.body, categories(brief));
    let _ = writeln!(prompt, "\n# The change\n\n{}", fenced(&overview(brief)));
    if !brief.corrections.is_empty() {
        let list: String =
            brief.corrections.iter().map(|it| format!("{}\nProblem: {}\n\n", it.finding, it.problem)).collect();
        let _ = writeln!(
            prompt,
            "# Corrections\n\nParts of your first answer could not be used. This is your one chance to mend them. Write \
             each faulty finding again, with its `claim` and `severity` unchanged, or leave it out if it does not \
             hold. Write a coverage record only if one is asked for.\n\n{}",
            fenced(list.trim_end())
        );
    }
    let _ = write!(
        prompt,
        "# The diff\n\nEach line shows its old number, its new number, a marker and its text.\n\n{}",
        fenced(&diff(brief))
    );
    prompt
}

fn known_categories(pack: &Pack) -> Vec<&str> {
    let own = pack.categories.iter().flatten().map(Category::as_str).filter(|own| !Category::BUILT_IN.contains(own));
    Category::BUILT_IN.into_iter().chain(own).collect()
}

fn categories(brief: &Brief) -> String {
    let all = known_categories(brief.pack);
    let covered: Vec<&str> = all.iter().copied().filter(|category| brief.seat.covers(category)).collect();
    let duty = if covered.len() == all.len() { "all of them".into() } else { covered.join(", ") };
    format!(
        "`category` is one of: {}. Naming a hunk in your coverage says that you checked it for {duty}.",
        all.join(", ")
    )
}

/// What the change says of itself, and the files that this task does not show.
fn overview(brief: &Brief) -> String {
    let mut text = format!("Title: {}\n", one_line(&brief.change.info.title, 200));
    if let Some(pull) = &brief.change.info.pull {
        let _ = writeln!(
            text,
            "CI: {}\nDescription:\n{}\n",
            one_line(&pull.check_summary(), 400),
            shortened(&pull.description, LONGEST_DESCRIPTION)
        );
        for issue in &pull.issues {
            let _ = writeln!(
                text,
                "It closes #{}, {}:\n{}\n",
                issue.number,
                one_line(&issue.title, 200),
                shortened(&issue.description, LONGEST_ISSUE)
            );
        }
    }
    let shown: std::collections::HashSet<&str> = brief.hunks().map(|(file, _)| file.path.as_str()).collect();
    let others: Vec<_> = brief.change.files.iter().filter(|file| !shown.contains(file.path.as_str())).collect();
    if !others.is_empty() {
        text.push_str("Also changed, and not yours to review:\n");
    }
    for file in others.iter().take(MOST_LISTED_FILES) {
        let _ = writeln!(text, "  {}", heading(file));
    }
    if others.len() > MOST_LISTED_FILES {
        let _ = writeln!(text, "  and {} more", others.len() - MOST_LISTED_FILES);
    }
    text.trim_end().to_owned()
}

fn shortened(text: &str, bytes: usize) -> String {
    let text = text.trim();
    if text.len() > bytes {
        format!("{}… (the rest is left out)", &text[..text.floor_char_boundary(bytes)])
    } else {
        text.into()
    }
}

/// The tokens that a pull request's own words add to each prompt.
pub fn estimate_intent(info: &ChangeInfo) -> u64 {
    let bytes = |pull: &Pull| {
        pull.description.len().min(LONGEST_DESCRIPTION)
            + pull.issues.iter().map(|issue| issue.description.len().min(LONGEST_ISSUE)).sum::<usize>()
    };
    estimate_tokens(info.pull.as_deref().map_or(0, bytes))
}

fn heading(file: &FileDiff) -> String {
    let from = file.old_path.as_ref().map(|old| format!(" from {}", old.replace('\n', "\\n"))).unwrap_or_default();
    let mode = file.mode.as_ref().map(|mode| format!(", {mode}")).unwrap_or_default();
    format!("{} ({}{from}{mode})", file.path.replace('\n', "\\n"), file.status)
}

fn diff(brief: &Brief) -> String {
    let (mut text, mut last) = (String::new(), None);
    for (file, hunk) in brief.hunks() {
        if last.replace(std::ptr::from_ref(file)) != Some(file) {
            let _ = writeln!(text, "file {}", heading(file));
        }
        let _ = writeln!(text, "{}", format!("hunk {} {}", hunk.id, hunk.heading).trim_end());
        for line in hunk.lines() {
            let [old, new] = [line.old, line.new].map(|number| number.map(|n| n.to_string()).unwrap_or_default());
            let _ = writeln!(text, "{old:>4} {new:>4} {}{}", line.kind.marker(), line.text.trim_end_matches('\r'));
        }
    }
    text.strip_suffix('\n').unwrap_or_default().to_owned()
}

/// The fence is named after a hash of the text, which the text therefore cannot close.
fn fenced(text: &str) -> String {
    let name = &format!("{:x}", Sha256::digest(text))[..16];
    format!("<data-{name}>\n{text}\n</data-{name}>\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::testing::change_of;
    use crate::config::Packs;
    use crate::redact::Redactor;
    use crate::synthesis::testing::voter;

    #[test]
    fn the_whole_prompt() {
        let change = change_of(&[("a.py", " keep\n-old\n+password = 'q8Zr2LmW5xT1'\n"), ("b.py", "+other\n")]);
        let change = Redactor::default().change(&change).unwrap();
        let seat = Seat { categories: Some(vec!["security".into()]), ..voter("sec", "openai") };
        let corrections = [Correction { finding: serde_json::json!({"claim": "Leak"}), problem: "no quote".into() }];
        let (pack, hunks) = (Packs::default().get("security").unwrap().unwrap(), [change.files[0].hunks[0].id]);
        insta::assert_snapshot!(compose(&Brief {
            change: &change,
            seat: &seat,
            pack: &pack,
            hunks: &hunks,
            corrections: &corrections
        }));
    }
}
