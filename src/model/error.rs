//! The error that reaches the user.
//!
//! Each module has its own error type. On the way to the screen they all become a [`UserError`],
//! which says what happened and what to do next. It keeps the original error, so that `--verbose`
//! can show the whole chain of causes.

use std::error::Error;
use std::fmt::{self, Display};
use std::sync::Arc;

/// Where the cause of an error lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum ErrorKind {
    /// The command line, or a file that it names.
    Usage,
    /// The settings, including environment variables.
    Config,
    /// The change that is to be reviewed.
    Change,
    Git,
    Forge,
    Store,
    /// The operating system or another service, as with a full disk or a port that is in use.
    System,
    /// A bug in this program.
    Internal,
    Other,
}

/// An error that can tell the user what to do next.
pub trait Hint: Error + Send + Sync + 'static {
    const KIND: ErrorKind;

    fn hint(&self) -> String;
}

/// An error as the user sees it.
#[derive(Clone, Debug)]
pub struct UserError {
    pub kind: ErrorKind,
    /// What happened.
    pub cause: String,
    /// What to do next.
    pub hint: String,
    /// The underlying error. It is in an `Arc` because most errors cannot be cloned.
    source: Option<Arc<dyn Error + Send + Sync>>,
}

impl UserError {
    /// An error of the kind [`ErrorKind::Other`], without a source.
    pub fn new(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Other,
            cause: cause.into(),
            hint: hint.into(),
            source: None,
        }
    }

    /// A mistake on the command line, or in a file that it names.
    pub fn usage(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(cause, hint).with_kind(ErrorKind::Usage)
    }

    /// A mistake in the settings.
    pub fn config(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(cause, hint).with_kind(ErrorKind::Config)
    }

    /// An operating system error. The message is `what`, such as "cannot write a.txt", followed by
    /// the message of `source`.
    pub fn system(
        what: impl Display,
        source: impl Error + Send + Sync + 'static,
        hint: impl Into<String>,
    ) -> Self {
        Self::new(format!("{what}: {source}"), hint)
            .with_kind(ErrorKind::System)
            .with_source(source)
    }

    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.kind = kind;
        self
    }

    pub fn with_source(mut self, source: impl Error + Send + Sync + 'static) -> Self {
        self.source = Some(Arc::new(source));
        self
    }

    /// The errors that led to this one, from the nearest to the root cause.
    pub fn sources(&self) -> impl Iterator<Item = &(dyn Error + 'static)> {
        std::iter::successors(self.source(), |&error| error.source())
    }
}

impl Display for UserError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}; {}", self.cause, self.hint)
    }
}

impl Error for UserError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

/// Sources cannot be compared, and are left out.
impl PartialEq for UserError {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.cause == other.cause && self.hint == other.hint
    }
}

impl Eq for UserError {}

impl<E: Hint> From<E> for UserError {
    fn from(error: E) -> Self {
        Self::new(error.to_string(), error.hint())
            .with_kind(E::KIND)
            .with_source(error)
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    #[derive(Debug, thiserror::Error)]
    #[error("cannot save the run")]
    struct SaveError(#[source] io::Error);

    impl Hint for SaveError {
        const KIND: ErrorKind = ErrorKind::Store;

        fn hint(&self) -> String {
            "free some space".into()
        }
    }

    #[test]
    fn a_typed_error_keeps_its_kind_and_its_chain_of_causes() {
        let error = UserError::from(SaveError(io::Error::other("the disk is full")));

        assert_eq!(error.kind, ErrorKind::Store);
        assert_eq!(error.to_string(), "cannot save the run; free some space");
        let chain: Vec<String> = error.sources().map(ToString::to_string).collect();
        assert_eq!(chain, ["cannot save the run", "the disk is full"]);
    }

    #[test]
    fn a_system_error_quotes_and_keeps_its_source() {
        let source = io::Error::other("the disk is full");
        let error = UserError::system("cannot write a.txt", source, "free some space");

        assert_eq!(error.cause, "cannot write a.txt: the disk is full");
        assert!(error.source().unwrap().is::<io::Error>());
    }
}
