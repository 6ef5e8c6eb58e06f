//! What is kept of a response in progress.

use super::{Spend, Tally};
use crate::DeltaKind;
use crate::json::{FromJson, ToJson};
use crate::text::{Estimate, Hash, RepetitionScan};

/// What a [`Stream`] keeps for the conditions that watch it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Needs {
    /// This many of the latest bytes of visible text.
    pub tail: usize,
    /// A scan for repetition.
    pub repetition: bool,
}

#[derive(Clone, Default, FromJson, ToJson)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Stream {
    pub source: Hash,
    pub model: Option<String>,
    /// What a token costs. It is looked up once, so that the size of a table of prices costs a delta nothing.
    #[serde(default)]
    pub rate: f64,
    /// Output has been charged under another name since it began, as when an agent relays a child's deltas.
    #[serde(default)]
    pub is_relayed: bool,
    pub estimate: Estimate,
    tail: String,
    text: Option<Box<RepetitionScan>>,
    reasoning: Option<Box<RepetitionScan>>,
    arguments: Option<Box<RepetitionScan>>,
    /// The rounds of repetition that the latest character completed.
    #[serde(skip)]
    rounds: Option<u32>,
}

impl Stream {
    pub fn new(source: Hash, model: Option<String>, rate: f64) -> Self {
        Self { source, model, rate, ..Self::default() }
    }

    /// The estimated tokens so far.
    pub fn tokens(&self) -> u64 {
        self.estimate.tokens()
    }

    /// What it adds to the ledger, if it belongs to no call.
    pub fn tally(&self) -> Tally {
        Tally { pending: Spend::output(self.tokens() as f64, self.rate), held: Spend::default() }
    }

    /// The latest visible text: at least as much as any leaf needs.
    pub fn tail(&self) -> &str {
        &self.tail
    }

    /// The scan and its count, if the latest character completed a round of repetition.
    pub fn repetition(&self, kind: DeltaKind) -> Option<(&RepetitionScan, u32)> {
        let scan = match kind {
            DeltaKind::Text => &self.text,
            DeltaKind::Reasoning => &self.reasoning,
            DeltaKind::ToolCall => &self.arguments,
        };
        scan.as_deref().zip(self.rounds)
    }

    /// Whether the latest character gave a leaf anything to look at.
    #[inline(always)]
    pub fn has_news(&self) -> bool {
        !self.tail.is_empty() || self.rounds.is_some()
    }

    /// Takes one character.
    pub fn push(&mut self, c: char, kind: DeltaKind, needs: Needs) {
        if kind == DeltaKind::Text && needs.tail > 0 {
            if self.tail.len() >= 2 * needs.tail {
                let excess = self.tail.len() - needs.tail;
                let start =
                    self.tail.char_indices().map(|(start, _)| start).take_while(|start| *start <= excess).last();
                self.tail = self.tail.get(start.unwrap_or(0)..).unwrap_or_default().into();
            }
            self.tail.push(c);
        }
        self.rounds = if needs.repetition { self.scan(c, kind) } else { None };
        self.estimate.push(c);
    }

    fn scan(&mut self, c: char, kind: DeltaKind) -> Option<u32> {
        let place = match kind {
            DeltaKind::Text => &mut self.text,
            DeltaKind::Reasoning => &mut self.reasoning,
            DeltaKind::ToolCall => &mut self.arguments,
        };
        let scan = match place {
            Some(scan) => scan,
            None => place.insert(Box::default()),
        };
        if kind == DeltaKind::ToolCall { scan.push_json(c) } else { scan.push(c) }
    }
}
