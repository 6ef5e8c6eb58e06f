//! What is remembered of each source's latest model call.

use crate::json::{FromJson, ToJson};
use crate::text::Hash;

/// The most sources that are told apart.
const MAX_KNOWN: usize = 32;
/// The most bytes of a model's name. A longer one is taken as unknown, so that a snapshot stays bounded.
const MAX_NAME: usize = 200;

#[derive(Clone, Default, FromJson, ToJson)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Speaker {
    source: Hash,
    pub model: Option<String>,
    /// The input that the provider reported, and what the host had estimated for the same prompt.
    #[serde(default)]
    pub input_tokens: u64,
    #[serde(default)]
    pub prompt_tokens: u64,
    /// It has been warned of the loop that the run is in.
    #[serde(default)]
    pub is_warned: bool,
}

impl Speaker {
    pub fn note_model(&mut self, model: Option<&str>) {
        if model.is_some_and(|model| model.len() <= MAX_NAME) && self.model.as_deref() != model {
            self.model = model.map(Into::into);
        }
    }

    /// The input that a prompt will probably be billed as, and how much of that is a guess.
    pub fn expect(&self, prompt_tokens: u64) -> (u64, u64) {
        match prompt_tokens.checked_sub(self.prompt_tokens) {
            Some(new) if self.prompt_tokens > 0 => (self.input_tokens + new, new),
            _ => (prompt_tokens, prompt_tokens),
        }
    }
}

/// The oldest first.
#[derive(Clone, Default, FromJson, ToJson)]
pub(crate) struct Speakers(Vec<Speaker>);

impl Speakers {
    pub fn get(&self, source: Hash) -> Option<&Speaker> {
        self.0.iter().find(|speaker| speaker.source == source)
    }

    /// Changes what is known of a source. A new one may push out the oldest.
    pub fn update(&mut self, source: Hash, change: &dyn Fn(&mut Speaker)) {
        if self.get(source).is_none() {
            if self.0.len() >= MAX_KNOWN {
                self.0.remove(0);
            }
            self.0.push(Speaker { source, ..Speaker::default() });
        }
        self.0.iter_mut().filter(|speaker| speaker.source == source).for_each(change);
    }

    pub fn models(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|speaker| speaker.model.as_deref())
    }
}
