//! `swisscheese completions`

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use super::{Cli, Exit, Outcome, output};
use crate::model::UserError;

#[derive(clap::Args)]
pub struct Args {
    #[arg(required_unless_present = "man")]
    shell: Option<Shell>,
    /// Print the man page instead
    #[arg(long, conflicts_with = "shell")]
    man: bool,
}

pub fn run(args: &Args) -> Outcome {
    let (mut command, mut text) = (Cli::command(), Vec::new());
    match args.shell {
        Some(shell) => clap_complete::generate(shell, &mut command, "swisscheese", &mut text),
        None => man_page(command, &mut text)
            .map_err(|error| UserError::new(error.to_string(), "use --help"))?,
    }
    output::print(&String::from_utf8_lossy(&text))?;
    Ok(Exit::Success)
}

/// One page, with a section for each command.
fn man_page(command: clap::Command, page: &mut Vec<u8>) -> std::io::Result<()> {
    let whole = Man::new(command.clone());
    [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_options_section,
    ]
    .iter()
    .try_for_each(|render| render(&whole, page))?;
    command
        .get_subcommands()
        .try_for_each(|own| section("swisscheese", own, page))
}

fn section(parent: &str, command: &clap::Command, page: &mut Vec<u8>) -> std::io::Result<()> {
    let (name, man, mut text) = (
        format!("{parent} {}", command.get_name()),
        Man::new(command.clone()),
        Vec::new(),
    );
    man.render_description_section(&mut text)?;
    if command.get_arguments().next().is_some() {
        man.render_options_section(&mut text)?;
    }
    let text = String::from_utf8_lossy(&text)
        .replace(".SH OPTIONS\n", "")
        .replace(".SH ", ".SS ");
    page.extend(
        text.replace(
            ".SS DESCRIPTION",
            &format!(".SH \"{}\"", name.to_uppercase()),
        )
        .bytes(),
    );
    command
        .get_subcommands()
        .try_for_each(|own| section(&name, own, page))
}
