//! The prompt that asks for a test of each of some findings.
//!
//! Its reader must first tell a defect from what the author meant. So beside the findings' own
//! hunks it gets the description and as much of the rest of the change as fits, tests first.

use super::PromptInput;
use super::batch::BYTES_PER_TOKEN;
use super::diff::{DIFF_LEGEND, file_heading, numbered_diff, one_line_path};
use super::fence::fenced;
use super::fit::fit_context;
use super::review::context_sections;
use super::summary::change_description;
use crate::model::{Correction, FileDiff, HunkId, Layer, PresentedFinding};
use crate::syntax::is_test_path;

const MAX_OTHER_HUNK_BYTES: usize = 30_000;
const MAX_FILE_BYTES: usize = 40_000;

const CORRECTIONS: &str = "Your first answer to these findings could not be used, or its test \
    could not run. This is your one chance to mend it. Mend only what kept it from running, and do \
    not change what it expects. A test that then passes is a good result. If it cannot be made to \
    run here, answer with `unable` and the reason.";

/// What only the engine can find out.
#[derive(Default)]
pub struct ProofMaterial {
    /// What the runner says about the project, such as its toolchains.
    pub environment: String,
    /// The path and the redacted text of whole files, for a reviewer that cannot open them.
    pub files: Vec<(String, String)>,
}

pub fn compose_proof(
    instructions: &str,
    input: &PromptInput,
    material: &ProofMaterial,
    findings: &[PresentedFinding],
    corrections: &[Correction],
) -> String {
    let description = change_description(input.change, input.context, input.context_tokens);
    let mut prompt = instructions.to_owned();
    prompt += "\n# Where the test runs\n\n";
    prompt += &fenced(material.environment.trim());
    prompt += "\n# What the author says\n\n";
    prompt += &fenced(&description);
    prompt += &diff_section(input);
    prompt += &code_section(input, &material.files);

    for finding in findings {
        prompt += &format!("\n# Finding {}\n\n", finding.id);
        let details = &finding.details;
        prompt += &fenced(&format!(
            "At {}:\n{}\nClaim: {}\nEvidence: {}",
            details.place, details.quote, details.claim, details.evidence
        ));
    }
    if !corrections.is_empty() {
        prompt += &format!("\n# Corrections\n\n{CORRECTIONS}\n\n");
    }
    for Correction { finding, problem } in corrections {
        prompt += &fenced(&format!("{finding}\nProblem: {problem}"));
    }
    prompt
}

fn diff_section(input: &PromptInput) -> String {
    let hunks = hunks_to_show(input);
    let diff = numbered_diff(&PromptInput {
        hunks: &hunks,
        ..*input
    });
    let mut section = format!("\n# The change\n\n{DIFF_LEGEND}\n\n{}", fenced(&diff));

    let is_cut = |file: &FileDiff| file.hunks.iter().any(|hunk| !hunks.contains(&hunk.id));
    let cut: Vec<String> = input
        .change
        .reviewable_files()
        .filter(|file| is_cut(file))
        .take(super::MAX_LISTED_FILES)
        .map(|file| file_heading(file))
        .collect();
    if !cut.is_empty() {
        section += "\nThese files have changes that are not shown:\n\n";
        section += &fenced(&cut.join("\n"));
    }
    section
}

/// The task's hunks, and then those of tests, of the same files and of other files, while they fit.
fn hunks_to_show(input: &PromptInput) -> Vec<HunkId> {
    let mut shown = input.hunks.to_vec();
    let mut files: Vec<_> = input.change.reviewable_files().collect();
    files.sort_by_cached_key(|file| {
        let has_finding = file.hunks.iter().any(|hunk| shown.contains(&hunk.id));
        (!is_test_path(&file.path), !has_finding)
    });

    let mut room = MAX_OTHER_HUNK_BYTES;
    for file in files {
        // Many tests must leave room for the code, and for the documents.
        let reserved = if is_test_path(&file.path) {
            MAX_OTHER_HUNK_BYTES / 3
        } else {
            0
        };
        for hunk in &file.hunks {
            let size = hunk.body.len() + file.path.len();
            if size + reserved <= room && !input.hunks.contains(&hunk.id) {
                room -= size;
                shown.push(hunk.id);
            }
        }
    }
    shown
}

/// The definitions, callers and tests that the context has for the hunks, and the whole `files`.
fn code_section(input: &PromptInput, files: &[(String, String)]) -> String {
    let mut layers = fit_context(
        input.change,
        input.context,
        input.hunks,
        input.context_tokens,
    );
    layers.retain(|layer| matches!(layer.layer, Layer::Diff | Layer::BlastRadius));
    let mut code = context_sections(&layers);

    // A model with a small window has a small `context_tokens`.
    let mut room = (input.context_tokens as usize).saturating_mul(BYTES_PER_TOKEN);
    for (path, text) in files {
        let end = text.floor_char_boundary(room.min(MAX_FILE_BYTES));
        if end == 0 {
            continue;
        }
        room -= end;
        let path = one_line_path(path);
        code += &format!("\n\n## {path}, after the change\n{}", &text[..end]);
        if end < text.len() {
            code += "\n(The rest is left out.)";
        }
    }
    if code.is_empty() {
        return code;
    }
    format!("\n# The code around it\n\n{}", fenced(code.trim_start()))
}
