//! Follows a stream of text to know when it is inside a code fence, brackets, a table's row or a line of a log.

use crate::json::{FromJson, ToJson};

/// What encloses the current character.
#[derive(Clone, Debug, Default, FromJson, ToJson)]
pub(super) struct Surroundings {
    /// The mark that opened the current fence, and how many of it; 0 outside one.
    fence_mark: u32,
    fence_length: u32,
    /// The marks of a fence, or what may become one, on this line.
    mark: u32,
    marks: u32,
    brackets: u32,
    /// The first and the latest character of the line that is not a space; 0 before there is one.
    first: u32,
    last: u32,
    /// The rest of the line is data.
    data_line: bool,
}

impl Surroundings {
    /// Whether the current character is code or data, whatever it looks like.
    pub fn is_data(&self) -> bool {
        self.fence_length > 0 || self.brackets > 0 || self.data_line
    }

    /// Makes the rest of the line data.
    pub fn mark_line(&mut self) {
        self.data_line = true;
    }

    /// Reads `c`, which follows `previous`.
    pub fn push(&mut self, c: char, previous: char) {
        match c {
            '\n' => return self.end_line(),
            ' ' | '\t' | '\r' => return,
            '`' | '~' if c == previous => self.marks = self.marks.saturating_add(self.marks.min(1)),
            // A second run on the line closes inline code.
            '`' | '~' if self.marks >= 3 => self.marks = 0,
            '`' | '~' => (self.mark, self.marks) = (c.into(), 1),
            // Marks in mid-line with words after them are being talked about.
            _ if self.marks >= 3 && previous == ' ' && self.first != self.mark => self.marks = 0,
            // Prose has parentheses too, but puts a space before them.
            '(' if self.brackets == 0 && !previous.is_ascii_alphanumeric() => {}
            '(' | '[' | '{' => self.brackets = self.brackets.saturating_add(1),
            ')' | ']' | '}' => self.brackets = self.brackets.saturating_sub(1),
            '|' => self.data_line |= self.first == 0,
            // A key in JSON, or a string that is assigned.
            ':' => self.data_line |= previous == '"' && self.first == u32::from('"'),
            '"' | '\'' => self.data_line |= self.last == u32::from('='),
            _ => {}
        }
        if self.first == 0 {
            self.first = c.into();
        }
        self.last = c.into();
    }

    fn end_line(&mut self) {
        let (mut fence_mark, mut fence_length) = (self.fence_mark, self.fence_length);
        if fence_length == 0 && self.marks >= 3 {
            (fence_mark, fence_length) = (self.mark, self.marks);
        } else if self.last == fence_mark && self.marks >= fence_length {
            fence_length = 0;
        }
        // A bracket that prose left open ends with its line.
        let goes_on = fence_length == 0 && b"[{(,\"".map(u32::from).contains(&self.last);
        let brackets = if goes_on { self.brackets } else { 0 };
        *self = Self { fence_mark, fence_length, brackets, ..Self::default() };
    }
}
