//! Run time, pauses and deadlines. A child's clock is its parent's run time, so a pause applies to every run below it.

use super::{Monitor, Occasion};
use crate::Stop;
use crate::json::{FromJson, ToJson};
use crate::ledger::earlier;
use crate::model::usage::add;

/// A deadline this near has passed. Without it, 102.1 − 100.1 would fall short of 2.
const TOLERANCE: f64 = 1e-9;

/// Ties run time to the clock that the run goes by.
#[derive(Default, FromJson, ToJson)]
pub(super) struct Clock {
    host_time: f64,
    run_time: f64,
}

impl Clock {
    pub fn new(host_time: f64, run_time: f64) -> Self {
        Self { host_time, run_time }
    }

    fn run_time_at(&self, now: f64) -> f64 {
        (self.run_time + (now - self.host_time)).min(f64::MAX)
    }
}

impl Monitor {
    /// Moves time on to `now`, and checks the deadlines.
    pub fn tick(&mut self, now: f64) -> Option<&Stop> {
        self.advance(now);
        self.sync_family();
        self.stop()
    }

    /// The seconds until the host should call [`Monitor::tick`], if anything is due.
    pub fn next_deadline(&self) -> Option<f64> {
        if self.state.stop.is_some() || self.family().any(|run| run.state.pauses > 0) {
            return None;
        }
        let due = earlier(self.next_due(), self.next_warning())?;
        Some((due - self.state.run.elapsed).max(0.0))
    }

    /// The seconds that have passed by `now` since the run was last given the time.
    pub fn lag(&self, now: f64) -> f64 {
        self.time_at(now) - self.state.run.elapsed
    }

    fn time_at(&self, now: f64) -> f64 {
        self.session.clock.run_time_at(self.parent.as_ref().map_or(now, |parent| parent.time_at(now)))
    }

    /// The seconds until a deadline stops the run, if nothing else happens.
    pub fn seconds_to_live(&self) -> Option<f64> {
        let decisive = self.tree.slots.iter().filter(|slot| slot.is_decisive && self.is_clock_running());
        let deadline = decisive.filter_map(|slot| slot.leaf.deadline(&self.state.run)).reduce(f64::min)?;
        Some(deadline - self.state.run.elapsed)
    }

    /// The run time so far, in seconds. It stands still during a pause and after the stop.
    pub fn elapsed(&self) -> f64 {
        self.state.run.elapsed
    }

    /// The most that the idle clock has shown, in seconds. It tells a recording which limits on idling would have fired.
    pub fn longest_silence(&self) -> f64 {
        self.session.longest_silence
    }

    /// Pauses the clocks, as while waiting for a person. Pauses nest: each needs its own [`Monitor::resume`].
    pub fn pause(&mut self, now: f64) {
        self.advance(now);
        self.state.pauses = add(self.state.pauses, 1);
        self.sync_family();
    }

    /// Ends a pause.
    pub fn resume(&mut self, now: f64) {
        let now = self.advance(now);
        if self.state.pauses > 0 {
            self.state.pauses -= 1;
            self.session.clock = Clock::new(now, self.state.run.elapsed);
        }
        self.sync_family();
    }

    /// Pauses or resumes the idle clock alone, for a run that waits for something other than a model.
    pub fn pause_idle(&mut self, is_paused: bool, now: f64) {
        self.advance(now);
        self.state.run.pause_idle(is_paused);
        self.sync_family();
    }

    fn is_clock_running(&self) -> bool {
        self.state.pauses == 0 && self.state.stop.is_none()
    }

    /// Brings the family up to the host's time `now`. Returns the time on the clock that this run goes by.
    #[inline]
    pub(super) fn advance(&mut self, now: f64) -> f64 {
        let Some(parent) = &mut self.parent else {
            self.run_until(now);
            return now;
        };
        let parents_now = parent.advance(now);
        let mut now = parent.state.run.elapsed;
        let overtime = parent.state.stop.as_ref().map(|_| parent.session.clock.run_time_at(parents_now));
        // A deadline of its own that came before its parent's stop stands.
        self.run_until(now);
        self.follow_parent(true);
        if let Some(overtime) = overtime {
            // Its parent's clock has stopped, but if it was left to finish, its own deadlines still apply.
            now = overtime;
            self.run_until(now);
        }
        now
    }

    /// Visits each deadline on the way to `now`, so that a timer which comes late gives the same stop as one that is on
    /// time.
    fn run_until(&mut self, now: f64) {
        let target = self.session.clock.run_time_at(now);
        while self.is_clock_running() {
            let due = self.next_due().filter(|due| *due <= target + TOLERANCE);
            let run = &mut self.state.run;
            run.elapsed = run.elapsed.max(due.unwrap_or(target));
            if !run.is_waiting() {
                self.session.longest_silence = self.session.longest_silence.max(run.elapsed - run.quiet_since);
            }
            if due.is_none() {
                return;
            }
            if run.live.children.next_lapse.is_some_and(|lapse| lapse <= run.elapsed) {
                let was_busy = run.live.children.busy;
                let pending = run.live.children.drop_lapsed(run.elapsed);
                let has_freed_clock = run.live.children.busy < was_busy;
                self.charge_lost_child(pending, has_freed_clock);
            }
            self.evaluate(Occasion::Deadline);
        }
        if self.state.interrupted {
            self.abort_calls();
        }
    }

    fn next_due(&self) -> Option<f64> {
        earlier(self.tree.deadline(&self.state.run), self.state.run.live.children.next_lapse)
    }
}
