//! Finds the step, token and loop limits that together save most while sparing good runs.
//!
//! A cap that cuts k of n good runs cuts about k + 1 in n + 1 new ones. So the tolerated share is turned into a
//! number of cuts, to the nearest run, and each limit that is fitted to the runs is charged one cut beyond those that
//! it makes. A loop limit counts as fitted only if it is stricter than the default.

use serde::Serialize;

use super::{Score, Trace, Verdict};
use crate::condition::Loop;
use crate::model::usage::add;
use crate::text::Hash;
use crate::{Error, Result};

/// The values of the loop condition's `repeats` that are tried, loosest first.
pub const LOOP_REPEATS: [u32; 6] = [12, 8, 5, 4, 3, 2];
/// The most step caps that are tried.
const STEP_CAPS: usize = 32;
const FOLDS: usize = 10;

/// A run to learn from.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// What it spent.
    pub trace: Trace,
    /// The step after which the loop condition stops it, for each of [`LOOP_REPEATS`].
    pub loops: [Option<usize>; LOOP_REPEATS.len()],
}

/// A policy that stops at the first of these limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    /// The most steps.
    pub max_steps: Option<usize>,
    /// The most tokens, input and output together.
    pub max_total_tokens: Option<u64>,
    /// The loop condition's `repeats`.
    pub repeats: Option<u32>,
}

/// The best limits, and the evidence for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tuned {
    /// The limits, fitted to all the runs.
    pub limits: Limits,
    /// Their score on those same runs, which flatters them.
    pub fitted: Score,
    /// Each run scored by limits that were fitted without it. `None` with fewer than two good runs.
    pub cross_validated: Option<Score>,
    /// How many good runs it takes to promise the tolerated share. `None` if no number is enough.
    pub good_runs_needed: Option<u64>,
}

/// Tunes limits so that about `max_false_stops`, a share of new good runs, are cut at most.
///
/// # Errors
/// If the share is not from 0 to 1, or no run is good.
pub fn tune(samples: &[Sample], max_false_stops: f64) -> Result<Tuned> {
    if !(0.0..=1.0).contains(&max_false_stops) {
        return Err(Error::invalid("must be a share from 0 to 1, such as 0.01").at("maxFalseStops"));
    }
    let with = |verdict| {
        let mut runs: Vec<_> = samples.iter().filter(|sample| sample.trace.verdict == verdict).collect();
        // A shuffle by content, so that the folds owe nothing to the order of the files.
        runs.sort_by_cached_key(|sample| sample.trace.totals.iter().copied().fold(Hash::default(), Hash::number));
        runs
    };
    let (good, failed) = (with(Verdict::Success), with(Verdict::Failure));
    if good.is_empty() {
        return Err(Error::invalid("no run has the outcome \"success\", so nothing shows what a good run needs"));
    }
    let limits = fit(&good, &failed, max_false_stops);
    let mut fitted = Score::default();
    for sample in samples {
        fitted.add(&sample.trace, limits.stop(sample));
    }
    Ok(Tuned {
        limits,
        fitted,
        cross_validated: (good.len() > 1).then(|| cross_validate(&good, &failed, max_false_stops)),
        good_runs_needed: (max_false_stops > 0.0).then(|| ((1.0 - ROUNDING) / max_false_stops) as u64),
    })
}

/// Keeps 0.01 × 100 from falling on the wrong side of 1.
const ROUNDING: f64 = 1e-9;

fn cross_validate(good: &[&Sample], failed: &[&Sample], share: f64) -> Score {
    fn outside<'a>(samples: &[&'a Sample], fold: usize) -> Vec<&'a Sample> {
        samples.iter().enumerate().filter(|(index, _)| index % FOLDS != fold).map(|(_, sample)| *sample).collect()
    }
    let mut score = Score::default();
    for fold in 0..FOLDS {
        let limits = fit(&outside(good, fold), &outside(failed, fold), share);
        for sample in [good, failed].into_iter().flat_map(|samples| samples.iter().skip(fold).step_by(FOLDS)) {
            score.add(&sample.trace, limits.stop(sample));
        }
    }
    score
}

/// Tries each loop limit with each step cap, and spends the cuts that are left on a token cap.
fn fit(good: &[&Sample], failed: &[&Sample], share: f64) -> Limits {
    let most_cuts = (share * good.len() as f64 + ROUNDING) as usize;
    let expected = (share * (good.len() + 1) as f64).round() as usize;
    // Keeping the best of many tries favours the lucky ones, so half a standard deviation is held back. With too few
    // good runs, the least that can be done is one cap that cuts none of them.
    let allowed = (expected - expected.isqrt() / 2).clamp(1, good.len());
    let mut by_tokens = good.to_vec();
    by_tokens.sort_by_key(|sample| std::cmp::Reverse(sample.trace.tokens()));
    let step_caps = step_caps(good, allowed);

    let saved = |limits: &Limits| {
        let saving = |sample: &&Sample| limits.stop(sample).map_or(0, |steps| sample.trace.tokens_after(steps));
        failed.iter().map(saving).fold(0, add)
    };
    // If nothing saves anything, the longest good run still bounds a run that goes astray.
    let mut best = (0, Limits { max_steps: step_caps.first().copied(), ..Limits::default() });
    for repeats in [None].into_iter().chain(LOOP_REPEATS.map(Some)) {
        for max_steps in [None].into_iter().chain(step_caps.iter().copied().map(Some)) {
            let plain = Limits { max_steps, max_total_tokens: None, repeats };
            let cuts = good.iter().filter(|sample| plain.cuts(sample)).count();
            let is_strict = repeats.is_some_and(|repeats| repeats < Loop::DEFAULT_REPEATS);
            let charged = cuts + usize::from(max_steps.is_some()) + usize::from(is_strict);
            let Some(left) = allowed.checked_sub(charged).filter(|_| cuts <= most_cuts) else { continue };
            // The cap leaves room for the whole of the run that sets it, since a budget shortens the last response.
            let mut spared = by_tokens.iter().filter(|sample| !plain.cuts(sample));
            let cap = left.checked_sub(1).and_then(|cuts| spared.nth(cuts)).map(|sample| add(sample.trace.tokens(), 1));
            // Candidates go from loose to tight, so a limit that adds no saving is never kept.
            for limits in [plain, Limits { max_total_tokens: cap, ..plain }] {
                let saving = saved(&limits);
                if saving > best.0 {
                    best = (saving, limits);
                }
            }
        }
    }
    best.1
}

/// The lengths of the `allowed` longest runs, longest first, thinned out if there are many.
fn step_caps(good: &[&Sample], allowed: usize) -> Vec<usize> {
    let mut lengths: Vec<_> = good.iter().map(|sample| sample.trace.steps().max(1)).collect();
    lengths.sort_by_key(|steps| std::cmp::Reverse(*steps));
    lengths.truncate(allowed);
    lengths.dedup();
    let last = lengths.len().saturating_sub(1);
    let mut caps: Vec<_> = (0..STEP_CAPS).filter_map(|n| lengths.get(n * last / (STEP_CAPS - 1)).copied()).collect();
    caps.dedup();
    caps
}

impl Limits {
    /// The step after which these limits stop a run, which may lie beyond its end.
    fn stop(&self, sample: &Sample) -> Option<usize> {
        let tokens = self.max_total_tokens.map(|max| sample.trace.totals.partition_point(|total| *total < max) + 1);
        let tried = LOOP_REPEATS.iter().zip(sample.loops).find(|(repeats, _)| Some(**repeats) == self.repeats);
        [self.max_steps, tokens, tried.and_then(|(_, step)| step)].into_iter().flatten().min()
    }

    fn cuts(&self, sample: &Sample) -> bool {
        self.stop(sample).is_some_and(|steps| steps < sample.trace.steps())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(verdict: Verdict, steps: u64, tokens_a_step: u64) -> Sample {
        let totals = (1..=steps).map(|step| step * tokens_a_step).collect();
        Sample { trace: Trace { verdict, totals }, loops: Default::default() }
    }

    #[test]
    fn picks_the_limit_that_tells_good_runs_from_failed_ones() {
        let good = || run(Verdict::Success, 5, 100);
        let looping = Sample { loops: [None, None, None, Some(4), Some(3), Some(3)], ..run(Verdict::Failure, 5, 100) };
        let rows = [
            (run(Verdict::Failure, 40, 1), Limits { max_steps: Some(5), ..Limits::default() }),
            (run(Verdict::Failure, 5, 1000), Limits { max_total_tokens: Some(501), ..Limits::default() }),
            (looping, Limits { repeats: Some(3), ..Limits::default() }),
            (run(Verdict::Unknown, 40, 1000), Limits { max_steps: Some(5), ..Limits::default() }),
        ];
        for (other, limits) in rows {
            let tuned = tune(&[good(), good(), other], 0.01).unwrap();
            assert_eq!((tuned.limits, tuned.fitted.good.cut), (limits, 0));
        }
    }

    #[test]
    fn keeps_to_the_share_on_runs_that_it_has_not_seen() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut draw = |verdict, longest| run(verdict, random.u64(1..longest), random.u64(50..500));
        let mut unseen = Score::default();
        for _ in 0..40 {
            let mut samples: Vec<_> = (0..200).map(|_| draw(Verdict::Success, 200)).collect();
            samples.extend((0..30).map(|_| draw(Verdict::Failure, 600)));
            let of = |range: std::ops::Range<usize>| samples[range].iter().collect::<Vec<_>>();
            let limits = fit(&of(0..200), &of(200..230), 0.05);
            for sample in (0..250).flat_map(|_| [draw(Verdict::Success, 200), draw(Verdict::Failure, 600)]) {
                unseen.add(&sample.trace, limits.stop(&sample));
            }
        }
        assert!(unseen.good.cut * 100 <= unseen.good.runs * 5, "{unseen:?}");
        // A cap at the longest good run would save four ninths.
        assert!(unseen.failed.tokens_saved * 9 > unseen.failed.tokens * 4, "{unseen:?}");
    }

    #[test]
    fn never_cuts_more_than_the_share_of_the_runs_that_it_was_given() {
        let looping = |verdict| Sample { loops: [Some(2); 6], ..run(verdict, 9, 10) };
        let samples = [looping(Verdict::Success), run(Verdict::Success, 9, 10), looping(Verdict::Failure)];
        for (share, cut) in [(0.0, 0), (0.49, 0), (0.5, 1)] {
            assert_eq!(tune(&samples, share).unwrap().fitted.good.cut, cut);
        }
    }

    #[test]
    fn cross_validation_shows_the_cut_that_fitting_hides() {
        let mut samples: Vec<_> = (1..=10).map(|steps| run(Verdict::Success, steps * 2, 10)).collect();
        samples.push(run(Verdict::Failure, 100, 10));
        let tuned = tune(&samples, 0.01).unwrap();
        assert_eq!((tuned.fitted.good.cut, tuned.cross_validated.unwrap().good.cut), (0, 1));
    }

    #[test]
    fn says_how_many_good_runs_a_share_needs() {
        for (share, needed) in [(0.01, Some(99)), (0.003, Some(333)), (0.5, Some(1)), (0.0, None)] {
            assert_eq!(tune(&[run(Verdict::Success, 1, 1)], share).unwrap().good_runs_needed, needed);
        }
    }
}
