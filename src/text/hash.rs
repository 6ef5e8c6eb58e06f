//! Fingerprints of text, which let a monitor recognise what it has seen without keeping it.

use crate::json::{FromJson, MAX_INTEGER, ToJson};

/// A 53-bit fingerprint, so that it survives JSON. Snapshots store these, so the function must never change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, FromJson, ToJson)]
pub(crate) struct Hash(u64);

impl Hash {
    /// The fingerprint of `text`.
    pub fn of(text: &str) -> Self {
        Self::default().text(text)
    }

    /// The fingerprint of what came before, followed by `text`.
    pub fn text(self, text: &str) -> Self {
        let (words, rest) = text.as_bytes().as_chunks::<8>();
        let last = rest.iter().fold(0, |word, byte| word << 8 | u64::from(*byte));
        let mut hash = self;
        for word in words {
            hash = hash.mix(u64::from_le_bytes(*word));
        }
        hash.number(last).number(text.len() as u64)
    }

    /// The fingerprint of what came before, followed by `other`.
    pub fn then(self, other: Self) -> Self {
        self.number(other.0)
    }

    /// The fingerprint of a collection in which order does not matter, with one more `member`.
    pub fn with(self, member: Self) -> Self {
        Self(self.0.wrapping_add(member.0) & MAX_INTEGER)
    }

    /// The fingerprint of what came before, followed by `number`.
    pub fn number(self, number: u64) -> Self {
        self.mix(number)
    }

    /// The finaliser of SplitMix64.
    #[inline(always)]
    fn mix(self, number: u64) -> Self {
        let mut mixed = (self.0.rotate_left(11) ^ number).wrapping_add(0x9E37_79B9_7F4A_7C15);
        mixed = (mixed ^ mixed >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        Self((mixed ^ mixed >> 31) & MAX_INTEGER)
    }
}
