//! Why a run ended.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::json::{Choice, FromJson, ToJson};
use crate::text::{join, on_one_line};
use crate::{ConditionType, Json, Result};

/// How a run ended. A stop with several causes takes the first of these that any of them has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS, schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// Something threw, or a condition could not do its job.
    Error,
    /// Someone outside the run stopped it.
    Cancelled,
    /// An agent declared failure, or never declared at all.
    Failed,
    /// The run waits for someone else.
    Handoff,
    /// The work is done.
    #[default]
    Completed,
    /// The run was making no progress.
    Stuck,
    /// A limit was reached, or a budget ran out.
    Limit,
}

impl Outcome {
    /// Whether the run was only broken off, so that resuming it lifts the stop.
    pub(crate) fn is_suspension(self) -> bool {
        matches!(self, Self::Error | Self::Cancelled | Self::Handoff)
    }
}

/// The end of a run: what fired, and on what evidence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS))]
pub struct Stop {
    /// How the run ended.
    pub outcome: Outcome,
    /// For people. Its wording may change; programs read `causes`.
    pub reason: String,
    /// Each condition that made the policy fire, in the policy's order. The fired half of an unmet `and` is not here.
    pub causes: Vec<Cause>,
}

impl Stop {
    pub(crate) fn new(causes: Vec<Cause>) -> Self {
        let outcome = causes.iter().map(|cause| cause.outcome).min().unwrap_or(Outcome::Error);
        let reasons: Vec<_> = causes.iter().map(|cause| cause.reason.as_str()).collect();
        Self { outcome, reason: join(&reasons, "; "), causes }
    }
}

/// One reason for a stop, or for a warning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Cause {
    /// The type of the condition, or what stopped the run from outside the policy.
    #[cfg_attr(
        feature = "shapes",
        ts(type = r#"ConditionType | "cancel" | "end" | "parent" | "budget" | "verify" | "approval""#)
    )]
    pub condition: Origin,
    /// The name of a functional condition, or of a budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The outcome that this cause alone would give.
    pub outcome: Outcome,
    /// For people. Its wording may change.
    pub reason: String,
    /// The limit, if the condition has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<f64>,
    /// The figure that was compared with the limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<f64>,
    /// Whose message or delta it fired on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// That message's place among all that the run has seen, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_index: Option<u64>,
    /// The text that it fired on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<String>,
}

impl Cause {
    /// Every reason passes through here, since it may quote a model or an error and will end up in a log.
    pub(crate) fn new(condition: Origin, outcome: Outcome, reason: &str) -> Self {
        Self {
            condition,
            name: None,
            outcome,
            reason: on_one_line(reason),
            limit: None,
            observed: None,
            source: None,
            message_index: None,
            excerpt: None,
        }
    }
}

/// Where a cause came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A condition of the policy.
    Condition(ConditionType),
    /// [`Monitor::cancel`](crate::Monitor::cancel).
    Cancel,
    /// [`Monitor::end`](crate::Monitor::end).
    End,
    /// The run that this one is a part of.
    Parent,
    /// A budget in a store.
    Budget,
    /// The host's check of the work.
    Verify,
    /// A tool call that waits for someone's decision.
    Approval,
}

impl Origin {
    /// The origins that are not conditions, and their names.
    const OUTSIDE: [(Self, &str); 6] = [
        (Self::Cancel, "cancel"),
        (Self::End, "end"),
        (Self::Parent, "parent"),
        (Self::Budget, "budget"),
        (Self::Verify, "verify"),
        (Self::Approval, "approval"),
    ];

    /// The origin that has this name in JSON.
    pub(crate) fn named(name: &str) -> Result<Self> {
        match Self::OUTSIDE.iter().find(|(_, known)| *known == name) {
            Some((origin, _)) => Ok(*origin),
            None => ConditionType::named(name).map(Self::Condition),
        }
    }
}

impl ToJson for Origin {
    fn to_json(&self) -> Json {
        match self {
            Self::Condition(condition) => condition.to_json(),
            _ => Self::OUTSIDE.iter().find(|(origin, _)| origin == self).map(|(_, name)| *name).to_json(),
        }
    }
}

impl FromJson for Origin {
    fn blank() -> Self {
        Self::End
    }

    fn fill(&mut self, json: &Json) -> Result<()> {
        Self::named(json.expect_text()?).map(|origin| *self = origin)
    }
}

impl Serialize for Origin {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Origin {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::named(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
