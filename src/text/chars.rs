//! A faster walk over characters. Most text is ASCII, and in a build for size the standard library takes several calls
//! to decode even that.

/// The same as [`str::chars`].
pub(crate) fn chars(text: &str) -> impl Iterator<Item = char> {
    Chars { text, at: 0 }
}

/// The same as [`str::contains`] for a string, without a second substring search in the binary.
pub(super) fn contains(text: &str, part: &str) -> bool {
    memchr::memmem::find(text.as_bytes(), part.as_bytes()).is_some()
}

/// The same as [`str::contains`] for a character, which would link in that search too.
pub(super) fn has(text: &str, wanted: char) -> bool {
    chars(text).any(|c| c == wanted)
}

struct Chars<'a> {
    text: &'a str,
    at: usize,
}

impl Iterator for Chars<'_> {
    type Item = char;

    #[inline(always)]
    fn next(&mut self) -> Option<char> {
        let byte = *self.text.as_bytes().get(self.at)?;
        if byte.is_ascii() {
            self.at += 1;
            return Some(byte.into());
        }
        let c = first(self.text, self.at)?;
        self.at += c.len_utf8();
        Some(c)
    }
}

fn first(text: &str, at: usize) -> Option<char> {
    text.get(at..)?.chars().next()
}
