//! Finds the agent CLIs that are installed, and how each would be paid for.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use super::agents::{self, Cli, Login};
use super::process::{self, Launch};
use super::{DETECTABLE, environment};
use crate::config::{Config, ReviewerSettings};

const PROBE_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Debug)]
pub struct Detected {
    pub settings: ReviewerSettings,
    /// Who pays, in words that follow "billed to".
    pub billing: String,
}

/// The agents that can be seated, and a warning for each that is installed and cannot.
pub async fn detect(config: &Config, neutral_folder: &Path) -> (Vec<Detected>, Vec<String>) {
    let is_enabled = |cli: &&Cli| config.agent.get(&cli.agent).and_then(|own| own.enabled) != Some(false);
    let installed = DETECTABLE.into_iter().filter_map(agents::cli).filter(is_enabled).filter(|cli| is_installed(cli));
    let probes = installed.map(|cli| async move { (cli, stored_login(cli, neutral_folder).await) });
    let (mut found, mut warnings) = (Vec::new(), Vec::new());
    for (cli, login) in futures_util::future::join_all(probes).await {
        let own = config.agent.get(&cli.agent).cloned().unwrap_or_default();
        let mut settings = ReviewerSettings {
            model: own.model,
            effort: own.effort,
            ..ReviewerSettings::new(cli.agent.to_string(), cli.agent)
        };
        // A key would win over a stored login and change who is billed, so it is passed on only when there is none.
        let key = cli.key_variables.iter().find(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
        match (login, key) {
            (Some(billing), _) => found.push(Detected { settings, billing }),
            (None, Some(key)) => {
                settings.env.push((*key).to_owned());
                // A proxy's key must not go to the vendor.
                settings.base_url = cli.url_variable.and_then(|name| std::env::var(name).ok());
                found.push(Detected { settings, billing: format!("the key in {key}") });
            }
            (None, None) => {
                warnings.push(format!("{} is not logged in, and was not seated; {}", cli.agent, cli.login_hint))
            }
        }
    }
    (found, warnings)
}

fn is_installed(cli: &Cli) -> bool {
    let is_program = |file: std::fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
    environment::search_path().iter().any(|folder| folder.join(cli.agent.to_string()).metadata().is_ok_and(is_program))
}

async fn stored_login(cli: &Cli, folder: &Path) -> Option<String> {
    let (args, read) = match cli.login {
        Login::Files(read) => return read(),
        Login::Command(args, read) => (args, read),
    };
    let launch = Launch {
        program: cli.agent.to_string().into(),
        args: args.iter().map(Into::into).collect(),
        cwd: folder.to_owned(),
        env: environment::allowing(cli.variables.iter().copied()),
        stdin: String::new(),
    };
    let mut said = String::new();
    let mut hear = |_, lines: &str| {
        said.push_str(lines);
        Ok(())
    };
    let status =
        tokio::time::timeout(PROBE_TIMEOUT, process::run(launch, PROBE_TIMEOUT, &mut hear)).await.ok()?.ok()?;
    status.success().then(|| read(&said))?
}
