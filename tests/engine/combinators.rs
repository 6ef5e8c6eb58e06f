//! `or`, `and`, and what ends a run from outside them.

use haltwise::condition::{Marker, MaxMessages, TextMention, TokenUsage};
use serde_json::json;

use crate::events::*;

#[test]
fn or_and_and() {
    let [x, y, z] = ["x", "y", "z"].map(|text| move || mention(text));
    let says = |texts: &[&str]| texts.iter().map(|text| say("a", text)).collect();
    let steps = |count| max("maxSteps", count);
    assert_verdicts(&[
        ("either", or([x(), steps(9)]), says(&["", "x"]), "2: completed by textMention"),
        ("both at once", or([steps(1), x()]), says(&["x"]), "1: completed by maxSteps and textMention"),
        (
            "both in a batch",
            or([x(), marker("y")]),
            vec![batch([say("a", "y"), say("a", "x")])],
            "1: completed by textMention and marker",
        ),
        ("half stays met", and([x(), steps(3)]), says(&["x", "", ""]), "3: completed by textMention and maxSteps"),
        ("half is not enough", and([x(), y()]), says(&["x", "x"]), GOES_ON),
        ("an unmet half is no cause", or([and([x(), y()]), steps(2)]), says(&["x", ""]), "2: limit by maxSteps"),
        (
            "a met part is fed no more",
            and([or([x(), steps(2)]), z()]),
            says(&["x", "", "z"]),
            "3: completed by textMention and textMention",
        ),
        ("a stop stands", or([steps(1), x()]), says(&["", "x"]), "1: limit by maxSteps"),
    ]);
}

#[test]
fn a_leaf_that_cannot_do_its_job_stops_the_run() {
    let stop = || send("stop", "");
    assert_verdicts(&[
        ("a test", and([mention("x"), functional("fragile")]), vec![stop()], "1: error by functional"),
        ("it meets no and", and([leaf("stopMessage"), functional("fragile")]), vec![stop()], "1: error by functional"),
        ("a price", and([mention("x"), max("cost", 1)]), vec![spend(1, 1)], "1: error by cost"),
        (
            "unless its part is met",
            and([or([mention("x"), max("cost", 1)]), mention("y")]),
            vec![say("user", "x"), spend(1, 1)],
            GOES_ON,
        ),
    ]);
}

#[test]
fn outcomes_have_an_order() {
    let order = ["error", "cancelled", "failed", "handoff", "completed", "stuck", "limit"];
    for pair in order.windows(2) {
        let [first, second] = [0, 1].map(|at| with(functional("third"), json!({ "outcome": pair[at] })));
        let run = played(&or([second, first]), &vec![say("a", ""); 3]);
        assert_eq!(run.verdict().unwrap(), format!("{} by functional and functional", pair[0]));
    }
}

#[test]
fn cancelling_and_ending() {
    let x = || mention("x");
    let end = |outcome| json!(["end", outcome]);
    assert_verdicts(&[
        ("now", x(), vec![just("cancel"), say("a", "x")], "1: cancelled by cancel, interrupting"),
        (
            "gracefully",
            x(),
            vec![graceful(), stream("a", 1), add_usage(usage(1, 1)), wait(1), batch([])],
            "5: cancelled by cancel",
        ),
        ("as the policy fires", x(), vec![graceful(), say("a", "x")], "2: cancelled by textMention and cancel"),
        ("overtaken by a deadline", timeout(1), vec![graceful(), wait(1)], "2: limit by timeout, interrupting"),
        ("by itself", x(), vec![end("failed"), just("cancel")], "1: failed by end"),
        ("after a stop", x(), vec![say("a", "x"), end("error"), just("cancel")], "1: completed by textMention"),
    ]);
}

#[test]
fn the_verdict_on_a_begun_step_waits_for_its_results() {
    let paid = || begin(with(call(&["t"]), json!({ "content": "x", "usage": usage(5, 5) })));
    let x_or = |other| or([mention("x"), other]);
    assert_verdicts(&[
        (
            "a phrase",
            mention("x"),
            vec![paid(), stream("b", 1), add_usage(usage(1, 1)), answer(&["t"])],
            "4: completed by textMention",
        ),
        ("a budget", tokens("Total", 10), vec![paid(), wait(1), answer(&["t"])], "3: limit by tokenUsage"),
        (
            "but not further spending",
            tokens("Total", 10),
            vec![paid(), add_usage(usage(1, 1))],
            "2: limit by tokenUsage",
        ),
        (
            "nor a deadline",
            x_or(timeout(1)),
            vec![paid(), wait(1)],
            "2: completed by textMention and timeout, interrupting",
        ),
        ("unless it decides nothing", x_or(and([timeout(1), mention("y")])), vec![paid(), wait(1)], GOES_ON),
    ]);
    let mut run = played(&mention("x"), &[say("a", "x")]);
    assert!(run.monitor.check_from(haltwise::Author::default(), &[], true, run.now).is_some());
}

#[test]
fn operators_build_flat_chains() {
    let policy =
        MaxMessages::new(3) | TextMention::new("x") | Marker::new("y") & TokenUsage::total(9) & MaxMessages::new(1);
    let all = and([marker("y"), tokens("Total", 9), max("maxMessages", 1)]);
    assert_eq!(value(&policy), or([max("maxMessages", 3), mention("x"), all]));
}
