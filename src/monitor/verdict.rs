//! Deciding that the run has stopped.

use super::Monitor;
use super::tree::{Evidence, Slot};
use crate::json::{FromJson, ToJson};
use crate::text::quote;
use crate::{Cause, ConditionType, Origin, Outcome, Spend, Stop};

const HANDOFF: Origin = Origin::Condition(ConditionType::Handoff);

/// What prompts a verdict.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occasion {
    Start,
    Messages,
    Usage,
    Delta,
    Deadline,
    /// A limit has refused a call.
    Refusal,
}

/// What the verdict on the latest response waits for. Deadlines, further spending and cancellation never wait.
#[derive(Clone, Copy, Default, PartialEq, FromJson, ToJson)]
pub(super) enum Wait {
    #[default]
    Nothing,
    /// The response was text. A limit that it reached matters only if another call is wanted.
    NextCall,
    /// The response was text, and the agent may yet declare how its turn went.
    EndOfTurn,
    /// Its tools are running.
    Results,
}

impl Monitor {
    /// Stops the run now, and interrupts its work. An earlier stop stands.
    pub fn cancel(&mut self, reason: Option<&str>, now: f64) {
        self.advance(now);
        self.halt(vec![cancellation(reason)], true);
        self.abort_calls();
        self.sync_family();
    }

    /// Stops the run at the next check, so that the step in progress finishes.
    pub fn cancel_gracefully(&mut self, reason: Option<&str>) {
        self.state.cancelling.get_or_insert_with(|| cancellation(reason).reason);
    }

    /// Stops the run at the next check, because `source` has handed it to someone whom the host cannot ask.
    pub fn hand_off(&mut self, source: &str, target: &str) {
        let reason = format!("{} handed off to {}", quote(source), quote(target));
        self.session.handoff =
            Some(Cause { source: Some(source.into()), ..Cause::new(HANDOFF, Outcome::Handoff, &reason) });
    }

    /// Ends the run at the host's request, and aborts any call that is open. An earlier stop stands.
    ///
    /// A budget whose store has failed only refuses the call that asked. Those that are open are paid for, and may end.
    pub fn end(&mut self, origin: Origin, outcome: Outcome, reason: Option<&str>, now: f64) {
        self.advance(now);
        if origin == Origin::Approval {
            self.stop_if_cancelling();
        }
        self.halt(vec![Cause::new(origin, outcome, or_else(reason, "The run ended by itself"))], false);
        if origin == Origin::Budget {
            self.session.has_refused = true;
        } else {
            self.abort_calls();
        }
        self.sync_family();
    }

    /// Applies a graceful stop or a fault that was waiting for the step's end, so that no call is approved or run.
    pub fn stop_if_cancelling(&mut self) {
        let is_broken_off = |cause: &Cause| cause.outcome <= Outcome::Cancelled;
        if self.state.cancelling.is_some() || self.tree.policy_fired() && self.tree.causes().iter().any(is_broken_off) {
            self.finish_check(Wait::Nothing);
        }
    }

    /// Ends a new run as an error, in place of a run that the host has lost and that had spent this much.
    pub fn replace_lost(&mut self, spent: Spend) {
        self.state.run.usage = spent.estimate();
        self.state.stop = None;
        let reason = "The engine had to restart after a stack overflow or a lack of memory, and this run was lost";
        self.halt(vec![Cause::new(Origin::End, Outcome::Error, reason)], true);
    }

    /// Compares every figure with its limit, and stops the run if the policy has fired.
    pub(super) fn evaluate(&mut self, occasion: Occasion) {
        if self.state.stop.is_none() {
            self.tree.evaluate(&self.state.run, Evidence::default());
            self.stop_if_fired(occasion);
        }
    }

    /// Stops the run if the policy has fired.
    #[inline]
    pub(super) fn stop_if_fired(&mut self, occasion: Occasion) {
        let is_ending = || self.state.cancelling.is_some() || self.session.handoff.is_some();
        let is_due = occasion == Occasion::Messages && is_ending();
        if self.tree.policy_fired() || is_due {
            self.give_verdict(occasion);
        }
    }

    fn give_verdict(&mut self, occasion: Occasion) {
        let mut causes = self.tree.causes();
        if occasion == Occasion::Messages {
            causes.extend(self.state.cancelling.as_deref().map(|reason| cancellation(Some(reason))));
            if !causes.iter().any(|cause| cause.condition == HANDOFF) {
                causes.extend(self.session.handoff.clone());
            }
        }
        let firing_leaves = self.tree.firing_leaves();
        let any = |test: &dyn Fn(&Slot) -> bool| firing_leaves.iter().filter_map(|i| self.tree.slots.get(*i)).any(test);
        let is_deadline = any(&|slot| slot.leaf.deadline(&self.state.run).is_some());
        let is_urgent = match occasion {
            Occasion::Start | Occasion::Messages => false,
            Occasion::Usage | Occasion::Delta => any(&|slot| slot.is_billed || slot.has_fired_in_stream()),
            Occasion::Deadline => is_deadline,
            Occasion::Refusal => true,
        };
        let waits = match self.session.wait {
            _ if self.session.tests > 0 => true,
            Wait::Nothing => false,
            Wait::NextCall => causes.iter().all(|cause| cause.outcome == Outcome::Limit),
            Wait::EndOfTurn | Wait::Results => true,
        };
        if waits && !is_urgent {
            return;
        }
        let interrupts = match occasion {
            Occasion::Start => is_deadline,
            Occasion::Messages | Occasion::Usage | Occasion::Refusal => false,
            Occasion::Delta | Occasion::Deadline => true,
        };
        if let Some(causes) = self.without_unverified(causes, is_urgent) {
            self.halt(causes, interrupts);
        }
    }

    /// Whether the latest response is whole, and all that is left is to say what it means.
    pub(super) fn awaits_verdict(&self) -> bool {
        self.session.tests > 0 || matches!(self.session.wait, Wait::NextCall | Wait::EndOfTurn)
    }

    pub(super) fn halt(&mut self, causes: Vec<Cause>, interrupts: bool) {
        if self.state.stop.is_none() {
            self.state.stop = Some(Stop::new(causes));
            self.state.interrupted = interrupts;
            self.news.stop = self.state.stop.clone();
            self.session.claim.clear();
        }
    }
}

fn cancellation(reason: Option<&str>) -> Cause {
    Cause::new(Origin::Cancel, Outcome::Cancelled, or_else(reason, "The run was cancelled"))
}

pub(super) fn or_else<'a>(words: Option<&'a str>, default: &'a str) -> &'a str {
    words.filter(|words| !words.is_empty()).unwrap_or(default)
}
