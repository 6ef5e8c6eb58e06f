//! The one rule by which a model call is let through: for a run's limits, its parents' and its budgets alike.
//!
//! A call reserves its input and its output cap. If that fits only once other calls have settled, it waits for them.
//! If it would not fit even then, its cap is lowered, and if the least useful cap does not fit, it is refused.

use super::{Resource, Spend};

/// The output that a call reserves if its caller gives no cap.
pub(crate) const USUAL_OUTPUT: f64 = 8192.0;
/// A call with no cap goes ahead with this much, rather than wait for more.
const AMPLE_OUTPUT: f64 = 1024.0;
/// No model takes a higher cap, so none is sent.
const HIGHEST_CAP: f64 = 128_000.0;
/// Sums of prices drift, so that ten times 0.1 is not 1. Money within this share of a limit is equal to it.
const TOLERANCE: f64 = 1e-9;

/// A limit, and how much of it is taken.
#[derive(Clone, Copy)]
pub(crate) struct Standing {
    pub resource: Resource,
    pub limit: f64,
    pub spent: f64,
    /// What other calls have reserved.
    pub held: f64,
}

impl Standing {
    pub fn left(self) -> f64 {
        (self.limit - self.spent).max(0.0)
    }

    pub fn tolerance(self) -> f64 {
        if self.resource == Resource::Cost { self.limit * TOLERANCE } else { 0.0 }
    }

    pub fn is_spent(self) -> bool {
        self.left() <= self.tolerance()
    }

    /// What one token of output counts against the limit, if it costs `rate`.
    pub fn per_token(self, rate: f64) -> f64 {
        Spend::output(1.0, rate).in_terms_of(self.resource)
    }

    /// The output that would reach the limit, whatever the input, if output counts against it.
    pub fn output_left(self, rate: f64) -> Option<f64> {
        let per_token = self.per_token(rate);
        (per_token > 0.0).then(|| ((self.left() - self.tolerance()) / per_token).ceil())
    }

    /// The most output that a call can have if `held` is taken too. It is negative if the input does not fit.
    pub fn room(self, demand: &Demand, held: f64) -> f64 {
        let input = match self.resource {
            Resource::Steps => 1.0,
            resource if resource.is_billed() => demand.input.in_terms_of(resource),
            _ => return f64::INFINITY,
        };
        let free = self.left() - held - input + self.tolerance();
        let per_token = self.per_token(demand.rate);
        match () {
            () if free < 0.0 || self.is_spent() => -1.0,
            () if per_token > 0.0 => (free / per_token).floor(),
            () => f64::INFINITY,
        }
    }
}

/// What a call asks for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Demand {
    /// What it costs with no output.
    pub input: Spend,
    /// What a token of output costs.
    pub rate: f64,
    /// The caller's own cap.
    pub cap: Option<f64>,
    /// The cost comes from a price, and is not just an amount to reserve.
    pub is_priced: bool,
}

impl Demand {
    pub fn with_output(&self, tokens: f64) -> Spend {
        self.input + Spend::output(tokens, self.rate)
    }
}

/// What becomes of a call. A limit is named by its place in the list that was given.
pub(crate) enum Decision {
    Go { hold: Spend, cap: Option<f64>, capped_by: Option<usize> },
    Wait(usize),
    Refuse(usize),
}

/// `limits` pairs each standing with the least output that is worth a call.
pub(crate) fn decide(demand: &Demand, limits: &[(Standing, f64)]) -> Decision {
    let (mut alone, mut now, mut tightest) = (f64::INFINITY, f64::INFINITY, 0);
    for (place, (standing, least)) in limits.iter().enumerate() {
        let room = standing.room(demand, 0.0);
        if room < least.min(demand.cap.unwrap_or(*least)) {
            return Decision::Refuse(place);
        }
        alone = alone.min(room);
        let room = standing.room(demand, standing.held);
        if room < now {
            (now, tightest) = (room, place);
        }
    }
    let least = limits.iter().fold(AMPLE_OUTPUT, |most, (_, least)| most.max(*least));
    if now < alone.min(demand.cap.unwrap_or(least)) {
        return Decision::Wait(tightest);
    }
    // Hidden reasoning and whole responses cannot be interrupted, so a call with no cap of its own is still sent one.
    let is_lowered = demand.cap.map_or(now <= HIGHEST_CAP, |cap| now < cap);
    Decision::Go {
        hold: demand.with_output(now.min(demand.cap.unwrap_or(USUAL_OUTPUT))),
        cap: if is_lowered { Some(now) } else { demand.cap },
        capped_by: is_lowered.then_some(tightest),
    }
}
