//! What each picker offers.

use std::collections::BTreeSet;
use std::sync::Arc;

use strum::VariantArray;

use crate::cockpit::actions::Action;
use crate::cockpit::keymap::Keymap;
use crate::cockpit::overlays::{Choice, Pick};
use crate::cockpit::view_model::ViewModel;
use crate::config::Pack;
use crate::model::{Finding, ProofOutcome, ReviewerName, ReviewerStatus, Severity, pluralize};
use crate::report::{Filter, Status};
use crate::review::Review;

pub fn commands(keymap: &Keymap) -> Vec<Choice> {
    let mut choices = Vec::new();
    for &action in Action::ALL {
        if action != Action::Commands {
            let key = keymap
                .keys(action)
                .next()
                .map_or(String::new(), |key| key.to_string());
            let detail = format!("{key:5} {}", action.help());
            choices.push(Choice::new(action, detail, Pick::Action(action)));
        }
    }
    choices
}

pub fn themes(names: &[String]) -> Vec<Choice> {
    names
        .iter()
        .map(|name| Choice::new(name, "", Pick::Theme(name.clone())))
        .collect()
}

pub fn packs(review: &Review, packs: &[Arc<Pack>]) -> Vec<Choice> {
    let mut choices = Vec::new();
    for pack in packs {
        let users = review
            .panel
            .active_panelists()
            .filter(|panelist| panelist.is_voter && panelist.pack == pack.id);
        let users: String = users
            .map(|panelist| format!("✓ {}  ", panelist.name))
            .collect();
        let detail = format!(
            "{users}{} · {}",
            pack.provenance,
            pack.describe_categories()
        );
        choices.push(Choice::new(
            &pack.id,
            detail,
            Pick::Pack(Some(pack.id.clone())),
        ));
    }
    choices.push(Choice::new(
        "default",
        "each reviewer with its own pack",
        Pick::Pack(None),
    ));
    choices
}

pub fn severities(finding: &Finding) -> Vec<Choice> {
    let mut choices = Vec::new();
    for &severity in Severity::VARIANTS.iter().rev() {
        let detail = if severity == finding.severity {
            "current"
        } else {
            ""
        };
        choices.push(Choice::new(
            severity,
            detail,
            Pick::Severity(finding.source_ids(), severity),
        ));
    }
    choices
}

/// The reports that were merged into `finding`, if there are several.
pub fn sources(finding: &Finding) -> Vec<Choice> {
    if finding.sources.len() < 2 {
        return Vec::new();
    }
    let sources = finding.sources.iter();
    sources
        .map(|raw| {
            Choice::new(
                &raw.origin.reviewer,
                &raw.details.claim,
                Pick::Split(raw.id.clone()),
            )
        })
        .collect()
}

pub fn reviewers(
    review: &Review,
    is_offered: fn(ReviewerStatus) -> bool,
    pick: fn(ReviewerName) -> Pick,
) -> Vec<Choice> {
    let mut choices = Vec::new();
    for panelist in review.panel.active_panelists() {
        let (status, reason) = review.panel.status(panelist);
        if is_offered(status) {
            let detail = format!("{status} {}", reason.unwrap_or_default());
            choices.push(Choice::new(
                &panelist.name,
                detail,
                pick(panelist.name.clone()),
            ));
        }
    }
    choices
}

/// Each way to narrow the findings, with how many it lets through.
pub fn filters(model: &ViewModel) -> Vec<Choice> {
    let review = &model.review;
    let categories: BTreeSet<_> = review
        .findings
        .raw_findings
        .iter()
        .map(|raw| format!("category:{}", raw.details.category))
        .collect();
    let mut names = Vec::new();
    names.extend(
        Severity::VARIANTS[1..]
            .iter()
            .rev()
            .map(|severity| format!("severity:{severity}")),
    );
    names.extend(
        Status::VARIANTS
            .iter()
            .map(|status| format!("status:{status}")),
    );
    if model.totals.has_proofs {
        for outcome in ProofOutcome::VARIANTS {
            names.push(format!("proof:{outcome}"));
        }
        names.push("proof:none".into());
    }
    names.extend(categories);
    names.extend(
        review
            .panel
            .active_panelists()
            .map(|panelist| format!("reviewer:{}", panelist.name)),
    );
    names.extend([30, 50, 70].map(|percent| format!("confidence:{percent}")));

    let active = model.filter.facets();
    let mut choices = Vec::new();
    for name in names {
        let mut filter = Filter::default();
        filter.toggle(&name);
        let matching = review
            .findings
            .all()
            .filter(|finding| filter.matches(finding));
        let mut detail = pluralize(matching.count(), "finding");
        if active.contains(&name) {
            detail += "  ✓ on";
        }
        choices.push(Choice::new(&name, detail, Pick::Filter(name.clone())));
    }
    choices.push(Choice::new(
        "none",
        "show every finding",
        Pick::Filter("none".into()),
    ));
    choices
}
