//! Swisscheese, a code-review cockpit for the terminal.
//!
//! This library promises only [`main`]. The contract with other programs is the command line and
//! its JSON. `docs/architecture.md` is the map of the modules.

mod change;
mod cli;
mod cockpit;
mod config;
mod context;
mod encoding;
mod engine;
mod evaluation;
mod forge;
mod git;
mod hook;
mod model;
mod prompt;
mod proof;
mod queue;
mod redact;
mod report;
mod review;
mod reviewers;
mod runtime;
mod sandbox;
mod server;
mod store;
mod syntax;
mod tls;

pub use cli::main;

/// Hands `bytes` to the reader called `name`, and panics if it breaks one of its rules.
#[cfg(any(test, fuzzing))]
pub fn fuzz(name: &str, bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    match name {
        "patch" => change::check_patch(bytes),
        "edits" => change::check_edits(&text),
        "output" => {
            proof::check_output(&text);
            proof::check_project_file(&text);
        }
        "reproduction" => engine::check_reproduction_record(&text),
        "settings" => hook::check_settings(&text),
        _ => reviewers::check_stream(name, &text),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    /// The seeds include each input that has once broken a rule.
    #[test]
    fn each_reader_keeps_its_rules_on_the_seeds_of_the_fuzzer() {
        let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds");
        for reader in ["edits", "output", "reproduction", "settings"] {
            for seed in seeds.join(reader).read_dir().unwrap() {
                let path = seed.unwrap().path();
                println!("{}", path.display());
                super::fuzz(reader, &std::fs::read(path).unwrap());
            }
        }
    }
}
