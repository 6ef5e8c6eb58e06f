//! Tells a stop phrase that is used from one that is mentioned.
//!
//! The search runs backward from the end of the reply: closing decoration, the marker, opening decoration, and then
//! the start of a line or the end of a sentence.

use std::ops::Range;

use super::chars::{contains, has};
use super::lead_in::asks_for_next_line;
use super::punctuation::{asks, ends_sentence, is_emoji, is_quote, is_unspaced};
use super::reply::Layout;
use super::template::unwrapped;

/// The most characters of decoration on either side, which keeps the search linear.
const DECORATION: usize = 200;
/// A full stop after one of these introduces the marker and ends no sentence.
const ABBREVIATIONS: [&str; 14] =
    ["e.g", "i.e", "eg", "ie", "cf", "viz", "vs", "z.B", "d.h", "bzw", "p.ex", "ej", "напр", "т.е"];

/// The last line or sentence of `text`, with its decoration, if it says `marker` and nothing else.
pub(crate) fn find_marker(text: &str, marker: &str, ignore_case: bool) -> Option<Range<usize>> {
    let is_question = marker.contains(asks);
    let marker = marker.trim();
    let bare = marker.trim_end_matches(ends_sentence).trim_end();
    let marker = if bare.is_empty() { marker } else { bare };

    let layout = Layout::of(text, marker);
    let spoken = |part: Range<usize>| Some((part.start, text.get(part)?.trim_end())).filter(|(_, s)| !s.is_empty());
    let mut parts = layout.spoken.into_iter().rev();
    let (offset, reply) = parts.find_map(spoken).filter(|_| !marker.is_empty())?;
    let inside = unwrapped(reply, marker);
    let (offset, reply) = (offset + inside.start, reply.get(inside)?);

    // The marker may itself end in what looks like decoration, so each place in the decoration is tried.
    let closing = reply.char_indices().rev().take(DECORATION).take_while(|(_, c)| is_closing(*c));
    let start = [reply.len()].into_iter().chain(closing.map(|(at, _)| at)).find_map(|end| {
        let (head, after) = reply.split_at_checked(end)?;
        let before = strip_marker(head, marker, ignore_case).or_else(|| strip_bracketed(head, marker, ignore_case))?;
        let start = sentence_start(before, after).filter(|_| offset + before.len() >= layout.code_end)?;
        let is_asked = !is_question && after.contains(asks);
        let is_struck_out = contains(after, "~~") && contains(before.rsplit('\n').next()?, "~~");
        (!is_asked && !is_struck_out).then_some(start)
    })?;
    if asks_for_next_line(reply.get(..start)?) {
        return None;
    }

    // A thought in mid-sentence does not start a new one.
    let starts_part = !reply.get(..start)?.contains(|c: char| c == '\n' || !c.is_whitespace());
    let earlier = parts.filter_map(|part| text.get(part)).find(|part| part.contains(|c| c != ' '));
    if starts_part && earlier.is_some_and(|earlier| sentence_start(&format!("{earlier} "), "").is_none()) {
        return None;
    }
    Some(offset + start..offset + reply.len())
}

/// What `reply` says before the line or sentence that uses `marker`, if there is one.
pub(crate) fn before_marker<'a>(reply: &'a str, marker: &str, ignore_case: bool) -> Option<&'a str> {
    let end = find_marker(reply, marker, ignore_case)?.start;
    reply.get(unwrapped(reply, marker).start..end)
}

/// What may stand on either side: space, Markdown, quotes, direction marks, and emoji that do not say no.
fn is_decoration(c: char) -> bool {
    c.is_whitespace()
        || matches!(c, '*' | '_' | '`' | '~' | '#' | '-' | '=' | '\u{200B}'..='\u{200F}' | '\u{FEFF}')
        || is_quote(c)
        || is_emoji(c) && !matches!(c, '❌' | '❎' | '✗' | '✘' | '🚫' | '⛔' | '👎' | '☐')
}

fn is_closing(c: char) -> bool {
    is_decoration(c) || ends_sentence(c)
}

fn is_opening(c: char) -> bool {
    c != '\n' && (is_decoration(c) || matches!(c, '>' | '+' | '•' | '–' | '—' | '¡' | '¿'))
}

/// `text` without the marker at its end. Any space matches any other, and Markdown's backslashes are passed over.
fn strip_marker<'a>(text: &'a str, marker: &str, ignore_case: bool) -> Option<&'a str> {
    let mut wanted = comparable(marker, ignore_case).peekable();
    let mut found = comparable(text, ignore_case).peekable();
    let mut start = text.len();
    while let Some((_, c)) = wanted.next() {
        (start, _) = found.next().filter(|(_, other)| *other == c)?;
        if c == ' ' {
            while wanted.next_if(|(_, c)| *c == ' ').is_some() {}
            while found.next_if(|(_, c)| *c == ' ').is_some() {}
        } else if c.is_ascii_punctuation() && wanted.peek().is_none_or(|(_, c)| *c != '\\') {
            start = found.next_if(|(_, c)| *c == '\\').map_or(start, |(at, _)| at);
        }
    }
    // "s" is not the whole of "ß".
    text.get(..start).filter(|_| found.next().is_none_or(|(at, _)| at < start))
}

/// `text` without a last line of `[marker]`. After other words, that is a tag on an item of a checklist.
fn strip_bracketed<'a>(text: &'a str, marker: &str, ignore_case: bool) -> Option<&'a str> {
    let before = strip_marker(text.strip_suffix(']')?, marker, ignore_case)?.strip_suffix('[')?;
    before.chars().rev().take(DECORATION).find(|c| !is_opening(*c)).is_none_or(|c| c == '\n').then_some(before)
}

/// The characters to compare, last first, each with the place that it came from.
fn comparable(text: &str, ignore_case: bool) -> impl Iterator<Item = (usize, char)> {
    // The dot is what is left of "İ" in lower case.
    text.char_indices().rev().filter(move |(_, c)| !ignore_case || *c != '\u{307}').flat_map(move |(at, c)| {
        let (first, second) = match c {
            '’' => ('\'', None),
            _ if c.is_whitespace() => (' ', None),
            _ if ignore_case => fold(c),
            _ => (c, None),
        };
        second.into_iter().chain([first]).map(move |c| (at, c))
    })
}

/// Unicode case folding. Turkish dotted and dotless i both fold to i, since the language is not known.
fn fold(c: char) -> (char, Option<char>) {
    match super::lowercase(c) {
        'ß' => ('s', Some('s')),
        'ﬀ' => ('f', Some('f')),
        'ﬁ' => ('f', Some('i')),
        'ﬂ' => ('f', Some('l')),
        'և' => ('ե', Some('ւ')),
        'ſ' => ('s', None),
        'ı' => ('i', None),
        'ς' => ('σ', None),
        'µ' => ('μ', None),
        lower => (lower, None),
    }
}

/// Where the marker's line or sentence starts, given all that comes before and after the marker.
fn sentence_start(before: &str, after: &str) -> Option<usize> {
    let decoration = before.char_indices().rev().take(DECORATION).take_while(|(_, c)| is_opening(*c));
    let (earlier, opening) = before.split_at_checked(decoration.last().map_or(before.len(), |(at, _)| at))?;
    let line = earlier.rsplit('\n').next()?;
    if is_list_mark(line.trim_start_matches(is_opening)) {
        return Some(earlier.len() - line.len());
    }

    let ended = line.trim_end_matches([')', ']', '）']);
    let stop = ended.chars().next_back().filter(|c| ends_sentence(*c))?;
    let word = ended.trim_end_matches(ends_sentence).rsplit([' ', '(']).next()?.trim_start_matches(is_opening);
    let space = opening.find(char::is_whitespace);
    let ends = match (stop, space) {
        ('.', Some(_)) => !ABBREVIATIONS.iter().any(|short| short.eq_ignore_ascii_case(word)),
        // A file's name, a negation in code or the query of an address.
        ('.', None) => word.ends_with(is_unspaced),
        ('!' | '?', None) => word.ends_with(char::is_alphanumeric) && !has(word, '/'),
        _ => true,
    };
    // What touches the stop closes the sentence before.
    let own = match space {
        Some(space) => opening.get(space..)?.trim_start(),
        None => opening.trim_start_matches(['”', '’', '」', '』', '》', '】']),
    };
    // In `Reply "Thanks. DONE"` the marker ends a quotation that began in mid-line.
    let quotes = |text: &str| text.contains(|c| is_quote(c) || c == '`');
    let line_opening = line.get(..line.len() - line.trim_start_matches(is_opening).len())?;
    let quoted = quotes(after) && !quotes(own) && !quotes(line_opening);
    (ends && !quoted).then_some(before.len() - own.len())
}

/// Nothing, a list item's number, or a ticked box.
fn is_list_mark(mark: &str) -> bool {
    let number = mark.strip_suffix(['.', ')']).filter(|digits| (1..=2).contains(&digits.len()));
    matches!(mark, "" | "[x]" | "[X]") || number.is_some_and(|digits| digits.bytes().all(|b| b.is_ascii_digit()))
}

#[cfg(test)]
mod tests;
