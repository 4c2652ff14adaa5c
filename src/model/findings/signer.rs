//! Who made an annotation, and through which channel: locally, on a forge or with a token.
//!
//! The channel decides whether a mark counts at the server's gate. The store keeps it as a prefix
//! on the name, and only this file knows those prefixes.

const FORGE_PREFIX: char = '@';
const TOKEN_PREFIX: char = '~';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnnotationAuthor<'a> {
    /// A user of the machine that holds the store.
    Local(&'a str),
    /// The login of someone who replied on the pull request.
    Forge(&'a str),
    /// The login of someone who used a server's token. It is empty for the shared token.
    Token(&'a str),
}

impl<'a> AnnotationAuthor<'a> {
    pub fn from_stored(stored: &'a str) -> Self {
        if let Some(login) = stored.strip_prefix(FORGE_PREFIX) {
            Self::Forge(login)
        } else if let Some(login) = stored.strip_prefix(TOKEN_PREFIX) {
            Self::Token(login)
        } else {
            Self::Local(stored)
        }
    }

    pub fn to_stored(self) -> String {
        match self {
            Self::Local(name) => name.to_owned(),
            Self::Forge(login) => format!("{FORGE_PREFIX}{login}"),
            Self::Token(login) => format!("{TOKEN_PREFIX}{login}"),
        }
    }

    pub fn is_local(self) -> bool {
        matches!(self, Self::Local(_))
    }

    pub fn is_from_forge(self) -> bool {
        matches!(self, Self::Forge(_))
    }
}

/// Whether `signer`, an [`AnnotationAuthor`] in its stored form, may be the `author` of a pull
/// request. The shared token has no name, so it could belong to anyone.
pub fn may_be_author(signer: &str, author: &str) -> bool {
    let name = signer.trim_start_matches([FORGE_PREFIX, TOKEN_PREFIX]);
    name.is_empty() || name.eq_ignore_ascii_case(author)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signer_keeps_its_stored_form() {
        for (stored, signer) in [
            ("dev", AnnotationAuthor::Local("dev")),
            ("@ann", AnnotationAuthor::Forge("ann")),
            ("~ann", AnnotationAuthor::Token("ann")),
            ("~", AnnotationAuthor::Token("")),
        ] {
            assert_eq!(AnnotationAuthor::from_stored(stored), signer);
            assert_eq!(signer.to_stored(), stored);
        }
    }
}
