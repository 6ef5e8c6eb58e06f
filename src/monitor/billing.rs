//! Estimating and charging usage. Every token and every cent goes through [`Monitor::charge`].

use super::{Charge, ChargeKind, Monitor};
use crate::json::{FromJson, ToJson};
use crate::ledger::{Call, Resource, rough_tokens};
use crate::model::usage::add;
use crate::text::{Hash, estimate_tokens};
use crate::{Cause, Message, MessageKind, Origin, Outcome, Usage};

/// Who wrote a batch of messages, as far as the host knows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Author<'a> {
    /// The source of the deltas that came before the messages, which may themselves bear other names.
    pub source: Option<&'a str>,
    /// The tokens that it was shown. Given these, a step with no usage is estimated even if no limit needs that.
    pub input_tokens: Option<u64>,
    /// It answered with a promise, and asked for no call, so it may have called a model by itself.
    pub is_async: bool,
}

/// What has been spent with no message since the latest response. An agent that reports its own spending gets no estimate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, FromJson, ToJson)]
#[serde(rename_all = "camelCase")]
pub(super) enum SideSpending {
    #[default]
    Nothing,
    /// Money alone, or a child that has only started.
    Something,
    Tokens,
}

/// A charge on its way to a run's ancestors.
pub(super) struct Entry {
    pub usage: Usage,
    /// An earlier charge that it replaces.
    pub refund: Option<Usage>,
    /// Why it could not be priced, if a limit needs its cost.
    pub unknown_cost: Option<String>,
}

impl Monitor {
    /// For each message, the estimate that a check would charge in place of its usage. Empty if there is none.
    pub fn estimates(&self, author: Author<'_>, messages: &[Message<'_>]) -> Vec<Option<Usage>> {
        if let [Message { usage: Some(_), .. }] = messages {
            return Vec::new();
        }
        let exempt_from = if author.input_tokens.is_some() { SideSpending::Something } else { SideSpending::Tokens };
        let is_needed = || author.input_tokens.is_some() || self.family().any(Self::has_billed_limit);
        let lacks_usage =
            |index: usize| messages.get(index).is_some_and(Message::is_step) && !is_paid_for(messages, index);
        let is_relayed = author.source.is_some() && messages.iter().any(|message| message.usage.is_some());
        if !(0..messages.len()).any(lacks_usage)
            || is_relayed
            || self.state.side_spending >= exempt_from
            || !is_needed()
        {
            return Vec::new();
        }
        let mut input_tokens = author.input_tokens.unwrap_or(self.state.run.conversation_tokens);
        let mut thinking = 0;
        let estimate = |(index, message): (usize, &Message<'_>)| {
            let sent = input_tokens;
            if message.kind == MessageKind::Reasoning {
                thinking += output_tokens(message);
                return None;
            }
            input_tokens = add(input_tokens, rough_tokens(message));
            lacks_usage(index).then(|| {
                let source = Hash::of(author.source.unwrap_or(message.source));
                let streamed = self.stream_from(source).map_or(0, |stream| stream.tokens());
                let usage = Usage::new(sent, streamed.max(output_tokens(message) + std::mem::take(&mut thinking)));
                Usage { model: self.model_of(source), estimated: true, ..usage }
            })
        };
        messages.iter().enumerate().map(estimate).collect()
    }

    /// The estimate that a call would be charged for this response, if the provider has counted no tokens in it.
    pub fn call_estimate(&self, id: u64, response: &[Message<'_>]) -> Option<Usage> {
        self.estimate_for(self.call(id)?, response)
    }

    pub(super) fn estimate_for(&self, call: &Call, response: &[Message<'_>]) -> Option<Usage> {
        let mut stated = response.iter().filter_map(|message| message.usage.as_ref());
        if stated.clone().any(|usage| usage.total_tokens() > 0) {
            return None;
        }
        let written =
            if call.abort_charge.is_some() && call.has_begun { 0 } else { response.iter().map(output_tokens).sum() };
        let mut usage = call.usage(written);
        // Some frameworks write zeros where the provider said nothing, and some models really are free.
        if let Some(zeros) = stated.next_back() {
            usage.model = zeros.model.clone().or(usage.model);
            let listed = || self.price_of(usage.model.as_deref()?)?.of(&usage).ok();
            let priced = call.known.cost.or_else(listed).or(usage.cost);
            usage.cost = zeros.cost.or(priced).or(self.needs_cost().then_some(0.0));
        }
        Some(usage)
    }

    /// Prices usage, and counts it here and in every run that this one is inside.
    pub(super) fn charge(&mut self, usage: &Usage, kind: ChargeKind, call: Option<u64>) {
        let (usage, unknown_cost) = self.price(usage);
        self.record_charge(&usage, unknown_cost, None, kind, call);
    }

    /// Counts usage that has been priced, in place of `refund`.
    pub(super) fn record_charge(
        &mut self,
        usage: &Usage,
        unknown_cost: Option<String>,
        refund: Option<Usage>,
        kind: ChargeKind,
        call: Option<u64>,
    ) {
        let run = &mut self.state.run;
        refund.iter().for_each(|refund| run.usage.subtract(refund));
        run.usage.add(usage);
        if !matches!(kind, ChargeKind::Cut | ChargeKind::Failed) {
            run.pace.observe(usage, matches!(kind, ChargeKind::Finished | ChargeKind::Step));
        }
        if matches!(kind, ChargeKind::Usage | ChargeKind::Child) {
            let spending = if usage.total_tokens() > 0 { SideSpending::Tokens } else { SideSpending::Something };
            self.state.side_spending = self.state.side_spending.max(spending);
            self.state.run.streams.iter_mut().for_each(|stream| stream.is_relayed |= usage.output_tokens > 0);
            self.note_model("", usage.model.as_deref());
        }
        if let Some(why) = &unknown_cost {
            self.state.run.live.unknown_cost = Some(why.clone());
            if self.has_account_of(Resource::Cost) {
                let reason = format!("The budget cannot be kept: {why}");
                self.halt(vec![Cause::new(Origin::Budget, Outcome::Error, &reason)], false);
            }
        }
        if refund.is_none() {
            self.note_in_accounts(usage, kind);
        }
        if call.is_some() && !self.session.settings.is_recorded || self.session.warn_at.is_some() {
            let mut usage = usage.clone();
            // A child's correction is news only for what it adds.
            refund.iter().filter(|_| call.is_none()).for_each(|refund| usage.subtract(refund));
            self.news.charges.push(Charge { kind, usage, call });
        }
        if self.parent.is_some() {
            self.outbox.push(Entry { usage: usage.clone(), refund, unknown_cost });
        }
    }

    fn has_billed_limit(&self) -> bool {
        self.tree.slots.iter().any(|slot| slot.is_billed) || !self.session.accounts.is_empty()
    }

    pub(super) fn note_model(&mut self, source: &str, model: Option<&str>) {
        if model.is_some() {
            self.state.run.speakers.update(Hash::of(source), &|speaker| speaker.note_model(model));
        }
    }

    /// The model that a source used last.
    pub(super) fn model_of(&self, source: Hash) -> Option<String> {
        self.state.run.speakers.get(source)?.model.clone()
    }
}

/// Whether a message has usage, or is part of a response that has it on its reasoning or on the part that follows.
fn is_paid_for(messages: &[Message<'_>], index: usize) -> bool {
    let source = messages.get(index).map(|message| message.source);
    let pays = |index: usize, kinds: &[MessageKind]| {
        let message = messages.get(index).filter(|message| Some(message.source) == source && message.usage.is_some());
        message.is_some_and(|message| kinds.contains(&message.kind))
    };
    pays(index, &[MessageKind::Text, MessageKind::ToolCall])
        || pays(index.wrapping_sub(1), &[MessageKind::Reasoning])
        || pays(index + 1, &[MessageKind::ToolCall, MessageKind::Data, MessageKind::Handoff, MessageKind::Event])
}

/// The estimated tokens that a model generated to write a message.
fn output_tokens(message: &Message<'_>) -> u64 {
    let calls = message.new_calls().iter().map(|call| estimate_tokens(call.name) + estimate_tokens(call.arguments));
    estimate_tokens(message.content) + calls.sum::<u64>()
}
