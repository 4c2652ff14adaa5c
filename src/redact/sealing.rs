//! Encrypts the few bytes that must be kept although they may hold a secret, such as a file as it
//! was before a patch took a password out of it.
//!
//! The cipher is HMAC-SHA256 in counter mode, with an HMAC of the result. It keeps secrets out of
//! searches and out of copies that lack the key. It is no defence against someone who has the key.

use hmac::{Hmac, Mac};
use sha2::Sha256;

use super::hash_key::HashKey;

/// The size of a nonce, of a block of the key stream and of a tag.
const SIZE: usize = 32;

impl HashKey {
    pub fn seal(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        let nonce = Self::random().0;
        self.apply_key_stream(&nonce, &mut bytes);
        bytes.extend(nonce);
        let tag = self.hmac(b"\xfftag").chain_update(&bytes).finalize();
        bytes.extend(tag.into_bytes());
        bytes
    }

    /// None if `sealed` is damaged, or was sealed with another key.
    pub fn unseal(&self, mut sealed: Vec<u8>) -> Option<Vec<u8>> {
        let tag = sealed.split_off(sealed.len().checked_sub(SIZE)?);
        let expected = self.hmac(b"\xfftag").chain_update(&sealed);
        expected.verify_slice(&tag).ok()?;
        let nonce = sealed.split_off(sealed.len().checked_sub(SIZE)?);
        self.apply_key_stream(&nonce, &mut sealed);
        Some(sealed)
    }

    fn apply_key_stream(&self, nonce: &[u8], bytes: &mut [u8]) {
        let stream = self.hmac(b"\xffstream").chain_update(nonce);
        for (counter, block) in (0_u64..).zip(bytes.chunks_mut(SIZE)) {
            let keys = stream.clone().chain_update(counter.to_be_bytes());
            for (byte, key) in block.iter_mut().zip(keys.finalize().into_bytes()) {
                *byte ^= key;
            }
        }
    }

    /// `purpose` is not UTF-8, so that no [digest](Self::digest) of a text is ever the same.
    fn hmac(&self, purpose: &[u8]) -> Hmac<Sha256> {
        Hmac::<Sha256>::new_from_slice(&self.0)
            .expect("a key of any length is allowed")
            .chain_update(purpose)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sealed_bytes_open_only_whole_and_with_their_key() {
        let key = HashKey::random();
        let plain = b"a password that is longer than one block of the stream".to_vec();
        let mut sealed = key.seal(plain.clone());
        assert!(!sealed.windows(8).any(|part| part == b"password"));
        assert_eq!(key.unseal(sealed.clone()), Some(plain));
        assert_eq!(HashKey::random().unseal(sealed.clone()), None);
        sealed[0] ^= 1;
        assert_eq!(key.unseal(sealed), None);
    }
}
