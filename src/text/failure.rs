//! Tells whether a tool's output reports an error. Most tools return their errors as ordinary text.
//!
//! In the lists below, a hyphen joins two words that must follow each other.

use super::word::{Filter, after_colour, is_among, is_in_word, last_part, split, split_word, word, word_after, words};

/// An error is announced at the start of an output or summed up at its end, so only this many bytes of each are read.
const HEAD: usize = 200;
const TAIL: usize = 300;

/// These report an error even in an output that claims success, as that of a pipeline may.
const CRASHES: [u32; 5] = words("traceback panicked segmentation-fault ok-false success-false ");
const ERRORS: [u32; 47] = words(
    "error errors err exception panic fatal fail fails failed failure failures failing invalid cannot can-t could-not \
     couldn-t unable denied refused rejected forbidden unauthorized unavailable unknown unrecognized unsupported \
     exceeded limit-reached too-many timed-out timeout-after bad-gateway bad-request no-such not-found not-exist \
     not-allowed not-permitted not-defined not-supported enoent eacces eperm eaddrinuse econnrefused etimedout ",
);
const SUCCESSES: [u32; 5] = words("successfully ok-true success-true status-ok status-success ");
const EMPTY_SEARCHES: [u32; 6] = words("no-matches no-results any-matches any-results 0-matches 0-results ");
/// Words that cancel an error word soon after them, as in "no type errors", or before them, as in `"error": null`.
const NOTHING: [u32; 8] = words("0 no zero without null none nil false ");
/// Words that an exit code follows, and those that may come between, as in "exited with code 2".
const EXITS: [u32; 4] = words("exit exited exit-code return-code ");
const LINKS: [u32; 3] = words("with code status ");
const HTTP_STATUSES: [u32; 3] = words("http status status-code ");
/// All that a command which finds nothing says, with the wrappers that shell tools put around it.
const SILENCE: [u32; 20] = words(
    "no nothing match files found exit exited exitcode returncode code with process output stdout stderr metadata \
     wall time duration seconds ",
);
/// Every list above.
static LISTED: Filter =
    Filter::of(&[&CRASHES, &ERRORS, &SUCCESSES, &EMPTY_SEARCHES, &NOTHING, &EXITS, &LINKS, &HTTP_STATUSES, &SILENCE]);

/// Whether `output` reports an error. `is_flagged` says that the tool marked it as one.
///
/// A search that finds nothing is no error, although it may be marked as one or exit with 1. Nor is a success that
/// only mentions an error.
pub(crate) fn is_failure(output: &str, is_flagged: bool) -> bool {
    let output = output.as_bytes();
    let (head, tail) = match output.len().checked_sub(TAIL) {
        Some(start) if start > HEAD => (output.get(..HEAD), output.get(start..)),
        _ => (Some(output), None),
    };
    let mut signs = Signs { is_flagged, ..Signs::default() };
    signs.read(head.unwrap_or_default());
    signs.read(tail.unwrap_or_default());
    let is_likely = if signs.is_flagged {
        signs.has_message || !signs.has_words
    } else {
        signs.mentions_error && !signs.claims_success
    };
    signs.is_certain || is_likely && !signs.found_nothing
}

/// What the words so far suggest.
#[derive(Default)]
struct Signs {
    /// It has a crash, a count of failures, a failing HTTP status or an exit code above 1.
    is_certain: bool,
    /// The tool marked it as an error, or exited with 1.
    is_flagged: bool,
    mentions_error: bool,
    claims_success: bool,
    found_nothing: bool,
    has_words: bool,
    /// It says more than a command that finds nothing does.
    has_message: bool,
}

/// What the words before this one, in the same clause, make of it.
#[derive(Clone, Copy, Default)]
struct Context {
    previous: u32,
    /// How many more words a "no" or a 0 applies to.
    negated: u8,
    is_counted: bool,
    is_exit_code: bool,
    is_http_status: bool,
}

impl Signs {
    fn read(&mut self, mut rest: &[u8]) {
        let mut context = Context::default();
        // A path, a file's name or the name in a closing tag reports nothing, whatever it is.
        let after_path = |path| split(path, |c| is_in_name(c) || *c == b'/').1;
        while let [first, after @ ..] = rest
            && !self.is_certain
        {
            rest = match rest {
                _ if is_in_word(first) => match split_word(rest) {
                    (_, [b'_' | b'-' | b'.', ..]) if is_file_name(split(rest, is_in_name).0) => after_path(rest),
                    (text, after_word) => {
                        context = self.read_word(text, after_word, context);
                        after_word
                    }
                },
                [b'/', ..] => after_path(rest),
                // JSON writes a line break as "\n", which is no part of the next word.
                [b'\n' | b',' | b'.' | b';', after @ ..] | [b'\\', b'n' | b't' | b'r', after @ ..] => {
                    context = Context::default();
                    // The 0 that ends "1.0" counts nothing.
                    if *first == b'.' { split(after, u8::is_ascii_digit).1 } else { after }
                }
                _ => {
                    self.has_message |= *first > 0x7F;
                    after_colour(rest).unwrap_or(after)
                }
            };
        }
    }

    /// Returns the context of the next word.
    fn read_word(&mut self, text: &[u8], after: &[u8], context: Context) -> Context {
        let (whole, pair) = (word(text), word_after(context.previous, text));
        let last = match last_part(text) {
            part if part.len() < text.len() => word(part),
            _ => whole,
        };
        let is_number = matches!(text, [b'0'..=b'9', ..]) && split(text, u8::is_ascii_digit).1.is_empty();
        // In "1 failed" a number counts what follows. In "a.py:1: error" and "retries=0 error" it does not.
        let leads = matches!(after_colour(after).unwrap_or(after), [b' ', ..]);
        let negated = if leads { context.negated.saturating_sub(1) } else { 0 };
        let next = Context {
            previous: whole,
            negated,
            is_counted: leads && is_number,
            is_exit_code: false,
            is_http_status: false,
        };
        self.has_words = true;
        let is_code = is_number && (context.is_exit_code || context.is_http_status);
        if !(is_code || LISTED.may_have(whole) || LISTED.may_have(pair) || LISTED.may_have(last)) {
            self.has_message |= !is_number;
            return next;
        }

        let is_in = |list: &[u32]| is_among(whole, list) || is_among(pair, list);
        match text {
            b"0" if context.is_exit_code => self.claims_success = true,
            b"1" if context.is_exit_code => self.is_flagged = true,
            [b'4' | b'5', _, _] if is_number && context.is_http_status => self.is_certain = true,
            _ => self.is_certain |= is_number && context.is_exit_code || is_in(&CRASHES),
        }
        let is_error = is_among(pair, &ERRORS) || context.negated == 0 && is_among(last, &ERRORS);
        if is_error && !has_empty_value(after) {
            self.mentions_error = true;
            self.is_certain |= context.is_counted;
        }
        self.claims_success |= is_in(&SUCCESSES);
        self.found_nothing |= is_in(&EMPTY_SEARCHES);
        self.has_message |= !is_number && !is_among(whole, &SILENCE);
        let is_nothing = is_among(whole, &NOTHING);
        Context {
            previous: whole,
            negated: if leads && is_nothing { 2 } else { next.negated },
            is_counted: next.is_counted && !is_nothing,
            is_exit_code: is_in(&EXITS) || context.is_exit_code && is_in(&LINKS),
            is_http_status: is_in(&HTTP_STATUSES),
        }
    }
}

fn is_in_name(c: &u8) -> bool {
    is_in_word(c) || matches!(c, b'_' | b'-' | b'.')
}

/// Whether a name ends in an extension, which "sqlite3.OperationalError" does not.
fn is_file_name(name: &[u8]) -> bool {
    let ([name @ .., b'.'] | name) = name;
    // The shortest ending is tried first, so each of these follows the last dot.
    match name {
        [.., b'.'] => false,
        [.., b'.', first] | [.., b'.', first, _] | [.., b'.', first, _, _] | [.., b'.', first, _, _, _] => {
            first.is_ascii_lowercase()
        }
        _ => false,
    }
}

/// Whether a name is followed by a value that is nothing, as in `errors: []`, `error_count=0` and `# fail 0`.
fn has_empty_value(rest: &[u8]) -> bool {
    let (_, rest) = split(rest, |c| c.is_ascii_alphanumeric() || matches!(c, b'_' | b'"' | b'\'' | b'\\'));
    let [separator @ (b':' | b'=' | b'>' | b' '), value @ ..] = rest else { return false };
    let (quotes, value) = split(value, |c| b" \"'\\[{".contains(c));
    match split(value, u8::is_ascii_alphanumeric) {
        ([], _) if *separator == b' ' => false,
        ([], [b',' | b']' | b'}', ..] | [b'<', b'/', ..] | []) => true,
        ([], [b'\n', ..]) => matches!(quotes.last(), Some(b'"' | b'\'')),
        // "Error: no such file" and "Error: 0 is too small" go on to say something.
        (_, [b' ', b'a'..=b'z', ..]) if !quotes.is_empty() || *separator == b' ' => false,
        (value, _) => is_among(word(value), &NOTHING),
    }
}

#[cfg(test)]
mod tests;
