//! Keeps the manual true: it names every command, option and setting, and its links resolve.
//!
//! The cockpit's keys are checked beside the keymap, and the manual's examples of settings and
//! records are checked against their schemas in `formats.rs`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;

use crate::support::world::World;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The Markdown files directly inside `folder`, which is relative to the repository's root.
fn pages(folder: &str) -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for entry in Path::new(ROOT).join(folder).read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }
    pages
}

/// The first group of each match.
fn captures(pattern: &str, text: &str) -> Vec<String> {
    let regex = Regex::new(pattern).unwrap();
    regex
        .captures_iter(text)
        .map(|found| found[1].to_owned())
        .collect()
}

fn is_match(pattern: &str, text: &str) -> bool {
    Regex::new(pattern).unwrap().is_match(text)
}

/// The subcommands that a help text lists, apart from `help` itself.
fn subcommands(help: &str) -> Vec<String> {
    let Some((_, rest)) = help.split_once("\nCommands:\n") else {
        return Vec::new();
    };
    let list = rest.split("\n\n").next().unwrap();
    let mut names = captures(r"(?m)^  ([a-z][a-z-]*)", list);
    names.retain(|name| name != "help");
    names
}

/// Adds the name of every property in a JSON Schema, at any depth.
fn collect_keys(schema: &Value, keys: &mut BTreeSet<String>) {
    if let Some(properties) = schema["properties"].as_object() {
        keys.extend(properties.keys().cloned());
    }
    if let Some(object) = schema.as_object() {
        for child in object.values() {
            collect_keys(child, keys);
        }
    }
    if let Some(array) = schema.as_array() {
        for child in array {
            collect_keys(child, keys);
        }
    }
}

/// A page without its code blocks, in which nothing is a link or a heading.
fn prose(page: &Path) -> String {
    let mut prose = String::new();
    let mut in_code = false;
    for line in fs::read_to_string(page).unwrap().lines() {
        if line.trim_start().starts_with("```") {
            in_code = !in_code;
        } else if !in_code {
            prose.push_str(line);
            prose.push('\n');
        }
    }
    prose
}

/// The anchor that GitHub gives to a heading.
fn anchor(heading: &str) -> String {
    let mut anchor = heading.to_lowercase().replace(' ', "-");
    anchor.retain(|letter| letter.is_alphanumeric() || letter == '-' || letter == '_');
    anchor
}

/// Whether the file that a link on `page` names exists, and has the heading that it names.
fn resolves(page: &Path, link: &str) -> bool {
    let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() {
        page.to_path_buf()
    } else {
        page.parent().unwrap().join(file)
    };
    if !target.exists() {
        return false;
    }
    if fragment.is_empty() {
        return true;
    }
    let headings = captures(r"(?m)^#+ (.+)$", &prose(&target));
    headings.iter().any(|heading| anchor(heading) == fragment)
}

#[test]
fn the_command_reference_names_every_command_and_option() {
    let world = World::new();
    let reference = fs::read_to_string(Path::new(ROOT).join("docs/commands.md")).unwrap();

    let mut commands = vec![String::new()];
    let mut options = BTreeSet::new();
    let mut missing = Vec::new();
    while let Some(command) = commands.pop() {
        let help = world.run(&format!("{command} --help")).stdout;
        options.extend(captures(r"(?m)^ {2,6}(?:-\w, )?(--[a-z][a-z-]*)", &help));
        for name in subcommands(&help) {
            let subcommand = format!("{command} {name}").trim().to_owned();
            if !is_match(&format!("`{subcommand}[` ]"), &reference) {
                missing.push(subcommand.clone());
            }
            commands.push(subcommand);
        }
    }

    assert!(options.contains("--backlog"), "the help was not understood");
    for option in options {
        if !is_match(&format!("{option}[` ]"), &reference) {
            missing.push(option);
        }
    }
    assert!(missing.is_empty(), "docs/commands.md lacks {missing:?}");
}

#[test]
fn the_manual_names_every_setting() {
    let world = World::new();
    let mut keys = BTreeSet::new();
    for name in ["config", "repository"] {
        let printed = world.run(&format!("schema {name}")).stdout;
        let schema: Value = serde_json::from_str(&printed).unwrap();
        collect_keys(&schema, &mut keys);
    }
    assert!(keys.contains("quorum"), "the schema was not understood");

    let mut manual = String::new();
    for page in pages("docs") {
        manual.push_str(&fs::read_to_string(page).unwrap());
    }
    let mut missing = Vec::new();
    for key in keys {
        // It must be written as a setting. Many keys are also ordinary words.
        if !is_match(&format!(r"`{key}`|[\s`]{key} = |\[{key}[\].]"), &manual) {
            missing.push(key);
        }
    }
    assert!(missing.is_empty(), "docs/ lacks the settings {missing:?}");
}

#[test]
fn every_relative_link_resolves() {
    let mut broken = Vec::new();
    for folder in [".", "docs", "skills/swisscheese"] {
        for page in pages(folder) {
            for link in captures(r"\]\(([^)\s]+)\)", &prose(&page)) {
                if !link.contains("://") && !resolves(&page, &link) {
                    broken.push(format!("{}: {link}", page.display()));
                }
            }
        }
    }

    assert!(broken.is_empty(), "broken links: {broken:#?}");
}
