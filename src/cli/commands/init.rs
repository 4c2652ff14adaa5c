//! `swisscheese init`: writes a commented `config.toml` from what is found on this machine.

use std::io::Write;

use crate::cli::diagnosis::{Diagnosis, ReviewerDiagnosis};
use crate::cli::{CommandResult, Context, Exit, output};
use crate::config::Config;
use crate::model::{UserError, one_line};

const TEMPLATE: &str = include_str!("../templates/config.toml");

#[derive(clap::Args)]
pub struct Args {
    /// Print the file, and write nothing
    #[arg(long)]
    print: bool,
}

pub fn run(context: &Context, args: &Args) -> CommandResult {
    let path = context.folders.config_file();
    if !args.print && path.symlink_metadata().is_ok() {
        let hint = "edit it; `swisscheese init --print` shows what a new one would hold";
        return Err(UserError::usage(
            format!("{} exists already", path.display()),
            hint,
        ));
    }
    let diagnosis = Diagnosis::run(context, Ok(Config::default()))?;
    let text = fill_template(&diagnosis);
    if args.print {
        output::print(&text)?;
        return Ok(Exit::Success);
    }
    let write = || {
        std::fs::create_dir_all(&context.folders.config)?;
        std::fs::File::create_new(&path)?.write_all(text.as_bytes())
    };
    write().map_err(|error| {
        UserError::system(
            format!("cannot write {}", path.display()),
            error,
            "check the permissions of its folder",
        )
    })?;

    let usable: Vec<&str> = diagnosis
        .agents
        .iter()
        .filter(|agent| agent.usable)
        .map(|agent| agent.name.as_str())
        .collect();
    let ready = if usable.is_empty() {
        "none; `swisscheese doctor` says why".into()
    } else {
        usable.join(", ")
    };
    output::print(&format!(
        "Wrote {}\nAgents that are ready: {ready}\n",
        path.display()
    ))?;
    Ok(Exit::Success)
}

fn fill_template(diagnosis: &Diagnosis) -> String {
    let sandbox = match &diagnosis.sandbox.problem {
        Some(problem) => format!("It is missing: {}; {}.", problem.cause, problem.fix),
        None => "It works here.".into(),
    };
    let installed = diagnosis.agents.iter().filter(|agent| agent.installed);
    let mut agents: String = installed.map(agent_section).collect();
    if agents.is_empty() {
        agents = "# None is installed; `swisscheese doctor` lists them.\n\n".into();
    }
    TEMPLATE
        .replace("{sandbox}", &one_line(&sandbox, usize::MAX))
        .replace("# {agents}\n", &agents)
}

/// The `[agent.NAME]` table of an installed agent, with its settings commented out.
fn agent_section(agent: &ReviewerDiagnosis) -> String {
    let mut notes = Vec::new();
    if let Some(version) = &agent.version {
        notes.push(format!("Version {version}."));
    }
    if let Some(billing) = &agent.billing {
        notes.push(format!("Billed to {}.", billing.payer));
    }
    for problem in &agent.problems {
        notes.push(format!("Problem: {}; {}.", problem.cause, problem.fix));
    }
    let model = agent.models.first().map_or("NAME", String::as_str);
    let model = toml::Value::from(one_line(model, 100));
    let advice = if agent.family.is_none() {
        "  # set this, so that the model family is known"
    } else {
        ""
    };

    let mut text = format!("[agent.{}]\n", agent.name);
    text += &format!("# {}\n", one_line(&notes.join(" "), usize::MAX));
    text += &format!("# enabled = false\n# model = {model}{advice}\n\n");
    text
}
