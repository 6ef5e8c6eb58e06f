//! Finds prose that goes round in circles inside a tool call's arguments, which are JSON that may never be closed.

use std::mem::take;

use super::RepetitionScan;

/// Arguments often contain a file with some repeated lines, so a cycle counts only once it has lasted this many
/// characters.
const LONG_CYCLE: u32 = 5000;

/// The values of [`RepetitionScan::escape`] after a backslash, and after `\u`. Each hex digit is then shifted in.
const BACKSLASH: u32 = 1;
const UNICODE: u32 = 2;

impl RepetitionScan {
    /// Like [`RepetitionScan::push`], for the next character of JSON text. Each string in it is scanned as a text of its
    /// own, so a list of equal strings is data.
    pub fn push_json(&mut self, c: char) -> Option<u32> {
        self.cycle_length = self.cycle_length.saturating_add(1);
        let decoded = match (take(&mut self.escape), c) {
            (0, '"') => {
                *self = Self::default();
                return None;
            }
            (0, '\\') => return self.continue_escape(BACKSLASH),
            (BACKSLASH, 'u') => return self.continue_escape(UNICODE),
            (BACKSLASH, 'n') => '\n',
            (BACKSLASH, 'r') => '\r',
            (BACKSLASH, 't') => '\t',
            (0 | BACKSLASH, _) => c,
            (digits, _) => match digits << 4 | c.to_digit(16).unwrap_or(0) {
                digits if digits < UNICODE << 16 => return self.continue_escape(digits),
                // Half of a surrogate pair is no character, so escaped emoji are all alike.
                digits => char::from_u32(digits & 0xFFFF).unwrap_or(char::REPLACEMENT_CHARACTER),
            },
        };
        let rounds = self.push(decoded)?;
        if self.whitespace().is_some() {
            return Some(rounds);
        }
        if rounds.checked_sub(1) != Some(self.cycle_rounds) {
            self.cycle_length = 0;
        }
        self.cycle_rounds = rounds;
        (self.cycle_length >= LONG_CYCLE).then_some(rounds)
    }

    fn continue_escape(&mut self, escape: u32) -> Option<u32> {
        self.escape = escape;
        None
    }
}
