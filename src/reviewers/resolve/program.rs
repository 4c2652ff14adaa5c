//! Finds a reviewer's program, and works out what it needs in a sandbox.

use std::path::{Path, PathBuf};

use crate::config::ReviewerSettings;
use crate::model::UserError;
use crate::reviewers::backends::agents::{self, Cli};
use crate::reviewers::route::Route;
use crate::sandbox::process::Program;
use crate::sandbox::{Requirements, environment};

/// Finds the program that `settings` name, and builds its environment. No sandbox is attached yet.
pub fn find(
    settings: &ReviewerSettings,
    cli: Option<&Cli>,
    config_folder: &Path,
) -> Result<Program, UserError> {
    let (name, args) = match settings.command.split_first() {
        Some((name, args)) => (name.clone(), args.to_vec()),
        None => (settings.agent.to_string(), Vec::new()),
    };
    let name = if name.contains('/') {
        expand_path(name.as_ref(), config_folder)
    } else {
        PathBuf::from(name)
    };
    let Some(path) = environment::find(name.as_ref()) else {
        let hint = match agents::tested_package(settings.agent) {
            Some(package) => format!("run `npm install -g {package}`"),
            None => "install it, or correct `command`".into(),
        };
        let cause = format!("cannot run {}: there is no such program", name.display());
        return Err(UserError::new(cause, hint));
    };
    let mut variables: Vec<&str> = Vec::new();
    if let Some(cli) = cli {
        variables = cli.home_variable_names();
    }
    variables.extend(settings.env.iter().map(String::as_str));
    Ok(Program {
        path,
        args,
        env: environment::allowing(variables),
        sandbox: None,
    })
}

/// Resolves a path from the settings. `~` is the home, and other relative paths start from
/// `config_folder`.
fn expand_path(path: &Path, config_folder: &Path) -> PathBuf {
    if let Ok(rest) = path.strip_prefix("~")
        && let Some(home) = std::env::home_dir()
    {
        return home.join(rest);
    }
    config_folder.join(path)
}

/// The files and hosts that a sandbox must let the reviewer reach. `agent` is given if the reviewer
/// runs one of the agent CLIs.
pub fn sandbox_requirements(
    settings: &ReviewerSettings,
    agent: Option<(&Cli, &Route)>,
    config_folder: &Path,
) -> Requirements {
    let mut requirements = Requirements::default();
    for path in &settings.read {
        requirements.readable.push(expand_path(path, config_folder));
    }
    // An argument may be the script that an interpreter is to run.
    for arg in settings.command.iter().skip(1) {
        let path = PathBuf::from(arg);
        if path.is_absolute() && path.is_file() {
            requirements.readable.push(path);
        }
    }
    let Some((cli, route)) = agent else {
        requirements
            .hosts
            .named
            .extend(settings.hosts.iter().cloned());
        if let Some(url) = &settings.base_url {
            requirements.hosts.named.push(url.endpoint.clone().into());
        }
        return requirements;
    };
    requirements.other_programs = &["node", "git", "rg"];
    requirements
        .readable
        .extend(route.readable_files.iter().cloned());
    if route.uses_login {
        requirements.login = cli.login_files();
    }
    requirements.hosts = route.hosts.clone();
    requirements
        .hosts
        .named
        .extend(settings.hosts.iter().cloned());
    requirements.has_inner_sandbox = cli.inner_sandbox_check.is_some();
    requirements
}
