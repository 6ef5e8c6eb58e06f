//! Splits and hashes ASCII words. Snapshots store the hashes, so they must never change.

/// The hash of what came before, followed by `next`.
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

/// The hash of one word, whatever its ASCII case.
pub(super) const fn word(text: &[u8]) -> u32 {
    word_after(0, text)
}

/// The hash of two words as if they were written as one, given that of the first.
pub(super) const fn word_after(mut hash: u32, mut text: &[u8]) -> u32 {
    while let [next, rest @ ..] = text {
        (hash, text) = (mix(hash, next.to_ascii_lowercase() as u32), rest);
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
pub(super) fn after_colour(text: &[u8]) -> Option<&[u8]> {
    let code = text.strip_prefix(b"\x1b[").or_else(|| text.strip_prefix(b"\\u001b["))?;
    split(code, |c| matches!(c, b'0'..=b'9' | b';')).1.strip_prefix(b"m")
}

/// Splits `text` at the first byte that does not pass `test`.
pub(super) fn split(text: &[u8], test: fn(&u8) -> bool) -> (&[u8], &[u8]) {
    let mut length = 0;
    while text.get(length).is_some_and(test) {
        length += 1;
    }
    text.split_at_checked(length).unwrap_or_default()
}
