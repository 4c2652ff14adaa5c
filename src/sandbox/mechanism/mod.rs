//! The ways of confining a program, and which of them to try on this system.
//!
//! Each [`Mechanism`] has a file, and enforces the same [`Policy`]. There are several because none
//! works everywhere. `bridge` is a part of `bubblewrap`, and `seccomp` is a part of `landlock`.

pub mod bridge;
mod bubblewrap;
#[cfg(target_os = "linux")]
pub mod landlock;
mod policy;
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;

pub use policy::Policy;

use self::bubblewrap::Bubblewrap;
use self::seatbelt::Seatbelt;
use super::environment;
use super::invocation::Invocation;
use crate::model::UserError;

/// Names the one mechanism that may be tried.
const CHOICE_VARIABLE: &str = "SWISSCHEESE_SANDBOX";

pub trait Mechanism: std::fmt::Debug + Send + Sync {
    fn name(&self) -> &'static str;

    /// The hint to show if this mechanism fails its probe.
    fn failure_hint(&self) -> &'static str;

    /// What a confined program can still do under this mechanism in particular.
    fn limitations(&self) -> Vec<&'static str>;

    /// Whether the program is cut off from the machine's loopback, and so needs the proxy on a Unix
    /// socket.
    fn has_own_network(&self) -> bool;

    /// Whether changing a file's mode has any effect inside.
    fn can_change_modes(&self) -> bool {
        true
    }

    /// Whether processes other than the first can read `/proc/self`, where there is one.
    fn can_children_read_own_status(&self) -> bool {
        true
    }

    /// The invocation that runs `inner` under `policy`, with its home, its temporary folder and its
    /// proxy set.
    fn confine(&self, inner: Invocation, policy: &Policy) -> std::io::Result<Invocation>;
}

/// An installed mechanism, or the reason why it is unavailable.
type MechanismOrError = Result<Box<dyn Mechanism>, UserError>;

/// The mechanisms to probe, strongest first.
pub fn candidates() -> Result<Vec<MechanismOrError>, UserError> {
    match environment::value(CHOICE_VARIABLE).as_deref() {
        None if cfg!(target_os = "macos") => Ok(vec![Seatbelt::find()]),
        None => Ok(vec![Bubblewrap::find(), find_landlock()]),
        Some("bubblewrap") => Ok(vec![Bubblewrap::find()]),
        Some("landlock") => Ok(vec![find_landlock()]),
        Some("seatbelt") => Ok(vec![Seatbelt::find()]),
        Some("none") => Err(UserError::new(
            format!("{CHOICE_VARIABLE} is `none`"),
            "unset it",
        )),
        Some(other) => Err(UserError::new(
            format!("{CHOICE_VARIABLE} names the unknown mechanism `{other}`"),
            "unset it, or set it to bubblewrap, landlock or seatbelt",
        )),
    }
}

#[cfg(target_os = "linux")]
fn find_landlock() -> MechanismOrError {
    landlock::Landlock::find()
}

#[cfg(not(target_os = "linux"))]
fn find_landlock() -> MechanismOrError {
    Err(UserError::new(
        "Landlock needs Linux",
        "review other people's changes on Linux or macOS",
    ))
}
