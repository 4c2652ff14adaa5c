//! The parts of a prompt that come from the reviewer's pack.

use serde_json::json;

use super::PromptInput;
use super::portion::Portion;
use crate::config::{FileFilter, Pack, Provenance};
use crate::model::Category;

/// Precedes each built-in pack. It is not in their files, whose first paragraph debates quote.
const ANY_BUG: &str = "Report any bug of any kind. This says where to dig deeper:";

/// All the text that a pack adds to a prompt.
pub fn pack_text(pack: &Pack) -> String {
    severity_section(pack) + &instructions(pack, |_| true)
}

/// The instructions of the panelist's pack, and of each pack that the repository adds if that
/// applies to a file of the task. Then the categories and the tools that the panelist has.
pub fn panelist_sections(input: &PromptInput, portion: Portion) -> String {
    let has_file = |filter: &FileFilter| input.hunks().any(|(file, _)| filter.matches(&file.path));
    let mut text = String::new();
    for pack in input.pack.with_added() {
        let heading = if pack.id == input.pack.id {
            "Your focus"
        } else if has_file(&pack.applies_to) {
            "This repository also asks for"
        } else {
            continue;
        };
        text += &format!("\n# {heading}: {}\n", pack.name);
        // The checklist and the examples would outweigh a few lines of diff. Only of our own packs
        // do we know that the first paragraph sums them up.
        if portion.is_small_part() && pack.provenance == Provenance::Shipped {
            let summary = pack.body.split("\n\n").next().unwrap_or_default();
            text += &format!("\n{ANY_BUG}\n{summary}\n");
        } else {
            text += &instructions(pack, has_file);
        }
    }

    text += &categories_section(input, portion);
    if !input.pack.withheld_tools.is_empty() {
        let tools: Vec<&str> = input.pack.withheld_tools.iter().map(Into::into).collect();
        let tools = tools.join(", ");
        text += &format!("You do without these tools: {tools}.\n");
    }
    text
}

/// The categories that a finding may have, and those that the panelist votes on.
fn categories_section(input: &PromptInput, portion: Portion) -> String {
    let all = known_categories(input.pack);
    let mut covered = all.clone();
    covered.retain(|category| input.panelist.reviews_category(category));
    let covered = if covered.len() == all.len() {
        "every category".to_owned()
    } else {
        covered.join(", ")
    };
    // Validation takes any word for the nearest built-in category, so a short prompt needs no list.
    let choices = if portion.is_small_part() && input.pack.custom_categories().is_empty() {
        "correctness, security or the like".to_owned()
    } else {
        format!("one of: {}", all.join(", "))
    };
    format!("\n`category` is {choices}. Your coverage vouches for {covered}.\n")
}

/// What each severity means, from the worst down.
pub fn severity_section(pack: &Pack) -> String {
    let mut text = "\n# Severity\n\n".to_owned();
    for (severity, meaning) in pack.severity_ladder.iter().rev() {
        text += &format!("- `{severity}`: {meaning}\n");
    }
    text
}

/// What the pack wants read first, its own text, its examples, and its known false positives for
/// the files that `has_file` accepts.
fn instructions(pack: &Pack, has_file: impl Fn(&FileFilter) -> bool) -> String {
    let mut text = String::new();
    for (name, document) in &pack.linked_files {
        text += &format!("\n## Read first: {name}\n\n{document}\n");
    }
    if !pack.linked_files.is_empty() {
        text += "\n## Your task\n";
    }
    if pack.provenance == Provenance::Shipped {
        text += &format!("\n{ANY_BUG}");
    }
    text += &format!("\n{}\n", pack.body);

    if !pack.examples.is_empty() {
        text += "\nExamples from other changes:\n";
    }
    for example in &pack.examples {
        let code = example.code.trim().replace('\n', "\n  ");
        let claim = example.claim.trim_end_matches('.');
        let full_stop = if claim.ends_with('?') { "" } else { "." };
        text += &format!(
            "- {code}\n  {}, {}: {claim}{full_stop} {}\n",
            example.severity, example.category, example.evidence
        );
    }

    let false_positives = pack.false_positives.iter();
    let false_positives: Vec<_> = false_positives.filter(|it| has_file(&it.paths)).collect();
    if !false_positives.is_empty() {
        text += "\nKnown false positives, which you do not report:\n";
    }
    for false_positive in false_positives {
        text += &format!("- {}\n", false_positive.text);
    }
    text
}

/// The built-in categories, and the pack's own.
pub fn known_categories(pack: &Pack) -> Vec<String> {
    let mut categories = Vec::from(Category::BUILT_IN.map(String::from));
    categories.extend(pack.custom_categories().iter().map(Category::to_string));
    categories
}

/// Everything in a pack, and in those added to it, that can change what its reviewer finds. Its
/// hash is stored, so its form must not change.
pub fn signature(pack: &Pack) -> String {
    pack.with_added().map(own_signature).collect()
}

fn own_signature(pack: &Pack) -> String {
    let examples: Vec<_> = pack
        .examples
        .iter()
        .map(|example| [&example.code, &example.claim, &example.evidence])
        .collect();
    let false_positives: Vec<String> = pack
        .false_positives
        .iter()
        .map(|false_positive| false_positive.signature())
        .collect();
    let signature = json!([
        pack.name,
        pack.categories,
        pack.severity_ladder,
        pack.withheld_tools,
        pack.linked_files,
        pack.body,
        examples,
        false_positives,
        pack.applies_to.entries
    ]);
    signature.to_string()
}
