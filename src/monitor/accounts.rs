//! Budgets that are kept in a store. The host does the I/O and passes on the store's figures, and the run decides.

use serde::{Deserialize, Serialize};

use super::{ChargeKind, Monitor};
use crate::condition::Gauge;
use crate::json::{FromJson, ToJson};
use crate::ledger::{Demand, Resource, Spend, Standing, USUAL_OUTPUT};
use crate::text::{Number, quote};
use crate::{Cause, Origin, Outcome, Stop, Usage};

/// One limit of one account, as the store last gave it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS), ts(rename = "AccountLimit", optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct Account {
    /// The name of its budget.
    pub name: String,
    /// What it counts.
    pub resource: Resource,
    /// The most that may be spent.
    pub limit: f64,
    /// What has been spent.
    pub spent: f64,
    /// What other calls have reserved.
    pub held: f64,
    /// What its calls have cost on average.
    pub usual_cost: Option<f64>,
    /// This run has warned that it is nearly spent.
    #[serde(default)]
    #[cfg_attr(feature = "shapes", ts(skip))]
    pub is_warned: bool,
}

impl Account {
    pub(super) fn standing(&self) -> Standing {
        Standing { resource: self.resource, limit: self.limit, spent: self.spent, held: self.held }
    }

    /// A cause that names the budget. `what` goes before its limit in the reason.
    pub(super) fn cause(&self, what: &str) -> Cause {
        let mut gauge = Gauge::from(self.standing());
        if self.resource == Resource::Steps {
            gauge.unit = "model calls";
        }
        let (kind, amount) = match self.resource {
            Resource::Cost => ("cost ", Number(self.limit).to_string()),
            _ => ("", gauge.amount()),
        };
        let reason = format!("The budget {} {what} its {kind}limit of {amount}", quote(&self.name));
        gauge.finding(Outcome::Limit, &reason).into_cause(Origin::Budget, Some(&self.name))
    }
}

impl Monitor {
    /// Takes the latest figures of the run's budgets, always in the same order.
    pub fn set_accounts(&mut self, mut accounts: Vec<Account>, now: f64) {
        self.advance(now);
        accounts.iter_mut().zip(&self.session.accounts).for_each(|(new, old)| new.is_warned = old.is_warned);
        self.session.accounts = accounts;
        self.sync_family();
    }

    /// For a call that has outgrown its hold: what to reserve in all before asking again, given what is `reserved`.
    /// If its budgets have no more, the run is interrupted. `is_fresh` says that the store has just given the accounts.
    pub fn extend_call(&mut self, id: u64, reserved: Spend, is_fresh: bool, now: f64) -> Option<Spend> {
        self.advance(now);
        let (demand, output) = self.demand_so_far(id)?;
        let (room, tightest) = self.room_in_accounts(&demand, is_fresh);
        let mut request = None;
        if reserved.covers(demand.with_output(output)) {
            let hold = demand.with_output(output.max(reserved.output));
            self.change_call(id, &mut |call| (call.hold, call.is_extending) = (hold, false));
        } else if room < output {
            self.abort_for_account(tightest);
        } else {
            request = Some(demand.with_output(room.min(output + USUAL_OUTPUT)));
        }
        self.sync_family();
        request
    }

    /// Interrupts a call that has streamed more than its budgets had left, without waiting for the store.
    pub(super) fn abort_if_overdrawn(&mut self, id: u64) {
        let Some((demand, output)) = self.demand_so_far(id) else { return };
        let (room, tightest) = self.room_in_accounts(&demand, false);
        if room < output {
            self.abort_for_account(tightest);
        }
    }

    /// A run that has stopped already cannot be interrupted, but its calls can still be aborted.
    fn abort_for_account(&mut self, index: usize) {
        self.stop_for_account(index, true);
        self.abort_calls();
    }

    /// Stops the run if spending that nothing had reserved has used up a budget.
    pub(super) fn stop_if_overdrawn(&mut self) {
        if self.session.has_unreserved && self.session.claim.is_empty() {
            let spent = self.session.accounts.iter().position(|account| account.standing().is_spent());
            spent.into_iter().for_each(|index| self.stop_for_account(index, false));
        }
    }

    pub(super) fn stop_for_account(&mut self, index: usize, interrupts: bool) {
        if let Some(account) = self.session.accounts.get(index) {
            self.halt(vec![account.cause("cannot pay for more without exceeding")], interrupts);
        }
    }

    /// For a run that takes a turn in its parent, from the same accounts. If one has stopped it, the parent stops too.
    pub fn share_budget_stop(&mut self, now: f64) {
        self.advance(now);
        let is_by_budget = |stop: &&Stop| stop.causes.iter().any(|cause| cause.condition == Origin::Budget);
        if let (Some(stop), Some(parent)) = (self.state.stop.as_ref().filter(is_by_budget), &mut self.parent) {
            parent.session.has_refused = true;
            parent.halt(stop.causes.clone(), false);
        }
        self.sync_family();
    }

    /// Keeps the accounts up to date until the store sends new figures. A child pays for itself, from the same accounts.
    pub(super) fn note_in_accounts(&mut self, usage: &Usage, kind: ChargeKind) {
        use ChargeKind::{Cut, Finished, Message, Step};

        for account in &mut self.session.accounts {
            self.session.has_unreserved |= matches!(kind, Step | Message | ChargeKind::Usage);
            let amount = match account.resource {
                Resource::Steps => f64::from(u8::from(matches!(kind, Finished | Cut | Step))),
                resource => Spend::of(usage).in_terms_of(resource),
            };
            account.spent = (account.spent + amount).min(f64::MAX);
        }
    }

    pub(super) fn has_account_of(&self, resource: Resource) -> bool {
        self.session.accounts.iter().any(|account| account.resource == resource)
    }

    /// What an open call costs with no output, and how much output it has.
    fn demand_so_far(&self, id: u64) -> Option<(Demand, f64)> {
        let call = self.call(id).filter(|call| call.abort_charge.is_none())?;
        let cost = call.input_cost.unwrap_or(call.hold.cost);
        let input = Spend { input: call.known.input_tokens as f64, output: 0.0, cost };
        Some((Demand { input, rate: call.stream.rate, ..Demand::default() }, call.tally().pending.output))
    }

    /// The most output that the accounts allow, and the one that allows least.
    fn room_in_accounts(&self, demand: &Demand, counts_holds: bool) -> (f64, usize) {
        let mut least = (f64::INFINITY, 0);
        for (index, account) in self.session.accounts.iter().enumerate() {
            let room = account.standing().room(demand, if counts_holds { account.held } else { 0.0 });
            if room < least.0 && account.resource.is_billed() {
                least = (room, index);
            }
        }
        least
    }
}
