//! The loop rule itself: which steps bring nothing new, and when a stretch of them is a loop.

use super::Loop;
use super::step::Step;
use crate::json::{FromJson, ToJson};
use crate::text::Hash;
use crate::{Message, MessageKind, Role};

/// How many different steps are remembered, and so the longest cycle that is found. The same number of errors is
/// remembered.
const WINDOW: usize = 64;
/// The most names that a reason lists.
const MAX_NAMES: usize = 16;

/// Consecutive steps that repeat earlier steps, or that got only errors which the run had seen before.
#[derive(Clone, Debug, Default, FromJson, ToJson)]
pub(super) struct Stretch {
    pub steps: u32,
    /// How many of them differ from each other and from the new step before them. With that one, they are the last
    /// entries of [`History::seen`].
    different: u32,
    /// What they were, each once.
    pub names: Vec<String>,
    /// The tools among them that have an allowance.
    pub allowed: Vec<Hash>,
}

impl Stretch {
    /// How often it has come back to a step taken since the last new one, that one included.
    pub fn returns(&self) -> u32 {
        self.steps.saturating_sub(self.different)
    }

    /// This stretch with one more step.
    fn with(&self, step: &Step) -> Self {
        let mut stretch = self.clone();
        stretch.steps = stretch.steps.saturating_add(1);
        for name in &step.names {
            if stretch.names.len() < MAX_NAMES && !stretch.names.contains(name) {
                stretch.names.push(name.clone());
            }
        }
        for tool in &step.allowed {
            if !stretch.allowed.contains(tool) {
                stretch.allowed.push(*tool);
            }
        }
        stretch
    }
}

#[derive(Clone, Debug, Default, FromJson, ToJson)]
#[serde(rename_all = "camelCase")]
pub(super) struct History {
    /// The fingerprints of finished steps, each once, the latest last.
    seen: Vec<Hash>,
    /// The stretch that ends with the last finished step.
    pub finished: Stretch,
    /// The latest step. It is known to be complete only when the next one starts.
    open: Option<Step>,
    /// The fingerprints of the finished steps' errors, each once, the latest last.
    #[serde(default)]
    errors: Vec<Hash>,
    /// The finished steps in a row that got only errors which had been seen before.
    #[serde(default)]
    pub failing: Stretch,
    /// The last finished step was only thanks or a farewell.
    #[serde(default)]
    after_courtesy: bool,
}

impl History {
    pub fn read(&mut self, message: &Message<'_>, rule: &Loop) {
        use MessageKind::{Data, Handoff, Text, ToolCall, ToolResult};

        let ignored = &rule.ignore_fields;
        let own = self.open.as_mut().filter(|step| step.is_by(message.source));
        match (message.kind, message.role, own) {
            (ToolResult, ..) => {
                let Some(step) = &mut self.open else { return };
                message.results.iter().for_each(|result| step.observe_result(result, ignored));
            }
            (Text, Role::User, _) => self.open.iter_mut().for_each(|step| step.observe_text(message.content, ignored)),
            // A summary of results that have been read already.
            (Data, ..) if !message.results.is_empty() => {}
            (Data | Handoff, Role::Agent, Some(step)) if step.calls_tools() => {
                step.observe_text(message.content, ignored);
            }
            // What sets it apart, such as a screenshot, is in `data`, which the engine never sees.
            (Data, role, _) if role == Role::User || role == Role::Agent && message.content.is_empty() => {
                (self.open, self.finished, self.failing) = Default::default();
            }
            // Likewise a response whose work is all in parts that nobody here can read. It is not a blank reply.
            (Text, Role::Agent, _) if message.has_unread && message.content.trim().is_empty() => {
                (self.open, self.finished, self.failing) = Default::default();
            }
            // Some frameworks send a call's commentary ahead of it, as a message of its own.
            (ToolCall, Role::Agent, Some(step)) if !step.calls_tools() && !step.is_answered() => {
                *step = Step::new(message, rule);
            }
            (Text | Data | Handoff | ToolCall, Role::Agent, _) => {
                self.finish_step();
                self.open = Some(Step::new(message, rule));
            }
            _ => {}
        }
    }

    /// The stretch if the latest step has had all its observations. Calls that have had none are not checked yet.
    pub fn latest(&self) -> Stretch {
        match &self.open {
            Some(step) if step.is_answered() || !step.calls_tools() => self.extended(step),
            _ => self.finished.clone(),
        }
    }

    /// Like [`History::latest`], for the steps that got only known errors. A call that is still running may succeed.
    pub fn latest_failing(&self) -> Stretch {
        match &self.open {
            Some(step) if step.is_answered() && !step.awaits_results() => self.extended_failing(step),
            _ => self.failing.clone(),
        }
    }

    /// Whether it is within the bounds that [`History::read`] keeps, as a snapshot may not be.
    pub fn is_bounded(&self) -> bool {
        self.seen.len().max(self.errors.len()) <= WINDOW
            && self.finished.names.len().max(self.failing.names.len()) <= MAX_NAMES
    }

    fn finish_step(&mut self) {
        let Some(step) = self.open.take() else { return };
        self.finished = self.extended(&step);
        self.failing = self.extended_failing(&step);
        self.after_courtesy = step.is_courtesy();
        remember(&mut self.seen, step.fingerprint());
        step.errors.iter().for_each(|error| remember(&mut self.errors, *error));
    }

    fn extended(&self, step: &Step) -> Stretch {
        let fingerprint = step.fingerprint();
        match self.seen.iter().rev().position(|seen| *seen == fingerprint) {
            Some(age) => {
                let mut stretch = self.finished.with(step);
                stretch.different += u32::from(age > stretch.different as usize);
                stretch
            }
            // Thanks in reply to thanks bring nothing new, but each agent's first starts the count again.
            None if self.after_courtesy && step.is_courtesy() => {
                Stretch { different: 1, ..Stretch::default().with(step) }
            }
            None => Stretch::default(),
        }
    }

    fn extended_failing(&self, step: &Step) -> Stretch {
        if step.fails_with(&self.errors) { self.failing.with(step) } else { Stretch::default() }
    }
}

/// Makes `fingerprint` the latest in `window`, and drops the oldest if that is full.
fn remember(window: &mut Vec<Hash>, fingerprint: Hash) {
    window.retain(|seen| *seen != fingerprint);
    if window.len() >= WINDOW {
        window.remove(0);
    }
    window.push(fingerprint);
}
