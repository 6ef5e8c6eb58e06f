//! Finds prose that goes round in circles, one character at a time.
//!
//! The text is split into sentences and the current sentence into words. Either list may end in a cycle. Tables, code
//! and data are compared too, so that one sentence between differing rows is no cycle, but they never make one alone.

mod arguments;

use std::mem::{replace, swap, take};

use super::cycle::Cycles;
use super::display::excerpt;
use super::punctuation::{ends_sentence, is_emoji, is_unspaced};
use super::surroundings::Surroundings;
use super::word::{is_among, mix, words};
use crate::json::{FromJson, ToJson};

/// How many rounds stop a run unless the user says otherwise.
pub(crate) const DEFAULT_REPEATS: u32 = 8;
/// The bytes at the end of a sentence that are kept for the excerpt. Up to twice as many are stored.
const KEPT: usize = 512;
/// Words that fill arrays and dumps.
const VALUES: [u32; 8] = words("null none nil nan na true false ff ");
/// Words that, in capitals, make a line part of a log.
const LEVELS: [u32; 6] = words("trace debug info warn warning error ");
/// This many whitespace characters in a row count as one round. By default that is far beyond any indentation.
const WHITESPACE_ROUND: u32 = 400;

/// A scanner for one response. Push a newline after the last character to finish its last sentence.
#[derive(Clone, Debug, Default, FromJson, ToJson)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RepetitionScan {
    sentences: Cycles,
    words: Cycles,
    surroundings: Surroundings,
    sentence: Sentence,
    previous: u32,
    /// The end of the current sentence.
    text: String,
    /// The last sentence of prose, or the phrase that repeats.
    repeated: String,
    /// The whitespace characters that the text ends with.
    #[serde(default)]
    spaces: u32,
    /// In JSON: the escape sequence in progress, or 0.
    #[serde(default)]
    escape: u32,
    /// In JSON: the rounds of the latest cycle, and the characters since it was first found.
    #[serde(default)]
    cycle_rounds: u32,
    #[serde(default)]
    cycle_length: u32,
}

/// The sentence in progress.
#[derive(Clone, Debug, Default, FromJson, ToJson)]
struct Sentence {
    hash: u32,
    /// The fingerprint of the word in progress, and the bytes since the word before.
    word: u32,
    word_size: u32,
    words: u32,
    numbers: u32,
    /// Symbols that prose seldom has.
    symbols: u32,
    /// It contains something that the number of a list's item does not.
    substantial: bool,
    /// A stop has come, so a space will end it.
    stopped: bool,
}

impl RepetitionScan {
    /// Adds the next character. Returns the number of rounds whenever the text completes another.
    pub fn push(&mut self, c: char) -> Option<u32> {
        let previous = char::from_u32(replace(&mut self.previous, c.into())).unwrap_or_default();
        // Most characters only lengthen a word.
        if c.is_ascii_lowercase() && previous.is_ascii_alphabetic() && self.text.len() <= 2 * KEPT {
            self.text.push(c);
            self.sentence.add(c, true);
            return None;
        }
        let letter = is_letter(c);
        let ends_word = (!letter || is_unspaced(c)) && is_letter(previous);
        let phrase = if ends_word { self.end_word(previous) } else { None };

        if self.text.len() > 2 * KEPT {
            self.text = tail(&self.text, KEPT).into();
        }
        self.text.push(c);
        let ends = self.sentence.push(c, previous, letter);
        if symbol_weight(c, previous) > 0 {
            self.words.clear();
        }
        let passage = if ends { self.end_sentence(phrase.is_none()) } else { None };
        self.surroundings.push(c, previous);
        self.spaces = if !letter && is_space(c) { self.spaces.saturating_add(1) } else { 0 };
        if self.whitespace().is_some() {
            return self.spaces.is_multiple_of(WHITESPACE_ROUND).then_some(self.spaces / WHITESPACE_ROUND);
        }
        phrase.max(passage)
    }

    /// The whitespace characters that the text ends with, if they are what repeats.
    pub fn whitespace(&self) -> Option<u32> {
        (self.spaces >= WHITESPACE_ROUND).then_some(self.spaces)
    }

    /// What repeats, verbatim: the phrase, or a sentence of the cycle.
    pub fn excerpt(&self) -> String {
        excerpt(self.repeated.trim_start_matches(|c| !is_letter(c)).trim_end()).into()
    }

    fn end_word(&mut self, last: char) -> Option<u32> {
        let sentence = &mut self.sentence;
        let (word, size) = (take(&mut sentence.word), take(&mut sentence.word_size));
        if last.is_ascii_uppercase() && sentence.words < 3 && is_among(word, &LEVELS) {
            self.surroundings.mark_line();
        }
        if self.surroundings.is_data() {
            self.words.clear();
            return None;
        }
        let number = last.is_ascii_digit();
        let count = if number { &mut sentence.numbers } else { &mut sentence.words };
        *count = count.saturating_add(1);
        let is_value = number || word == mix(0, (last.to_ascii_lowercase() as u8).into()) || is_among(word, &VALUES);
        let round = self.words.push(word, if is_value { 0 } else { size })?;
        self.repeated = last_words(&self.text, round.period).into();
        Some(round.count)
    }

    fn end_sentence(&mut self, quote: bool) -> Option<u32> {
        let sentence = take(&mut self.sentence);
        let prose = sentence.is_prose() && !self.surroundings.is_data();
        let size = if prose { self.text.len() as u32 } else { 0 };
        if prose && quote {
            swap(&mut self.text, &mut self.repeated);
        }
        self.text.clear();
        self.words.clear();
        // A blank line, or a list item's number.
        if sentence.hash == 0 || sentence.stopped && sentence.is_list_mark() && !self.surroundings.is_data() {
            return None;
        }
        self.sentences.push(sentence.hash, size).map(|round| round.count)
    }
}

impl Sentence {
    /// Adds `c`, and tells whether it is the last.
    fn push(&mut self, c: char, previous: char, letter: bool) -> bool {
        if self.words > 0 || self.numbers > 0 || letter {
            self.symbols = self.symbols.saturating_add(symbol_weight(c, previous));
        }
        if matches!(c, ' ' | '\t' | '\r' | '\n') {
            self.word_size = self.word_size.saturating_add(1);
            return c == '\n' || self.stopped;
        }
        // "2)" is no part of the item that it numbers, but the "2." of "2.5" is.
        let numbered = matches!(previous, '.' | ')' | '、' | '）') && !c.is_ascii_digit();
        if self.numbers == 1 && self.is_list_mark() && (numbered || matches!(c, ')' | '、' | '）')) {
            self.hash = 0;
        }
        self.add(c.to_ascii_lowercase(), letter);
        let stop = !letter && ends_sentence(c);
        self.substantial |= letter && !c.is_ascii_digit() || matches!(c, '$' | '£' | '¥' | '€' | '%');
        self.stopped = stop || self.stopped && !letter && !matches!(c, ',' | ';');
        stop && !c.is_ascii()
    }

    #[inline(always)]
    fn add(&mut self, c: char, letter: bool) {
        self.word_size = self.word_size.saturating_add(c.len_utf8() as u32);
        self.hash = mix(self.hash, c.into());
        if letter {
            self.word = mix(self.word, c.into());
        }
    }

    /// Whether it is so far no more than "2." or "- (2)". "file2." and "$2." tell one line from the next.
    fn is_list_mark(&self) -> bool {
        !self.substantial && self.numbers <= 1
    }

    /// A sentence with a stop is mostly words. A line without one needs a few, and more for each symbol.
    fn is_prose(&self) -> bool {
        let others = if self.stopped { self.symbols } else { self.symbols.saturating_mul(3).saturating_add(2) };
        self.words > others.saturating_add(self.numbers / 2)
    }
}

/// Beyond ASCII, whatever is not known as punctuation. That takes in combining marks, and needs no table.
#[inline(always)]
fn is_letter(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_alphanumeric() } else { is_letter_beyond_ascii(c) }
}

fn is_letter_beyond_ascii(c: char) -> bool {
    let symbol = matches!(u32::from(c), ..0xC0 | 0x60C | 0x2000..0x3040 | 0xFF00..0xFF10 | 0xFF1A..0xFF21 | 0xFFFD);
    !(symbol || ends_sentence(c) || is_emoji(c))
}

/// Whitespace, and the characters that have no width.
fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t'..='\r' | '\u{A0}' | '\u{2000}'..='\u{200D}' | '\u{2028}'..='\u{202F}' | '\u{3000}')
}

/// How strongly `c` suggests code or data.
#[inline(always)]
fn symbol_weight(c: char, previous: char) -> u32 {
    match (previous, c) {
        // Between the cells of a row.
        (_, '|' | '\t' | '│') => 16,
        (_, '{' | '[' | '=' | '<' | '>' | ';' | '/' | '\\' | '_') | (':', _) | ('"', ',') => u32::from(c > '\r'),
        (',', _) => u32::from(c > ' '),
        (_, '(') => u32::from(previous.is_ascii_alphanumeric()),
        _ => 0,
    }
}

/// The end of `text` that contains its last `count` words.
fn last_words(text: &str, count: u32) -> &str {
    let pairs = text.char_indices().rev().zip(text.chars().rev().skip(1));
    let mut starts = pairs.filter(|((_, c), before)| is_letter(*c) && (is_unspaced(*c) || !is_letter(*before)));
    starts.nth(count as usize - 1).and_then(|((at, _), _)| text.get(at..)).unwrap_or(text)
}

/// At most the last `bytes` of `text`.
fn tail(text: &str, bytes: usize) -> &str {
    (text.len().saturating_sub(bytes)..).find_map(|start| text.get(start..)).unwrap_or_default()
}

#[cfg(test)]
mod tests;
