//! `swisscheese completions`: prints completions for a shell, or the man page.

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use crate::cli::{Cli, CommandResult, Exit, output};
use crate::model::UserError;

#[derive(clap::Args)]
pub struct Args {
    /// The shell to print completions for
    #[arg(required_unless_present = "man")]
    shell: Option<Shell>,
    /// Print the man page instead
    #[arg(long, conflicts_with = "shell")]
    man: bool,
}

pub fn run(args: &Args) -> CommandResult {
    let mut command = Cli::command();
    let mut text = Vec::new();
    match args.shell {
        Some(shell) => clap_complete::generate(shell, &mut command, "swisscheese", &mut text),
        None => write_man_page(&command, &mut text)
            .map_err(|error| UserError::system("cannot write the man page", error, "use --help"))?,
    }
    output::print(&String::from_utf8_lossy(&text))?;
    Ok(Exit::Success)
}

/// Writes one page, with a section for each command.
fn write_man_page(command: &clap::Command, page: &mut Vec<u8>) -> std::io::Result<()> {
    let man = Man::new(command.clone());
    man.render_title(page)?;
    man.render_name_section(page)?;
    man.render_synopsis_section(page)?;
    man.render_options_section(page)?;
    for subcommand in command.get_subcommands() {
        write_section("swisscheese", subcommand, page)?;
    }
    Ok(())
}

/// Writes the section of `command`, and then those of its own subcommands.
fn write_section(parent: &str, command: &clap::Command, page: &mut Vec<u8>) -> std::io::Result<()> {
    let name = format!("{parent} {}", command.get_name());
    let man = Man::new(command.clone());
    let mut roff = Vec::new();
    man.render_description_section(&mut roff)?;
    if command.get_arguments().next().is_some() {
        man.render_options_section(&mut roff)?;
    }
    // The headings were made for a page of its own. Here the command's name is the only heading
    // (`.SH`), and any others become subheadings (`.SS`).
    let heading = format!(".SH \"{}\"", name.to_uppercase());
    let section = String::from_utf8_lossy(&roff)
        .replace(".SH OPTIONS\n", "")
        .replace(".SH ", ".SS ")
        .replace(".SS DESCRIPTION", &heading);
    page.extend_from_slice(section.as_bytes());
    for subcommand in command.get_subcommands() {
        write_section(&name, subcommand, page)?;
    }
    Ok(())
}
