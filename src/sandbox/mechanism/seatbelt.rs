//! Confinement with macOS's Seatbelt, through `sandbox-exec`.
//!
//! Nothing here depends on the system that it is compiled for, so the profile is built and tested
//! everywhere.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Mechanism, Policy};
use crate::model::UserError;
use crate::sandbox::invocation::Invocation;

/// An absolute path, since another program on PATH could have the same name.
const PROGRAM: &str = "/usr/bin/sandbox-exec";
const BASE_PROFILE: &str = include_str!("seatbelt.sb");

#[derive(Debug)]
pub struct Seatbelt;

impl Seatbelt {
    pub fn find() -> Result<Box<dyn Mechanism>, UserError> {
        if !Path::new(PROGRAM).exists() {
            return Err(UserError::new(
                format!("{PROGRAM} is missing"),
                "use a macOS that has it, or Linux",
            ));
        }
        Ok(Box::new(Self))
    }
}

impl Mechanism for Seatbelt {
    fn name(&self) -> &'static str {
        "Seatbelt"
    }

    fn failure_hint(&self) -> &'static str {
        "run Swisscheese outside any other sandbox, since Seatbelt does not nest"
    }

    fn limitations(&self) -> Vec<&'static str> {
        vec![
            "learning the size and times of a file that it cannot read",
            "leaving a process behind, which stays confined but escapes the limits",
        ]
    }

    fn has_own_network(&self) -> bool {
        false
    }

    fn confine(&self, mut inner: Invocation, policy: &Policy) -> std::io::Result<Invocation> {
        policy.set_variables(&mut inner);
        let mut profile = Profile {
            text: BASE_PROFILE.to_owned(),
            parameters: Vec::new(),
        };
        for path in policy.readable() {
            profile.allow("file-read* file-map-executable", &path)?;
        }
        for path in policy.writable() {
            profile.allow("file-read* file-map-executable file-write*", &path)?;
        }
        for port in policy.ports() {
            profile.text +=
                &format!("(allow network-outbound (remote tcp \"localhost:{port}\"))\n");
        }
        Ok(inner.wrapped_in(PROGRAM.as_ref(), profile.into_arguments()))
    }
}

/// A Seatbelt profile. Paths are given as parameters, so that no character in one can become part
/// of a rule.
struct Profile {
    text: String,
    parameters: Vec<PathBuf>,
}

impl Profile {
    fn allow(&mut self, operations: &str, path: &Path) -> std::io::Result<()> {
        let filter = if path.is_dir() { "subpath" } else { "literal" };
        self.text += &format!(
            "(allow {operations} ({filter} (param \"PATH_{}\")))\n",
            self.parameters.len()
        );
        // Rules are matched against resolved paths, and both /tmp and /var are links.
        self.parameters.push(path.canonicalize()?);
        Ok(())
    }

    fn into_arguments(self) -> Vec<OsString> {
        let mut args = vec!["-p".into(), self.text.into()];
        for (number, path) in self.parameters.iter().enumerate() {
            let mut definition = OsString::from(format!("-DPATH_{number}="));
            definition.push(path);
            args.push(definition);
        }
        args.push("--".into());
        args
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Endpoint;
    use crate::sandbox::files::View;
    use crate::sandbox::proxy::Address;

    const ODD_NAME: &str = "code\") (allow default";

    /// The rules after the base, and the other arguments with the root of their paths taken off.
    fn rules_and_args(
        proxy: Option<Address>,
        local_servers: &[&str],
    ) -> (Vec<String>, Vec<String>) {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in [ODD_NAME, "home", "private/tmp"] {
            std::fs::create_dir_all(root.join(name)).unwrap();
        }
        std::os::unix::fs::symlink("private/tmp", root.join("tmp")).unwrap();
        std::fs::write(root.join("agent"), "").unwrap();
        let mut view = View::default();
        view.add(&root.join("agent"));
        let policy = Policy {
            view: &view,
            private_folders: &[],
            readable_folders: &[&root.join(ODD_NAME)],
            writable_folders: &[],
            home: &root.join("home"),
            temp: &root.join("tmp"),
            proxy,
            local_servers: local_servers
                .iter()
                .map(|server| Endpoint::parse(server).unwrap())
                .collect(),
            has_inner_sandbox: false,
        };
        let inner = Invocation {
            program: "agent".into(),
            args: vec!["--json".into()],
            ..Invocation::default()
        };
        let args = Seatbelt.confine(inner, &policy).unwrap().args;

        let profile = args[1].to_str().unwrap();
        let added_rules = profile.strip_prefix(BASE_PROFILE).unwrap();
        let rules = added_rules.lines().map(str::to_owned).collect();
        let other_args = args[2..]
            .iter()
            .map(|arg| arg.to_str().unwrap().replace(root.to_str().unwrap(), ""))
            .collect();
        (rules, other_args)
    }

    #[test]
    fn paths_are_resolved_and_never_become_part_of_the_profile() {
        let (rules, args) = rules_and_args(None, &[]);
        let expected = [
            r#"(allow file-read* file-map-executable (literal (param "PATH_0")))"#,
            r#"(allow file-read* file-map-executable (subpath (param "PATH_1")))"#,
            r#"(allow file-read* file-map-executable file-write* (subpath (param "PATH_2")))"#,
            r#"(allow file-read* file-map-executable file-write* (subpath (param "PATH_3")))"#,
        ];
        assert_eq!(rules, expected);
        let odd = format!("-DPATH_1=/{ODD_NAME}");
        assert_eq!(
            args,
            [
                "-DPATH_0=/agent",
                &odd,
                "-DPATH_2=/home",
                "-DPATH_3=/private/tmp",
                "--",
                "agent",
                "--json"
            ]
        );
    }

    #[test]
    fn only_the_proxy_and_named_local_servers_can_be_reached() {
        let (rules, _) = rules_and_args(
            Some(Address::Port(50123)),
            &["localhost:11434", "localhost:443"],
        );
        let expected = [
            r#"(allow network-outbound (remote tcp "localhost:50123"))"#,
            r#"(allow network-outbound (remote tcp "localhost:11434"))"#,
        ];
        assert_eq!(rules[4..], expected);
    }

    #[test]
    fn the_base_denies_by_default_and_opens_no_way_out() {
        let rules: String = BASE_PROFILE
            .lines()
            .filter(|line| !line.trim_start().starts_with(';'))
            .collect();
        assert!(rules.starts_with("(version 1)(deny default)"), "{rules}");
        assert_eq!(rules.matches('(').count(), rules.matches(')').count());
        for way_out in [
            "network",
            "appleevent",
            "lsopen",
            "SecurityServer",
            "securityd",
            "/Users",
            "Volumes/Data",
        ] {
            assert!(!rules.contains(way_out), "{way_out}");
        }
    }
}
