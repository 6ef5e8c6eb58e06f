//! Responses in progress.

use serde::{Deserialize, Serialize};

use super::tree::Evidence;
use super::{Monitor, Occasion};
use crate::condition::Needs;
use crate::model::usage::add;
use crate::text::{Estimate, Hash, Repetition, chars};
use crate::{Delta, DeltaKind, Message, MessageKind, Stop};

/// The most responses that are followed at once. One more pushes out the oldest, whose estimate then stays counted.
const MAX_STREAMS: usize = 32;

/// What is kept of one source's response until its message arrives.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Stream {
    source: Hash,
    model: Option<String>,
    estimate: Estimate,
    tail: String,
    text: Option<Box<Repetition>>,
    reasoning: Option<Box<Repetition>>,
    arguments: Option<Box<Repetition>>,
    /// The rounds of repetition that the latest character completed.
    #[serde(skip)]
    rounds: Option<u32>,
}

impl Stream {
    /// The latest visible text: at least as much as any leaf needs.
    pub fn tail(&self) -> &str {
        &self.tail
    }

    /// The scan and its count, if the latest character completed a round of repetition.
    pub fn repetition(&self, kind: DeltaKind) -> Option<(&Repetition, u32)> {
        let scan = match kind {
            DeltaKind::Text => &self.text,
            DeltaKind::Reasoning => &self.reasoning,
            DeltaKind::ToolCall => &self.arguments,
        };
        scan.as_deref().zip(self.rounds)
    }

    /// Whether the latest character gave a leaf anything to look at.
    pub fn has_news(&self) -> bool {
        !self.tail.is_empty() || self.rounds.is_some()
    }

    /// Takes one character, and answers with the tokens that it adds.
    fn push(&mut self, c: char, kind: DeltaKind, needs: Needs) -> u64 {
        if kind == DeltaKind::Text && needs.tail > 0 {
            if self.tail.len() >= 2 * needs.tail {
                let excess = self.tail.len() - needs.tail;
                let start =
                    self.tail.char_indices().map(|(start, _)| start).take_while(|start| *start <= excess).last();
                self.tail = self.tail.get(start.unwrap_or(0)..).unwrap_or_default().into();
            }
            self.tail.push(c);
        }
        self.rounds = match kind {
            DeltaKind::Text if needs.repetition => self.text.get_or_insert_default().push(c),
            DeltaKind::Reasoning if needs.repetition => self.reasoning.get_or_insert_default().push(c),
            DeltaKind::ToolCall if needs.repetition => self.arguments.get_or_insert_default().push_json(c),
            _ => None,
        };
        let before = self.estimate.tokens();
        self.estimate.push(c);
        self.estimate.tokens().saturating_sub(before)
    }
}

impl Monitor {
    /// Takes a piece of the response in progress. Its estimated tokens count until the message's own usage replaces
    /// them, which undoes no stop.
    ///
    /// It is judged a character at a time, so the verdict does not depend on how the response was cut into pieces.
    pub fn delta(&mut self, delta: &Delta<'_>, now: f64) -> Option<&Stop> {
        self.advance(now);
        if delta.text.is_empty() {
            return self.stop();
        }
        self.state.run.quiet_since = self.state.run.elapsed;
        self.state.uplink.note_progress();
        let index = self.stream_of(delta.source);
        let evidence = Evidence { source: Some(delta.source), message_index: None };
        for c in chars(delta.text) {
            let Some(stream) = self.state.streams.get_mut(index) else { break };
            let tokens = stream.push(c, delta.kind, self.tree.needs());
            self.state.run.streamed_tokens = add(self.state.run.streamed_tokens, tokens);
            if let (Some(model), 1..) = (&stream.model, tokens) {
                self.state.run.streamed_by_model.add(model, tokens as i64);
            }
            if self.state.stop.is_none() {
                self.tree.watch(stream, delta, evidence);
                if tokens > 0 {
                    self.tree.judge(&self.state.run, evidence);
                }
                self.conclude(Occasion::Delta);
            }
        }
        self.stop()
    }

    /// Ends the stream of `source` and takes back its estimate, for a response whose usage comes under another name.
    pub fn withdraw_stream(&mut self, source: &str) {
        let Some(Stream { estimate, model, .. }) = self.end_stream(source) else { return };
        let run = &mut self.state.run;
        run.streamed_tokens = run.streamed_tokens.saturating_sub(estimate.tokens());
        if let Some(model) = model {
            run.streamed_by_model.add(&model, -(estimate.tokens() as i64));
        }
    }

    fn stream_of(&mut self, source: &str) -> usize {
        let source = Hash::of(source);
        self.state.streams.iter().position(|stream| stream.source == source).unwrap_or_else(|| {
            let model = self.model_of(source);
            let streams = &mut self.state.streams;
            if streams.len() >= MAX_STREAMS {
                streams.remove(0);
            }
            streams.push(Stream { source, model, ..Stream::default() });
            streams.len() - 1
        })
    }

    /// Ends the streams that these messages are the outcome of. Usage takes the place of a stream's estimate.
    pub(super) fn end_streams(&mut self, messages: &[Message<'_>]) {
        // Usage first, since a response may come as several messages of which only the last has it.
        for message in messages.iter().filter(|message| message.usage.is_some()) {
            self.withdraw_stream(message.source);
        }
        for message in messages {
            if !matches!(message.kind, MessageKind::Reasoning | MessageKind::Event) {
                self.end_stream(message.source);
            }
        }
    }

    fn end_stream(&mut self, source: &str) -> Option<Stream> {
        let streams = &mut self.state.streams;
        let source = (!streams.is_empty()).then(|| Hash::of(source))?;
        streams.iter().position(|stream| stream.source == source).map(|index| streams.remove(index))
    }
}
