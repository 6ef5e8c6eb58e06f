//! Splits and hashes ASCII words. Snapshots store the hashes, so they must never change.

/// The hash of what came before, followed by `next`.
#[inline(always)]
pub(super) const fn mix(hash: u32, next: u32) -> u32 {
    (hash.rotate_left(5) ^ next).wrapping_mul(0x9E37_79B1)
}

/// The hashes of `N` words in lower case, each of which is followed by a space. Hyphens are left out.
pub(super) const fn words<const N: usize>(list: &str) -> [u32; N] {
    let mut hashes = [0; N];
    let (mut list, mut free): (_, &mut [u32]) = (list.as_bytes(), &mut hashes);
    while let [next, rest @ ..] = list {
        assert!(!free.is_empty(), "the list has more than N words");
        match (*next, free) {
            (b' ', [_, later @ ..]) => free = later,
            (b'-', slots) => free = slots,
            (_, slots) => {
                if let [hash, ..] = slots {
                    *hash = mix(*hash, *next as u32);
                }
                free = slots;
            }
        }
        list = rest;
    }
    assert!(free.is_empty(), "the list has fewer than N words");
    hashes
}

/// Like [`slice::contains`], which is slow in a build for size.
pub(super) const fn is_among(hash: u32, mut list: &[u32]) -> bool {
    while let [next, rest @ ..] = list {
        if *next == hash {
            return true;
        }
        list = rest;
    }
    false
}

/// A Bloom filter, which rules out most words that are in none of some lists with one look-up.
pub(super) struct Filter([u32; 64]);

#[allow(clippy::indexing_slicing, reason = "six bits of a hash are less than 64")]
impl Filter {
    pub const fn of(mut lists: &[&[u32]]) -> Self {
        let mut bits = [0; 64];
        while let [first, later @ ..] = lists {
            let mut list = *first;
            while let [hash, rest @ ..] = list {
                bits[(*hash >> 26) as usize] |= 1 << (*hash >> 21 & 31);
                list = rest;
            }
            lists = later;
        }
        Self(bits)
    }

    #[inline(always)]
    pub const fn may_have(&self, hash: u32) -> bool {
        self.0[(hash >> 26) as usize] >> (hash >> 21 & 31) & 1 == 1
    }
}

/// Like [`u8::is_ascii_alphanumeric`], which a build for size calls for every byte.
#[inline(always)]
pub(super) const fn is_in_word(c: &u8) -> bool {
    (*c | 0x20).is_ascii_lowercase() || c.is_ascii_digit()
}

/// The hash of one word, whatever its ASCII case.
pub(super) const fn word(text: &[u8]) -> u32 {
    word_after(0, text)
}

/// The hash of two words as if they were written as one, given that of the first.
pub(super) const fn word_after(mut hash: u32, mut text: &[u8]) -> u32 {
    while let [next, rest @ ..] = text {
        let lower = if next.is_ascii_uppercase() { *next | 0x20 } else { *next };
        (hash, text) = (mix(hash, lower as u32), rest);
    }
    hash
}

/// The last word of a name in camel case, such as "Error" in "TypeError".
pub(super) fn last_part(name: &[u8]) -> &[u8] {
    let (mut last, mut rest) = (name, name);
    while let [before, after @ ..] = rest {
        if let [b'A'..=b'Z', next @ ..] = after
            && (before.is_ascii_lowercase() || matches!(next, [b'a'..=b'z', ..]))
        {
            last = after;
        }
        rest = after;
    }
    last
}

/// What follows the terminal's colour code that `text` starts with, which JSON may have escaped.
#[inline(always)]
pub(super) fn after_colour(text: &[u8]) -> Option<&[u8]> {
    if matches!(text, [0x1B | b'\\', ..]) { after_escape(text) } else { None }
}

fn after_escape(text: &[u8]) -> Option<&[u8]> {
    let code = text.strip_prefix(b"\x1b[").or_else(|| text.strip_prefix(b"\\u001b["))?;
    split(code, |c| matches!(c, b'0'..=b'9' | b';')).1.strip_prefix(b"m")
}

/// Splits off the letters and digits that `text` starts with.
pub(super) fn split_word(text: &[u8]) -> (&[u8], &[u8]) {
    let mut rest = text;
    while let [next, after @ ..] = rest
        && is_in_word(next)
    {
        rest = after;
    }
    (text.split_at_checked(text.len() - rest.len()).unwrap_or_default().0, rest)
}

/// Splits `text` at the first byte that does not pass `test`.
pub(super) fn split(text: &[u8], test: fn(&u8) -> bool) -> (&[u8], &[u8]) {
    let mut rest = text;
    while let [next, after @ ..] = rest
        && test(next)
    {
        rest = after;
    }
    text.split_at_checked(text.len() - rest.len()).unwrap_or_default()
}
