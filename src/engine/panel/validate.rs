//! Checks that the reviewers, packs and model families that the user has named exist, before
//! anything is spent.

use super::available::AvailableReviewers;
use crate::config::{Config, Packs, is_known_family};
use crate::engine::options::RunOptions;
use crate::model::{Family, Panelist, UserError};

pub fn check_names(
    reviewers: &AvailableReviewers,
    options: &RunOptions,
    authors: &[Family],
) -> Result<(), UserError> {
    check_configured_packs(&options.config, &reviewers.packs)?;

    let panelists = reviewers.all_panelists(&[]);
    check_authors(authors, &panelists)?;
    for id in &options.panel.packs {
        reviewers.packs.get(id)?;
    }
    if let Some(judge) = &options.config.review.judge {
        check_judge(judge, &panelists)?;
    }
    for name in &options.panel.reviewers {
        check_reviewer(name, &panelists, &reviewers.warnings)?;
    }
    Ok(())
}

fn check_configured_packs(config: &Config, packs: &Packs) -> Result<(), UserError> {
    for entry in &config.reviewers {
        if let Some(id) = &entry.get_ref().pack
            && !packs.contains(id)
            && let Err(UserError { cause, hint, .. }) = packs.get(id)
        {
            let error = config.document.error_at(entry.span().start, cause, hint);
            return Err(error.into());
        }
    }
    Ok(())
}

/// Fails if an author's family is unknown. A misspelt author would let the author's own model
/// family approve the change.
fn check_authors(authors: &[Family], panelists: &[Panelist]) -> Result<(), UserError> {
    for author in authors {
        let mut families = panelists
            .iter()
            .filter_map(|panelist| panelist.family.as_ref());
        if !is_known_family(author) && !families.any(|family| family == author) {
            return Err(UserError::new(
                format!("there is no model family `{author}`"),
                "name the author as anthropic, openai, google, another vendor, a reviewer's \
                 family, or human",
            ));
        }
    }
    Ok(())
}

fn check_judge(judge: &str, panelists: &[Panelist]) -> Result<(), UserError> {
    let models = panelists.iter().filter(|panelist| panelist.takes_prompts());
    let names: Vec<&str> = models.map(|panelist| panelist.name.as_str()).collect();
    if names.is_empty() || names.contains(&judge) {
        return Ok(());
    }
    Err(UserError::new(
        format!("the judge `{judge}` is not one of the AI reviewers on the panel"),
        format!("choose from: {}", names.join(", ")),
    ))
}

/// Fails if no panelist matches `name`. `warnings` may explain why the reviewer was left out.
fn check_reviewer(
    name: &str,
    panelists: &[Panelist],
    warnings: &[String],
) -> Result<(), UserError> {
    let names: Vec<&str> = panelists
        .iter()
        .map(|panelist| panelist.name.as_str())
        .collect();
    if names.contains(&name) {
        return Ok(());
    }
    let mut hints = warnings.to_vec();
    if names.is_empty() {
        hints.push("add one to config.toml".into());
    } else {
        hints.push(format!("choose from: {}", names.join(", ")));
    }
    Err(UserError::new(
        format!("there is no reviewer `{name}`"),
        hints.join("; "),
    ))
}
