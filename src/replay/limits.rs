//! The policies that tuning chooses among, and where each would stop a recorded run.

use serde::Serialize;

use super::Trace;
use crate::condition::Loop;
use crate::json::ToJson;
use crate::model::usage::add;

/// The values of the loop condition's `repeats` that are tried, loosest first.
pub const LOOP_REPEATS: [u32; 6] = [12, 8, 5, 4, 3, 2];
/// The values of the tool error condition's `max` that are tried, loosest first.
pub const TOOL_ERRORS: [u32; 6] = [12, 8, 6, 4, 3, 2];

/// A run to learn from.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// What it spent.
    pub trace: Trace,
    /// For each step, the lowest limit on tokens under which it would be taken. A call must fit before it is made.
    pub needs: Vec<u64>,
    /// The step after which the loop condition stops it, for each of [`LOOP_REPEATS`].
    pub loops: [Option<usize>; LOOP_REPEATS.len()],
    /// The same for the tool error condition, for each of [`TOOL_ERRORS`].
    pub tool_errors: [Option<usize>; TOOL_ERRORS.len()],
    /// The same for the default repetition condition.
    pub repetition: Option<usize>,
}

impl Sample {
    /// The lowest limit on tokens that leaves the whole run alone, and so does not shorten its last response.
    pub(super) fn room(&self) -> u64 {
        add(self.trace.tokens(), 1).max(self.needs.last().copied().unwrap_or(0))
    }
}

/// A policy that stops at the first of these limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ToJson)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    /// The most steps.
    pub max_steps: Option<usize>,
    /// The most tokens, input and output together.
    pub max_total_tokens: Option<u64>,
    /// The loop condition's `repeats`.
    pub repeats: Option<u32>,
    /// The tool error condition's `max`.
    pub max_tool_errors: Option<u32>,
    /// Whether it has the default repetition condition.
    pub repetition: bool,
}

impl Limits {
    /// The step after which these limits stop a run, which may lie beyond its end.
    pub(super) fn stop(&self, sample: &Sample) -> Option<usize> {
        let tried = |chosen: Option<u32>, values: &[u32], stops: &[Option<usize>]| {
            let chosen = chosen?;
            *stops.get(values.iter().position(|value| *value == chosen)?)?
        };
        let stops = [
            self.max_steps,
            self.max_total_tokens.map(|max| sample.needs.partition_point(|need| *need <= max)),
            tried(self.repeats, &LOOP_REPEATS, &sample.loops),
            tried(self.max_tool_errors, &TOOL_ERRORS, &sample.tool_errors),
            sample.repetition.filter(|_| self.repetition),
        ];
        stops.into_iter().flatten().min()
    }

    pub(super) fn cuts(&self, sample: &Sample) -> bool {
        self.stop(sample).is_some_and(|steps| steps < sample.trace.steps())
    }

    /// How many of its numbers were chosen to fit the runs. A default, or anything looser, was not.
    pub(super) fn fitted_limits(&self) -> usize {
        let is_strict = self.repeats.is_some_and(|repeats| repeats < Loop::DEFAULT_REPEATS);
        let fitted =
            [self.max_steps.is_some(), self.max_total_tokens.is_some(), self.max_tool_errors.is_some(), is_strict];
        fitted.into_iter().map(usize::from).sum()
    }
}
