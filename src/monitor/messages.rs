//! Checking messages, and spending that has no message.

use super::billing::{Author, SideSpending};
use super::tree::Evidence;
use super::{ChargeKind, Monitor, Occasion, Wait};
use crate::model::usage::add;
use crate::text::excerpt;
use crate::{Message, Role, Stop, Usage};

impl Monitor {
    /// Takes the messages that are new since the last call. Once stopped it returns the same stop, and still counts
    /// usage. With no messages, it gives any verdict that was waiting.
    pub fn check(&mut self, messages: &[Message<'_>], now: f64) -> Option<&Stop> {
        self.check_from(Author::default(), messages, false, now)
    }

    /// Like [`Monitor::check`], for a host that knows who wrote the messages. If `awaits_results`, the verdict waits
    /// for the next check; meanwhile only deadlines, further spending and cancellation stop the run.
    pub fn check_from(
        &mut self,
        author: Author<'_>,
        messages: &[Message<'_>],
        awaits_results: bool,
        now: f64,
    ) -> Option<&Stop> {
        self.advance(now);
        // A step came from no model if it states zeros, or if it states nothing and was given synchronously.
        let has_spent = self.state.side_spending > SideSpending::Nothing;
        let is_paid = |step: &Message<'_>| {
            let stated = step.usage.as_ref().filter(|usage| !usage.estimated);
            step.is_step() && (has_spent || stated.map_or(author.is_async, |usage| usage.total_tokens() > 0))
        };
        let was_call = self.session.settings.is_team && messages.iter().any(is_paid);
        self.take_messages(author, messages);
        self.finish_check(if awaits_results { Wait::Results } else { Wait::Nothing });
        if was_call {
            self.count_unasked_call();
        }
        self.stop()
    }

    /// Notes messages that no condition is to read, such as a reminder, so that later ones get the right index.
    pub fn pass_over(&mut self, messages: u64) {
        self.state.run.seen = add(self.state.run.seen, messages);
    }

    /// Counts spending that has no message, as by a paid tool.
    pub fn add_usage(&mut self, usage: &Usage, now: f64) -> Option<&Stop> {
        self.advance(now);
        self.charge(usage, ChargeKind::Usage, None);
        self.evaluate(Occasion::Usage);
        self.sync_family();
        self.stop()
    }

    /// Charges and counts messages that come from no call, and lets the leaves fire on them.
    pub(super) fn take_messages(&mut self, author: Author<'_>, messages: &[Message<'_>]) {
        let estimates = self.estimates(author, messages);
        self.end_streams(author, messages, !estimates.is_empty());
        let mut evidence = Evidence::default();
        for (index, message) in messages.iter().enumerate() {
            if message.is_step() {
                // A team has put the rejection in the conversation, which this step answers.
                self.state.feedback.take_if(|_| self.session.settings.is_team);
                self.state.run.count_step();
                self.state.run.open_tool_calls.clear();
            }
            if let Some(usage) = message.usage.as_ref().or(estimates.get(index).and_then(Option::as_ref)) {
                self.note_model(message.source, usage.model.as_deref());
                self.charge(usage, if message.is_step() { ChargeKind::Step } else { ChargeKind::Message }, None);
            }
            evidence = self.read_message(message);
        }
        self.evaluate_batch(evidence);
    }

    /// Counts one message, and shows it to the leaves. Returns it as evidence.
    pub(super) fn read_message<'a>(&mut self, message: &'a Message<'_>) -> Evidence<'a> {
        let state = &mut self.state;
        let bad_ending = message.bad_ending().filter(|_| message.role == Role::Agent);
        let evidence = Evidence { source: Some(message.source), message_index: Some(state.run.seen), bad_ending };
        state.run.count(message);
        state.owed_results &= !message.is_step() && message.new_results().is_empty();
        state.has_responded |= message.role == Role::Agent;
        if message.is_step() || message.role == Role::User {
            state.bad_ending = bad_ending.map(|word| excerpt(word).into());
        }
        if message.is_step() || message.is_chat() {
            state.side_spending = SideSpending::Nothing;
            self.session.wrap_up.iter_mut().for_each(|wrap_up| wrap_up.is_answered = true);
        }
        self.has_progressed = true;
        self.tree.slots.iter_mut().for_each(|slot| slot.leaf.count(message));
        if state.stop.is_none() && !self.tree.wrapping_up {
            self.tree.ask(evidence, |slot| slot.leaf.read(message));
        }
        evidence
    }

    pub(super) fn evaluate_batch(&mut self, last: Evidence<'_>) {
        if self.state.stop.is_none() {
            self.tree.evaluate(&self.state.run, last);
        }
    }

    /// Gives the verdict on what has been read, as far as `wait` allows.
    pub(super) fn finish_check(&mut self, wait: Wait) {
        self.session.wait = wait;
        // Leaves stay live while the host's tests run, so that the batch is checked as a whole.
        if self.state.stop.is_none() && self.session.tests == 0 {
            if wait == Wait::Nothing {
                self.finish_wrap_up();
            }
            self.stop_if_fired(Occasion::Messages);
            if wait == Wait::Nothing {
                self.stop_if_overdrawn();
            }
        }
        self.sync_family();
    }
}
