//! Where the `tracing` events go.
//!
//! | Command | By default | With `--verbose` |
//! |---|---|---|
//! | `serve`, `worker` | JSON lines on stderr, from info level | The same, from debug level |
//! | Any other | Nowhere | Text on stderr, from debug level |
//!
//! Text on stderr would garble the cockpit, so once that opens, the log goes to a private file.
//!
//! People attach logs to bug reports, so an event must never carry a token or code. As a second
//! line of defence, each line of a verbose log is redacted before it is written.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use tracing::Level;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::{self, MakeWriter};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::context::Context;
use crate::model::{UserError, now_millis, printable};
use crate::redact::Redactor;
use crate::{forge, report, reviewers};

/// The log file. It replaces stderr from when the cockpit first opens until the program exits.
static LOG_FILE: OnceLock<LogFile> = OnceLock::new();

struct LogFile {
    path: PathBuf,
    file: File,
}

/// Starts the log of `serve` or `worker`, unless `--verbose` has started it already.
pub fn start_service_log(context: &Context) {
    if !context.verbose {
        install_json_log(io::stderr, Level::INFO);
    }
}

/// Starts the log that `--verbose` asks for.
pub fn start_verbose(context: &Context, is_json: bool) {
    // If the settings cannot be read, the command reports that. The usual variables are still
    // hidden.
    let config = context.config().unwrap_or_default();
    let secrets = [
        reviewers::credentials(&config),
        forge::tokens_in_environment(&config),
    ]
    .concat();
    let log = Arc::new(VerboseLog {
        redactor: Redactor::new(&[], secrets),
        is_json,
    });
    if is_json {
        install_json_log(log, Level::DEBUG);
    } else {
        let layer = fmt::layer().with_ansi(false).with_writer(log);
        tracing_subscriber::registry()
            .with(layer.with_filter(this_crate_only(Level::DEBUG)))
            .init();
    }
    tracing::debug!(version = env!("CARGO_PKG_VERSION"), "started");
}

/// Sends the rest of a verbose log to a file in the data folder. Call it before the cockpit opens.
pub fn switch_to_file(context: &Context) -> Result<(), UserError> {
    if !context.verbose || LOG_FILE.get().is_some() {
        return Ok(());
    }
    let folder = context.folders.data.join("logs");
    let log_file = LogFile::create(&folder).map_err(|error| {
        UserError::system(
            format!("cannot create a log file in {}", folder.display()),
            error,
            "check the free space and the permissions of the data folder, or leave out --verbose",
        )
    })?;
    LOG_FILE.get_or_init(|| log_file);
    Ok(())
}

/// Logs the kind of the error that ends the program, and each error that led to it. These come from
/// libraries too, so they go through the log, which redacts them.
pub fn log_error_chain(error: &UserError) {
    tracing::debug!(kind = %error.kind, "failed: {}", error.cause);
    for source in error.sources() {
        let message = source.to_string();
        if message != error.cause {
            tracing::debug!("caused by: {message}");
        }
    }
}

/// The file that the log has gone to, if it has gone to one.
pub fn log_file_path() -> Option<&'static Path> {
    LOG_FILE.get().map(|log_file| log_file.path.as_path())
}

fn install_json_log<W>(writer: W, level: Level)
where
    W: for<'a> MakeWriter<'a> + Send + Sync + 'static,
{
    let layer = fmt::layer()
        .json()
        .flatten_event(true)
        .with_current_span(false)
        .with_span_list(false)
        .with_writer(writer);
    tracing_subscriber::registry()
        .with(layer.with_filter(this_crate_only(level)))
        .init();
}

/// Returns a filter that drops the events of libraries, since they can contain secrets. For
/// example, the PostgreSQL queue would log its tickets.
fn this_crate_only(level: Level) -> Targets {
    Targets::new().with_target(env!("CARGO_CRATE_NAME"), level)
}

impl LogFile {
    /// Creates a new file in `folder` that only the user can read.
    fn create(folder: &Path) -> io::Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)?;
        let path = folder.join(format!("{}-{}.log", now_millis(), std::process::id()));
        let file = File::options()
            .append(true)
            .create_new(true)
            .mode(0o600)
            .open(&path)?;
        Ok(Self { path, file })
    }
}

/// Redacts each event, and writes it to stderr or to the log file.
struct VerboseLog {
    redactor: Redactor,
    is_json: bool,
}

impl VerboseLog {
    /// Hides the secrets in one formatted event, and makes it safe to print to a terminal.
    fn redact(&self, event: &str) -> io::Result<String> {
        if !self.is_json {
            return Ok(printable(&self.redactor.text(event)).into_owned());
        }
        // Redacting the line as text could break its quoting, so each value is redacted alone.
        let fields: Value = serde_json::from_str(event)?;
        let redacted = self.redactor.value(fields)?;
        Ok(report::json_line(&*redacted))
    }
}

/// The formatter hands over each event in a single write, so no secret is split between two.
impl Write for &VerboseLog {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let redacted = self.redact(&String::from_utf8_lossy(event))?;
        match LOG_FILE.get() {
            Some(log_file) => (&log_file.file).write_all(redacted.as_bytes())?,
            None => io::stderr().write_all(redacted.as_bytes())?,
        }
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    const SECRET: &str = "correct-horse-battery";

    fn redact(event: &str, is_json: bool) -> String {
        let redactor = Redactor::new(&[], [SECRET.to_owned()]);
        VerboseLog { redactor, is_json }.redact(event).unwrap()
    }

    #[test]
    fn a_text_line_loses_its_secrets_and_control_characters() {
        let line = redact(&format!("cannot use {SECRET} here \u{1b}[2J\n"), false);
        assert!(line.starts_with("cannot use [REDACTED] here"), "{line}");
        assert!(!line.contains('\u{1b}'));
        assert!(line.ends_with('\n'));
    }

    #[test]
    fn a_json_line_loses_its_secrets_and_stays_json() {
        let event = serde_json::json!({"level": "DEBUG", "error": format!("refused {SECRET}")});
        let line = redact(&format!("{event}\n"), true);
        let fields: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(fields["error"], "refused [REDACTED]");
        assert_eq!(fields["level"], "DEBUG");
        assert_eq!(line.lines().count(), 1);
    }

    #[test]
    fn the_log_file_is_private() {
        let data = tempfile::tempdir().unwrap();
        let folder = data.path().join("logs");
        let log_file = LogFile::create(&folder).unwrap();
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(mode(&folder), 0o700);
        assert_eq!(mode(&log_file.path), 0o600);
    }
}
