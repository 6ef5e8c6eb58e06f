//! Ending with an answer: the last affordable call, and what counts as an answer.

use super::Monitor;
use super::tree::Evidence;
use crate::condition::Gauge;
use crate::text::{is_small_talk, without_thinking};
use crate::{Cause, Origin, Outcome};

/// Models say a stop phrase twice, or two of them. Each costs a scan of the reply to remove, so there is a bound.
const MAX_STOP_PHRASES: usize = 8;

impl Monitor {
    /// Says that the host will follow [`Advice::wrap_up`](super::Advice::wrap_up). A limit on tool calls then leaves
    /// room for one more step, since a final answer needs no tool.
    pub fn plan_to_wrap_up(&mut self) {
        self.state.run.will_wrap_up = true;
    }

    /// Says that the next response is a final answer, asked for because a limit is near. The run stops on it with
    /// that limit as its cause, and no marker or declaration in it counts.
    pub fn begin_wrap_up(&mut self) {
        let slots = (0..).zip(&self.tree.slots);
        let near = slots.filter(|(_, slot)| slot.leaf.outlook(&self.state.run).last_call);
        self.state.wrapping_up_for = Some(near.map(|(index, _)| index).collect());
        self.tree.wrapping_up = true;
    }

    /// What `reply` offers as the run's answer: its text less any thinking and the policy's stop phrase. Nothing, if
    /// that leaves only a blank, thanks or a farewell.
    pub fn answer_in(&self, reply: &str) -> Option<String> {
        Some(self.words_in(reply)).filter(|answer| !is_small_talk(answer))
    }

    /// The text of `reply` less any thinking and the policy's stop phrase, even if it is small talk.
    pub fn words_in(&self, reply: &str) -> String {
        let visible = without_thinking(reply);
        let mut answer = visible.trim();
        for _ in 0..MAX_STOP_PHRASES {
            let Some(less) = self.tree.slots.iter().find_map(|slot| slot.leaf.trim_reply(answer)) else { break };
            answer = less.trim();
        }
        answer.into()
    }

    /// Fires the limits that a final answer, just checked, was the last call for.
    pub(super) fn finish_wrap_up(&mut self, evidence: Evidence<'_>) {
        let Some(near) = self.state.wrapping_up_for.as_ref().filter(|_| !self.tree.settle()) else { return };
        for index in near.iter().map(|index| *index as usize) {
            let gauges = self.tree.slots.get(index).map(|slot| slot.leaf.gauges(&self.state.run));
            let fuller = |a: Gauge, b: Gauge| if a.observed * b.limit >= b.observed * a.limit { a } else { b };
            if let Some(gauge) = gauges.into_iter().flatten().reduce(fuller) {
                self.tree.fire(index, gauge.wrapped_up(), evidence);
            }
        }
        if !self.tree.settle() {
            let cause = Cause::new(Origin::Parent, Outcome::Limit, "Wrapped up within the parent run's limit");
            self.halt(vec![cause], false);
        }
    }
}
