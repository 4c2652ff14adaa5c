//! `swisscheese packs`: lists, shows, checks and creates packs.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::cli::args::DataFormat;
use crate::cli::{CommandResult, Context, Exit, output};
use crate::config::{Pack, PackFolder, Packs, Provenance};
use crate::git::Repo;
use crate::model::{UserError, pluralize, printable};
use crate::{prompt, report};

/// The files of a new pack.
const TEMPLATE_FILES: [(&str, &str); 4] = [
    ("PACK.md", include_str!("../templates/pack/PACK.md")),
    (
        "examples.toml",
        include_str!("../templates/pack/examples.toml"),
    ),
    (
        "false-positives.toml",
        include_str!("../templates/pack/false-positives.toml"),
    ),
    ("rules.toml", include_str!("../templates/pack/rules.toml")),
];

#[derive(clap::Args)]
pub struct Args {
    /// How to print the result
    #[arg(long, default_value = "text", global = true)]
    format: DataFormat,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the packs; this is the default
    List,
    /// Print the instructions that a pack gives a reviewer
    Show {
        /// The id that `swisscheese packs` shows
        id: String,
    },
    /// Check one pack or all, and exit with 2 if any has an error
    Check {
        /// A pack's id or folder
        pack: Option<String>,
    },
    /// Create a pack from a template
    #[command(alias = "scaffold")]
    New {
        /// The new pack's id, which is also the name of its folder
        id: String,
        /// Create it in this repository, and not in your own config folder
        #[arg(long)]
        repo: bool,
    },
}

/// Runs the command. The repository's packs are read from the work tree so that edits show up,
/// whereas a review reads them from the base commit.
pub fn run(context: &Context, args: &Args) -> CommandResult {
    let repository_folder = repository_packs_folder(context);
    let repository_packs = match &repository_folder {
        Some(folder) => PackFolder::all_in(folder, Provenance::Repository),
        None => Vec::new(),
    };
    let packs = Packs::load(&context.folders.packs(), repository_packs);
    match args.action.as_ref().unwrap_or(&Action::List) {
        Action::List => print(
            args.format,
            &list_as_text(&packs),
            &list_as_json(&packs, None),
        )?,
        Action::Show { id } => {
            let pack = packs.get(id)?;
            let mut json = pack_as_json(&pack);
            json["text"] = prompt::pack_text(&pack).into();
            print(args.format, &pack_as_text(&pack), &json)?;
        }
        Action::Check { pack } => return check(context, args.format, packs, pack.as_deref()),
        Action::New { id, repo } => {
            let parent = if *repo {
                repository_folder.ok_or_else(|| {
                    UserError::usage(
                        "--repo needs a git work tree, and this folder is not in one",
                        "run the command in your repository, or leave out --repo",
                    )
                })?
            } else {
                context.folders.packs()
            };
            let folder = create_pack(&parent, id)?.display().to_string();
            let when = if *repo { " once it is merged" } else { "" };
            let text = format!("Wrote {folder}\nEdit it, and use it with --pack {id}{when}.\n");
            print(args.format, &text, &json!({"id": id, "folder": folder}))?;
        }
    }
    Ok(Exit::Success)
}

/// Where this repository keeps its packs. None outside a work tree.
fn repository_packs_folder(context: &Context) -> Option<PathBuf> {
    let root = Repo::discover(&context.cwd).ok()?.work_tree?;
    Some(root.join(PackFolder::IN_REPOSITORY))
}

fn print(format: DataFormat, text: &str, json: &Value) -> Result<(), UserError> {
    match format {
        DataFormat::Json => output::print(&report::json(json)),
        DataFormat::Text => output::print(&printable(text)),
    }
}

/// Checks every pack, or the one that `name` gives by its id or its folder.
fn check(
    context: &Context,
    format: DataFormat,
    mut packs: Packs,
    name: Option<&str>,
) -> CommandResult {
    let mut only = name.map(str::to_owned);
    if let Some(name) = name
        && !packs.contains(name)
    {
        let path = context.cwd.join(name);
        if path.is_dir() {
            let folder = PackFolder::at(&path.canonicalize().unwrap_or(path), Provenance::User);
            only = Some(folder.id.clone());
            packs = Packs::from_folders([folder]);
        }
    }
    if let Some(id) = &only
        && !packs.contains(id)
    {
        // This gives the usual error for an unknown pack.
        packs.get(id)?;
    }

    let is_selected = |id: &str| only.as_deref().is_none_or(|only| only == id);
    let valid: Vec<_> = packs.all().filter(|pack| is_selected(&pack.id)).collect();
    let broken: Vec<_> = packs
        .broken
        .iter()
        .filter(|pack| is_selected(&pack.id))
        .collect();
    let mut text = String::new();
    for pack in &broken {
        text += &format!("{}\n", pack.error);
    }
    for pack in &valid {
        for note in &pack.notes {
            text += &format!("{}: {note}\n", pack.id);
        }
    }
    text += &format!(
        "{} valid, {} broken.\n",
        pluralize(valid.len(), "pack"),
        broken.len()
    );
    print(format, &text, &list_as_json(&packs, only.as_deref()))?;
    if broken.is_empty() {
        Ok(Exit::Success)
    } else {
        Ok(Exit::CouldNotRun)
    }
}

/// Writes a new pack into `parent`, and returns its folder.
fn create_pack(parent: &Path, id: &str) -> Result<PathBuf, UserError> {
    if !Pack::is_id(id) {
        return Err(UserError::usage(
            format!("`{id}` is not a valid pack id"),
            "use letters, digits, `-` and `_`",
        ));
    }
    let folder = parent.join(id);
    let write = || -> std::io::Result<()> {
        std::fs::create_dir_all(parent)?;
        std::fs::create_dir(&folder)?;
        for (name, text) in TEMPLATE_FILES {
            std::fs::write(folder.join(name), text.replace("{id}", id))?;
        }
        Ok(())
    };
    write().map_err(|error| {
        UserError::system(
            format!("cannot write {}", folder.display()),
            error,
            "choose another id, or check the folder",
        )
    })?;
    Ok(folder)
}

fn pack_as_json(pack: &Pack) -> Value {
    json!({
        "id": pack.id,
        "name": pack.name,
        "source": pack.provenance,
        "categories": pack.categories,
        "applies_to": pack.applies_to.entries,
        "withheld_tools": pack.withheld_tools,
        "version": prompt::version(pack),
        "examples": pack.examples.len(),
        "false_positives": pack.false_positives.len(),
        "rules": pack.rule_ids,
        "notes": pack.notes,
    })
}

fn list_as_json(packs: &Packs, only: Option<&str>) -> Value {
    let is_selected = |id: &str| only.is_none_or(|only| only == id);
    let valid: Vec<Value> = packs
        .all()
        .filter(|pack| is_selected(&pack.id))
        .map(|pack| pack_as_json(pack))
        .collect();
    let mut broken = Vec::new();
    for pack in &packs.broken {
        if is_selected(&pack.id) {
            broken.push(json!({
                "id": pack.id,
                "source": pack.provenance,
                "error": pack.error.cause,
                "hint": pack.error.hint,
            }));
        }
    }
    json!({"packs": valid, "broken": broken})
}

fn list_as_text(packs: &Packs) -> String {
    let rows = packs.all().map(|pack| {
        [
            pack.id.clone(),
            pack.provenance.to_string(),
            pack.describe_files(),
            pack.describe_categories(),
        ]
    });
    let mut text = output::table(["PACK", "FROM", "FILES", "CATEGORIES"], rows);
    for warning in packs.warnings() {
        text += &format!("\n{warning}\n");
    }
    text
}

fn pack_as_text(pack: &Pack) -> String {
    let mut text = format!(
        "{} ({})\nFiles: {}\nCategories: {}\n",
        pack.id,
        pack.provenance,
        pack.describe_files(),
        pack.describe_categories()
    );
    if !pack.rule_ids.is_empty() {
        text += &format!("Rules: {}\n", pack.rule_ids.join(", "));
    }
    text + &prompt::pack_text(pack)
}
