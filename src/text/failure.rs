//! Tells whether a tool's output reports an error. Most tools return their errors as ordinary text.

use super::word::{last_part, split, word, words};

/// An error is announced at the start of an output or summed up at its end, so only this many bytes of each are read.
const HEAD: usize = 200;
const TAIL: usize = 300;

const ERRORS: [u32; 28] = words(
    "error errors err exception traceback panicked fatal fail fails failed failure failures failing invalid cannot \
     unable denied refused rejected forbidden unauthorized unavailable unknown unrecognized unsupported exceeded timed \
     enoent ",
);
/// Words that report an error after "no" or "not", as in "no such file" and "could not".
const MISSING: [u32; 7] = words("such found exist allowed permitted defined supported ");
/// Words that cancel the error word after them, as in "0 failed", or before them, as in `"error": null`.
const NOTHING: [u32; 8] = words("0 no zero without null none nil false ");
/// Words whose value says whether the call worked.
const VERDICTS: [u32; 2] = words("ok success ");
/// Words whose value is an exit code or an HTTP status. "code" is one only after "exit" or "status".
const STATUSES: [u32; 7] = words("exit exited exitcode returncode status statuscode http ");
/// All that a search which finds nothing says, with the wrappers that shell tools put around it.
const EMPTY_SEARCH: [u32; 22] = words(
    "no nothing match matches results files found exit exited exitcode returncode code with process output stdout \
     stderr metadata wall time duration seconds ",
);

/// Whether `output` reports an error. `is_flagged` says that the tool marked it as one.
///
/// A search that finds nothing is no error, although it may be marked as one or exit with 1.
pub(crate) fn is_failure(output: &str, is_flagged: bool) -> bool {
    let output = output.as_bytes();
    let (head, tail) = match output.len().checked_sub(TAIL) {
        Some(start) if start > HEAD => (output.get(..HEAD), output.get(start..)),
        _ => (Some(output), None),
    };
    let mut signs = Signs { is_flagged, ..Signs::default() };
    signs.read(head.unwrap_or_default())
        || signs.read(tail.unwrap_or_default())
        || signs.is_flagged && (signs.has_message || !signs.has_words)
}

/// What the words so far suggest.
#[derive(Default)]
struct Signs {
    /// The tool marked it as an error, or exited with 1.
    is_flagged: bool,
    has_words: bool,
    /// It says more than an empty search does.
    has_message: bool,
}

impl Signs {
    /// Returns true at the first sure sign of an error.
    fn read(&mut self, mut rest: &[u8]) -> bool {
        let (mut previous, mut expects_status) = (0, false);
        while let [first, after @ ..] = rest {
            let (text, after_word) = split(rest, u8::is_ascii_alphanumeric);
            if text.is_empty() {
                self.has_message |= !first.is_ascii();
                // JSON writes a line break as "\n", which is no part of the next word.
                rest = if let [b'\\', b'n' | b't' | b'r', after @ ..] = rest { after } else { after };
                continue;
            }
            let (whole, last) = (word(text), word(last_part(text)));
            let is_number = first.is_ascii_digit();
            let is_error = match text {
                [b'0'] => false,
                [b'1'] if expects_status => {
                    self.is_flagged = true;
                    false
                }
                _ if is_number => expects_status && matches!(text, [_] | [b'1', b'2' | b'3', _] | [b'4' | b'5', _, _]),
                _ if ERRORS.contains(&last) => !NOTHING.contains(&previous) && !has_empty_value(after_word),
                _ if whole == word(b"false") => VERDICTS.contains(&previous),
                _ if whole == word(b"not") => previous == word(b"could"),
                _ => MISSING.contains(&whole) && (previous == word(b"not") || previous == word(b"no")),
            };
            if is_error {
                return true;
            }
            let carries_on = expects_status && (whole == word(b"code") || whole == word(b"with"));
            expects_status = carries_on || STATUSES.contains(&whole);
            self.has_words = true;
            self.has_message |= !is_number && !EMPTY_SEARCH.contains(&whole);
            // The name in a closing tag, or in a path, is only a name.
            (previous, rest) = match after_word {
                [b'<', b'/', name @ ..] | [b'/', name @ ..] => (0, split(name, u8::is_ascii_alphanumeric).1),
                // The 0 that ends "1.0" counts nothing.
                [b'.' | b':', b'0'..=b'9', ..] if is_number => {
                    (0, split(after_word, |c| matches!(c, b'.' | b':' | b'0'..=b'9')).1)
                }
                [b'\n', ..] | [b'\\', b'n', ..] | [b',', ..] => (0, after_word),
                _ => (whole, after_word),
            };
        }
        false
    }
}

/// Whether a name is followed by a value that is nothing, as in `errors: []`, `error_count=0` and `<error></error>`.
fn has_empty_value(rest: &[u8]) -> bool {
    let (_, rest) = split(rest, |c| c.is_ascii_alphanumeric() || matches!(c, b'_' | b'"' | b'\'' | b'\\'));
    let [b':' | b'=' | b'>', value @ ..] = rest else { return false };
    let (quotes, value) = split(value, |c| b" \"'\\[{".contains(c));
    match split(value, u8::is_ascii_alphanumeric) {
        ([], [b',' | b']' | b'}', ..] | [b'<', b'/', ..] | []) => true,
        ([], [b'\n', ..]) => matches!(quotes.last(), Some(b'"' | b'\'')),
        // "Error: no such file" and "Error: 0 is too small" go on to say something.
        (_, [b' ', b'a'..=b'z', ..]) if !quotes.is_empty() => false,
        (value, _) => NOTHING.contains(&word(value)),
    }
}

#[cfg(test)]
mod tests;
