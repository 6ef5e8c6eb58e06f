//! Deltas: the pieces of responses in progress.
//!
//! They are checked a character at a time, so the verdict does not depend on how a response was split into pieces.

use std::mem::take;

use super::billing::Author;
use super::tree::Evidence;
use super::{ChargeKind, Monitor, Occasion};
use crate::ledger::{Spend, Stream, Tally};
use crate::text::{Hash, chars};
use crate::{Delta, Message, MessageKind, Stop, Usage};

/// The most responses that are followed with no call. One more pushes out the oldest, whose estimate stays counted.
const MAX_STREAMS: usize = 32;

impl Monitor {
    /// Takes a piece of a response that has no call. Its estimated tokens count until a message from the same source
    /// brings the real usage, which undoes no stop.
    pub fn delta(&mut self, delta: &Delta<'_>, now: f64) -> Option<&Stop> {
        self.advance(now);
        if !delta.text.is_empty() {
            let place = self.open_stream(Hash::of(delta.source));
            let mut streams = take(&mut self.state.run.streams);
            // What a team's agent streams while a child is streaming is the child's text, which is counted there.
            let is_relaying = self.session.settings.is_team && self.state.run.live.children.total.pending.output > 0.0;
            if let Some(stream) = streams.get_mut(place) {
                let before = is_relaying.then(|| stream.estimate.clone());
                self.scan(stream, delta, if is_relaying { u64::MAX } else { 0 });
                before.into_iter().for_each(|estimate| stream.estimate = estimate);
            }
            self.state.run.streams = streams;
        }
        self.sync_family();
        self.stop()
    }

    /// Takes a piece of a call's response. From the first one on, the call's input counts too.
    pub fn call_delta(&mut self, id: u64, delta: &Delta<'_>, now: f64) -> Option<&Stop> {
        self.advance(now);
        let is_open =
            |place: &usize| self.state.run.live.calls.get(*place).is_some_and(|call| call.abort_charge.is_none());
        if let Some(place) = self.place_of(id).filter(|place| is_open(place) && !delta.text.is_empty()) {
            let mut calls = take(&mut self.state.run.live.calls);
            let mut has_outgrown = false;
            if let Some(call) = calls.get_mut(place) {
                let before = call.tally();
                call.has_begun = true;
                let begun = call.tally();
                self.state.run.recount(before, begun);
                // The scan counts each token as it comes, for the limits to see. The call's own figure then replaces that.
                let others = self.state.run.live.own;
                self.scan(&mut call.stream, delta, call.known.output_tokens);
                let after = call.tally();
                self.state.run.live.own = others.replace(begun, after);
                has_outgrown = after.pending.output > call.hold.output;
                if has_outgrown && !call.is_extending && !self.session.accounts.is_empty() {
                    (call.is_extending, self.news.outgrown) = (true, Some(id));
                }
            }
            self.state.run.live.calls = calls;
            if has_outgrown {
                self.follow_parent(false);
                self.abort_if_overdrawn(id);
            }
        }
        self.sync_family();
        self.stop()
    }

    /// The first `reported` tokens of the stream have been counted already.
    fn scan(&mut self, stream: &mut Stream, delta: &Delta<'_>, reported: u64) {
        self.state.run.quiet_since = self.state.run.elapsed;
        (self.has_progressed, self.has_streamed) = (true, true);
        let evidence = Evidence { source: Some(delta.source), ..Evidence::default() };
        let mut counted = stream.tokens().max(reported);
        for c in chars(delta.text) {
            stream.push(c, delta.kind, self.tree.needs());
            let tokens = stream.tokens().saturating_sub(counted);
            if tokens > 0 {
                counted += tokens;
                let pending = &mut self.state.run.live.own.pending;
                *pending = *pending + Spend::output(tokens as f64, stream.rate);
            }
            if self.state.stop.is_none() {
                if stream.has_news() {
                    self.tree.watch(stream, delta, evidence);
                }
                if tokens > 0 {
                    self.tree.evaluate(&self.state.run, evidence);
                }
                if self.tree.policy_fired() {
                    self.stop_if_fired(Occasion::Delta);
                }
            }
        }
    }

    pub(super) fn stream_from(&self, source: Hash) -> Option<&Stream> {
        self.state.run.streams.iter().find(|stream| stream.source == source)
    }

    /// The place of a source's stream, which is started if need be.
    fn open_stream(&mut self, source: Hash) -> usize {
        if let Some(place) = self.state.run.streams.iter().position(|stream| stream.source == source) {
            return place;
        }
        if let Some(oldest) = self.state.run.streams.first().filter(|_| self.state.run.streams.len() >= MAX_STREAMS) {
            self.end_stream(oldest.source, false);
        }
        let model = self.model_of(source);
        let stream = Stream::new(source, model.clone(), self.rate_of(model));
        self.state.run.streams.push(stream);
        self.state.run.streams.len() - 1
    }

    /// For a host that prices usage itself: what a token of output costs, in advice and in streams that have no call.
    pub fn set_rate(&mut self, rate: f64) {
        self.session.host_rate = rate;
    }

    /// What the streams that have no call have cost so far.
    pub fn streamed(&self) -> Usage {
        self.state.run.streams_tally().pending.estimate()
    }

    /// What a token of a model's output costs.
    pub(super) fn rate_of(&self, model: Option<String>) -> f64 {
        if self.session.host_rate > 0.0 {
            return self.session.host_rate;
        }
        self.quote(&Usage { model, ..Usage::default() }).unwrap_or_default().rate
    }

    /// Ends the streams that these messages are the outcome of. Usage takes the place of a stream's estimate.
    pub(super) fn end_streams(&mut self, author: Author<'_>, messages: &[Message<'_>], is_estimated: bool) {
        if self.state.run.streams.is_empty() {
            return;
        }
        // Usage first, since a response may come as several messages of which only the last has it.
        let is_paid = |message: &&Message<'_>| message.usage.is_some() || is_estimated && message.is_step();
        let is_whole = |message: &&Message<'_>| !matches!(message.kind, MessageKind::Reasoning | MessageKind::Event);
        let paid = messages.iter().filter(is_paid).map(|message| (message, true));
        for (message, is_paid) in paid.chain(messages.iter().filter(is_whole).map(|message| (message, false))) {
            self.end_stream(Hash::of(message.source), is_paid);
            author.source.into_iter().for_each(|source| self.end_stream(Hash::of(source), is_paid));
        }
    }

    /// Unless its tokens have been paid for in another way, their estimate is charged.
    fn end_stream(&mut self, source: Hash, is_paid: bool) {
        let run = &mut self.state.run;
        let Some(place) = run.streams.iter().position(|stream| stream.source == source) else { return };
        let stream = run.streams.remove(place);
        run.recount(stream.tally(), Tally::default());
        if !is_paid && !stream.is_relayed {
            self.record_charge(&stream.tally().pending.estimate(), None, None, ChargeKind::Message, None);
        }
    }
}
