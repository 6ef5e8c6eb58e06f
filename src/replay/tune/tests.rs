use super::*;
use crate::replay::Trace;

fn run(label: Label, steps: u64, tokens_a_step: u64) -> Sample {
    let totals = (1..=steps).map(|step| step * tokens_a_step).collect();
    Sample {
        trace: Trace { label, totals },
        needs: (0..steps).map(|before| before * tokens_a_step + tokens_a_step / 2 + 1).collect(),
        loops: Default::default(),
        tool_errors: Default::default(),
        repetition: None,
    }
}

#[test]
fn picks_the_limit_that_tells_good_runs_from_failed_ones() {
    let good = || run(Label::Success, 5, 100);
    let looping = Sample { loops: [None, None, None, Some(4), Some(3), Some(3)], ..run(Label::Failure, 5, 100) };
    let failing = Sample { tool_errors: [None, None, None, Some(4), Some(3), Some(3)], ..run(Label::Failure, 5, 100) };
    let rows = [
        (run(Label::Failure, 40, 1), Limits { max_steps: Some(5), ..Limits::default() }),
        (run(Label::Failure, 5, 1000), Limits { max_total_tokens: Some(501), ..Limits::default() }),
        (looping, Limits { repeats: Some(3), ..Limits::default() }),
        (failing, Limits { max_tool_errors: Some(3), ..Limits::default() }),
        (
            Sample { repetition: Some(2), ..run(Label::Failure, 5, 100) },
            Limits { repetition: true, ..Limits::default() },
        ),
        (run(Label::Unknown, 40, 1000), Limits { max_steps: Some(5), ..Limits::default() }),
    ];
    for (other, limits) in rows {
        let tuned = tune(&[good(), good(), other], 0.01).unwrap();
        assert_eq!((tuned.limits, tuned.fitted.good.cut), (limits, 0));
    }
}

#[test]
fn a_token_limit_stops_a_run_before_the_call_that_does_not_fit() {
    let sample = run(Label::Failure, 5, 100);
    for (max, steps) in [(50, 0), (51, 1), (250, 2), (251, 3), (451, 5)] {
        assert_eq!(Limits { max_total_tokens: Some(max), ..Limits::default() }.stop(&sample), Some(steps));
    }
}

#[test]
fn a_token_limit_leaves_room_for_what_a_good_run_reserved() {
    let good = Sample { needs: vec![51, 260], ..run(Label::Success, 2, 100) };
    let tuned = tune(&[good, run(Label::Failure, 2, 1000)], 0.01).unwrap();
    assert_eq!((tuned.limits.max_total_tokens, tuned.fitted.good.cut), (Some(260), 0));
}

#[test]
fn keeps_to_the_share_on_runs_that_it_has_not_seen() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut draw = |label, longest| run(label, random.u64(1..longest), random.u64(50..500));
    let mut unseen = Score::default();
    for _ in 0..40 {
        let mut samples: Vec<_> = (0..200).map(|_| draw(Label::Success, 200)).collect();
        samples.extend((0..30).map(|_| draw(Label::Failure, 600)));
        let of = |range: std::ops::Range<usize>| samples[range].iter().collect::<Vec<_>>();
        let limits = fit(&of(0..200), &of(200..230), 0.05);
        for sample in (0..250).flat_map(|_| [draw(Label::Success, 200), draw(Label::Failure, 600)]) {
            unseen.add(&sample.trace, limits.stop(&sample));
        }
    }
    assert!(unseen.good.cut * 100 <= unseen.good.runs * 5, "{unseen:?}");
    // A cap at the longest good run would save four ninths.
    assert!(unseen.failed.tokens_saved * 9 > unseen.failed.tokens * 4, "{unseen:?}");
}

#[test]
fn never_cuts_more_than_the_share_of_the_runs_that_it_was_given() {
    let looping = |label| Sample { loops: [Some(2); 6], ..run(label, 9, 10) };
    let samples = [looping(Label::Success), run(Label::Success, 9, 10), looping(Label::Failure)];
    for (share, cut) in [(0.0, 0), (0.49, 0), (0.5, 1)] {
        assert_eq!(tune(&samples, share).unwrap().fitted.good.cut, cut);
    }
}

#[test]
fn cross_validation_shows_the_cut_that_fitting_hides() {
    let mut samples: Vec<_> = (1..=10).map(|steps| run(Label::Success, steps * 2, 10)).collect();
    samples.push(run(Label::Failure, 100, 10));
    let tuned = tune(&samples, 0.01).unwrap();
    assert_eq!((tuned.fitted.good.cut, tuned.cross_validated.unwrap().good.cut), (0, 1));
}

#[test]
fn says_how_many_good_runs_a_share_needs() {
    for (share, needed) in [(0.01, Some(99)), (0.003, Some(333)), (0.5, Some(1)), (0.0, None)] {
        assert_eq!(tune(&[run(Label::Success, 1, 1)], share).unwrap().good_runs_needed, needed);
    }
}
