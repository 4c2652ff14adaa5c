//! Hashes of text that may hold a secret.
//!
//! Whether a mark or a cached result still holds depends on the original bytes, hidden ones
//! included. A plain hash of them would let anyone with a copy of the database test guesses at a
//! password. So they are hashed with a key, which is kept outside the database.

use hmac::{Hmac, Mac};
use sha2::Sha256;

#[derive(Clone)]
pub struct HashKey(pub [u8; 32]);

impl HashKey {
    pub fn random() -> Self {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).expect("the system provides random bytes");
        Self(bytes)
    }

    pub fn digest(&self, text: &str) -> String {
        let mut hash =
            Hmac::<Sha256>::new_from_slice(&self.0).expect("a key of any length is allowed");
        hash.update(text.as_bytes());
        hex::encode(&hash.finalize().into_bytes()[..16])
    }
}

/// A key that nobody else has, so that its hashes match nothing that was stored.
impl Default for HashKey {
    fn default() -> Self {
        Self::random()
    }
}

impl std::fmt::Debug for HashKey {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("HashKey")
    }
}
