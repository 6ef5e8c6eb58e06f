//! Runs inside runs.
//!
//! Many children may share a parent, so none of them owns it for good. The host lends a child its parent with
//! [`Monitor::attach`] for as long as it makes calls on the child, and takes it back with [`Monitor::detach`]. Time and
//! stops pass down the family, and spending passes up.

use std::iter::successors;
use std::mem::{replace, take};

use super::billing::SideSpending;
use super::{ChargeKind, Monitor, Occasion};
use crate::ledger::{ChildProgress, Spend, Tally, earlier};
use crate::{Cause, Origin, Outcome};

impl Monitor {
    /// Lends this run its parent, to which its own ancestors must be attached.
    pub fn attach(&mut self, parent: Box<Monitor>) {
        self.parent = Some(parent);
    }

    /// Takes the parent back.
    pub fn detach(&mut self) -> Option<Box<Monitor>> {
        self.parent.take()
    }

    /// Whether its ancestors expect another update from it. If it is dropped, call [`Monitor::forget`] on its parent.
    pub fn is_awaited(&self) -> bool {
        !self.session.reported.is_empty() && self.state.stop.is_none()
    }

    /// Frees whatever this run and its ancestors kept for a child that nobody can reach any more.
    pub fn forget(&mut self, id: u64, now: f64) {
        self.advance(now);
        let mut next = Some(&mut *self);
        while let Some(run) = next {
            if let Some(progress) = run.state.run.live.children.update(ChildProgress { id, ..ChildProgress::default() })
            {
                run.charge_lost_child(progress.tally.pending, progress.is_busy);
            }
            next = run.parent.as_deref_mut();
        }
        self.sync_family();
    }

    /// This run, and then its ancestors.
    pub(super) fn family(&self) -> impl Iterator<Item = &Monitor> {
        successors(Some(self), |run| run.parent.as_deref())
    }

    /// Returns the time on the clock that a new run goes by.
    pub(super) fn join_parent(&mut self, now: f64) -> f64 {
        let Some(parent) = &mut self.parent else { return now };
        parent.advance(now);
        parent.state.side_spending = parent.state.side_spending.max(SideSpending::Something);
        // What a resumed run had streamed before is not this parent's to pay.
        self.state.run.close_streams();
        parent.state.run.elapsed
    }

    /// Cancels this run if its parent has stopped.
    ///
    /// A limit that interrupted nothing may leave it to finish: to say what a whole response means and, if the limit
    /// only refused another call, to complete the calls that it had room for.
    pub(super) fn follow_parent(&mut self, may_finish: bool) {
        let Some(parent) = &mut self.parent else { return };
        if !may_finish {
            parent.follow_parent(false);
        }
        let Some(stop) = &parent.state.stop else { return };
        let (is_limit, has_refused) = (stop.outcome == Outcome::Limit, parent.session.has_refused);
        let lets_it_finish = may_finish && (is_limit || has_refused) && !parent.state.interrupted;
        let reason = || format!("The parent run stopped: {}", stop.reason);
        let reason = self.state.stop.is_none().then(reason);
        let has_calls = self.state.run.live.open_calls > 0 || self.state.run.held() != Spend::default();
        if lets_it_finish && (self.awaits_verdict() || has_refused && has_calls) {
            return;
        }
        let outcome = if self.tree.wrapping_up && is_limit { Outcome::Limit } else { Outcome::Cancelled };
        reason.iter().for_each(|reason| self.halt(vec![Cause::new(Origin::Parent, outcome, reason)], true));
        self.abort_calls();
    }

    /// The last thing that a public method does: aborts the calls that a stop has interrupted, and brings the family up
    /// to date.
    #[inline]
    pub(super) fn sync_family(&mut self) {
        self.pass_up();
        if self.pass_down() {
            self.pass_up();
        }
        let mut next = Some(self);
        while let Some(run) = next {
            if run.session.warn_at.is_some() {
                run.warn();
            }
            next = run.parent.as_deref_mut();
        }
    }

    /// Has each run count what the one below it has spent, and check its limits.
    fn pass_up(&mut self) {
        if self.state.interrupted {
            self.abort_calls();
        }
        let has_streamed = take(&mut self.has_streamed);
        if self.parent.is_some() {
            self.tell_ancestors();
        }
        let Some(parent) = &mut self.parent else { return };
        let has_spent = !self.outbox.is_empty();
        for entry in take(&mut self.outbox) {
            let run = &mut parent.state.run;
            if !run.pace.is_own {
                run.pace.note_response(run.elapsed);
            }
            parent.record_charge(&entry.usage, entry.unknown_cost, entry.refund, ChargeKind::Child, None);
            parent.news.has_freed = true;
        }
        if has_streamed || has_spent {
            parent.evaluate(if has_streamed { Occasion::Delta } else { Occasion::Usage });
        }
        parent.has_streamed = has_streamed;
        parent.pass_up();
    }

    /// Has each run follow the one above it. Returns whether that stopped any, or aborted its calls.
    fn pass_down(&mut self) -> bool {
        let Some(parent) = &mut self.parent else { return false };
        let has_changed = parent.pass_down();
        let before = (self.state.stop.is_some(), self.state.run.live.open_calls);
        self.follow_parent(true);
        has_changed || before != (self.state.stop.is_some(), self.state.run.live.open_calls)
    }

    /// Tells every ancestor what this run has in progress.
    fn tell_ancestors(&mut self) {
        let is_running = self.state.stop.is_none();
        let is_busy = is_running && (self.state.run.is_waiting_itself() || self.state.pauses > 0);
        let progress = ChildProgress { tally: self.state.run.live.own, is_busy, ..self.session.reported };
        let reported = replace(&mut self.session.reported, progress);
        let has_progressed = take(&mut self.has_progressed);
        let has_entry = !(progress.is_empty() && reported.is_empty());
        let mut seconds_left = if is_running {
            has_entry.then(|| self.seconds_to_live()).flatten()
        } else {
            (self.state.run.live.open_calls == 0).then_some(0.0)
        };

        let mut next = self.parent.as_deref_mut();
        while let Some(run) = next {
            let ledger = &mut run.state.run;
            if has_progressed || reported.is_busy && !is_busy {
                ledger.quiet_since = ledger.elapsed;
            }
            if has_entry {
                let lapses_at = seconds_left.map(|seconds| ledger.elapsed + seconds);
                let has_lapsed = ledger.live.children.update(ChildProgress { lapses_at, ..progress }).is_none();
                if has_lapsed && reported.tally != Tally::default() {
                    ledger.usage.subtract(&reported.tally.pending.estimate());
                }
                seconds_left = earlier(seconds_left, run.seconds_to_live());
            }
            next = run.parent.as_deref_mut();
        }
    }

    /// Charges for what a child had streamed before it was dropped or its deadline passed.
    pub(super) fn charge_lost_child(&mut self, pending: Spend, was_busy: bool) {
        let run = &mut self.state.run;
        run.usage.add(&pending.estimate());
        if was_busy {
            run.quiet_since = run.elapsed;
        }
        self.news.has_freed = true;
    }
}
