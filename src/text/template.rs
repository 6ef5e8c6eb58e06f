//! The markup of chat templates, which reaches a reply when the server does not parse it out.

use std::ops::Range;

use super::chars::{contains, has};
use super::punctuation::{is_quote, is_unspaced};

/// The tags that open and close reasoning. The client splits a stream by the same list.
pub(crate) const REASONING_TAGS: [(&str, &str); 13] = [
    ("<think>", "</think>"), // DeepSeek, Qwen, GLM, Phi and most others
    ("<thinking>", "</thinking>"),
    ("<seed:think>", "</seed:think>"),
    ("<mm:think>", "</mm:think>"),                  // MiniMax
    ("[THINK]", "[/THINK]"),                        // Mistral
    ("◁think▷", "◁/think▷"),                        // Kimi
    ("<|channel>thought", "<channel|>"),            // Gemma
    ("<|START_THINKING|>", "<|END_THINKING|>"),     // Cohere
    ("<|channel|>analysis<|message|>", "<|end|>"),  // gpt-oss
    ("<|inner_prefix|>", "<|inner_suffix|>"),       // Apertus
    ("<|begin_of_thought|>", "<|end_of_thought|>"), // OpenThinker
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
];

/// Tags that have other uses, as in a reply that is XML. They are reasoning only if the reply starts with the pair.
const AMBIGUOUS: [&str; 5] = ["<|end|>", "<thought>", "</thought>", "<reasoning>", "</reasoning>"];

/// What some templates put between the reasoning and the answer.
const ANSWER_OPENERS: [&str; 4] =
    ["<|begin_of_solution|>", "<|start|>assistant", "<|channel|>final<|message|>", "<|START_RESPONSE|>"];

/// The tags that Granite, ERNIE and Hunyuan put around a whole answer.
const WRAPPERS: [(&str, &str); 2] = [("<response>", "</response>"), ("<answer>", "</answer>")];

/// The tokens that end a turn and do not have the usual form, `<|name|>`.
const END_TOKENS: [&str; 10] = [
    "</s>",
    "<eos>",
    "<end_of_turn>",
    "<turn|>",
    "<end_of_utterance>",
    "<seed:eos>",
    "<EOT>",
    "[EOT]",
    "[|endofturn|]",
    "[e~[",
];
const LONGEST_TOKEN: usize = 40;

/// Whether `rest` starts with `tag`, in any letter case.
pub(super) fn starts_with_tag(rest: &[u8], tag: &str) -> bool {
    rest.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag.as_bytes()))
}

/// Whether a reasoning tag, as it was written, is part of what the reply says.
///
/// `before` is empty if only space comes before the tag. So that a stream can be split as it arrives, only the last
/// two characters of `before` and the first five of `after` matter.
pub(crate) fn is_mentioned(tag: &str, before: &str, after: &str) -> bool {
    let is_ambiguous = AMBIGUOUS.iter().any(|other| other.eq_ignore_ascii_case(tag));
    let is_link_text = tag.starts_with('[') && has(tag, 't');
    let mut earlier = before.chars().rev();
    let is_in_sentence = match earlier.next() {
        Some(' ') => earlier.next().is_some_and(|c| c.is_alphanumeric() || matches!(c, ',' | ':')),
        // A thought may well end in a quotation mark, so a closing tag needs one on both sides.
        Some(c) if has(tag, '/') => c == '(' || is_quote(c) && after.starts_with(is_quote),
        Some(c) => is_quote(c) || is_unspaced(c) || matches!(c, '(' | '*'),
        None => false,
    };
    let starts_anew = after.starts_with(|c: char| c == '\n' || c == '\r' || c.is_ascii_uppercase());
    is_ambiguous && !before.is_empty()
        || is_link_text
        || is_in_sentence && !starts_anew
        || [" tag", " and ", " is "].iter().any(|words| after.starts_with(words))
}

/// The length of gpt-oss's reasoning if the server dropped its special tokens, leaving `analysis…assistantfinal`.
pub(super) fn bare_analysis_length(text: &str) -> usize {
    const END: &[u8] = b"assistantfinal";
    let end = text.starts_with("analysis").then(|| memchr::memmem::find(text.as_bytes(), END));
    end.flatten().map_or(0, |at| at + END.len())
}

/// Where `answer` is inside any tags that enclose all of it and are not part of `keep`.
///
/// Only the search for a marker looks inside, since a program may have asked for these tags in order to parse them.
pub(super) fn unwrapped(answer: &str, keep: &str) -> Range<usize> {
    let start = answer.len() - answer.trim_start().len();
    let inside = WRAPPERS.iter().find_map(|(opening, closing)| {
        let inside = answer.get(start..)?.strip_prefix(opening)?.strip_suffix(closing)?;
        let start = start + opening.len();
        (!contains(keep, closing)).then_some(start..start + inside.trim_end().len())
    });
    inside.unwrap_or(0..answer.len())
}

/// The length of the template's own words at the start of `text`, which is the start of a reply or follows reasoning.
pub(super) fn opener_length(text: &str) -> usize {
    let rest = ANSWER_OPENERS.iter().fold(text, |rest, opener| rest.trim_start().strip_prefix(opener).unwrap_or(rest));
    text.len() - rest.len()
}

/// `text` without the end-of-turn tokens at its end. One that is part of `keep` stays.
pub(super) fn without_end_tokens<'a>(mut text: &'a str, keep: &str) -> &'a str {
    let has_strikethrough = text.trim_end().ends_with("</s>") && contains(text, "<s>");
    while let Some((before, token)) = split_end_token(text.trim_end()) {
        // Llama 2 and Mistral put a space before theirs. Any other token after a word and a space is being named.
        let is_named =
            before.strip_suffix(' ').is_some_and(|word| word.ends_with(|c: char| c.is_lowercase() || c == ':'));
        let is_text = if token == "</s>" { has_strikethrough } else { is_named };
        let ends_thought = token != "<|end|>" && REASONING_TAGS.iter().any(|(_, closing)| *closing == token);
        if is_text || ends_thought || contains(keep, token) {
            break;
        }
        text = before;
    }
    text
}

fn split_end_token(text: &str) -> Option<(&str, &str)> {
    let length = END_TOKENS.iter().find(|token| text.ends_with(**token)).map(|token| token.len()).or_else(|| {
        // DeepSeek's bars are full-width.
        let (open, close) = if text.ends_with("|>") { ("<|", "|>") } else { ("<｜", "｜>") };
        let mut inside = text.strip_suffix(close)?.bytes().rev().take(LONGEST_TOKEN);
        let length = inside.position(|byte| byte == b'<' || byte == b' ')? + 1 + close.len();
        text.get(text.len() - length..)?.starts_with(open).then_some(length)
    })?;
    text.split_at_checked(text.len() - length)
}
