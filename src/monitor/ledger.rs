//! The figures of a run that several conditions share.

use serde::{Deserialize, Serialize};

use super::ByModel;
use crate::condition::Finding;
use crate::model::usage::add;
use crate::text::Hash;
use crate::{Message, Outcome, Usage};

/// A few paragraphs.
const ANSWER_TOKENS: f64 = 400.0;

/// What a run has done and spent so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Ledger {
    /// All messages, including those that were passed over unread.
    pub seen: u64,
    pub chat_messages: u64,
    pub events: u64,
    pub steps: u64,
    /// Steps that came with no usage, here or in a child.
    pub unmetered_steps: u64,
    /// The sum of all usage that was reported.
    pub usage: Usage,
    /// Output estimated from deltas, here or in a child, that no reported usage has replaced.
    pub streamed_tokens: u64,
    /// Those of them whose model is known.
    pub streamed_by_model: ByModel,
    /// The model that is about to be called, if the host has said.
    pub next_model: Option<String>,
    pub open_calls: OpenCalls,
    /// Children that are paused or have open tool calls.
    pub busy_children: u64,
    /// Seconds of run time, which stands still during a pause and after the stop.
    pub elapsed: f64,
    /// The run time of the latest delta or message.
    pub quiet_since: f64,
    pub pace: Pace,
    /// The host will spend the last affordable call on a final answer.
    pub will_wrap_up: bool,
}

impl Ledger {
    /// Counts a message, all but its usage.
    pub fn count(&mut self, message: &Message<'_>) {
        self.seen = add(self.seen, 1);
        let counter = if message.is_chat() { &mut self.chat_messages } else { &mut self.events };
        *counter = add(*counter, 1);
        self.quiet_since = self.elapsed;
        if message.is_step() {
            self.steps = add(self.steps, 1);
            self.unmetered_steps = add(self.unmetered_steps, message.usage.is_none().into());
            self.pace.lap(self.elapsed);
            self.open_calls.clear();
        }
        message.new_calls().iter().for_each(|call| self.open_calls.open(call.id));
        message.new_results().iter().for_each(|result| self.open_calls.close(result.id));
    }

    pub fn charge(&mut self, usage: &Usage) {
        self.usage.add(usage);
        self.pace.observe(usage);
        self.next_model = None;
    }

    /// Output so far, estimates included.
    pub fn output_tokens(&self) -> u64 {
        add(self.usage.output_tokens, self.streamed_tokens)
    }

    pub fn is_waiting_on_tools(&self) -> bool {
        !self.open_calls.is_empty() || self.busy_children > 0
    }

    /// The output tokens to keep for a final answer beyond the size of the latest response, which may have been a brief
    /// tool call. `budget` is all the output that the limit would pay for.
    pub fn room_for_answer(&self, budget: f64) -> f64 {
        let wanted = if self.will_wrap_up { ANSWER_TOKENS.min(budget / 5.0) } else { 0.0 };
        (wanted - self.pace.output_tokens as f64).max(0.0)
    }

    /// What a condition that depends on usage says when some is missing.
    pub fn unmetered_warning(&self) -> Option<Finding> {
        (self.unmetered_steps > 0).then(|| {
            let missing = self.unmetered_steps;
            let reason = format!("{missing} of the steps came with no usage, so more was spent than is counted");
            Finding::new(Outcome::Limit, &reason)
        })
    }
}

/// The latest step's tool calls that have no result yet.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct OpenCalls {
    ids: Vec<Hash>,
    /// Calls beyond [`OpenCalls::TRACKED`]. Any result with an unknown id closes one.
    untracked: u64,
}

impl OpenCalls {
    const TRACKED: usize = 128;

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty() && self.untracked == 0
    }

    pub fn clear(&mut self) {
        self.ids.clear();
        self.untracked = 0;
    }

    fn open(&mut self, id: &str) {
        if self.ids.len() < Self::TRACKED {
            self.ids.push(Hash::of(id));
        } else {
            self.untracked = add(self.untracked, 1);
        }
    }

    fn close(&mut self, id: &str) {
        let id = Hash::of(id);
        match self.ids.iter().position(|open| *open == id) {
            Some(index) => drop(self.ids.swap_remove(index)),
            None => self.untracked = self.untracked.saturating_sub(1),
        }
    }
}

/// The size of the latest model call, from which the next ones are foreseen.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Pace {
    input_tokens: u64,
    output_tokens: u64,
    /// How much more it sent than the call before it.
    growth: u64,
    /// The run time between the last two responses.
    pub seconds: f64,
    responded_at: f64,
}

impl Pace {
    /// The input and the output tokens that the next two calls will probably take together.
    pub fn two_calls(&self) -> (f64, f64) {
        (2.0 * self.input_tokens as f64 + 3.0 * self.growth as f64, 2.0 * self.output_tokens as f64)
    }

    /// Notes that a response has come.
    pub fn lap(&mut self, elapsed: f64) {
        self.seconds = elapsed - self.responded_at;
        self.responded_at = elapsed;
    }

    fn observe(&mut self, usage: &Usage) {
        if usage.total_tokens() == 0 {
            return;
        }
        if self.input_tokens > 0 {
            self.growth = usage.input_tokens.saturating_sub(self.input_tokens);
        }
        (self.input_tokens, self.output_tokens) = (usage.input_tokens, usage.output_tokens);
    }
}
