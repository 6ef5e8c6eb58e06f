//! Finds the limits that together save most while sparing good runs.
//!
//! A cap that stops k of n good runs stops about k + 1 in n + 1 new ones. So the tolerated share is turned into a
//! number of false stops, to the nearest run, and each limit that is fitted to the runs is charged one more beyond
//! those that it makes.

use serde::Serialize;

use super::{LOOP_REPEATS, Label, Limits, Sample, Score, TOOL_ERRORS};
use crate::json::ToJson;
use crate::model::usage::add;
use crate::text::Hash;
use crate::{Error, Result};

/// The most step caps that are tried.
const STEP_CAPS: usize = 32;
const FOLDS: usize = 10;

/// The best limits, and the evidence for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToJson)]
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

/// Tunes limits so that about `max_false_stops`, a share of new good runs, are stopped at most.
///
/// # Errors
/// If the share is not from 0 to 1, or no run is good.
pub fn tune(samples: &[Sample], max_false_stops: f64) -> Result<Tuned> {
    if !(0.0..=1.0).contains(&max_false_stops) {
        return Err(Error::invalid("must be a share from 0 to 1, such as 0.01").at("maxFalseStops"));
    }
    let with = |label| {
        let mut runs: Vec<_> = samples.iter().filter(|sample| sample.trace.label == label).collect();
        // A shuffle by content, so that the folds do not depend on the order of the files.
        runs.sort_by_cached_key(|sample| sample.trace.totals.iter().copied().fold(Hash::default(), Hash::number));
        runs
    };
    let (good, failed) = (with(Label::Success), with(Label::Failure));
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

/// Tries each choice of detectors with each step cap, and spends the false stops that are left on a token cap.
fn fit(good: &[&Sample], failed: &[&Sample], share: f64) -> Limits {
    let most_cuts = (share * good.len() as f64 + ROUNDING) as usize;
    let expected = (share * (good.len() + 1) as f64).round() as usize;
    // Keeping the best of many tries favours the lucky ones, so half a standard deviation is subtracted. With too few
    // good runs, the least that can be done is one cap that stops none of them.
    let allowed = (expected - expected.isqrt() / 2).clamp(1, good.len());
    let mut by_tokens = good.to_vec();
    by_tokens.sort_by_key(|sample| std::cmp::Reverse(sample.room()));
    let step_caps = step_caps(good, allowed);

    let saved = |limits: &Limits| {
        let saving = |sample: &&Sample| limits.stop(sample).map_or(0, |steps| sample.trace.tokens_after(steps));
        failed.iter().map(saving).fold(0, add)
    };
    // If nothing saves anything, the longest good run still bounds a run that goes astray.
    let mut best = (0, Limits { max_steps: step_caps.first().copied(), ..Limits::default() });
    for detectors in detectors(failed) {
        let (mut without_cap, mut with_cap) = (Vec::new(), Vec::new());
        for max_steps in [None].into_iter().chain(step_caps.iter().copied().map(Some)) {
            let plain = Limits { max_steps, ..detectors };
            let cuts = good.iter().filter(|sample| plain.cuts(sample)).count();
            let charged = cuts + plain.fitted_limits();
            let Some(left) = allowed.checked_sub(charged).filter(|_| cuts <= most_cuts) else { continue };
            let mut spared = by_tokens.iter().filter(|sample| !plain.cuts(sample));
            let cap = left.checked_sub(1).and_then(|cuts| spared.nth(cuts)).map(|sample| sample.room());
            without_cap.push(plain);
            with_cap.push(Limits { max_total_tokens: cap, ..plain });
        }
        // Candidates go from loose to tight, so a limit that adds no saving is never kept. Steps win a tie with tokens,
        // since they need no estimate.
        for limits in without_cap.into_iter().chain(with_cap) {
            let saving = saved(&limits);
            if saving > best.0 {
                best = (saving, limits);
            }
        }
    }
    best.1
}

/// Every choice of loop, tool error and repetition conditions in which each stops some failed run, loosest first.
fn detectors(failed: &[&Sample]) -> Vec<Limits> {
    let none = Limits::default();
    let helps = |limits: &Limits| *limits == none || failed.iter().any(|sample| limits.cuts(sample));
    let loops = LOOP_REPEATS.map(|repeats| Limits { repeats: Some(repeats), ..none });
    let errors = TOOL_ERRORS.map(|max| Limits { max_tool_errors: Some(max), ..none });
    let useful = |tried: &[Limits]| [none].iter().chain(tried).copied().filter(helps).collect::<Vec<_>>();
    let (loops, errors) = (useful(&loops), useful(&errors));

    let mut choices = Vec::new();
    for Limits { repetition, .. } in useful(&[Limits { repetition: true, ..none }]) {
        for &Limits { max_tool_errors, .. } in &errors {
            choices.extend(loops.iter().map(|limits| Limits { repetition, max_tool_errors, ..*limits }));
        }
    }
    choices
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

#[cfg(test)]
mod tests;
