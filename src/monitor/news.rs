//! What has happened that the host must act on.

use std::mem::take;

use serde::Serialize;

use super::Monitor;
use crate::json::ToJson;
use crate::{Cause, Stop, Usage};

/// What has happened to a run since the host last asked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct News {
    /// What calls were charged and, once the run is observed, whatever else was.
    pub charges: Vec<Charge>,
    /// Limits that have come near.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warnings: Option<Vec<Cause>>,
    /// What proposes that the work is done. The host must verify it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<Vec<Cause>>,
    /// The run has stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
    /// For each condition that the host tests, whether it still should.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listening: Option<Vec<bool>>,
    /// A call that has outgrown what its budgets have reserved for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outgrown: Option<u64>,
    /// A hold on this run's limits has ended, so a call that waits may now fit.
    pub has_freed: bool,
}

/// One entry in the ledger.
#[derive(Clone, Debug, PartialEq, Serialize, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS), ts(optional_fields))]
pub struct Charge {
    /// What it is for.
    pub kind: ChargeKind,
    /// How much.
    pub usage: Usage,
    /// The id of the call, if it is for one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<u64>,
}

/// What a charge is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum ChargeKind {
    /// A call that ended with its response. If it had been aborted, this replaces that charge.
    Finished,
    /// A call that was still open when the run was interrupted or ended.
    Cut,
    /// A call that failed.
    Failed,
    /// A response that was checked with no call.
    Step,
    /// Any other message.
    Message,
    /// Spending with no message.
    Usage,
    /// What a run inside this one spent.
    Child,
}

impl Monitor {
    /// What the host has to act on, if anything. Each ancestor has its own.
    pub fn take_news(&mut self) -> Option<News> {
        self.note_listening();
        let News { charges, warnings, claim, stop, listening, outgrown, has_freed } = &self.news;
        let is_quiet = charges.is_empty() && warnings.is_none() && claim.is_none() && stop.is_none();
        (!is_quiet || listening.is_some() || outgrown.is_some() || *has_freed).then(|| take(&mut self.news))
    }

    /// Asks for news of every charge, and for a warning when a limit or a budget has used the share `warn_at`.
    pub fn observe(&mut self, warn_at: f64) {
        self.session.warn_at = Some(warn_at);
    }
}
