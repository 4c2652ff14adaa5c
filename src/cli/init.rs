//! `swisscheese init`

use std::fmt::Write as _;
use std::io::Write as _;

use super::doctor::{Checkup, Examined};
use super::{Context, Exit, Outcome, output};
use crate::config::Config;
use crate::model::{UserError, one_line};

const TEMPLATE: &str = include_str!("init.toml");

#[derive(clap::Args)]
pub struct Args {
    /// Print the file, and write nothing
    #[arg(long)]
    print: bool,
}

pub fn run(context: &Context, args: &Args) -> Outcome {
    let path = context.folders.config_file();
    if !args.print && path.symlink_metadata().is_ok() {
        let hint = "edit it; `swisscheese init --print` shows what a new one would hold";
        return Err(UserError::new(
            format!("{} exists already", path.display()),
            hint,
        ));
    }
    let checkup = Checkup::make(context, Ok(Config::default()))?;
    let sandbox = checkup
        .sandbox
        .fault
        .as_ref()
        .map_or("It works here.".into(), |fault| {
            format!("It is missing: {}; {}.", fault.cause, fault.fix)
        });
    let agents: String = checkup
        .agents
        .iter()
        .filter(|agent| agent.installed)
        .map(table)
        .collect();
    let agents = if agents.is_empty() {
        "# None is installed; `swisscheese doctor` lists them.\n\n".into()
    } else {
        agents
    };
    let text = TEMPLATE
        .replace("{sandbox}", &one_line(&sandbox, 400))
        .replace("# {agents}\n", &agents);
    if args.print {
        return output::print(&text).map(|()| Exit::Success);
    }
    std::fs::create_dir_all(&context.folders.config)
        .and_then(|()| std::fs::File::create_new(&path)?.write_all(text.as_bytes()))
        .map_err(|error| {
            UserError::new(
                format!("cannot write {}: {error}", path.display()),
                "check its folder",
            )
        })?;
    let usable: Vec<&str> = checkup
        .agents
        .iter()
        .filter(|agent| agent.usable)
        .map(|agent| &*agent.name)
        .collect();
    let found = if usable.is_empty() {
        "none; `swisscheese doctor` says why".into()
    } else {
        usable.join(", ")
    };
    output::print(&format!(
        "Wrote {}\nAgents that are ready: {found}\n",
        path.display()
    ))?;
    Ok(Exit::Success)
}

fn table(agent: &Examined) -> String {
    let mut text = format!("[agent.{}]\n", agent.name);
    let payer = agent
        .billing
        .iter()
        .map(|billing| format!("Billed to {}.", billing.payer));
    let version = agent
        .version
        .iter()
        .map(|version| format!("Version {version}."));
    let faults = agent
        .faults
        .iter()
        .map(|fault| format!("But {}; {}.", fault.cause, fault.fix));
    let _ = writeln!(
        text,
        "# {}",
        one_line(
            &version
                .chain(payer)
                .chain(faults)
                .collect::<Vec<_>>()
                .join(" "),
            400
        )
    );
    let model = toml::Value::from(one_line(
        agent.models.first().map_or("NAME", String::as_str),
        100,
    ));
    let why = if agent.family.is_none() {
        "  # name it, so that its family is known"
    } else {
        ""
    };
    text + &format!("# enabled = false\n# model = {model}{why}\n\n")
}
