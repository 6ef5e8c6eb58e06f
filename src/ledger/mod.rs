//! What a run has done, spent and reserved. It is counted once, here, and every condition and budget reads it.
//!
//! Spending has three stages. A call reserves (has a *hold* for) what it may cost before it is sent, is *pending* while
//! it streams, and is added to the total when it ends.

mod admission;
mod call;
mod children;
mod pace;
mod prices;
mod speakers;
mod spend;
mod stream;
mod tool_calls;

pub(crate) use admission::{Decision, Demand, Standing, USUAL_OUTPUT, decide};
pub(crate) use call::Call;
pub use call::Quote;
pub(crate) use children::{ChildProgress, Children, earlier};
pub(crate) use pace::{Forecast, Pace};
pub use prices::{Price, Prices};
pub(crate) use speakers::Speakers;
pub(crate) use spend::Tally;
pub use spend::{Resource, Spend};
pub(crate) use stream::{Needs, Stream};
pub(crate) use tool_calls::OpenToolCalls;

use crate::json::{FromJson, ToJson};
use crate::model::usage::add;
use crate::{Message, Usage};

/// The tokens that a chat template puts around a message.
const FRAMING: u64 = 4;
/// About what a large picture costs. Providers scale pictures down, so their bytes say nothing.
const PICTURE: u64 = 1600;
/// A long result is sampled for base64 once in this many bytes.
const BLOCK: usize = 2048;

/// A run's figures. Its fields are part of the snapshot's format.
#[derive(Clone, Default, FromJson, ToJson)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Ledger {
    /// All messages, including those that were passed over unread.
    pub seen: u64,
    pub chat_messages: u64,
    pub events: u64,
    pub steps: u64,
    /// What finished calls and tools have cost, here or in a child.
    pub usage: Usage,
    /// About how many tokens the conversation has, for a response that comes with no usage.
    #[serde(default)]
    pub conversation_tokens: u64,
    /// Responses in progress that belong to no [`Call`], one for each source.
    pub streams: Vec<Stream>,
    pub speakers: Speakers,
    #[serde(rename = "openCalls")]
    pub open_tool_calls: OpenToolCalls,
    /// Seconds of run time, which stands still during a pause and after the stop.
    pub elapsed: f64,
    /// The run time of the latest delta or message.
    pub quiet_since: f64,
    pub pace: Pace,
    #[serde(skip)]
    pub live: Live,
}

/// The part of the ledger that only a running host can act on, and that a snapshot therefore leaves out.
#[derive(Clone, Default, FromJson, ToJson)]
pub(crate) struct Live {
    /// In the order of their ids. One that was aborted stays, so that its response can still correct the charge.
    pub calls: Vec<Call>,
    /// How many of them have not been aborted.
    pub open_calls: u64,
    /// The sum over this run's own calls and streams.
    pub own: Tally,
    pub children: Children,
    /// How many things the run waits for that are not the model's silence, such as a user's test.
    pub idle_pauses: u64,
    /// The host will spend the last affordable call on a final answer.
    pub will_wrap_up: bool,
    /// Why some usage could not be priced.
    pub unknown_cost: Option<String>,
}

impl Ledger {
    /// Counts a message, but neither its usage nor whether it is a step.
    pub fn count(&mut self, message: &Message<'_>) {
        self.seen = add(self.seen, 1);
        let counter = if message.is_chat() { &mut self.chat_messages } else { &mut self.events };
        *counter = add(*counter, 1);
        self.quiet_since = self.elapsed;
        self.conversation_tokens = match &message.usage {
            Some(usage) if usage.input_tokens > 0 && message.is_step() => usage.total_tokens(),
            _ => add(self.conversation_tokens, rough_tokens(message)),
        };
        message.new_calls().iter().for_each(|call| self.open_tool_calls.open(call.id));
        message.new_results().iter().for_each(|result| self.open_tool_calls.close(result.id));
    }

    /// Counts one model response.
    pub fn count_step(&mut self) {
        self.steps = add(self.steps, 1);
        self.pace.note_response(self.elapsed);
    }

    /// What responses in progress have cost so far, here or in a child.
    pub fn pending(&self) -> Spend {
        self.live.own.pending + self.live.children.total.pending
    }

    /// What open calls have reserved beyond that.
    pub fn held(&self) -> Spend {
        self.live.own.held + self.live.children.total.held
    }

    /// Everything spent, responses in progress included.
    pub fn spent(&self) -> Spend {
        Spend::of(&self.usage) + self.pending()
    }

    /// [`Ledger::spent`], with its details.
    pub fn total(&self) -> Usage {
        let mut usage = self.usage.clone();
        usage.add(&self.pending().estimate());
        usage
    }

    /// Replaces what one of this run's calls or streams contributed.
    pub fn recount(&mut self, before: Tally, after: Tally) {
        // Sums of prices drift, so the total starts from an exact zero whenever it can.
        let is_over = self.live.open_calls == 0 && self.streams.is_empty();
        self.live.own = if is_over { Tally::default() } else { self.live.own.replace(before, after) };
    }

    /// Whether silence is expected. A tool that never returned does not excuse a later call that hangs.
    pub fn is_waiting(&self) -> bool {
        self.live.children.busy > 0 || self.is_waiting_itself()
    }

    /// Whether silence is expected, whatever its children are doing.
    #[inline(always)]
    pub fn is_waiting_itself(&self) -> bool {
        self.live.idle_pauses > 0 || self.live.open_calls == 0 && !self.open_tool_calls.is_empty()
    }

    /// Begins or ends a wait for something other than a model.
    pub fn pause_idle(&mut self, is_paused: bool) {
        self.live.idle_pauses =
            if is_paused { self.live.idle_pauses + 1 } else { self.live.idle_pauses.saturating_sub(1) };
        self.quiet_since = self.elapsed;
    }

    /// The sum over the streams that belong to no call.
    pub fn streams_tally(&self) -> Tally {
        self.streams.iter().fold(Tally::default(), |sum, stream| sum.replace(Tally::default(), stream.tally()))
    }

    /// Ends those streams, in a run that has no calls yet. Their estimates stay counted.
    pub fn close_streams(&mut self) {
        self.usage.add(&self.streams_tally().pending.estimate());
        self.streams.clear();
        self.live.own = Tally::default();
    }
}

/// A message's size by its length, since scanning each one would slow every check. Base64 in a result counts as a picture.
pub(crate) fn rough_tokens(message: &Message<'_>) -> u64 {
    let mut bytes = message.content.len();
    message.new_calls().iter().for_each(|call| bytes += call.name.len() + call.arguments.len());
    let mut tokens = FRAMING;
    for result in message.new_results() {
        let mut was_encoded = false;
        for block in result.content.as_str().as_bytes().chunks(BLOCK) {
            let is_encoded = block.get(..BLOCK / 8).is_some_and(is_base64);
            if !is_encoded {
                bytes += block.len();
            } else if !was_encoded {
                tokens += PICTURE;
            }
            was_encoded = is_encoded;
        }
    }
    tokens + bytes as u64 / 4
}

fn is_base64(text: &[u8]) -> bool {
    text.iter().all(|c| c.is_ascii_alphanumeric() || matches!(c, b'+' | b'/'))
        && text.iter().any(u8::is_ascii_uppercase)
}
