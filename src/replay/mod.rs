//! Scores a policy on recorded runs, and finds the policy that scores best.
//!
//! A monitor says where a run would have stopped. What is left is arithmetic on [`Trace`]s, which contain no text, so a
//! gigabyte of transcripts comes down to a few numbers a step.

mod limits;
mod score;
mod tune;

pub use limits::{LOOP_REPEATS, Limits, Sample, TOOL_ERRORS};
pub use score::{GroupScore, Score};
pub use tune::{Tuned, tune};

/// How a recorded run really ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    /// A good run, which a policy should spare.
    Success,
    /// A failed run, which a policy should cut short.
    Failure,
    /// Nobody has said.
    Unknown,
}

/// What a recorded run spent.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    /// How it ended.
    pub label: Label,
    /// The running total of tokens after each step.
    pub totals: Vec<u64>,
}

impl Trace {
    fn steps(&self) -> usize {
        self.totals.len()
    }

    fn tokens(&self) -> u64 {
        self.totals.last().copied().unwrap_or(0)
    }

    /// The tokens that a stop after `steps` steps would have saved.
    fn tokens_after(&self, steps: usize) -> u64 {
        let spent = self.totals.iter().take(steps).next_back();
        self.tokens().saturating_sub(spent.copied().unwrap_or(0))
    }
}
