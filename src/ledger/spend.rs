//! Amounts of tokens and money.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

use crate::Usage;
use crate::json::{FromJson, ToJson};

/// What a limit counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Resource {
    /// Input and output tokens together.
    Tokens,
    /// Tokens sent.
    InputTokens,
    /// Tokens generated.
    OutputTokens,
    /// Money.
    Cost,
    /// Run time.
    Seconds,
    /// Model calls.
    Steps,
    /// Tool calls.
    ToolCalls,
    /// Messages.
    Messages,
}

impl Resource {
    /// The words that follow an amount of it.
    pub(crate) fn unit(self) -> &'static str {
        match self {
            Self::Tokens => "tokens",
            Self::InputTokens => "input tokens",
            Self::OutputTokens => "output tokens",
            Self::Cost => "in cost",
            Self::Seconds => "seconds",
            Self::Steps => "steps",
            Self::ToolCalls => "tool calls",
            Self::Messages => "messages",
        }
    }

    /// Whether it is counted from usage.
    pub(crate) fn is_billed(self) -> bool {
        matches!(self, Self::Tokens | Self::InputTokens | Self::OutputTokens | Self::Cost)
    }

    /// Whether a child's use of it counts in its parent too.
    pub(crate) fn is_shared(self) -> bool {
        self.is_billed() || self == Self::Seconds
    }
}

/// Tokens and money, without the details of a [`Usage`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS))]
pub struct Spend {
    /// Input tokens.
    pub input: f64,
    /// Output tokens.
    pub output: f64,
    /// Money.
    pub cost: f64,
}

impl Spend {
    pub(crate) fn of(usage: &Usage) -> Self {
        Self { input: usage.input_tokens as f64, output: usage.output_tokens as f64, cost: usage.cost.unwrap_or(0.0) }
    }

    /// So many tokens of output, each of which costs `rate`.
    pub(crate) fn output(tokens: f64, rate: f64) -> Self {
        Self { input: 0.0, output: tokens, cost: (tokens * rate).min(f64::MAX) }
    }

    /// The part that a limit on `resource` counts.
    pub(crate) fn in_terms_of(self, resource: Resource) -> f64 {
        match resource {
            Resource::Tokens => self.input + self.output,
            Resource::InputTokens => self.input,
            Resource::OutputTokens => self.output,
            Resource::Cost => self.cost,
            _ => 0.0,
        }
    }

    /// Whether a hold of this much is enough for `other`.
    pub(crate) fn covers(self, other: Self) -> bool {
        self.input + self.output >= other.input + other.output && self.cost >= other.cost
    }

    /// As usage that is flagged as estimated, unless it is nothing.
    pub(crate) fn estimate(self) -> Usage {
        let usage = Usage::new(self.input as u64, self.output as u64);
        Usage { cost: (self.cost > 0.0).then_some(self.cost), estimated: usage.total_tokens() > 0, ..usage }
    }
}

impl Add for Spend {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let cost = (self.cost + other.cost).min(f64::MAX);
        Self { input: self.input + other.input, output: self.output + other.output, cost }
    }
}

/// No part falls below zero.
impl Sub for Spend {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        let less = |a: f64, b: f64| if a > b { a - b } else { 0.0 };
        Self {
            input: less(self.input, other.input),
            output: less(self.output, other.output),
            cost: less(self.cost, other.cost),
        }
    }
}

/// What responses in progress add to a ledger.
#[derive(Clone, Copy, Default, PartialEq, FromJson, ToJson)]
pub(crate) struct Tally {
    /// What they have cost so far.
    pub pending: Spend,
    /// What they have reserved beyond that.
    pub held: Spend,
}

impl Tally {
    /// This sum, with one of its terms replaced.
    pub fn replace(self, before: Self, after: Self) -> Self {
        Self { pending: self.pending - before.pending + after.pending, held: self.held - before.held + after.held }
    }
}
