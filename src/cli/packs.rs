//! `swisscheese packs`

use std::fmt::Write;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::args::DataFormat;
use super::{Context, Exit, Outcome, output};
use crate::config::{Pack, PackFolder, Packs, Provenance};
use crate::git::Repo;
use crate::model::{UserError, count, printable};
use crate::{prompt, report};

const SCAFFOLD: [(&str, &str); 4] = [
    ("PACK.md", include_str!("scaffold/PACK.md")),
    ("examples.toml", include_str!("scaffold/examples.toml")),
    (
        "false-positives.toml",
        include_str!("scaffold/false-positives.toml"),
    ),
    ("rules.toml", include_str!("scaffold/rules.toml")),
];

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value = "text", global = true)]
    format: DataFormat,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the packs; this is the default
    List,
    /// Print a pack as its reviewer reads it
    Show { id: String },
    /// Check every pack, or one; exits with 2 if any is broken
    Check {
        /// An id, or a folder
        pack: Option<String>,
    },
    /// Write a pack to start from
    #[command(alias = "scaffold")]
    New {
        id: String,
        /// In this repository, and not among your own
        #[arg(long)]
        repo: bool,
    },
}

/// A review takes the repository's packs from the base. Here they are read as they lie, so that one
/// can be worked on.
pub fn run(context: &Context, args: &Args) -> Outcome {
    let here = Repo::discover(&context.cwd)
        .ok()
        .and_then(|repo| repo.work_tree)
        .map(|root| root.join(PackFolder::IN_REPOSITORY));
    let own = here
        .iter()
        .flat_map(|folder| PackFolder::all_in(folder, Provenance::Repository))
        .collect();
    let packs = Packs::load(&context.folders.packs(), own);
    let print = |text: String, json: Value| {
        output::print(&if args.format == DataFormat::Json {
            report::json(&json, true)
        } else {
            printable(&text).into_owned()
        })
    };
    match args.action.as_ref().unwrap_or(&Action::List) {
        Action::List => print(list(&packs), listing(&packs, None))?,
        Action::Show { id } => {
            let pack = packs.get(id)?;
            let mut json = describe(&pack);
            json["text"] = prompt::of_pack(&pack).into();
            print(show(&pack), json)?;
        }
        Action::Check { pack } => {
            let folder = pack
                .as_ref()
                .filter(|name| !packs.knows(name))
                .map(|name| context.cwd.join(name))
                .filter(|path| path.is_dir());
            let folder = folder
                .map(|path| PackFolder::at(&path.canonicalize().unwrap_or(path), Provenance::User));
            let (id, packs) = folder.map_or((pack.clone(), packs), |folder| {
                (Some(folder.id.clone()), Packs::of([folder]))
            });
            id.as_ref()
                .filter(|id| !packs.knows(id))
                .map(|id| packs.get(id))
                .transpose()?;
            let is_meant = |own: &String| id.as_ref().is_none_or(|id| id == own);
            let sound: Vec<_> = packs.all().filter(|pack| is_meant(&pack.id)).collect();
            let faults: Vec<String> = packs
                .broken
                .iter()
                .filter(|it| is_meant(&it.id))
                .map(|it| format!("{}\n", it.error))
                .collect();
            let notes = sound.iter().flat_map(|pack| {
                pack.notes
                    .iter()
                    .map(|note| format!("{}: {note}\n", pack.id))
            });
            let tally = format!(
                "{} sound, {} broken.\n",
                count(sound.len(), "pack"),
                faults.len()
            );
            print(
                faults.concat() + &notes.collect::<String>() + &tally,
                listing(&packs, id.as_deref()),
            )?;
            return Ok(if faults.is_empty() {
                Exit::Success
            } else {
                Exit::CouldNotRun
            });
        }
        Action::New { id, repo } => {
            let nowhere =
                || UserError::new("this is no work tree", "run it in one, or leave out --repo");
            let folder = scaffold(
                if *repo {
                    here.ok_or_else(nowhere)?
                } else {
                    context.folders.packs()
                },
                id,
            )?;
            let when = if *repo { " once it is merged" } else { "" };
            let text = format!(
                "Wrote {}\nEdit it, and use it with --pack {id}{when}.\n",
                folder.display()
            );
            print(
                text,
                json!({"id": id, "folder": folder.display().to_string()}),
            )?;
        }
    }
    Ok(Exit::Success)
}

fn scaffold(parent: PathBuf, id: &str) -> Result<PathBuf, UserError> {
    let folder = parent.join(id);
    if !Pack::is_id(id) {
        return Err(UserError::new(
            format!("`{id}` cannot name a pack"),
            "use letters, digits, `-` and `_`",
        ));
    }
    let write =
        |(name, text): &(&str, &str)| std::fs::write(folder.join(name), text.replace("{id}", id));
    (std::fs::create_dir_all(&parent)
        .and_then(|()| std::fs::create_dir(&folder))
        .and_then(|()| SCAFFOLD.iter().try_for_each(write)))
    .map_err(|error| {
        UserError::new(
            format!("cannot write {}: {error}", folder.display()),
            "choose another id, or check the folder",
        )
    })?;
    Ok(folder)
}

fn describe(pack: &Pack) -> Value {
    json!({
        "id": pack.id, "name": pack.name, "source": pack.provenance, "categories": pack.categories,
        "applies_to": pack.applies_to.words, "withheld_tools": pack.withheld_tools, "version": prompt::version(pack),
        "examples": pack.examples.len(), "false_positives": pack.false_positives.len(), "rules": pack.rule_ids, "notes": pack.notes,
    })
}

fn listing(packs: &Packs, only: Option<&str>) -> Value {
    let is_meant = |id: &str| only.is_none_or(|only| only == id);
    let broken = packs.broken.iter().filter(|it| is_meant(&it.id));
    let broken =
        broken.map(|it| json!({"id": it.id, "source": it.provenance, "error": it.error.cause, "hint": it.error.hint}));
    let sound = packs
        .all()
        .filter(|pack| is_meant(&pack.id))
        .map(|pack| describe(pack));
    json!({"packs": sound.collect::<Vec<_>>(), "broken": broken.collect::<Vec<_>>()})
}

fn list(packs: &Packs) -> String {
    let row = |pack: &Pack| {
        [
            pack.id.clone(),
            pack.provenance.to_string(),
            pack.files(),
            pack.field(),
        ]
    };
    let header = ["PACK", "FROM", "FILES", "CATEGORIES"].map(String::from);
    let rows: Vec<_> = std::iter::once(header)
        .chain(packs.all().map(|pack| row(pack)))
        .collect();
    output::table(&rows)
        + &packs
            .warnings()
            .map(|warning| format!("\n{warning}\n"))
            .collect::<String>()
}

fn show(pack: &Pack) -> String {
    let mut text = format!(
        "{} ({})\nFiles: {}\nCategories: {}\n",
        pack.id,
        pack.provenance,
        pack.files(),
        pack.field()
    );
    if !pack.rule_ids.is_empty() {
        let _ = writeln!(text, "Rules: {}", pack.rule_ids.join(", "));
    }
    text + &prompt::of_pack(pack)
}
