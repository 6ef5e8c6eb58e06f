//! Finds the parts of a reply that are not addressed to the reader: reasoning, a chat template's tokens and code fences.
//!
//! One pass finds both, because each hides the other: a tag in code opens nothing, nor does a fence in a thought.

use std::borrow::Cow;
use std::ops::Range;

use super::template::{
    REASONING_TAGS, bare_analysis_length, is_mentioned, opener_length, starts_with_tag, without_end_tokens,
};

/// Where a reply speaks.
pub(super) struct Layout {
    /// The stretches outside reasoning and the template's tokens, in order.
    pub spoken: Vec<Range<usize>>,
    /// Where the last code fence ends: 0 if there is none, and the end of the text if it is never closed.
    pub code_end: usize,
}

impl Layout {
    /// An end-of-turn token that is part of `keep` counts as spoken.
    pub fn of(text: &str, keep: &str) -> Self {
        let text = without_end_tokens(text, keep);
        let bytes = text.as_bytes();
        let blank = text.len() - text.trim_start().len();
        let after_opener = |at: usize| at + opener_length(text.get(at..).unwrap_or_default());
        let mut layout = Self { spoken: Vec::new(), code_end: 0 };
        let (mut start, mut has_mention) = (after_opener(bare_analysis_length(text)), false);
        let (mut marks, mut at) = (Marks::new(bytes), start);
        while let Some(found) = marks.next_from(at) {
            at = found;
            let (before, rest) = (bytes.get(start..at).unwrap_or_default(), bytes.get(at..).unwrap_or_default());
            if let Some((length, closing)) = tag(rest) {
                let part = |range| text.get(range).unwrap_or_default();
                if is_mentioned(part(at..at + length), part(blank..at), part(at + length..text.len()))
                    || has_mention && closing.is_none() && !before.ends_with(b"\n")
                {
                    has_mention = closing.is_some();
                    at += length;
                    continue;
                }
                if let Some(closing) = closing {
                    layout.spoken.push(start..at);
                    at = thought_end(&mut marks, at + length, closing);
                } else {
                    // Some chat templates put the opening tag in the prompt, so all that came before was thought.
                    layout = Self { spoken: Vec::new(), code_end: 0 };
                    at += length;
                }
                at = after_opener(at);
                start = at;
            } else if !rest.starts_with(b"`") && !rest.starts_with(b"~") {
                at += 1;
            } else if opens_fence(before, rest) {
                at += fence_length(rest);
                layout.code_end = at;
            } else {
                at += span_length(rest);
            }
        }
        layout.spoken.push(start..text.len());
        layout
    }
}

/// `text` without its reasoning, closed or not, and without the tokens that a chat template puts around an answer.
pub(crate) fn without_thinking(text: &str) -> Cow<'_, str> {
    let spoken = Layout::of(text, "").spoken;
    let mut parts = spoken.into_iter().filter_map(|part| text.get(part)).filter(|part| !part.is_empty());
    let first = Cow::Borrowed(parts.next().unwrap_or_default());
    parts.fold(first, |joined, part| Cow::Owned(joined.into_owned() + part))
}

/// Finds the bytes that may start a tag or code. The fast search takes three bytes at most, so there are two of them.
struct Marks<'a> {
    bytes: &'a [u8],
    /// Where each search last found something, or the length of the text.
    found: [Option<usize>; 2],
}

impl<'a> Marks<'a> {
    /// The last is the first byte of `◁`.
    const SETS: [[u8; 3]; 2] = [*b"<`~", *b"[[\xE2"];

    fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, found: [None; 2] }
    }

    fn next_from(&mut self, at: usize) -> Option<usize> {
        let rest = self.bytes.get(at..)?;
        for (found, [a, b, c]) in self.found.iter_mut().zip(Self::SETS) {
            if *found < Some(at) {
                *found = Some(at + memchr::memchr3(a, b, c, rest).unwrap_or(rest.len()));
            }
        }
        let [one, other] = self.found;
        one.min(other).filter(|found| *found < self.bytes.len())
    }
}

/// The length of the reasoning tag at the start of `rest` and, if it opens a thought, the tag that closes it.
fn tag(rest: &[u8]) -> Option<(usize, Option<&'static str>)> {
    REASONING_TAGS.iter().find_map(|&(opening, closing)| {
        let opens = starts_with_tag(rest, opening).then_some((opening.len(), Some(closing)));
        opens.or(starts_with_tag(rest, closing).then_some((closing.len(), None)))
    })
}

fn thought_end(marks: &mut Marks<'_>, mut at: usize, closing: &str) -> usize {
    // Models mix up `</think>` and `</thinking>`.
    let closings = if closing.starts_with("</think") { ["</think>", "</thinking>"] } else { [closing; 2] };
    while let Some(found) = marks.next_from(at) {
        let here = marks.bytes.get(found..).unwrap_or_default();
        if let Some(closing) = closings.iter().find(|closing| starts_with_tag(here, closing)) {
            return found + closing.len();
        }
        at = found + 1;
    }
    marks.bytes.len()
}

/// How many times the first byte repeats.
fn run_length(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|byte| Some(*byte) == bytes.first()).count()
}

/// Three or more marks open a fence at the start of a line, a quotation or a list item. Models also open one after
/// prose, so backticks count there too if only a language's name follows.
fn opens_fence(before: &[u8], rest: &[u8]) -> bool {
    let marks = run_length(rest);
    if marks < 3 {
        return false;
    }
    let starts_line =
        before.iter().rev().find(|byte| !b" \t>-*+.)0123456789".contains(byte)).is_none_or(|b| *b == b'\n');
    let mut info = rest.iter().skip(marks).take_while(|byte| **byte != b'\n');
    match (rest.starts_with(b"`"), starts_line) {
        (true, true) => info.all(|byte| *byte != b'`'),
        (true, false) => info.all(|byte| byte.is_ascii_alphanumeric() || *byte == b'\r'),
        (false, _) => starts_line,
    }
}

/// A fence runs to the next line that ends in at least as many of its marks. They stand alone, or touch the code as
/// models sometimes leave them. After a word and a space they are being talked about.
fn fence_length(rest: &[u8]) -> usize {
    let marks = rest.get(..run_length(rest)).unwrap_or_default();
    let mut length = 0;
    for line in rest.split_inclusive(|byte| *byte == b'\n') {
        let text = line.trim_ascii_end();
        let mut before = text.iter().rev().skip_while(|byte| Some(*byte) == marks.first());
        let is_mention = before.next() == Some(&b' ') && before.any(u8::is_ascii_alphabetic);
        let closes = length > 0 && text.ends_with(marks) && !is_mention;
        length += line.len();
        if closes {
            break;
        }
    }
    length
}

/// The length of the inline code at the start of `rest`, or of just its marks if they open none.
fn span_length(rest: &[u8]) -> usize {
    let marks = run_length(rest);
    let inside = rest.get(marks..).unwrap_or_default();
    match inside.iter().position(|byte| matches!(byte, b'`' | b'\n') || rest.starts_with(b"~")) {
        Some(end) if rest.starts_with(b"`") && inside.get(end..end + marks) == rest.get(..marks) => end + 2 * marks,
        _ => marks,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinking_is_cut_out() {
        let rows = [
            ("plain", "plain"),
            ("<think>a</think>b", "b"),
            ("a<THINKING>b</THINKING>c<think>d</think>e", "ace"),
            ("a<think>never closed", "a"),
            ("opened in the prompt</think>b", "b"),
            ("<think>```\n</think>b", "b"),
            ("a < b and <thinker>", "a < b and <thinker>"),
            ("the `<think>` tag", "the `<think>` tag"),
            ("```html\n</think>\n```\nb", "```html\n</think>\n```\nb"),
        ];
        for (text, spoken) in rows {
            assert_eq!(without_thinking(text), spoken);
        }
    }

    #[test]
    fn every_familys_reasoning_is_cut_out() {
        for (opening, closing) in REASONING_TAGS {
            assert_eq!(without_thinking(&format!("{opening}\nIs it [41]?\n{closing}42")), "42");
            assert_eq!(without_thinking(&format!("{opening}Is it 41?")), "");
        }
    }

    #[test]
    fn a_templates_tokens_are_cut_out() {
        let rows = [
            "42<|im_end|>",
            "42<|im_end|>\n<|endoftext|>\n",
            "42<|eot_id|>",
            "42<|end|>",
            "42<end_of_turn><eos>",
            "42<turn|>",
            "42</s>",
            "42<｜end▁of▁sentence｜>",
            "opened in the prompt\n<channel|>42",
            "<|START_THINKING|>Hm<|END_THINKING|><|START_RESPONSE|>42<|END_RESPONSE|><|END_OF_TURN_TOKEN|>",
            "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>final<|message|>42<|return|>",
            "<|channel|>final<|message|>42",
            "analysisThe user asks for it.assistantfinal42",
            "opened in the prompt, and it names the <think> tag\n</think>42",
        ];
        for text in rows {
            assert_eq!(without_thinking(text), "42", "{text}");
        }
    }

    #[test]
    fn markup_that_is_talked_about_stays() {
        let rows = [
            "Models use <think> and </think> tags",
            "Models use <think> and </think>\nto reason.",
            "<think> and </think> enclose it.",
            "It writes <think>its reasoning</think> first.",
            "The tags are \"<think>\" and \"</think>\".",
            "Mistral has [THINK], then [/THINK].",
            "模型使用<think>和</think>标签",
            "It ends at </think>",
            "The tag \"</think>\" closes it.",
            "Split at the closing tag (</think>).",
            "<think> is how it starts.",
            "analysis of the final data",
            "[think](https://example.com) is a link",
            "<case>\n<reasoning>It holds.</reasoning>\n</case>",
            "A turn ends with <|im_end|>",
            "A turn ends with `<|im_end|>`",
            "Phi puts <|end|> last, as in a<|end|>b.",
            "It costs <s>5</s>",
            "a <| b |>",
        ];
        for text in rows {
            assert_eq!(without_thinking(text), text);
        }
    }
}
