//! One run of a policy. Messages, deltas and time go in, and a [`Stop`] comes out.

mod advice;
mod clock;
mod family;
mod hosted;
mod ledger;
mod models;
mod snapshot;
mod status;
mod stream;
mod tree;
mod wrap_up;

use serde::{Deserialize, Serialize};

pub use advice::Advice;
use clock::Clock;
use family::Uplink;
pub(crate) use ledger::Ledger;
use models::{ByModel, Speaker};
pub use snapshot::Resume;
pub use status::Status;
pub(crate) use stream::Stream;
use tree::{Evidence, Tree};

use crate::model::usage::add;
use crate::{Cause, Condition, ConditionType, Message, Origin, Outcome, Result, Stop, Usage};

/// A policy's state for one run.
///
/// It does no I/O and reads no clock: every method that needs the time takes it as `now`, in seconds on any monotonic
/// clock. It keeps counters, hashes and fixed windows, never the conversation.
pub struct Monitor {
    policy: Condition,
    tree: Tree,
    clock: Clock,
    state: State,
}

/// All of a monitor that is not in its tree.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct State {
    run: Ledger,
    streams: Vec<Stream>,
    /// The latest last.
    speakers: Vec<Speaker>,
    /// Pauses that have not been resumed.
    pauses: u64,
    /// The reason for a graceful cancellation that waits for the next check.
    cancelling: Option<String>,
    /// A step's tools are running, and the verdict on it waits for their results.
    mid_step: bool,
    /// The run was resumed while calls were open, and has heard neither a result nor a step since.
    owed_results: bool,
    /// During a wrap-up, the leaves whose last call it is.
    wrapping_up_for: Option<Vec<u32>>,
    uplink: Uplink,
    stop: Option<Stop>,
    /// The stop came while work was in progress.
    interrupted: bool,
}

/// What prompts a verdict.
#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    Start,
    Messages,
    Usage,
    Delta,
    Deadline,
}

impl Condition {
    /// Starts a run at the time `now`.
    pub fn start(self, now: f64) -> Result<Monitor> {
        let mut monitor = Monitor::new(self, now)?;
        monitor.judge(Occasion::Start);
        Ok(monitor)
    }
}

impl Monitor {
    fn new(policy: Condition, now: f64) -> Result<Self> {
        policy.validate()?;
        Ok(Self { tree: Tree::new(&policy), policy, clock: Clock::new(now, 0.0), state: State::default() })
    }

    /// Takes the messages that are new since the last call. Once stopped it answers with the same stop, and still
    /// counts usage.
    pub fn check(&mut self, messages: &[Message<'_>], now: f64) -> Option<&Stop> {
        let evidence = self.take(messages, now);
        self.state.mid_step = false;
        if self.state.stop.is_none() {
            if messages.iter().any(|message| message.is_step() || message.is_chat()) {
                self.finish_wrap_up(evidence);
            }
            self.conclude(Occasion::Messages);
        }
        self.stop()
    }

    /// Like [`Monitor::check`], for tool calls that are about to run. The verdict on them waits for the next check,
    /// which brings their results; meanwhile only deadlines, further spending and cancellation stop the run.
    pub fn begin_step(&mut self, messages: &[Message<'_>], now: f64) -> Option<&Stop> {
        self.take(messages, now);
        self.state.mid_step = true;
        self.tree.settle();
        self.stop()
    }

    /// Notes messages that no condition is to read, such as a reminder, so that later ones get the right index.
    pub fn pass_over(&mut self, messages: u64) {
        self.state.run.seen = add(self.state.run.seen, messages);
    }

    /// Counts spending that has no message, as by a paid tool.
    pub fn add_usage(&mut self, usage: &Usage, now: f64) -> Option<&Stop> {
        self.advance(now);
        self.charge(usage, Evidence::default());
        self.judge(Occasion::Usage);
        self.stop()
    }

    /// Stops the run now, and interrupts its work. An earlier stop stands.
    pub fn cancel(&mut self, reason: Option<&str>, now: f64) {
        self.advance(now);
        self.halt(vec![cancellation(reason)], true);
    }

    /// Stops the run at the next check, so that the step in progress finishes.
    pub fn cancel_gracefully(&mut self, reason: Option<&str>) {
        self.state.cancelling.get_or_insert_with(|| cancellation(reason).reason);
    }

    /// Notes that the run ended by itself. An earlier stop stands.
    pub fn end(&mut self, outcome: Outcome, reason: Option<&str>, now: f64) -> &Stop {
        self.advance(now);
        let reason = reason.filter(|reason| !reason.is_empty()).unwrap_or("The run ended by itself");
        self.state.stop.get_or_insert_with(|| Stop::new(vec![Cause::new(Origin::End, outcome, reason)]))
    }

    /// The stop, as of the latest call that was given the time.
    pub fn stop(&self) -> Option<&Stop> {
        self.state.stop.as_ref()
    }

    /// Whether the run stopped while work was in progress, which the host should now abort: at a deadline, in a
    /// delta, by [`Monitor::cancel`] or with its parent.
    pub fn is_interrupted(&self) -> bool {
        self.state.interrupted
    }

    /// Whether a tool call of the latest step has no result yet, in this run or in the one that it resumes.
    pub fn awaits_results(&self) -> bool {
        self.state.owed_results || !self.state.run.open_calls.is_empty()
    }

    /// All that the run and its children have spent, a response in progress included.
    pub fn usage(&self) -> Usage {
        let run = &self.state.run;
        let estimated = run.usage.estimated || run.streamed_tokens > 0;
        Usage { output_tokens: run.output_tokens(), estimated, ..run.usage.clone() }
    }

    /// Counts a batch and lets the leaves fire on it. Answers with its last message, as evidence.
    fn take<'a>(&mut self, messages: &[Message<'a>], now: f64) -> Evidence<'a> {
        self.advance(now);
        self.end_streams(messages);
        let is_running = self.state.stop.is_none();
        let mut evidence = Evidence::default();
        for message in messages {
            evidence = Evidence { source: Some(message.source), message_index: Some(self.state.run.seen) };
            self.state.run.count(message);
            self.state.owed_results &= !message.is_step() && message.new_results().is_empty();
            self.state.uplink.note_progress();
            self.tree.slots.iter_mut().for_each(|slot| slot.leaf.count(message));
            if let Some(usage) = &message.usage {
                self.note_model(message.source, usage.model.as_deref());
                self.charge(usage, evidence);
            }
            if is_running && !self.tree.wrapping_up {
                self.tree.ask(evidence, |slot| slot.leaf.read(message));
            }
        }
        if is_running {
            self.tree.judge(&self.state.run, evidence);
        }
        evidence
    }

    fn charge(&mut self, usage: &Usage, evidence: Evidence<'_>) {
        self.state.run.charge(usage);
        self.state.uplink.note_usage(usage);
        for index in 0..self.tree.slots.len() {
            let finding = self.tree.slots.get_mut(index).and_then(|slot| slot.leaf.charge(usage));
            if let Some(finding) = finding.filter(|_| self.state.stop.is_none()) {
                self.tree.fire(index, finding, evidence);
            }
        }
    }

    /// Holds every figure against its limit, and concludes.
    fn judge(&mut self, occasion: Occasion) {
        if self.state.stop.is_none() {
            self.tree.judge(&self.state.run, Evidence::default());
            self.conclude(occasion);
        }
    }

    /// Stops the run if the policy has fired.
    #[inline]
    fn conclude(&mut self, occasion: Occasion) {
        let is_cancelling = occasion == Occasion::Messages && self.state.cancelling.is_some();
        if self.tree.settle() || is_cancelling {
            self.give_verdict(occasion);
        }
    }

    fn give_verdict(&mut self, occasion: Occasion) {
        use ConditionType::{Cost, Idle, Timeout, TokenUsage};

        let mut causes = self.tree.causes();
        let is_deadline = |cause: &Cause| matches!(cause.condition, Origin::Condition(Timeout | Idle));
        let cannot_wait = |cause: &Cause| match occasion {
            Occasion::Deadline => is_deadline(cause),
            _ => matches!(cause.condition, Origin::Condition(TokenUsage | Cost)),
        };
        if self.state.mid_step && !causes.iter().any(cannot_wait) {
            return;
        }
        if occasion == Occasion::Messages {
            causes.extend(self.state.cancelling.as_deref().map(|reason| cancellation(Some(reason))));
        }
        let interrupts = match occasion {
            Occasion::Start => causes.iter().any(is_deadline),
            Occasion::Messages | Occasion::Usage => false,
            Occasion::Delta | Occasion::Deadline => true,
        };
        self.halt(causes, interrupts);
    }

    fn halt(&mut self, causes: Vec<Cause>, interrupts: bool) {
        if self.state.stop.is_none() {
            self.state.stop = Some(Stop::new(causes));
            self.state.interrupted = interrupts;
        }
    }
}

fn cancellation(reason: Option<&str>) -> Cause {
    let reason = reason.filter(|reason| !reason.is_empty()).unwrap_or("The run was cancelled");
    Cause::new(Origin::Cancel, Outcome::Cancelled, reason)
}
