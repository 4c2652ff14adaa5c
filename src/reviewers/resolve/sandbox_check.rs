//! Checks whether an agent CLI works in our sandbox, and whether its own sandbox does, before a
//! review relies on either.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::model::{UserError, one_line};
use crate::reviewers::backends::agents::{CACHE_TTL, Capabilities, Cli, InnerSandbox};
use crate::reviewers::failure::MAX_ERROR_CHARS;
use crate::sandbox::process::Program;

/// Fails if the agent does not start in its sandbox, or if it `uses_login` and is not logged in
/// there.
pub async fn check_agent(
    cli: &Cli,
    program: &Program,
    uses_login: bool,
    cache_folder: &Path,
) -> Result<(), UserError> {
    let Some((sandbox, _)) = &program.sandbox else {
        return Ok(());
    };
    let sandbox_name = sandbox.name();
    if let Err(output) = check_start(cli, program, cache_folder).await {
        let output = one_line(&output, MAX_ERROR_CHARS);
        return Err(UserError::new(
            format!("it does not start in {sandbox_name} ({output})"),
            "list the folders that it is installed in under `read`",
        ));
    }
    if uses_login
        && let Some(args) = cli.login_status_command
        && program.trial_run(args).await.is_err()
    {
        let variables = cli.key_variables.join(" or ");
        return Err(UserError::new(
            format!("it is not logged in inside {sandbox_name}, where a keychain is out of reach"),
            format!("set {variables}, and list that in its `env`"),
        ));
    }
    Ok(())
}

/// Checks that the agent starts in the sandbox. That can take seconds, so a success is cached for
/// `CACHE_TTL`.
async fn check_start(cli: &Cli, program: &Program, cache_folder: &Path) -> Result<(), String> {
    let marker_file = marker_path(cli, program, cache_folder);
    if marker_file.as_deref().is_some_and(is_fresh) {
        return Ok(());
    }
    program.trial_run("--version").await?;
    if let Some(path) = marker_file
        && let Err(error) = std::fs::write(path, "it starts\n")
    {
        tracing::debug!(%error, "cannot remember that an agent starts in the sandbox");
    }
    Ok(())
}

fn is_fresh(marker_file: &Path) -> bool {
    let written_at = marker_file
        .metadata()
        .and_then(|metadata| metadata.modified());
    written_at.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < CACHE_TTL))
}

/// Returns the path of the file that records a successful start of this program in this sandbox.
fn marker_path(cli: &Cli, program: &Program, cache_folder: &Path) -> Option<PathBuf> {
    let (sandbox, requirements) = program.sandbox.as_ref()?;
    let metadata = program.path.metadata().ok()?;
    let key = (
        env!("CARGO_PKG_VERSION"),
        sandbox.name(),
        &program.path,
        &program.args,
        &requirements.readable,
        [metadata.ctime(), metadata.ctime_nsec()],
    );
    let digest = hex::encode(Sha256::digest(serde_json::to_vec(&key).ok()?));
    Some(cache_folder.join(format!("{}-{}.confined", cli.agent, &digest[..16])))
}

/// Checks whether the agent's own sandbox works. Without it, the agent's shell can use the agent's
/// login and allowed hosts. So our sandbox replaces it only if the user wrote the whole change.
pub async fn check_inner_sandbox(
    cli: &Cli,
    program: &Program,
    capabilities: &Capabilities,
    has_other_authors: bool,
) -> InnerSandbox {
    let Some(args) = cli.inner_sandbox_check else {
        return InnerSandbox::Kept;
    };
    // A version that lacks the subcommand would take the arguments for a prompt.
    let subcommand = args.split(' ').next().unwrap_or(args);
    let has_subcommand = capabilities.offers(&format!("{} {subcommand}", cli.agent));
    if !has_subcommand || succeeds_without_token_refresh(cli, program, args).await {
        InnerSandbox::Kept
    } else if program.sandbox.is_some() && !has_other_authors {
        InnerSandbox::Replaced
    } else {
        InnerSandbox::Broken
    }
}

async fn succeeds_without_token_refresh(cli: &Cli, program: &Program, args: &str) -> bool {
    // In a sandbox, a trial run reaches no host at which to refresh a token.
    if program.sandbox.is_some() {
        return program.trial_run(args).await.is_ok();
    }
    let empty_folder = match tempfile::tempdir() {
        Ok(folder) => folder,
        Err(error) => {
            tracing::debug!(%error, "cannot make a folder in which to try an agent's sandbox");
            return false;
        }
    };
    let logged_out = cli.without_login(program, empty_folder.path());
    logged_out.trial_run(args).await.is_ok()
}
