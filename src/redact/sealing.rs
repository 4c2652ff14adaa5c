//! Encrypts the few bytes that must be kept although they may hold a secret, such as a file as it
//! was before a patch took a password out of it.
//!
//! That keeps secrets out of searches, and out of copies that lack the key. It is no defence against
//! someone who has the key.

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use hmac::{Hmac, Mac};
use sha2::Sha256;

use super::hash_key::HashKey;

/// It is not UTF-8, so that no [digest](HashKey::digest) of a text gives the cipher's key away.
const KEY_PURPOSE: &[u8] = b"\xffsealing";

impl HashKey {
    /// Returns the encrypted bytes, followed by their nonce.
    pub fn seal(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        let nonce = self
            .cipher()
            .seal_in_place_append_tag(Aad::empty(), &mut bytes)
            .expect("AES-GCM takes up to 64 GB");
        bytes.extend(nonce.as_ref());
        bytes
    }

    /// None if `sealed` is damaged, or was sealed with another key.
    pub fn unseal(&self, mut sealed: Vec<u8>) -> Option<Vec<u8>> {
        let nonce = sealed.split_off(sealed.len().checked_sub(NONCE_LEN)?);
        let nonce = Nonce::try_assume_unique_for_key(&nonce).ok()?;
        let opened = self
            .cipher()
            .open_in_place(nonce, Aad::empty(), &mut sealed);
        Some(opened.ok()?.to_vec())
    }

    fn cipher(&self) -> RandomizedNonceKey {
        let key = Hmac::<Sha256>::new_from_slice(&self.0)
            .expect("a key of any length is allowed")
            .chain_update(KEY_PURPOSE)
            .finalize();
        RandomizedNonceKey::new(&AES_256_GCM, &key.into_bytes()).expect("the key has 32 bytes")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sealed_bytes_open_only_whole_and_with_their_key() {
        let key = HashKey::random();
        let plain = b"a password to keep".to_vec();
        let mut sealed = key.seal(plain.clone());
        assert!(!sealed.windows(8).any(|part| part == b"password"));
        assert_eq!(key.unseal(sealed.clone()), Some(plain));
        assert_eq!(HashKey::random().unseal(sealed.clone()), None);
        sealed[0] ^= 1;
        assert_eq!(key.unseal(sealed), None);
    }
}
