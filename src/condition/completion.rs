use serde::{Deserialize, Serialize};

use super::{Finding, Gauge, Leaf, Rule, validate};
use crate::json::{FromJson, ToJson};
use crate::ledger::Ledger;
use crate::text::{join, quote};
use crate::{Error, Json, Message, MessageKind, Outcome, Result, json};

/// Stops when completion is declared, or at once when failure is. A signal that names a next agent passes the work
/// on, and does not count, though such a failure withdraws the agent's earlier success.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
pub struct Completion {
    /// Only these agents count, and all of them must declare.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "shapes", schemars(length(min = 1), inner(length(min = 1))))]
    pub agents: Option<Vec<String>>,
}

impl Rule for Completion {
    fn validate(&self) -> Result<()> {
        validate::names("agents", self.agents.as_deref())
    }

    fn new_leaf(&self) -> Box<dyn Leaf> {
        let agents = self.agents.clone().unwrap_or_default();
        Box::new(Roll { declared: vec![false; agents.len()], agents, deciding: None })
    }
}

struct Roll {
    /// Empty if anyone's declaration will do.
    agents: Vec<String>,
    declared: Vec<bool>,
    /// The last success that was needed. It fires after its batch, since a failure later in the batch overrules it.
    deciding: Option<Success>,
}

struct Success {
    source: String,
    reason: String,
    summary: String,
    /// How many messages have come after it.
    messages_ago: u64,
}

impl Roll {
    fn who(&self) -> String {
        if self.agents.is_empty() { "any agent".into() } else { join(&self.agents, " and ") }
    }
}

impl Leaf for Roll {
    fn describe(&self) -> String {
        format!("Completion declared by {}", self.who())
    }

    fn is_required(&self) -> bool {
        true
    }

    fn read(&mut self, message: &Message<'_>) -> Option<Finding> {
        if let Some(success) = &mut self.deciding {
            success.messages_ago += 1;
        }
        let signal = message.completion.filter(|_| message.kind == MessageKind::Completion)?;
        let counts = self.agents.is_empty() || self.agents.iter().any(|agent| agent == signal.agent_id);
        let passes_on = signal.next_agent.is_some_and(|next| !next.is_empty());
        if !counts || signal.success && passes_on {
            return None;
        }
        for (agent, declared) in self.agents.iter().zip(&mut self.declared) {
            if agent == signal.agent_id {
                *declared = signal.success;
            }
        }
        let what = if signal.success { "completion" } else { "failure" };
        let reason = format!("{} declared {what}", quote(signal.agent_id));
        let summary = signal.output_summary.unwrap_or_default();
        if !signal.success {
            self.deciding = None;
            return (!passes_on).then(|| Finding::new(Outcome::Failed, &reason).quoting(summary));
        }
        if self.deciding.is_none() && self.declared.iter().all(|declared| *declared) {
            let (source, summary) = (message.source.into(), summary.into());
            self.deciding = Some(Success { source, reason, summary, messages_ago: 0 });
        }
        None
    }

    fn evaluate(&self, _: &Ledger) -> Option<Finding> {
        let Success { source, reason, summary, messages_ago } = self.deciding.as_ref()?;
        Some(Finding::new(Outcome::Completed, reason).quoting(summary).about(source, *messages_ago))
    }

    fn gauges(&self, _: &Ledger) -> Vec<Gauge> {
        let declared = self.declared.iter().filter(|declared| **declared).count();
        let gauge = Gauge::count(self.agents.len() as u64, declared as u64, "agents");
        if self.agents.is_empty() { Vec::new() } else { vec![gauge] }
    }

    fn save(&self) -> Json {
        json::write(&self.declared)
    }

    fn load(&mut self, state: &Json) -> Result<()> {
        self.declared = json::read(state)?;
        if self.declared.len() == self.agents.len() {
            Ok(())
        } else {
            Err(Error::invalid("must have an entry for each agent"))
        }
    }
}
