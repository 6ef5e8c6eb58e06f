//! Token counts without a tokenizer.
//!
//! A byte-pair tokenizer first splits text into words, numbers of up to three digits, and runs of punctuation or space,
//! and most such pieces are one token. So a character costs much where it starts a piece and little inside one.
//! The costs are a least-squares fit to `o200k_base`; `node benches/estimate.js` measures the error.

use super::chars;
use crate::json::{FromJson, ToJson};
use crate::model::usage::add;
use Kind::{Digit, Lower, Newline, Other, Punctuation, Space, Upper};

/// A running estimate of the tokens in a text.
#[derive(Clone, Debug, Default, FromJson, ToJson)]
pub(crate) struct Estimate {
    /// Hundredths of a token.
    cost: u64,
    /// The last character, and how many of its kind came just before it.
    last: u32,
    run: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Lower,
    Upper,
    Digit,
    Punctuation,
    Space,
    Newline,
    Other,
}

const KINDS: [Kind; 7] = [Lower, Upper, Digit, Punctuation, Space, Newline, Other];
/// Runs are counted up to this and then round the last three, which is all that [`ascii_cost`] can tell apart.
const RUNS: usize = 9;

/// What an ASCII character costs after `earlier` + 1 characters of the kind `before`.
/// It is `marked` if it is a rare letter, or punctuation that repeats the last character.
const fn ascii_cost(before: Kind, earlier: usize, kind: Kind, marked: bool) -> u8 {
    let run = earlier + 1;
    match (before, kind) {
        // Rare letters mark names, other languages and random text, which the vocabulary lacks.
        (Lower, Lower) if marked => 98,
        (Lower, Lower) if run >= 6 => 19,
        (Lower, Lower) => 1,
        (Upper, Lower) if earlier > 0 => 250,
        (Upper, Lower) => 35,
        (Upper, Upper) => 12,
        (Lower, Upper) => 74,
        (Space, Lower | Upper) => 80,
        (Punctuation, Lower | Upper) => 30,
        (_, Lower | Upper) => 115,
        // A space joins the word after it, but not a number.
        (Space, Digit) => 200,
        (Digit, Digit) if !run.is_multiple_of(3) => 0,
        (Punctuation, Punctuation) if marked => 6,
        (Punctuation, Punctuation) if run == 1 => 55,
        (Punctuation, Punctuation) => 33,
        (Space, Space) if run > 1 => 1,
        (Space, Space) => 100,
        (_, Space) | (Punctuation, Newline) => 0,
        (Newline, Newline) => 6,
        _ => 100,
    }
}

/// The state after a character of this kind. A state is a kind and the length of its run so far.
const fn follow(state: usize, kind: Kind) -> usize {
    match state % RUNS {
        _ if state / RUNS != kind as usize => kind as usize * RUNS,
        run if run == RUNS - 1 => state - 2,
        _ => state + 1,
    }
}

/// By ASCII character, its kind times four, plus two if it is a rare letter.
static COLUMNS: [u8; 128] = tables().0;
/// By state and column, plus one if the character repeats the last: its cost and the next state. Text defeats a branch
/// predictor, so looking this up is several times faster than deciding it.
static MOVES: [[(u8, u8); 32]; 64] = tables().1;

#[allow(clippy::indexing_slicing, clippy::type_complexity, reason = "evaluated by the compiler")]
const fn tables() -> ([u8; 128], [[(u8, u8); 32]; 64]) {
    let (mut columns, mut moves, mut n) = ([0; 128], [[(0, 0); 32]; 64], 0);
    while n < KINDS.len() * RUNS * 28 {
        let (byte, state, column) = (n as u8 % 128, n / 28, n % 28);
        columns[byte as usize] = Kind::of(byte as u32) as u8 * 4 + matches!(byte, b'j' | b'k' | b'q' | b'z') as u8 * 2;
        let kind = KINDS[column / 4];
        let marked = column & if matches!(kind, Lower) { 2 } else { 1 } != 0;
        moves[state][column] = (ascii_cost(KINDS[state / RUNS], state % RUNS, kind, marked), follow(state, kind) as u8);
        n += 1;
    }
    (columns, moves)
}

/// What `code` costs in `state`, where the last character was `last`, and the next state.
#[inline(always)]
fn step(state: usize, last: u32, code: u32) -> (u64, usize) {
    let Some(&column) = COLUMNS.get(code as usize) else {
        return (cost_by_script(code), follow(state, Kind::of(code)));
    };
    let column = usize::from(column) + usize::from(last == code);
    let Some(row) = MOVES.get(state % 64) else { return (0, 0) };
    let Some(&(price, next)) = row.get(column % 32) else { return (0, 0) };
    (price.into(), next.into())
}

impl Estimate {
    /// Adds the next character.
    pub fn push(&mut self, c: char) {
        let state = Kind::of(self.last) as usize * RUNS + (self.run as usize).min(RUNS - 1);
        let (price, state) = step(state, self.last, c.into());
        // A space is free, except as the first character.
        let cost = self.cost.max(matches!(c, ' ' | '\t').into());
        *self = Self { cost: add(cost, price), last: c.into(), run: (state % RUNS) as u32 };
    }

    /// The estimate so far. It never falls, and is at least 1 after any character.
    pub fn tokens(&self) -> u64 {
        self.cost.div_ceil(100)
    }
}

impl Kind {
    #[inline(always)]
    const fn of(code: u32) -> Self {
        let Some(c) = char::from_u32(code) else { return Other };
        match c {
            'a'..='z' | 'À'..='\u{36F}' | 'Ḁ'..='ỿ' => Self::Lower,
            ' ' | '\t' => Self::Space,
            'A'..='Z' => Self::Upper,
            '0'..='9' => Self::Digit,
            '\n' | '\r' => Self::Newline,
            '!'..='~' => Self::Punctuation,
            _ => Self::Other,
        }
    }
}

fn cost_by_script(code: u32) -> u64 {
    match code {
        0xC0..=0x36F => 125,                     // Latin with accents
        0x400..=0x52F => 30,                     // Cyrillic
        0x370..=0xE7F | 0x10A0..=0x10FF => 39,   // Greek, Hebrew, Arabic, the scripts of India, Thai, Georgian
        0x1000..=0x109F | 0x1780..=0x17FF => 55, // Burmese, Khmer
        0xE80..=0x1DFF => 200,                   // scripts that the vocabulary spells in bytes
        0x1E00..=0x1EFF => 5,                    // Vietnamese, whose syllables are whole tokens
        0x3040..=0x30FF => 72,                   // kana
        0x4E00..=0x9FFF | 0xAC00..=0xD7FF => 78, // Han, Hangul
        0x10000.. => 160,                        // emoji
        _ => 100,
    }
}

/// The estimated tokens in `text`.
pub fn estimate_tokens(text: &str) -> u64 {
    let (mut cost, mut last) = (u64::from(matches!(text.as_bytes(), [b' ' | b'\t', ..])), 0);
    let mut state = Kind::of(last) as usize * RUNS;
    for c in chars(text) {
        let (price, next) = step(state, last, c.into());
        (cost, state, last) = (cost + price, next, c.into());
    }
    cost.div_ceil(100)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::MAX_INTEGER;

    #[test]
    fn estimates_are_near_the_real_count() {
        // The counts are o200k_base's.
        let rows = [
            ("The train leaves at noon, so we should have lunch before we walk to the station.", 18),
            ("for (const item of items) {\n  total += item.price * item.count;\n}", 18),
            ("{\"id\":48213,\"name\":\"Blue kettle\",\"tags\":[\"kitchen\",\"steel\"],\"inStock\":true}", 24),
            ("火车中午出发，所以我们应该先吃午饭，再走到车站去。", 20),
            ("Поезд уходит в полдень, поэтому нам стоит пообедать заранее.", 18),
            ("3.14159265358979 2718281828 1 2 3", 18),
        ];
        for (text, real) in rows {
            let estimate = estimate_tokens(text);
            assert!(estimate.abs_diff(real) * 4 <= real, "{estimate}, not {real}, for {text:?}");
        }
    }

    #[test]
    fn any_character_counts_and_a_flood_of_it_keeps_counting() {
        assert_eq!(estimate_tokens(""), 0);
        for c in ('\0'..='\u{FFFF}').step_by(97).chain('\0'..='\u{7F}') {
            let one = estimate_tokens(&c.to_string());
            assert!(one >= 1 && estimate_tokens(&c.to_string().repeat(500)) > one, "{c:?}");
        }
    }

    #[test]
    fn a_stream_gets_the_estimate_of_its_whole_text() {
        let pieces = ["a", "q", "B", "7", " ", "\t", "\n", "-", ".", "é", "語", "😀", "\0"];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let piece = |_| pieces[random.usize(..pieces.len())].repeat(random.usize(1..12));
            let text: String = (0..6).map(piece).collect();
            let mut estimate = Estimate::default();
            text.chars().for_each(|c| estimate.push(c));
            assert_eq!(estimate.tokens(), estimate_tokens(&text), "{text:?}");
        }
    }

    #[test]
    fn a_corrupt_state_saturates() {
        let mut estimate = Estimate { cost: u64::MAX, last: u32::MAX, run: u32::MAX };
        estimate.push('語');
        assert_eq!(estimate.cost, MAX_INTEGER);
    }
}
