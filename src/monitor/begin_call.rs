//! Admitting a model call against the run's limits, its parents' and its budgets.

use serde::Serialize;

use super::limits::{Limit, Owner};
use super::{Monitor, Wait, WrapUpScope};
use crate::Usage;
use crate::json::{MAX_INTEGER, ToJson};
use crate::ledger::{Call, Decision, Demand, Pace, Quote, Resource, Spend, Standing, Stream, Tally, decide};
use crate::text::Hash;

/// The least output that is worth paying a call's input for, from a budget.
const LEAST_FROM_BUDGET: u64 = 256;

/// A model call that the host would like to make.
#[derive(Clone, Debug, Default)]
pub struct CallRequest<'a> {
    /// The name of the agent.
    pub source: &'a str,
    /// The model. Defaults to the one that this source used last.
    pub model: Option<&'a str>,
    /// The exact size of the input, if the host knows it.
    pub input_tokens: Option<u64>,
    /// The host's estimate of the prompt, or 0 if it has none.
    pub prompt_tokens: u64,
    /// The request asks the provider to cache its input.
    pub writes_cache: bool,
    /// It asks for that to be kept for an hour.
    pub caches_for_an_hour: bool,
    /// The caller's own cap.
    pub max_output_tokens: Option<u64>,
    /// The least output that is worth the call.
    pub min_output_tokens: Option<u64>,
    /// What the call costs, if the host prices usage itself. It is for [`Monitor::expected_input`].
    pub quote: Option<Quote>,
    /// Which limits the host would ask for a final answer for.
    pub wrap_up: WrapUpScope,
    /// The call must be reserved in a store too.
    pub has_budgets: bool,
    /// What the store has reserved for it so far.
    pub reserved: Option<Spend>,
    /// The accounts are as the store has just given them, and leave out this call's hold.
    pub has_fresh_accounts: bool,
    /// It has waited for a budget for as long as it may.
    pub has_waited_too_long: bool,
}

/// The result of a [`CallRequest`]. If it is empty, the run has stopped or has a claim to verify.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct Admission {
    /// The call may be made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permit: Option<Permit>,
    /// Reserve this much in all from the budgets, and ask again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserve: Option<Spend>,
    /// Ask again when a hold has ended on the run that is this many levels up, where 0 is this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_for_run: Option<u32>,
    /// Ask again when a hold may have ended in the budgets' store.
    pub wait_for_budget: bool,
    /// What the call's input was taken to be, margin included. Set only if this run or an ancestor is observed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Spend>,
    /// With that, what a token of output costs, if the call has a price.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<f64>,
}

/// Permission to make one call.
#[derive(Clone, Debug, PartialEq, Serialize, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct Permit {
    /// Names the call from now on.
    pub id: u64,
    /// The cap to send.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u64>,
    /// This is the last affordable call.
    pub is_last: bool,
    /// It is to ask for a final answer, and the run stops on that.
    pub wraps_up: bool,
    /// What to tell the model.
    pub notes: Vec<String>,
}

impl Monitor {
    /// The input that a call will probably be billed for, for a host that prices usage itself.
    pub fn expected_input(&self, request: &CallRequest<'_>) -> Usage {
        self.predict_input(request).0
    }

    /// Asks permission for one model call, and reserves for it. A limit that refuses it stops its run.
    pub fn begin_call(&mut self, request: &CallRequest<'_>, now: f64) -> Admission {
        self.advance(now);
        self.state.run.live.will_wrap_up |= request.wrap_up == WrapUpScope::Any;
        self.finish_check(Wait::Nothing);
        self.follow_parent(false);
        let is_open = self.is_open();
        let admission = if is_open { self.admit(request) } else { Admission::default() };
        self.sync_family();
        admission
    }

    fn admit(&mut self, request: &CallRequest<'_>) -> Admission {
        let (known, guessed) = self.predict_input(request);
        let quote = request.quote.or_else(|| self.quote(&known));
        let limits = self.limits();
        let demand = self.demand(&known, guessed, quote, request.max_output_tokens, &limits);
        let mut admission = self.try_reserve(request, known, quote, &demand, &limits);
        if self.family().any(|run| run.session.warn_at.is_some()) {
            (admission.input, admission.rate) = (Some(demand.input), quote.map(|quote| quote.rate));
        }
        admission
    }

    fn try_reserve(
        &mut self,
        request: &CallRequest<'_>,
        known: Usage,
        quote: Option<Quote>,
        demand: &Demand,
        limits: &[Limit],
    ) -> Admission {
        let least = |owner| {
            let usual = if matches!(owner, Owner::Account(_)) { LEAST_FROM_BUDGET } else { 1 };
            request.min_output_tokens.unwrap_or(usual) as f64
        };
        // A store's figures may be out of date, so they are no reason to wait or to stop. Any reservation brings the
        // true figures.
        let is_stale = |owner| matches!(owner, Owner::Account(_)) && !request.has_fresh_accounts;
        let standing = |&Limit { standing, owner }| {
            (Standing { held: if is_stale(owner) { 0.0 } else { standing.held }, ..standing }, least(owner))
        };
        let standings: Vec<_> = limits.iter().map(standing).collect();

        let mut decision = decide(demand, &standings);
        if let (Decision::Go { hold, .. }, None, None) = (&mut decision, &known.model, request.quote) {
            // A model with no name was admitted as the cheapest, but other calls must allow for its being the dearest.
            let mut cost = self.highest_cost(*hold);
            for (standing, _) in standings.iter().filter(|(standing, _)| standing.resource == Resource::Cost) {
                cost = cost.min(standing.left() - standing.held);
            }
            hold.cost = hold.cost.max(cost);
        }
        let (place, may_wait) = match decision {
            Decision::Go { hold, .. }
                if request.has_budgets && !request.reserved.is_some_and(|held| held.covers(hold)) =>
            {
                return Admission { reserve: Some(hold), ..Admission::default() };
            }
            Decision::Go { .. } if self.is_endless() => return Admission::default(),
            Decision::Go { hold, cap, capped_by } => {
                let stream = Stream::new(Hash::of(request.source), None, 0.0);
                let mut call = Call { stream, known, hold, prompt_tokens: request.prompt_tokens, ..Call::default() };
                call.set_quote(quote);
                call.usual_cost = self.usual_cost();
                call.cap = cap.map(|cap| cap as u64);
                call.capped_by = capped_by.map(|place| place as u32);
                return Admission { permit: Some(self.open(call, demand, request)), ..Admission::default() };
            }
            Decision::Wait(place) => (place, true),
            Decision::Refuse(place) => (place, false),
        };
        match limits.get(place).map(|limit| limit.owner) {
            Some(owner) if is_stale(owner) && request.reserved.is_none() => {
                let output = least(owner).min(demand.cap.unwrap_or(f64::MAX));
                return Admission { reserve: Some(demand.with_output(output)), ..Admission::default() };
            }
            Some(Owner::Account(_)) if may_wait && !request.has_waited_too_long => {
                return Admission { wait_for_budget: true, ..Admission::default() };
            }
            Some(Owner::Leaf { levels, .. }) if may_wait => {
                return Admission { wait_for_run: Some(levels), ..Admission::default() };
            }
            _ => limits.get(place).into_iter().for_each(|limit| self.refuse(*limit)),
        }
        Admission::default()
    }

    fn open(&mut self, mut call: Call, demand: &Demand, request: &CallRequest<'_>) -> Permit {
        let has_model = !self.session.settings.is_recorded;
        let is_last =
            (has_model || request.wrap_up == WrapUpScope::Any) && self.offer_wrap_up_for(demand, request.wrap_up);
        let wraps_up = self.is_wrapping_up();
        let warning = if has_model { self.warnings().into_iter().next().map(|cause| cause.reason) } else { None };
        let was_warned = self.state.run.speakers.get(call.stream.source).is_some_and(|speaker| speaker.is_warned);
        call.warns = warning.is_some();
        let notes = self.state.feedback.iter().cloned().chain(warning.filter(|_| !was_warned && !wraps_up)).collect();

        self.session.child_calls = 0;
        self.count_call();
        call.id = self.session.calls;
        let permit = Permit { id: call.id, max_output_tokens: call.cap, is_last: is_last || wraps_up, wraps_up, notes };
        let run = &mut self.state.run;
        if self.session.open_steps == 0 {
            run.open_tool_calls.clear();
        }
        if run.is_waiting() {
            run.quiet_since = run.elapsed;
        }
        run.live.open_calls += 1;
        run.recount(Tally::default(), call.tally());
        run.live.calls.push(call);
        permit
    }

    /// The input of a call, and how many of its tokens are a guess.
    fn predict_input(&self, request: &CallRequest<'_>) -> (Usage, u64) {
        let speaker = self.state.run.speakers.get(Hash::of(request.source));
        let (tokens, guessed) = match (request.input_tokens, request.prompt_tokens) {
            (Some(exact), _) => (exact, 0),
            (None, 0) => {
                // With no prompt to go by, it grows as it did last time, or by the messages that have come since.
                let (Pace { input_tokens, output_tokens, growth, .. }, run) = (self.pace(), &self.state.run);
                let growth = run.conversation_tokens.saturating_sub(input_tokens + output_tokens).max(*growth);
                (input_tokens + growth, growth)
            }
            (None, estimate) => speaker.map_or((estimate, estimate), |speaker| speaker.expect(estimate)),
        };
        let tokens = tokens.min(MAX_INTEGER);
        let usage = Usage {
            cache_write_tokens: request.writes_cache.then_some(tokens),
            cache_write_1h_tokens: request.caches_for_an_hour.then_some(tokens),
            model: request.model.map(Into::into).or_else(|| speaker?.model.clone()),
            ..Usage::new(tokens, 0)
        };
        (usage, guessed)
    }

    fn demand(&self, input: &Usage, guessed: u64, quote: Option<Quote>, cap: Option<u64>, limits: &[Limit]) -> Demand {
        let padded = (input.input_tokens + guessed.div_ceil(4)) as f64;
        let cost = match quote {
            Some(quote) if input.input_tokens > 0 => quote.input * (padded / input.input_tokens as f64),
            Some(quote) => quote.input,
            // Until some call has said what it cost, each one reserves all that is left, and so they go one at a time.
            None => self.usual_cost().unwrap_or_else(|| {
                let costs = limits.iter().filter(|limit| limit.standing.resource == Resource::Cost);
                costs.map(|limit| limit.standing.left()).reduce(f64::min).unwrap_or(0.0)
            }),
        };
        let input = Spend { input: padded, output: 0.0, cost: cost.min(f64::MAX) };
        Demand {
            input,
            rate: quote.unwrap_or_default().rate,
            cap: cap.map(|cap| cap as f64),
            is_priced: quote.is_some(),
        }
    }

    /// What a call costs where only the provider says.
    fn usual_cost(&self) -> Option<f64> {
        let latest = self.family().find_map(|run| run.state.run.pace.cost);
        latest.or_else(|| self.session.accounts.iter().find_map(|account| account.usual_cost))
    }

    /// The pace of the nearest run in the family that has seen a call.
    pub(super) fn pace(&self) -> &Pace {
        let own = &self.state.run.pace;
        self.family().map(|run| &run.state.run.pace).find(|pace| pace.is_known()).unwrap_or(own)
    }
}
