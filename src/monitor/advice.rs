//! How near the run is to its limits.

use serde::Serialize;

use super::Monitor;
use super::tree::{Node, Tree};
use crate::condition::Gauge;
use crate::json::{MAX_INTEGER, ToJson};
use crate::ledger::{Demand, Resource};
use crate::{Cause, Outcome};

/// What to know before a model call. Only conditions that would stop the whole policy count.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Advice {
    /// The call is probably the last that a limit allows, so it should ask for a final answer.
    pub wrap_up: bool,
    /// The most that the call may generate, if a token or cost limit says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u64>,
    /// Conditions that are about to fire, worded for the model.
    pub warnings: Vec<Cause>,
}

/// What is left of the tightest limit of each kind. A kind that has no limit is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Remaining {
    /// Model calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<f64>,
    /// Tool calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_calls: Option<f64>,
    /// Tokens, whether the limit is on input, output or both.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<f64>,
    /// Money.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// Run time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
}

impl Monitor {
    /// Advice for a model call that will be made without [`Monitor::begin_call`], and so reserves nothing.
    pub fn advise(&self) -> Advice {
        let demand = Demand { rate: self.rate_of(None), ..Demand::default() };
        let accounts = self.session.accounts.iter().map(|account| account.standing().output_left(demand.rate));
        let caps = self.family().map(|run| run.output_cap(&run.tree.root, demand.rate)).chain(accounts);
        Advice {
            wrap_up: self.last_call(&demand).is_some(),
            max_output_tokens: caps.flatten().reduce(f64::min).map(|cap| (cap as u64).min(MAX_INTEGER)),
            warnings: self.warnings(),
        }
    }

    /// What is left of the run's limits, its ancestors' and its budgets.
    pub fn remaining(&self) -> Remaining {
        let mut remaining = Remaining::default();
        for limit in self.limits() {
            let least = match limit.standing.resource {
                Resource::Steps => &mut remaining.steps,
                Resource::ToolCalls => &mut remaining.tool_calls,
                Resource::Tokens | Resource::InputTokens | Resource::OutputTokens => &mut remaining.tokens,
                Resource::Cost => &mut remaining.cost,
                Resource::Seconds => &mut remaining.seconds,
                Resource::Messages => continue,
            };
            *least = Some(limit.standing.left().min(least.unwrap_or(f64::MAX)));
        }
        remaining
    }

    /// What the model should be told of conditions that are about to fire.
    pub(super) fn warnings(&self) -> Vec<Cause> {
        let slots = self.tree.slots.iter().filter(|slot| slot.is_live && slot.is_decisive);
        slots.filter_map(|slot| Some(slot.cause_of(slot.leaf.warning()?))).collect()
    }

    /// Tells the host, once for each, of the limits and budgets that have used their share.
    pub(super) fn warn(&mut self) {
        let is_running = self.state.stop.is_none() || self.news.stop.is_some();
        let Some(share) = self.session.warn_at.filter(|_| is_running) else { return };
        // The margin is for sums of prices and for times, which are seldom exact.
        let is_near = |spent: f64, limit: f64| spent > 0.0 && spent >= limit * share * (1.0 - 1e-9);
        let mut warnings = Vec::new();
        for slot in self.tree.slots.iter_mut().filter(|slot| slot.is_limit && slot.is_decisive && !slot.is_warned) {
            let standings = slot.standings(&self.state.run);
            if let Some(standing) = standings.into_iter().find(|standing| is_near(standing.spent, standing.limit)) {
                let gauge = Gauge::from(standing);
                let reason = format!("The run is near its limit of {}", gauge.amount());
                warnings.push(slot.cause_of(gauge.finding(Outcome::Limit, &reason)));
                slot.is_warned = true;
            }
        }
        for account in self.session.accounts.iter_mut() {
            if !account.is_warned && is_near(account.spent, account.limit) {
                warnings.push(account.cause("is near"));
                account.is_warned = true;
            }
        }
        if !warnings.is_empty() {
            self.news.warnings.get_or_insert_default().append(&mut warnings);
        }
    }

    /// The run time at which a limit on time will have used its share.
    pub(super) fn next_warning(&self) -> Option<f64> {
        let share = self.session.warn_at?;
        let slots = self.tree.slots.iter().filter(|slot| slot.is_limit && slot.is_decisive && !slot.is_warned);
        slots.filter_map(|slot| Some(slot.leaf.deadline(&self.state.run)? * share)).reduce(f64::min)
    }

    /// The output at which `node` would fire: the least of an `or`, and the most of what an `and` still waits for.
    fn output_cap(&self, node: &Node, rate: f64) -> Option<f64> {
        let tree: &Tree = &self.tree;
        let cap = |child| self.output_cap(child, rate);
        match node {
            Node::Leaf(index) => {
                let standings = tree.slots.get(*index)?.standings(&self.state.run);
                standings.into_iter().filter_map(|standing| standing.output_left(rate)).reduce(f64::min)
            }
            Node::Or(children) => children.iter().filter_map(cap).reduce(f64::min),
            Node::And(children) => {
                let mut unmet = children.iter().filter(|child| !child.is_met(&|index| tree.has_fired(index)));
                let first = cap(unmet.next()?)?;
                unmet.try_fold(first, |most, child| Some(most.max(cap(child)?)))
            }
        }
    }
}
