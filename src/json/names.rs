//! A struct's keys or an enum's variants, as one text: `"max, tools"`. A list of texts would cost the binary an address
//! and a length for each.

/// The names that are still to come.
#[derive(Clone, Copy)]
pub(super) struct Names(pub &'static str);

impl Iterator for Names {
    type Item = &'static str;

    #[inline(never)]
    fn next(&mut self) -> Option<&'static str> {
        let mut length = 0;
        while matches!(self.0.as_bytes().get(length), Some(byte) if *byte != b',') {
            length += 1;
        }
        let name = self.0.get(..length).filter(|name| !name.is_empty())?;
        self.0 = self.0.get(length + ", ".len()..).unwrap_or_default();
        Some(name)
    }
}
