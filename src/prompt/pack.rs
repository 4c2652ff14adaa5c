//! The parts of a prompt that come from the reviewer's pack.

use serde_json::json;

use super::PromptInput;
use crate::config::Pack;
use crate::model::Category;

/// All the text that a pack adds to a prompt.
pub fn pack_text(pack: &Pack) -> String {
    severity_section(pack) + &instructions(pack)
}

/// The instructions of the panelist's pack, and of each pack that the repository adds if that
/// applies to a file of the task. Then the categories and the tools that the panelist has.
pub fn panelist_sections(input: &PromptInput) -> String {
    let mut text = String::new();
    for pack in input.pack.with_added() {
        let mut files = input.hunks().map(|(file, _)| file);
        let heading = if pack.id == input.pack.id {
            "Your seat"
        } else if files.any(|file| pack.applies_to.matches(&file.path)) {
            "This repository also asks for"
        } else {
            continue;
        };
        text += &format!("\n# {heading}: {}\n{}", pack.name, instructions(pack));
    }

    let all = known_categories(input.pack);
    let mut covered = all.clone();
    covered.retain(|category| input.panelist.reviews_category(category));
    let covered = if covered.len() == all.len() {
        "all of them".to_owned()
    } else {
        covered.join(", ")
    };
    text += &format!(
        "\n`category` is one of: {}. Naming a hunk in your coverage says that you checked it for \
         {covered}.\n",
        all.join(", ")
    );

    if !input.pack.withheld_tools.is_empty() {
        let tools: Vec<&str> = input.pack.withheld_tools.iter().map(Into::into).collect();
        let tools = tools.join(", ");
        text += &format!("In this seat you do without these tools: {tools}.\n");
    }
    text
}

/// What each severity means, from the worst down.
pub fn severity_section(pack: &Pack) -> String {
    let mut text = "\n# Severity\n\n".to_owned();
    for (severity, meaning) in pack.severity_ladder.iter().rev() {
        text += &format!("- `{severity}`: {meaning}\n");
    }
    text
}

/// What the pack wants read first, its own text, its examples and its known false positives.
fn instructions(pack: &Pack) -> String {
    let mut text = String::new();
    for (name, document) in &pack.linked_files {
        text += &format!("\n## Read first: {name}\n\n{document}\n");
    }
    if !pack.linked_files.is_empty() {
        text += "\n## Your task\n";
    }
    text += &format!("\n{}\n", pack.body);

    if !pack.examples.is_empty() {
        text += "\nFindings worth making, from other changes:\n";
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

    if !pack.false_positives.is_empty() {
        text += "\nKnown false positives, which you do not report:\n";
    }
    for false_positive in &pack.false_positives {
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
