//! Adds up the runs that a policy stopped, and what that saved.

use serde::Serialize;

use super::{Label, Trace};
use crate::json::ToJson;
use crate::model::usage::add;

/// What a policy did to some runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ToJson)]
#[serde(rename_all = "camelCase")]
pub struct GroupScore {
    /// How many runs there were.
    pub runs: u64,
    /// The runs that were stopped when another step would have followed.
    pub cut: u64,
    /// The steps that they took as recorded.
    pub steps: u64,
    /// The steps that came after the stop.
    pub steps_saved: u64,
    /// The tokens that they used as recorded.
    pub tokens: u64,
    /// The tokens that came after the stop.
    pub tokens_saved: u64,
}

/// What a policy did to good runs, to failed runs and to the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ToJson)]
pub struct Score {
    /// Stopping one of these is a false stop.
    pub good: GroupScore,
    /// Stopping one of these is a saving.
    pub failed: GroupScore,
    /// Runs with no verdict.
    pub unknown: GroupScore,
}

impl Score {
    /// Counts a run that the policy stopped after so many steps, or never. Returns the tokens saved, if it was stopped.
    pub fn add(&mut self, trace: &Trace, stopped_after: Option<usize>) -> Option<u64> {
        let share = match trace.label {
            Label::Success => &mut self.good,
            Label::Failure => &mut self.failed,
            Label::Unknown => &mut self.unknown,
        };
        share.runs += 1;
        share.steps += trace.steps() as u64;
        share.tokens = add(share.tokens, trace.tokens());
        let taken = stopped_after.filter(|taken| *taken < trace.steps())?;
        let saved = trace.tokens_after(taken);
        share.cut += 1;
        share.steps_saved += (trace.steps() - taken) as u64;
        share.tokens_saved = add(share.tokens_saved, saved);
        Some(saved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_cut_only_if_another_step_would_have_followed() {
        let trace = Trace { label: Label::Failure, totals: vec![10, 30, 60] };
        let rows = [(None, 0, 0, 0), (Some(3), 0, 0, 0), (Some(2), 1, 1, 30), (Some(0), 1, 3, 60)];
        for (stopped_after, cut, steps_saved, tokens_saved) in rows {
            let mut score = Score::default();
            score.add(&trace, stopped_after);
            let failed = GroupScore { runs: 1, cut, steps: 3, steps_saved, tokens: 60, tokens_saved };
            assert_eq!(score, Score { failed, ..Score::default() });
        }
    }
}
