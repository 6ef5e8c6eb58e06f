//! The leaves that only the host can test: functional and external ones.
//!
//! They are numbered from 0 in the policy's order. The host tests those that [`Monitor::is_listening`] on each batch of
//! messages. If one is met or has yet to return, it calls [`Monitor::begin_tests`], passes the batch, gives each result
//! to [`Monitor::record_test`] and calls [`Monitor::end_tests`]. So the batch counts at once, and is still checked as a whole.

use std::mem::take;

use super::Monitor;
use super::tree::{Evidence, Slot};
use crate::{ConditionType, Json, Result, Stop, TestResult};

impl Monitor {
    /// Whether the host should test its leaf `number` on the next batch.
    pub fn is_listening(&self, number: usize) -> bool {
        self.state.stop.is_none() && self.hosted(number).is_some_and(|(_, slot)| slot.is_live)
    }

    /// Puts off the verdict, and pauses the idle clock, until [`Monitor::end_tests`].
    pub fn begin_tests(&mut self, now: f64) {
        self.advance(now);
        self.session.tests += 1;
        self.state.run.pause_idle(true);
    }

    /// Takes the result of leaf `number`. `source` is the sender of the batch's last message, if it had any.
    pub fn record_test(&mut self, number: usize, result: &TestResult, source: Option<&str>, now: f64) {
        self.advance(now);
        let Some((index, slot)) = self.hosted(number).filter(|_| self.state.stop.is_none()) else { return };
        let Some(finding) = slot.leaf.record_test(result) else { return };
        let source = source.filter(|_| slot.kind == ConditionType::Functional);
        let message_index = source.map(|_| self.state.run.seen.saturating_sub(1));
        let bad_ending = self.state.bad_ending.as_deref().filter(|_| self.state.run.open_tool_calls.is_empty());
        self.tree.fire(index, finding, Evidence { source, message_index, bad_ending });
    }

    /// Gives the verdict that the tests had put off.
    pub fn end_tests(&mut self, now: f64) -> Option<&Stop> {
        self.advance(now);
        self.session.tests = self.session.tests.saturating_sub(1);
        self.state.run.pause_idle(false);
        self.finish_check(self.session.wait);
        self.stop()
    }

    /// The state that the host keeps for its leaf `number`: the initial one, or the one from a snapshot.
    pub fn hosted_state(&self, number: usize) -> Option<Json> {
        self.hosted(number).map(|(_, slot)| slot.leaf.save())
    }

    /// Brings the state of the host's leaf `number` up to date, for the next snapshot.
    pub fn set_hosted_state(&mut self, number: usize, state: &Json) -> Result<()> {
        let index = self.hosted(number).map(|(index, _)| index);
        let slot = index.and_then(|index| self.tree.slots.get_mut(index));
        slot.map_or(Ok(()), |slot| slot.leaf.load(state).map_err(|error| error.at("state")))
    }

    /// Tells the host which leaves to test, if that may have changed.
    pub(super) fn note_listening(&mut self) {
        if take(&mut self.tree.is_refreshed) && !self.tree.hosted.is_empty() {
            self.news.listening = Some((0..self.tree.hosted.len()).map(|number| self.is_listening(number)).collect());
        }
    }

    fn hosted(&self, number: usize) -> Option<(usize, &Slot)> {
        let index = *self.tree.hosted.get(number)?;
        Some((index, self.tree.slots.get(index)?))
    }
}
