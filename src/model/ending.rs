//! How a model's response ended, whichever provider's word says so.

use crate::text::quote;
use crate::{Message, Outcome};

/// A way for a response to end other than by being finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// It reached an output cap, or the end of the context window.
    Truncated,
    /// The model refused, a filter blocked it, or its tool call was malformed.
    Refused,
    /// The provider failed.
    Broken,
    /// The provider wants it sent back, so that the model can carry on.
    Paused,
}

/// Each word also stands for those that start with it, as `malformed` does for `MALFORMED_FUNCTION_CALL`.
const WORDS: [(Ending, &str); 4] = [
    (Ending::Truncated, "length max_tokens max_output_tokens model_length model_context_window incomplete"),
    (
        Ending::Refused,
        "refusal content_filter guardrail safety recitation blocklist prohibited spii language image_ no_image \
         sensitive jailbreak model_armor error_toxic malformed unexpected_tool too_many_tool missing_thought \
         schema_enforcement",
    ),
    (Ending::Broken, "error failed abort cancelled insufficient_system server_timeout network_error timeout"),
    (Ending::Paused, "pause_turn continuation compaction"),
];

impl Ending {
    /// The ending that a provider's word names. An unknown word names none.
    pub fn named(word: &str) -> Option<Self> {
        let plain = |byte: u8| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() };
        let starts_with = |known: &str| word.bytes().map(plain).take(known.len()).eq(known.bytes());
        WORDS.iter().find(|(_, words)| words.split(' ').any(starts_with)).map(|(ending, _)| *ending)
    }

    /// The outcome of a run that would have completed on such a response, and the reason for it.
    pub fn outcome_and_reason(self, word: &str) -> (Outcome, String) {
        let (outcome, what) = match self {
            Self::Truncated | Self::Paused => (Outcome::Limit, "The provider cut the last response short"),
            Self::Refused => (Outcome::Failed, "The last response was refused, blocked or malformed"),
            Self::Broken => (Outcome::Error, "The provider failed during the last response"),
        };
        (outcome, format!("{what}: it ended with {}", quote(word)))
    }
}

impl Message<'_> {
    /// The word for how it ended, if it is a response that was not finished.
    pub(crate) fn bad_ending(&self) -> Option<&str> {
        let named = self.finish_reason.filter(|word| Ending::named(word).is_some());
        named.or(self.partial.then_some("incomplete"))
    }
}
