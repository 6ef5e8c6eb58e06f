//! The policy as a tree of meters.

use serde::Serialize;

use super::Monitor;
use super::tree::{Node, Slot};
use crate::ConditionType;
use crate::condition::Gauge;
use crate::json::ToJson;

/// A condition and how near it is to firing. A token condition with several limits has a child for each.
#[derive(Clone, Debug, PartialEq, Serialize, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS), ts(optional_fields))]
#[non_exhaustive]
pub struct Status {
    /// Its type.
    pub condition: ConditionType,
    /// The name of a functional condition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// What it waits for, in a phrase.
    pub description: String,
    /// Whether it has fired. Inside an `and`, that need not have stopped the run.
    pub fired: bool,
    /// Its limit, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<f64>,
    /// The figure that is compared with the limit, as it was when it fired. Tokens and cost are as they are now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<f64>,
    /// What the limit counts, in the plural.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// Its parts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub children: Option<Vec<Status>>,
}

impl Status {
    fn new(condition: ConditionType, description: String, fired: bool) -> Self {
        Self { condition, name: None, description, fired, limit: None, observed: None, unit: None, children: None }
    }

    fn measured(self, gauge: Gauge) -> Self {
        Self { limit: Some(gauge.limit), observed: Some(gauge.observed), unit: Some(gauge.unit.into()), ..self }
    }
}

impl Monitor {
    /// Every condition of the policy, with its figures.
    pub fn status(&self) -> Status {
        self.node_status(&self.tree.root)
    }

    fn node_status(&self, node: &Node) -> Status {
        let (condition, description, children) = match node {
            Node::Or(children) => (ConditionType::Or, "Any of", children.as_slice()),
            Node::And(children) => (ConditionType::And, "All of", children.as_slice()),
            Node::Leaf(index) => match self.tree.slots.get(*index) {
                Some(slot) => return self.leaf_status(slot),
                None => (ConditionType::Or, "", [].as_slice()),
            },
        };
        let fired = node.is_met(&|index| self.tree.has_fired(index));
        let children = Some(children.iter().map(|child| self.node_status(child)).collect());
        Status { children, ..Status::new(condition, description.into(), fired) }
    }

    fn leaf_status(&self, slot: &Slot) -> Status {
        let name = slot.leaf.name().map(Into::into);
        let status = Status { name, ..Status::new(slot.kind, slot.leaf.describe(), slot.cause.is_some()) };
        match *slot.leaf.gauges(&self.state.run) {
            [] => status,
            [gauge] => {
                // Spending goes on counting after the stop, and `usage` must show the same figure.
                let when_fired = slot.cause.as_ref().and_then(|cause| cause.observed).filter(|_| !slot.is_billed);
                status.measured(Gauge { observed: when_fired.unwrap_or(gauge.observed), ..gauge })
            }
            ref gauges => {
                let part = |gauge: &Gauge| {
                    let fired =
                        slot.cause.as_ref().is_some_and(|cause| gauge.is_spent() || cause.limit == Some(gauge.limit));
                    Status::new(slot.kind, format!("At most {}", gauge.amount()), fired).measured(*gauge)
                };
                Status { children: Some(gauges.iter().map(part).collect()), ..status }
            }
        }
    }
}
