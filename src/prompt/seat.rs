//! The part of a prompt that comes from the seat's pack.

use std::fmt::Write;

use super::Brief;
use crate::config::Pack;
use crate::model::Category;

/// What the pack wants read first, its persona and checks, and what it has learned. Then the same
/// of each pack that the repository adds, if that applies to a file of the task.
pub fn write(prompt: &mut String, brief: &Brief) {
    let applies = |pack: &&Pack| {
        brief
            .hunks()
            .any(|(file, _)| pack.applies_to.holds(&file.path))
    };
    for pack in brief
        .pack
        .with_added()
        .filter(|pack| pack.id == brief.pack.id || applies(pack))
    {
        let role = if pack.id == brief.pack.id {
            "Your seat"
        } else {
            "This repository also asks for"
        };
        *prompt += &format!("\n# {role}: {}\n{}", pack.name, persona(pack));
    }
    let all = known_categories(brief.pack);
    let covered: Vec<&str> = all
        .iter()
        .map(String::as_str)
        .filter(|category| brief.seat.covers(category))
        .collect();
    let duty = if covered.len() == all.len() {
        "all of them".into()
    } else {
        covered.join(", ")
    };
    let _ = writeln!(
        prompt,
        "\n`category` is one of: {}. Naming a hunk in your coverage says that you checked it for {duty}.",
        all.join(", ")
    );
    if !brief.pack.withheld_tools.is_empty() {
        let tools: Vec<&str> = brief.pack.withheld_tools.iter().map(Into::into).collect();
        let _ = writeln!(
            prompt,
            "In this seat you do without these tools: {}.",
            tools.join(", ")
        );
    }
}

pub fn ladder(pack: &Pack) -> String {
    let steps = pack
        .severity_ladder
        .iter()
        .rev()
        .map(|(severity, meaning)| format!("- `{severity}`: {meaning}\n"));
    format!("\n# Severity\n\n{}", steps.collect::<String>())
}

pub fn persona(pack: &Pack) -> String {
    let mut text: String = pack
        .reading
        .iter()
        .map(|(name, text)| format!("\n## Read first: {name}\n\n{text}\n"))
        .collect();
    let _ = writeln!(
        text,
        "{}\n{}",
        if pack.reading.is_empty() {
            ""
        } else {
            "\n## Your task\n"
        },
        pack.body
    );
    text.extend(
        pack.examples
            .first()
            .map(|_| "\nFindings worth making, from other changes:\n"),
    );
    for it in &pack.examples {
        let (code, claim) = (
            it.code.trim().replace('\n', "\n  "),
            it.claim.trim_end_matches('.'),
        );
        let stop = if claim.ends_with('?') { "" } else { "." };
        let _ = writeln!(
            text,
            "- {code}\n  {}, {}: {claim}{stop} {}",
            it.severity, it.category, it.evidence
        );
    }
    text.extend(
        pack.false_positives
            .first()
            .map(|_| "\nKnown false positives, which you do not report:\n"),
    );
    text.extend(
        pack.false_positives
            .iter()
            .map(|known| format!("- {}\n", known.text)),
    );
    text
}

pub fn known_categories(pack: &Pack) -> Vec<String> {
    Category::BUILT_IN
        .into_iter()
        .map(String::from)
        .chain(pack.own_categories().iter().map(Category::to_string))
        .collect()
}

/// All of a pack that can change what its reviewer finds.
pub fn signature(pack: &Pack) -> String {
    let one = |pack: &Pack| {
        let Pack {
            name,
            categories,
            severity_ladder,
            withheld_tools,
            reading,
            body,
            examples,
            ..
        } = pack;
        let examples: Vec<_> = examples
            .iter()
            .map(|it| [&it.code, &it.claim, &it.evidence])
            .collect();
        let known: Vec<String> = pack
            .false_positives
            .iter()
            .map(|known| known.signature())
            .collect();
        serde_json::json!([
            name,
            categories,
            severity_ladder,
            withheld_tools,
            reading,
            body,
            examples,
            known,
            pack.applies_to.words
        ])
        .to_string()
    };
    pack.with_added().map(one).collect()
}
