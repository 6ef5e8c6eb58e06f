//! Completion signals, which tell an agent that finished from one that crashed or wandered off.

use serde::{Deserialize, Serialize};

use crate::json::{FromJson, ToJson};
use crate::stored;
use crate::{Error, Json, Result, Table};

const VERSION: u64 = 1;

/// An agent's word that its work at one step is over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct CompletionSignal {
    /// Who declared.
    pub agent_id: String,
    /// Any index that the caller chooses, from 0. A team uses its turn.
    pub step: u64,
    /// Whether the work succeeded.
    pub success: bool,
    /// What was done, in the agent's words.
    pub output_summary: Option<String>,
    /// Who should carry on.
    pub next_agent: Option<String>,
    /// When it was declared, in milliseconds since the epoch.
    pub timestamp: f64,
    /// Anything else.
    #[cfg_attr(feature = "shapes", ts(type = "Record<string, Json>"))]
    pub metadata: Table<Json>,
}

/// What an agent says when it declares.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, FromJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct Declaration {
    /// Whether the work succeeded. Defaults to true.
    pub success: Option<bool>,
    /// What was done.
    pub output_summary: Option<String>,
    /// Who should carry on. A signal that names someone passes the work on, and does not end it.
    pub next_agent: Option<String>,
    /// Anything else.
    #[cfg_attr(feature = "shapes", ts(optional, type = "Record<string, Json>"))]
    pub metadata: Option<Table<Json>>,
}

impl Declaration {
    /// The signal of `agent_id` declaring this at `step`.
    pub fn sign(self, agent_id: &str, step: u64, timestamp: f64) -> CompletionSignal {
        CompletionSignal {
            agent_id: agent_id.into(),
            step,
            success: self.success.unwrap_or(true),
            output_summary: self.output_summary,
            // Models fill an optional argument with "" rather than leave it out.
            next_agent: self.next_agent.filter(|next| !next.is_empty()),
            timestamp,
            metadata: self.metadata.unwrap_or_default(),
        }
    }
}

/// The signals declared so far: one for each agent and step.
#[derive(Clone, Debug, Default)]
pub struct CompletionTracker {
    /// In the order of their first declaration.
    signals: Vec<CompletionSignal>,
    /// Places in `signals`, ordered by step and agent. Steps mostly rise, so a new one mostly goes at the end.
    index: Vec<usize>,
}

#[derive(FromJson, ToJson)]
struct Snapshot {
    signals: Vec<CompletionSignal>,
}

impl CompletionTracker {
    /// Stores a signal. One for the same agent and step is replaced, in its place.
    pub fn declare(&mut self, signal: CompletionSignal) -> Result<()> {
        if signal.agent_id.is_empty() {
            return Err(Error::invalid("must not be empty").at("agentId"));
        }
        match self.find(&signal.agent_id, signal.step) {
            Ok(place) => self.signals.get_mut(place).into_iter().zip([signal]).for_each(|(old, new)| *old = new),
            Err(rank) => {
                self.index.insert(rank, self.signals.len());
                self.signals.push(signal);
            }
        }
        Ok(())
    }

    /// The signal of `agent_id` at `step`, be it of success or of failure.
    pub fn get(&self, agent_id: &str, step: u64) -> Option<&CompletionSignal> {
        self.signals.get(self.find(agent_id, step).ok()?)
    }

    /// Every signal, in the order of declaration.
    pub fn all(&self) -> &[CompletionSignal] {
        &self.signals
    }

    /// Versioned JSON of every signal.
    pub fn snapshot(&self) -> Json {
        stored::save(VERSION, &Snapshot { signals: self.signals.clone() })
    }

    /// Reads [`CompletionTracker::snapshot`].
    pub fn restore(snapshot: &Json) -> Result<Self> {
        let Snapshot { signals } = stored::open(VERSION, snapshot)?;
        let mut tracker = Self::default();
        for (index, signal) in signals.into_iter().enumerate() {
            tracker.declare(signal).map_err(|error| stored::corrupt(error.at_index(index).at("signals")))?;
        }
        Ok(tracker)
    }

    /// The signal's place in `signals`, or else the rank in `index` that it would take.
    fn find(&self, agent_id: &str, step: u64) -> Result<usize, usize> {
        let key = |place: &usize| self.signals.get(*place).map(|signal| (signal.step, signal.agent_id.as_str()));
        let rank = self.index.binary_search_by_key(&Some((step, agent_id)), key)?;
        self.index.get(rank).copied().ok_or(rank)
    }
}
