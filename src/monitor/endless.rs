//! Stopping a run that none of its limits would ever end.

use std::mem::{replace, take};

use super::Monitor;
use super::limits::{Limit, Owner};
use super::tree::Slot;
use crate::ledger::{Resource, Standing};
use crate::{Cause, Origin, Outcome};

/// A run that none of its limits would ever stop is ended after this many calls.
const ENDLESS_AFTER: u64 = 100;

impl Monitor {
    pub(super) fn count_call(&mut self) {
        self.session.calls += 1;
        let mut run = self;
        while let Some(parent) = run.parent.as_deref_mut() {
            parent.session.child_calls += 1;
            run = parent;
        }
    }

    /// Counts a call that a team's agent made without asking, which may be the one that shows the run to be endless.
    pub(super) fn count_unasked_call(&mut self) {
        if self.session.calls == 0 {
            // This only notes the figures that the run starts from.
            self.is_endless();
        }
        match take(&mut self.session.child_calls) {
            0 => self.count_call(),
            // An inner team's turn stands for all the calls in it.
            calls => self.session.calls += calls,
        }
        if self.is_open() && self.is_endless() {
            self.sync_family();
        }
    }

    /// At every hundredth call, stops the run if it has come no nearer to any limit that would end it.
    pub(super) fn is_endless(&mut self) -> bool {
        let Self { tree, state, session, .. } = &mut *self;
        let hundreds = replace(&mut session.checked_calls, session.calls) / ENDLESS_AFTER;
        if session.calls > 0 && session.calls / ENDLESS_AFTER == hundreds || session.settings.is_recorded {
            return false;
        }
        let figure = |slot: &Slot| slot.standings(&state.run).iter().map(|standing| standing.spent).sum();
        let marks = replace(&mut session.marks, tree.slots.iter().map(figure).collect());
        let will_run_out = |standing: &Standing| match standing.resource {
            Resource::Messages => session.settings.is_team,
            resource => !matches!(resource, Resource::Cost | Resource::ToolCalls),
        };
        let will_fire = |index| {
            let has_moved = marks.get(index) != session.marks.get(index);
            let slot = tree.slots.get(index);
            has_moved
                || tree.has_fired(index)
                || slot.is_some_and(|slot| slot.standings(&state.run).iter().any(will_run_out))
        };
        let is_free = state.run.usage.cost.unwrap_or(0.0) == 0.0;
        let is_outer = |limit: &Limit| match limit.owner {
            Owner::Leaf { levels, .. } => levels > 0,
            Owner::Account(_) => !is_free || limit.standing.resource != Resource::Cost,
        };
        let is_bounded = session.calls == 0 || tree.root.is_met(&will_fire) || self.limits().iter().any(is_outer);
        if !is_bounded {
            let reason = "Stopped after 100 model calls, since no limit would ever end this run. \
                          Add a MaxStepTermination to allow more";
            let (limit, observed) = (Some(ENDLESS_AFTER as f64), Some(self.session.calls as f64));
            self.halt(vec![Cause { limit, observed, ..Cause::new(Origin::End, Outcome::Limit, reason) }], false);
        }
        !is_bounded
    }
}
