//! Run time, pauses and deadlines.

use super::{Monitor, Occasion};
use crate::Stop;
use crate::model::usage::add;

/// A deadline this near has passed. Without it, 102.1 − 100.1 would fall short of 2.
const TOLERANCE: f64 = 1e-9;

/// Ties run time to the host's clock.
pub(super) struct Clock {
    host_time: f64,
    run_time: f64,
}

impl Clock {
    pub fn new(host_time: f64, run_time: f64) -> Self {
        Self { host_time, run_time }
    }

    fn run_time_at(&self, now: f64) -> f64 {
        self.run_time + (now - self.host_time)
    }
}

impl Monitor {
    /// Moves time on to `now`, and judges the deadlines.
    pub fn tick(&mut self, now: f64) -> Option<&Stop> {
        self.advance(now);
        self.stop()
    }

    /// The seconds until the host should call [`Monitor::tick`], if a deadline is ahead.
    pub fn next_deadline(&self) -> Option<f64> {
        let deadline = self.tree.deadline(&self.state.run).filter(|_| self.is_clock_running())?;
        Some(deadline - self.state.run.elapsed)
    }

    /// The run time so far, in seconds. It stands still during a pause and after the stop.
    pub fn elapsed(&self) -> f64 {
        self.state.run.elapsed
    }

    /// The time on the host's clock that [`Monitor::elapsed`] stands for, which [`Monitor::revive`] needs.
    pub fn last_tick(&self) -> f64 {
        self.clock.host_time + (self.state.run.elapsed - self.clock.run_time)
    }

    /// Holds the clocks, as while waiting for a person. Pauses nest: each needs its own [`Monitor::resume`].
    pub fn pause(&mut self, now: f64) {
        self.advance(now);
        self.state.pauses = add(self.state.pauses, 1);
    }

    /// Ends a pause.
    pub fn resume(&mut self, now: f64) {
        if self.state.pauses > 0 {
            self.state.pauses -= 1;
            self.clock = Clock::new(now, self.state.run.elapsed);
        }
    }

    /// Whether the run is neither paused nor stopped.
    pub fn is_clock_running(&self) -> bool {
        self.state.pauses == 0 && self.state.stop.is_none()
    }

    /// Visits each deadline on the way to `now`, so that a timer which comes late gives the verdict of a punctual one.
    pub(super) fn advance(&mut self, now: f64) {
        let target = self.clock.run_time_at(now).min(f64::MAX);
        while self.is_clock_running() {
            let deadline = self.tree.deadline(&self.state.run).filter(|deadline| *deadline <= target + TOLERANCE);
            self.state.run.elapsed = self.state.run.elapsed.max(deadline.unwrap_or(target));
            if deadline.is_none() {
                return;
            }
            self.judge(Occasion::Deadline);
        }
    }
}
