//! The limits that apply to a run, whoever owns them, and stopping the run whose limit refuses a call.

use super::tree::Evidence;
use super::{Monitor, Occasion};
use crate::condition::Gauge;
use crate::ledger::Standing;

/// A limit that a call must fit.
#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub standing: Standing,
    pub owner: Owner,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    /// A leaf of the run that is `levels` up.
    Leaf {
        levels: u32,
        index: usize,
    },
    Account(usize),
}

impl Monitor {
    /// The limits that would each stop this run: its own, those of its ancestors that it shares, and its budgets.
    pub(super) fn limits(&self) -> Vec<Limit> {
        let mut limits = Vec::new();
        for (levels, run) in (0..).zip(self.family()) {
            for (index, slot) in run.tree.slots.iter().enumerate().filter(|(_, slot)| slot.is_decisive) {
                let standings = slot.standings(&run.state.run).into_iter();
                let shared = standings.filter(|standing| levels == 0 || standing.resource.is_shared());
                limits.extend(shared.map(|standing| Limit { standing, owner: Owner::Leaf { levels, index } }));
            }
        }
        let accounts = self.session.accounts.iter().enumerate();
        limits.extend(
            accounts.map(|(index, account)| Limit { standing: account.standing(), owner: Owner::Account(index) }),
        );
        limits
    }

    /// Stops the run whose limit has too little left, and this one with it.
    pub(super) fn refuse(&mut self, Limit { standing, owner }: Limit) {
        match (owner, &mut self.parent) {
            (Owner::Account(index), _) => {
                self.session.has_refused = true;
                self.stop_for_account(index, false);
            }
            (Owner::Leaf { levels: levels @ 1.., index }, Some(parent)) => {
                parent.refuse(Limit { standing, owner: Owner::Leaf { levels: levels - 1, index } });
                self.follow_parent(false);
            }
            (Owner::Leaf { index, .. }, _) => {
                self.fire_limit(index, standing);
                self.session.has_refused = true;
                self.stop_if_fired(Occasion::Refusal);
            }
        }
    }

    pub(super) fn fire_limit(&mut self, index: usize, standing: Standing) {
        let gauge = Gauge::from(standing);
        self.tree.fire(index, if standing.is_spent() { gauge.reached() } else { gauge.no_room() }, Evidence::default());
    }
}
