//! The size of the latest model call, from which the next ones are predicted.

use super::{Demand, Resource, Spend, Standing};
use crate::Usage;
use crate::json::{FromJson, ToJson};

/// The room that a final answer needs: a few paragraphs.
const ANSWER_TOKENS: f64 = 400.0;

#[derive(Clone, Default, FromJson, ToJson)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Pace {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// How much more it sent than the call before it.
    pub growth: u64,
    pub cost: Option<f64>,
    /// The run time between the last two responses.
    pub seconds: f64,
    responded_at: f64,
    /// The run has made a call of its own. Until then, what tools and children spend stands in for one.
    #[serde(default)]
    pub is_own: bool,
}

impl Pace {
    pub fn is_known(&self) -> bool {
        self.input_tokens + self.output_tokens > 0 || self.cost.is_some() || self.seconds > 0.0
    }

    /// Notes that a response has come, and how long it took.
    pub fn note_response(&mut self, elapsed: f64) {
        self.seconds = elapsed - self.responded_at;
        self.responded_at = elapsed;
    }

    pub fn observe(&mut self, usage: &Usage, is_own: bool) {
        let is_blank = usage.total_tokens() == 0 && usage.cost.unwrap_or(0.0) == 0.0;
        if is_blank || self.is_own && !is_own {
            return;
        }
        if usage.total_tokens() > 0 {
            let has_grown = self.input_tokens > 0 && self.is_own == is_own;
            self.growth = if has_grown { usage.input_tokens.saturating_sub(self.input_tokens) } else { 0 };
            (self.input_tokens, self.output_tokens) = (usage.input_tokens, usage.output_tokens);
        }
        self.cost = usage.cost.or(self.cost);
        self.is_own = is_own;
    }

    /// What the next two calls will take, given what is known of the first of them.
    pub fn forecast(&self, next: &Demand, will_wrap_up: bool) -> Forecast {
        let (input, output, growth) = (self.input_tokens as f64, self.output_tokens as f64, self.growth as f64);
        // The second call has to be admitted too, and reserves its input at the full price and with a margin.
        let second = next.input.input + 1.25 * growth.max(output);
        let input_cost = if next.is_priced { next.input.cost } else { 0.0 };
        let second_cost = input_cost * second / next.input.input.max(1.0);
        let latest_cost = self.cost.unwrap_or(input_cost);
        let two_calls = Spend {
            input: (2.0 * input + 3.0 * growth).max(if next.input.input > 0.0 {
                next.input.input + second
            } else {
                0.0
            }),
            output: 2.0 * output,
            cost: latest_cost + latest_cost.max(second_cost + output * next.rate),
        };
        Forecast { two_calls, seconds: self.seconds, rate: next.rate, will_wrap_up }
    }
}

/// What the next two calls will probably take.
pub(crate) struct Forecast {
    two_calls: Spend,
    seconds: f64,
    rate: f64,
    will_wrap_up: bool,
}

impl Forecast {
    /// Whether a limit leaves room for one more call at most.
    pub fn is_last(&self, standing: Standing) -> bool {
        let per_token = standing.per_token(self.rate);
        // The latest response may have been a brief tool call, and a final answer needs more room than that.
        let answer = if self.will_wrap_up { (ANSWER_TOKENS * per_token).min(standing.limit / 5.0) } else { 0.0 };
        let extra = (answer - self.two_calls.output / 2.0 * per_token).max(0.0);
        let needed = match standing.resource {
            Resource::Seconds => 2.0 * self.seconds,
            Resource::Steps => 2.0,
            resource => self.two_calls.in_terms_of(resource) + extra,
        };
        standing.left() + standing.tolerance() < needed
    }
}
