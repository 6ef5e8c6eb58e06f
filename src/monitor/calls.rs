//! A model call after its admission: what it reports, how it ends, and which of its tool calls may run.

use serde::Serialize;

use super::billing::Author;
use super::limits::Owner;
use super::tree::Evidence;
use super::{ChargeKind, Monitor, Occasion, Wait};
use crate::json::ToJson;
use crate::ledger::{Call, Quote, Tally};
use crate::model::ending::Ending;
use crate::{ConditionType, Message, Stop, Usage};

/// Why a tool call must not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Refusal {
    /// The run has stopped.
    Stopped,
    /// The response was cut short, so the arguments may be incomplete.
    CutShort,
    /// The response was refused, blocked or malformed.
    BadEnding,
    /// The response goes round in circles.
    Repeated,
    /// A limit on tool calls has been reached.
    OverLimit,
}

impl Monitor {
    /// Takes all that the provider has reported of a call so far. No input tokens means that it has not said.
    pub fn report(&mut self, id: u64, mut usage: Usage, quote: Option<Quote>, now: f64) {
        self.advance(now);
        if let Some(known) = self.call(id).filter(|call| call.abort_charge.is_none()).map(|call| &call.known) {
            if usage.input_tokens == 0 {
                usage.input_tokens = known.input_tokens;
            }
            usage.model = usage.model.or_else(|| known.model.clone());
            let quote = quote.or_else(|| self.quote(&usage));
            self.change_call(id, &mut |call| {
                call.set_quote(quote.or(call.quote()));
                (call.known, call.has_begun) = (usage.clone(), true);
            });
        }
        self.sync_family();
    }

    /// Ends a call with its whole response, and returns why each of its tool calls must not run, if it must not.
    ///
    /// If it calls tools, the verdict waits for [`Monitor::end_step`]. After text, a limit that has just been reached
    /// waits for the next call, or for [`Monitor::try_complete`].
    pub fn end_call(&mut self, id: u64, response: &[Message<'_>], now: f64) -> Vec<Option<Refusal>> {
        self.advance(now);
        let mut refusals = self.over_limit(response);
        let call = self.close_call(id);
        self.charge_response(call.as_ref().unwrap_or(&Call { id, ..Call::default() }), response);
        self.state.run.count_step();
        self.state.feedback = None;
        let last = response.iter().fold(Evidence::default(), |_, message| self.read_message(message));
        self.evaluate_batch(last);
        call.iter().for_each(|call| self.fire_capping_limit(call));

        let is_wrap_up = self.is_wrapping_up();
        let wait = match () {
            () if !refusals.is_empty() && !is_wrap_up => Wait::Results,
            () if self.session.settings.is_team => Wait::EndOfTurn,
            () if is_wrap_up => Wait::Nothing,
            () => Wait::NextCall,
        };
        self.session.open_steps += u64::from(wait == Wait::Results);
        self.finish_check(wait);

        let for_all = match self.state.bad_ending.as_deref().and_then(Ending::named) {
            _ if self.state.stop.is_some() || is_wrap_up => Some(Refusal::Stopped),
            Some(Ending::Truncated) => Some(Refusal::CutShort),
            Some(Ending::Refused | Ending::Broken) => Some(Refusal::BadEnding),
            _ => self.tree.is_stopped_by(ConditionType::Repetition).then_some(Refusal::Repeated),
        };
        refusals.iter_mut().for_each(|refusal| *refusal = for_all.or(*refusal));
        refusals
    }

    /// Takes the results of a response's tool calls, and gives the verdict on the step.
    pub fn end_step(&mut self, results: &[Message<'_>], now: f64) -> Option<&Stop> {
        self.advance(now);
        self.session.open_steps = self.session.open_steps.saturating_sub(1);
        self.take_messages(Author::default(), results);
        if self.session.open_steps == 0 && !self.state.run.open_tool_calls.is_empty() {
            // The host has moved on without some of the results.
            self.state.run.open_tool_calls.clear();
            self.state.run.quiet_since = self.state.run.elapsed;
            self.evaluate_batch(Evidence::default());
        }
        self.finish_check(Wait::Nothing);
        self.stop()
    }

    /// Ends a call that failed. It is no step, and costs only what was reported or streamed.
    pub fn fail_call(&mut self, id: u64, now: f64) {
        self.advance(now);
        if let Some(call) = self.close_call(id).filter(|call| call.abort_charge.is_none()) {
            let usage = if call.has_begun { call.usage_if_aborted() } else { Usage::default() };
            self.record_charge(&usage, None, None, ChargeKind::Failed, Some(id));
            self.evaluate(Occasion::Usage);
        }
        self.sync_family();
    }

    /// Why a tool call from before the run was resumed must not run, if it must not.
    pub fn refusal(&self, tool: &str, id: &str) -> Option<Refusal> {
        let is_over = || self.tree.slots.iter().any(|slot| slot.is_decisive && slot.leaf.refuses(tool, id));
        if self.state.stop.is_some() { Some(Refusal::Stopped) } else { is_over().then_some(Refusal::OverLimit) }
    }

    /// Whether a tool call of the latest step has no result yet, in this run or in the one that it resumes.
    pub fn awaits_results(&self) -> bool {
        self.state.owed_results || !self.state.run.open_tool_calls.is_empty()
    }

    /// Charges every open call for its input and what it has streamed.
    pub(super) fn abort_calls(&mut self) {
        if self.state.run.live.open_calls == 0 {
            return;
        }
        let mut calls = std::mem::take(&mut self.state.run.live.calls);
        for call in calls.iter_mut().filter(|call| call.abort_charge.is_none()) {
            self.release(call);
            let usage = call.usage_if_aborted();
            self.record_charge(&usage, None, None, ChargeKind::Cut, Some(call.id));
            call.abort_charge = Some(usage);
        }
        self.state.run.live.calls = calls;
    }

    pub(super) fn call(&self, id: u64) -> Option<&Call> {
        self.state.run.live.calls.get(self.place_of(id)?)
    }

    /// Changes an open call, and the ledger with it.
    pub(super) fn change_call(&mut self, id: u64, change: &mut dyn FnMut(&mut Call)) {
        let call = self.place_of(id).and_then(|place| self.state.run.live.calls.get_mut(place));
        if let Some(call) = call.filter(|call| call.abort_charge.is_none()) {
            let before = call.tally();
            change(call);
            let after = call.tally();
            self.state.run.recount(before, after);
        }
    }

    pub(super) fn place_of(&self, id: u64) -> Option<usize> {
        let calls = &self.state.run.live.calls;
        let place = calls.partition_point(|call| call.id < id);
        (calls.get(place)?.id == id).then_some(place)
    }

    fn close_call(&mut self, id: u64) -> Option<Call> {
        let place = self.place_of(id)?;
        let call = self.state.run.live.calls.remove(place);
        if call.abort_charge.is_none() {
            self.release(&call);
        }
        Some(call)
    }

    fn release(&mut self, call: &Call) {
        self.state.run.live.open_calls -= 1;
        self.state.run.recount(call.tally(), Tally::default());
        self.news.has_freed |= !self.session.settings.is_recorded;
    }

    fn charge_response(&mut self, call: &Call, response: &[Message<'_>]) {
        let usage = self.estimate_for(call, response).unwrap_or_else(|| {
            let mut stated = response.iter().filter_map(|message| message.usage.as_ref());
            let mut usage = stated.next().cloned().unwrap_or_default();
            stated.for_each(|more| usage.add(more));
            Usage { model: usage.model.or_else(|| call.known.model.clone()), ..usage }
        });
        let is_reported = !usage.estimated && call.prompt_tokens > 0;
        self.state.run.speakers.update(call.stream.source, &|speaker| {
            speaker.note_model(usage.model.as_deref());
            speaker.is_warned = call.warns;
            if is_reported {
                (speaker.input_tokens, speaker.prompt_tokens) = (usage.input_tokens, call.prompt_tokens);
            }
        });
        let (mut usage, mut unknown_cost) = self.price(&usage);
        // A response that was aborted has no cost of the provider's, and must not fail the run's parents for that.
        if let (Some(abort_charge), true) = (&call.abort_charge, unknown_cost.is_some() && usage.estimated) {
            (usage.to_mut().cost, unknown_cost) = (abort_charge.cost, None);
        }
        self.record_charge(&usage, unknown_cost, call.abort_charge.clone(), ChargeKind::Finished, Some(call.id));
    }

    /// If the response stopped at a cap that one of this run's limits set, that limit is why.
    fn fire_capping_limit(&mut self, call: &Call) {
        let is_truncated = self.state.bad_ending.as_deref().and_then(Ending::named) == Some(Ending::Truncated);
        let has_reached_cap = call.cap.is_some_and(|cap| self.state.run.pace.output_tokens >= cap);
        let place = call.capped_by.filter(|_| is_truncated && has_reached_cap && self.state.stop.is_none());
        let Some(limit) = place.and_then(|place| self.limits().get(place as usize).copied()) else { return };
        match limit.owner {
            Owner::Leaf { levels: 0, index } => self.fire_limit(index, limit.standing),
            Owner::Account(index) => self.stop_for_account(index, false),
            Owner::Leaf { .. } => {}
        }
    }

    /// For each tool call in messages that have not been counted yet, whether it goes beyond a limit on tool calls.
    fn over_limit(&self, response: &[Message<'_>]) -> Vec<Option<Refusal>> {
        let tools: Vec<_> = response.iter().flat_map(Message::new_calls).map(|call| call.name).collect();
        let mut refusals = vec![None; tools.len()];
        for slot in self.tree.slots.iter().filter(|slot| slot.is_decisive) {
            let mut made = 0;
            for (tool, refusal) in tools.iter().zip(&mut refusals) {
                if let Some(left) = slot.leaf.calls_left(tool) {
                    *refusal = refusal.or((made >= left).then_some(Refusal::OverLimit));
                    made += 1;
                }
            }
        }
        refusals
    }
}
