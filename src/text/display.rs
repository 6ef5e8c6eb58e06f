//! Numbers and other people's text, made fit for a reason or an error message.

use std::fmt::{self, Write};
use std::ops::Range;

use super::chars;

/// The most characters in an excerpt.
const EXCERPT: usize = 160;
/// The most characters that an excerpt shows on each side of a match.
const CONTEXT: usize = 40;
/// The most characters in a quotation inside a sentence.
const QUOTE: usize = 60;

/// Shows a number to six decimal places. The standard formatters would add 20 KB to the binary for floats, and 1 KB
/// for integers.
pub(crate) struct Number(pub f64);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_nan() {
            return f.write_str("NaN");
        }
        f.write_str(if self.0 < 0.0 { "-" } else { "" })?;
        let size = self.0.abs();
        if size.is_infinite() {
            return f.write_str("Infinity");
        }
        if size >= 1e19 {
            return f.write_str("10^19 or beyond");
        }
        let millionths = ((size - size.trunc()) * 1e6 + 0.5) as u64;
        let whole = size as u64 + millionths / 1_000_000;
        write_digits(f, whole)?;
        let (mut rest, mut place) = (millionths % 1_000_000, 100_000);
        f.write_str(if rest > 0 { "." } else { "" })?;
        while rest > 0 && place > 0 {
            write_digits(f, rest / place)?;
            (rest, place) = (rest % place, place / 10);
        }
        Ok(())
    }
}

fn write_digits(f: &mut fmt::Formatter<'_>, number: u64) -> fmt::Result {
    if number >= 10 {
        write_digits(f, number / 10)?;
    }
    f.write_char(char::from(b'0' + (number % 10) as u8))
}

/// The parts with `separator` between them. It is a tenth the size of the standard library's `join`.
pub(crate) fn join(parts: &[impl AsRef<str>], separator: &str) -> String {
    let (mut joined, mut before) = (String::new(), "");
    for part in parts {
        joined.push_str(before);
        joined.push_str(part.as_ref());
        before = separator;
    }
    joined
}

/// The start of `text`, verbatim, so that a page can find it in the message again.
pub(crate) fn excerpt(text: &str) -> &str {
    first(text, EXCERPT)
}

/// A match in `text` with some of its line on either side, verbatim.
pub(crate) fn around(text: &str, found: Range<usize>) -> &str {
    let reach = |side: &mut dyn Iterator<Item = char>| -> usize {
        side.take(CONTEXT).take_while(|c| *c != '\n').map(char::len_utf8).sum()
    };
    let start = found.start - reach(&mut text.get(..found.start).unwrap_or_default().chars().rev());
    let end = found.end + reach(&mut text.get(found.end..).unwrap_or_default().chars());
    text.get(start..end).unwrap_or_default()
}

/// `text` in quotation marks, on one line, shortened if it is long.
pub(crate) fn quote(text: &str) -> String {
    let shown = first(text, QUOTE);
    format!("\"{}{}\"", on_one_line(shown), if shown.len() < text.len() { "…" } else { "" })
}

/// `text` as a log or a terminal can show it: with a space for each line break or tab, and an escape such as `\u001b`
/// for any other character that controls the terminal or the direction of writing.
pub(crate) fn on_one_line(text: &str) -> String {
    if printable_length(text) == text.len() {
        return text.into();
    }
    let mut line = String::with_capacity(text.len());
    for c in chars(text) {
        match u32::from(c) {
            0x09..=0x0D | 0x85 | 0x2028 | 0x2029 => line.push(' '),
            code @ (..=0x1F | 0x7F..=0x9F | 0x61C | 0x200E | 0x200F | 0x202A..=0x202E | 0x2066..=0x2069) => {
                line.push_str("\\u");
                line.extend([12, 8, 4, 0].into_iter().filter_map(|shift| char::from_digit(code >> shift & 15, 16)));
            }
            _ => line.push(c),
        }
    }
    line
}

/// How many printable ASCII characters `text` starts with. Most text is nothing else, and needs no decoding.
fn printable_length(text: &str) -> usize {
    let mut rest = text.as_bytes();
    while let [b' '..=b'~', after @ ..] = rest {
        rest = after;
    }
    text.len() - rest.len()
}

fn first(text: &str, characters: usize) -> &str {
    if text.len() <= characters {
        return text;
    }
    if let Some(start) = text.get(..characters).filter(|start| printable_length(start) == characters) {
        return start;
    }
    text.get(..chars(text).take(characters).map(char::len_utf8).sum()).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_show_up_to_six_decimals() {
        let rows = [
            (0.0, "0"),
            (12.0, "12"),
            (-1.5, "-1.5"),
            (0.000_25, "0.00025"),
            (0.1 + 0.2, "0.3"),
            (1.999_999_9, "2"),
            (9_007_199_254_740_991.0, "9007199254740991"),
            (1e300, "10^19 or beyond"),
            (f64::NEG_INFINITY, "-Infinity"),
            (f64::NAN, "NaN"),
        ];
        for (number, shown) in rows {
            assert_eq!(Number(number).to_string(), shown);
        }
    }

    #[test]
    fn quotations_are_short_and_hold_no_control_characters() {
        assert_eq!(quote("a\n\u{1b}[0m"), r#""a \u001b[0m""#);
        assert_eq!(quote(&"é".repeat(61)), format!("\"{}…\"", "é".repeat(60)));
        assert_eq!(excerpt(&"é".repeat(200)).chars().count(), EXCERPT);
    }
}
