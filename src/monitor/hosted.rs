//! The leaves that only the host can test: functional and external ones.
//!
//! They are numbered from 0 in the policy's order. Before each check the host tests those that
//! [`Monitor::is_listening`] and passes on what it found with [`Monitor::hear`].

use super::Monitor;
use super::tree::{Evidence, Slot};
use crate::{ConditionType, Json, Message, Result, Verdict};

impl Monitor {
    /// Whether the host should test its leaf `number` on the next batch.
    pub fn is_listening(&self, number: usize) -> bool {
        self.state.stop.is_none() && self.hosted(number).is_some_and(|(_, slot)| slot.is_live)
    }

    /// Takes the verdict of leaf `number` on `messages`, which the host must check next.
    pub fn hear(&mut self, number: usize, verdict: &Verdict, messages: &[Message<'_>], now: f64) {
        self.advance(now);
        let Some((index, slot)) = self.hosted(number).filter(|_| self.state.stop.is_none()) else { return };
        let Some(finding) = slot.leaf.hear(verdict) else { return };
        let last = messages.last().filter(|_| slot.kind == ConditionType::Functional);
        let message_index = last.map(|_| crate::model::usage::add(self.state.run.seen, messages.len() as u64 - 1));
        self.tree.fire(index, finding, Evidence { source: last.map(|message| message.source), message_index });
    }

    /// The state that the host keeps for its leaf `number`: the initial one, or what a snapshot held.
    pub fn hosted_state(&self, number: usize) -> Option<Json> {
        self.hosted(number).map(|(_, slot)| slot.leaf.save())
    }

    /// Brings the state of the host's leaf `number` up to date, for the next snapshot.
    pub fn set_hosted_state(&mut self, number: usize, state: &Json) -> Result<()> {
        let index = self.hosted(number).map(|(index, _)| index);
        let slot = index.and_then(|index| self.tree.slots.get_mut(index));
        slot.map_or(Ok(()), |slot| slot.leaf.load(state).map_err(|error| error.at("state")))
    }

    fn hosted(&self, number: usize) -> Option<(usize, &Slot)> {
        let index = *self.tree.hosted.get(number)?;
        Some((index, self.tree.slots.get(index)?))
    }
}
