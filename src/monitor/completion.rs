//! Claims that the work is done: by a condition or by the model's stopping, and what the host's check makes of them.

use std::mem::take;

use super::tree::Tree;
use super::verdict::or_else;
use super::{Monitor, Occasion, Wait};
use crate::model::ending::Ending;
use crate::model::usage::add;
use crate::text::excerpt;
use crate::{Cause, Origin, Outcome};

const CARRY_ON: &str = "Your last response was paused before it was finished. Carry on from where it stopped.";
const NOT_DONE: &str = "The work was checked and is not done yet. Find what is missing or wrong, and finish it.";

impl Monitor {
    /// Whether the run has not stopped, and has no claim waiting to be verified.
    pub(super) fn is_open(&self) -> bool {
        self.state.stop.is_none() && self.session.claim.is_empty()
    }

    /// Says that the model has nothing more to do. Either the run stops, or there is a claim to verify, or this returns
    /// what the model must be told before it carries on.
    pub fn try_complete(&mut self, now: f64) -> Option<String> {
        self.advance(now);
        self.finish_check(if self.is_wrapping_up() { Wait::Nothing } else { Wait::NextCall });
        let is_open = self.is_open();
        let feedback = if is_open { self.complete() } else { None };
        self.sync_family();
        feedback.filter(|_| self.state.stop.is_none())
    }

    fn complete(&mut self) -> Option<String> {
        let word = self.state.bad_ending.clone().unwrap_or_default();
        let ending = Ending::named(&word);
        if self.state.feedback.is_some() || ending == Some(Ending::Paused) {
            // Another call is wanted, so a limit that was waiting for that now counts.
            self.finish_check(Wait::Nothing);
            return Some(self.state.feedback.take().unwrap_or_else(|| CARRY_ON.into()));
        }
        let missing = self.tree.slots.iter().find(|slot| slot.leaf.is_required() && slot.cause.is_none());
        let (outcome, reason) = match (ending, missing) {
            (Some(ending), _) => ending.outcome_and_reason(&word),
            (None, Some(slot)) if !self.verifies() => {
                (Outcome::Failed, format!("The model stopped, and this is missing: {}", slot.leaf.describe()))
            }
            _ => (Outcome::Completed, "The run ended by itself".into()),
        };
        if ending == Some(Ending::Truncated) {
            self.finish_check(Wait::Nothing);
        }
        let causes = vec![Cause::new(Origin::End, outcome, &reason)];
        if outcome == Outcome::Completed && self.verifies() {
            self.propose(causes)
        } else {
            self.finish(causes)
        }
        None
    }

    /// Accepts the claim that the host was asked to verify.
    pub fn accept(&mut self, now: f64) {
        self.advance(now);
        let mut causes = self.take_claim();
        for cause in &mut causes {
            if cause.condition == Origin::End {
                cause.reason = "The work was checked and accepted".into();
            }
        }
        if !causes.is_empty() {
            self.finish(causes);
        }
        self.sync_family();
    }

    /// A run that the host has ended waits for no other response, so a call that is still open is cut.
    fn finish(&mut self, causes: Vec<Cause>) {
        let is_ended = causes.iter().any(|cause| cause.condition == Origin::End);
        self.halt(causes, false);
        if is_ended {
            self.abort_calls();
        }
    }

    /// Rejects the claim, and returns the numbers of the host's conditions that start anew, and what the model is told.
    pub fn reject(&mut self, feedback: Option<&str>, now: f64) -> Option<(Vec<usize>, String)> {
        self.advance(now);
        let mut rejection = None;
        if !self.take_claim().is_empty() {
            let feedback = or_else(feedback, NOT_DONE);
            self.state.rejections = add(self.state.rejections, 1);
            self.state.feedback = Some(feedback.into());
            rejection = Some((self.restart_proposers(), feedback.into()));
            let (rejections, most) = (self.state.rejections, self.session.settings.max_rejections.unwrap_or(0));
            if rejections > most {
                let reason = format!("The work was rejected, and may not be tried again: {}", excerpt(feedback));
                let (limit, observed) = (Some(most as f64), Some(rejections as f64));
                self.halt(
                    vec![Cause { limit, observed, ..Cause::new(Origin::Verify, Outcome::Failed, &reason) }],
                    false,
                );
            }
            self.session.wait = Wait::Nothing;
            self.evaluate(Occasion::Messages);
        }
        self.sync_family();
        rejection
    }

    /// The causes to stop with, or nothing if they come to a claim that the host must verify first.
    ///
    /// A claim gives way to a stop that `is_urgent`, and to one that came after further steps.
    pub(super) fn without_unverified(&mut self, mut causes: Vec<Cause>, is_urgent: bool) -> Option<Vec<Cause>> {
        let is_done = |cause: &Cause| cause.outcome == Outcome::Completed;
        let is_claim = causes.iter().all(|cause| cause.outcome >= Outcome::Completed)
            && causes.iter().any(|cause| is_done(cause) && cause.message_index.is_some());
        if !(is_claim && self.verifies() && self.state.has_responded) {
            return Some(causes);
        }
        let is_stale = !self.session.claim.is_empty() && self.state.run.steps > self.session.claimed_at;
        let tree = &self.tree;
        let is_other = |index: usize| {
            tree.slots.get(index).and_then(|slot| slot.cause.as_ref()).is_some_and(|cause| !is_done(cause))
        };
        if (is_urgent || is_stale) && tree.root.is_met(&is_other) {
            causes.retain(|cause| !is_done(cause));
            return Some(causes);
        }
        self.propose(causes);
        None
    }

    fn verifies(&self) -> bool {
        self.session.settings.max_rejections.is_some()
    }

    fn propose(&mut self, causes: Vec<Cause>) {
        if self.session.claim.is_empty() {
            self.state.run.pause_idle(true);
            self.session.claimed_at = self.state.run.steps;
            self.news.claim = Some(causes.clone());
            self.session.claim = causes;
        }
    }

    fn take_claim(&mut self) -> Vec<Cause> {
        if !self.session.claim.is_empty() {
            self.state.run.pause_idle(false);
        }
        take(&mut self.session.claim)
    }

    /// Resets the leaves that claimed completion, and returns the numbers of those that the host tests.
    fn restart_proposers(&mut self) -> Vec<usize> {
        let mut restarted = Vec::new();
        let firing_leaves = self.tree.firing_leaves();
        for (index, (slot, new)) in self.tree.slots.iter_mut().zip(Tree::new(&self.policy).slots).enumerate() {
            if firing_leaves.contains(&index)
                && slot.cause.as_ref().is_some_and(|cause| cause.outcome == Outcome::Completed)
            {
                *slot = new;
                restarted.extend(self.tree.hosted.iter().position(|hosted| *hosted == index));
            }
        }
        self.tree.refresh();
        restarted
    }
}
