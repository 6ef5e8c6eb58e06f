//! Ending with an answer: spending the last affordable call on one.

use serde::Deserialize;

use super::Monitor;
use super::tree::Evidence;
use crate::condition::Gauge;
use crate::json::{FromJson, ToJson};
use crate::ledger::{Demand, Forecast, Resource, Standing};
use crate::{Cause, Origin, Outcome};

/// The limits for which a host would spend the last affordable call on a final answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, FromJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum WrapUpScope {
    /// None.
    #[default]
    Never,
    /// Those of the run's ancestors, and its budgets.
    Shared,
    /// Its own too. A limit on tool calls then leaves room for one more step, since a final answer needs no tool.
    Any,
}

/// A final answer that has been asked for. The run stops on it, and no marker or declaration in it counts.
#[derive(FromJson, ToJson)]
pub(super) struct WrapUp {
    /// This run's leaves whose last call it is.
    leaves: Vec<u32>,
    /// The limit outside this run whose last call it is.
    outer: Option<Cause>,
    pub is_answered: bool,
}

impl Monitor {
    /// For an agent that does not use [`Monitor::begin_call`]: begins a wrap-up if the next call is the last affordable
    /// one, and returns whether the run is wrapping up.
    pub fn offer_wrap_up(&mut self, scope: WrapUpScope, now: f64) -> bool {
        self.advance(now);
        self.offer_wrap_up_for(&Demand { rate: self.rate_of(None), ..Demand::default() }, scope);
        self.sync_family();
        self.is_wrapping_up()
    }

    /// Whether a final answer has been asked for.
    pub fn is_wrapping_up(&self) -> bool {
        self.session.wrap_up.is_some()
    }

    /// Returns whether this call is the last affordable one.
    pub(super) fn offer_wrap_up_for(&mut self, demand: &Demand, scope: WrapUpScope) -> bool {
        let Some(wrap_up) = self.last_call(demand) else { return false };
        let is_wanted = scope == WrapUpScope::Any || scope == WrapUpScope::Shared && wrap_up.outer.is_some();
        if is_wanted && self.session.wrap_up.is_none() {
            self.session.wrap_up = Some(wrap_up);
            self.tree.wrapping_up = true;
        }
        true
    }

    /// The limits that would stop the run after this call, if any would.
    pub(super) fn last_call(&self, demand: &Demand) -> Option<WrapUp> {
        if self.state.stop.is_some() {
            return None;
        }
        let forecast = self.pace().forecast(demand, self.family().any(|run| run.state.run.live.will_wrap_up));
        let mut ancestors = self.family().skip(1);
        let outer = if ancestors.any(|run| !run.nearly_spent(&forecast, Resource::is_shared).is_empty()) {
            Some(Cause::new(Origin::Parent, Outcome::Limit, "Wrapped up within the parent run's limit"))
        } else {
            let account = self.session.accounts.iter().find(|account| forecast.is_last(account.standing()));
            account.map(|account| account.cause("paid for a final answer within"))
        };
        let leaves = self.nearly_spent(&forecast, |_| true);
        (outer.is_some() || !leaves.is_empty()).then_some(WrapUp { leaves, outer, is_answered: false })
    }

    /// The leaves that allow only one more call, if the policy would fire with them.
    fn nearly_spent(&self, forecast: &Forecast, counts: fn(Resource) -> bool) -> Vec<u32> {
        let (tree, run) = (&self.tree, &self.state.run);
        let mut near = Vec::new();
        for (index, slot) in (0..).zip(&tree.slots) {
            let is_last = |standing: Standing| {
                counts(standing.resource) && (forecast.is_last(standing) || slot.leaf.is_last_call(run))
            };
            if slot.standings(run).into_iter().any(is_last) {
                near.push(index);
            }
        }
        if tree.root.is_met(&|index| tree.has_fired(index) || near.contains(&(index as u32))) {
            near
        } else {
            Vec::new()
        }
    }

    /// Once the final answer has come, fires the limits that it was the last call for.
    pub(super) fn finish_wrap_up(&mut self) {
        let Some(wrap_up) = self.session.wrap_up.as_ref().filter(|wrap_up| wrap_up.is_answered) else { return };
        if self.tree.policy_fired() {
            return;
        }
        let evidence = Evidence { message_index: self.state.run.seen.checked_sub(1), ..Evidence::default() };
        for index in wrap_up.leaves.iter().map(|index| *index as usize) {
            let gauges = self.tree.slots.get(index).map(|slot| slot.leaf.gauges(&self.state.run));
            let fuller = |a: Gauge, b: Gauge| if a.observed * b.limit >= b.observed * a.limit { a } else { b };
            if let Some(gauge) = gauges.into_iter().flatten().reduce(fuller) {
                self.tree.fire(index, gauge.wrapped_up(), evidence);
            }
        }
        if let Some(cause) = wrap_up.outer.clone().filter(|_| !self.tree.policy_fired()) {
            self.halt(vec![cause], false);
        }
    }
}
