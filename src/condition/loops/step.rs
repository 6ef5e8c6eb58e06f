//! One step as the loop detector sees it: what an agent did and what came back, as fingerprints.

use super::Loop;
use crate::json::{FromJson, ToJson};
use crate::text::{
    Hash, error_fingerprint, excerpt, fingerprint, is_failure, is_small_talk, on_one_line, quote, without_thinking,
};
use crate::{Message, Payload, ToolResult};

/// The most calls of one step that are paired with their results and named, and the most errors that it keeps.
const MAX_CALLS: usize = 16;

/// A response, and the observations that have followed it so far.
#[derive(Clone, Debug, Default, PartialEq, FromJson, ToJson)]
#[serde(rename_all = "camelCase")]
pub(super) struct Step {
    speaker: Hash,
    action: Hash,
    /// The fenced code of a reply. If a result follows the reply, the code counts as the action and the rest as
    /// commentary.
    code: Option<Hash>,
    observed: Option<Hash>,
    small_talk: bool,
    calls: Vec<PendingCall>,
    /// What to call the step in a reason: its tools, or its words.
    pub names: Vec<String>,
    /// Its tools that have an allowance.
    pub allowed: Vec<Hash>,
    /// The fingerprints of the observations that look like errors, each once.
    #[serde(default)]
    pub errors: Vec<Hash>,
    /// Some observation is not among `errors`.
    #[serde(default)]
    has_other: bool,
    /// The calls that have no result yet.
    #[serde(default)]
    awaited: u32,
}

#[derive(Clone, Debug, PartialEq, FromJson, ToJson)]
struct PendingCall {
    id: Hash,
    action: Hash,
}

impl Step {
    pub fn new(message: &Message<'_>, rule: &Loop) -> Self {
        let ignored = &rule.ignore_fields;
        let mut step = Self { speaker: Hash::of(message.source), ..Self::default() };
        for call in message.new_calls() {
            let action = fingerprint(call.arguments, ignored).text(call.name);
            step.action = step.action.with(action);
            step.awaited += 1;
            if step.calls.len() < MAX_CALLS {
                step.calls.push(PendingCall { id: Hash::of(call.id), action });
                step.names.push(on_one_line(excerpt(call.name)));
            }
        }
        if step.calls_tools() {
            let is_called = |tool: &String| message.calls.iter().any(|call| call.name == tool);
            step.allowed =
                rule.allow.0.iter().filter(|(tool, _)| is_called(tool)).map(|(tool, _)| Hash::of(tool)).collect();
            return step;
        }
        let spoken = without_thinking(message.content);
        let text = spoken.trim();
        step.small_talk = message.target.is_none() && is_small_talk(text);
        step.action = fingerprint(text, ignored).text(message.target.unwrap_or_default());
        let mut shown = text;
        let mut rest = text;
        while let Some((_, opened)) = split_at_fence(rest) {
            (shown, rest) = split_at_fence(opened).unwrap_or((opened, ""));
            step.code = Some(step.code.unwrap_or_default().text(shown));
        }
        step.names.push(match message.target {
            Some(target) => format!("a handoff to {}", quote(target)),
            None if text.is_empty() => "a blank reply".into(),
            None if step.small_talk => "thanks and farewells".into(),
            None => quote(shown.trim()),
        });
        step
    }

    /// Results count in any order, each tied to the call that produced it.
    pub fn observe_result(&mut self, result: &ToolResult<'_>, ignored: &[String]) {
        let id = Hash::of(result.id);
        let call = self.calls.iter().find(|call| call.id == id).map_or(Hash::of(result.name), |call| call.action);
        let flags = u64::from(result.is_error) | u64::from(matches!(result.content, Payload::Json(_))) << 1;
        let answer = fingerprint(result.content.as_str(), ignored).then(call).number(flags);
        self.observed = Some(self.observed.unwrap_or_default().with(answer));
        self.awaited = self.awaited.saturating_sub(1);
        self.note_error(result.content.as_str(), result.is_error, ignored);
    }

    /// What a person or an environment said. Thanks in return for thanks are all alike.
    pub fn observe_text(&mut self, text: &str, ignored: &[String]) {
        let text = if self.small_talk && is_small_talk(text) { "" } else { text.trim() };
        self.observed = Some(self.observed.unwrap_or_default().then(fingerprint(text, ignored)));
        self.awaited = 0;
        self.note_error(text, false, ignored);
    }

    fn note_error(&mut self, observation: &str, is_flagged: bool, ignored: &[String]) {
        match is_failure(observation, is_flagged).then(|| error_fingerprint(observation, ignored)) {
            Some(error) if self.errors.contains(&error) => {}
            Some(error) if self.errors.len() < MAX_CALLS => self.errors.push(error),
            _ => self.has_other = true,
        }
    }

    /// Whether it has observations, and each is one of the `known` errors.
    pub fn fails_with(&self, known: &[Hash]) -> bool {
        !self.has_other && !self.errors.is_empty() && self.errors.iter().all(|error| known.contains(error))
    }

    pub fn awaits_results(&self) -> bool {
        self.awaited > 0
    }

    /// Whether it is only thanks or a farewell, and nothing but the like has come back.
    pub fn is_courtesy(&self) -> bool {
        self.small_talk && self.observed.is_none_or(|observed| observed == Hash::default().then(Hash::of("")))
    }

    pub fn calls_tools(&self) -> bool {
        !self.calls.is_empty()
    }

    pub fn is_answered(&self) -> bool {
        self.observed.is_some()
    }

    pub fn is_by(&self, source: &str) -> bool {
        self.speaker == Hash::of(source)
    }

    /// Equal for steps that are the same. The speaker is part of it, since five agents who vote alike are no loop.
    pub fn fingerprint(&self) -> Hash {
        let action = match self.small_talk {
            // A blank reply is the same from anyone.
            true if self.action == Hash::of("").text("") => Hash::default(),
            true => self.speaker,
            false => self.speaker.then(self.code.filter(|_| self.is_answered()).unwrap_or(self.action)),
        };
        self.observed.map_or(action, |observed| action.then(observed))
    }
}

fn split_at_fence(text: &str) -> Option<(&str, &str)> {
    let (before, after) = text.split_at_checked(memchr::memmem::find(text.as_bytes(), b"```")?)?;
    Some((before, after.trim_start_matches('`')))
}
