//! Ending with an answer.

use serde_json::json;

use crate::events::*;

#[test]
fn the_final_answer_ends_the_run_at_its_limit() {
    let wrap_up = || just("beginWrapUp");
    let budget = || tokens("Total", 25);
    let ends = || or([budget(), marker("DONE"), leaf("completion"), max("maxSteps", 9)]);
    let third = or([budget(), functional("third")]);
    assert_verdicts(&[
        ("though some is left", budget(), vec![spend(10, 0), wrap_up(), spend(1, 0)], "3: limit by tokenUsage"),
        (
            "not before it comes",
            budget(),
            vec![spend(10, 0), wrap_up(), send("reasoning", ""), batch([]), send("data", "")],
            "5: limit by tokenUsage",
        ),
        ("or if it calls a tool", budget(), vec![spend(10, 0), wrap_up(), call(&["t"])], "3: limit by tokenUsage"),
        (
            "whatever it declares",
            ends(),
            vec![spend(10, 0), wrap_up(), batch([say("a", "DONE"), declare("a", json!({}))])],
            "3: limit by tokenUsage",
        ),
        (
            "whatever a test says",
            third,
            vec![spend(10, 0), batch([]), wrap_up(), say("a", "")],
            "4: limit by tokenUsage",
        ),
        (
            "a limit that it reaches comes alone",
            or([budget(), max("maxSteps", 2)]),
            vec![spend(10, 0), wrap_up(), say("a", "")],
            "3: limit by maxSteps",
        ),
        (
            "after the last tool call",
            max("maxToolCalls", 1),
            vec![just("planToWrapUp"), step("t"), wrap_up(), say("a", "")],
            "4: limit by maxToolCalls",
        ),
    ]);
}

#[test]
fn the_cause_is_the_fullest_of_several_limits() {
    for (output, expected) in [(4, json!({ "limit": 100, "observed": 64 })), (8, json!({ "limit": 10, "observed": 8 }))]
    {
        let policy = with(tokens("Total", 100), json!({ "maxOutputTokens": 10 }));
        let run = played(&policy, &[spend(60, output), just("beginWrapUp"), spend(0, 0)]);
        assert_has(&value(&run.monitor.stop())["causes"][0], &expected, "");
    }
}

#[test]
fn an_answer_is_a_reply_less_its_stop_phrase() {
    let rows = [
        (marker("DONE"), "It is 42.\n\n**DONE**", Some("It is 42.")),
        (marker("DONE"), "<think>Hm.</think> It is not DONE", Some("It is not DONE")),
        (marker("DONE"), "Thanks! DONE", None),
        (mention("DONE"), "It is 42.\n`DONE`", Some("It is 42.")),
        (mention("DONE"), "It is 42 DONE!", Some("It is 42")),
        (mention("DONE"), "It is UNDONE", Some("It is UNDONE")),
        (max("maxSteps", 1), "It is 42. DONE", Some("It is 42. DONE")),
        (max("maxSteps", 1), " ", None),
    ];
    for (policy, reply, expected) in rows {
        assert_eq!(Run::start(&policy).monitor.answer_in(reply).as_deref(), expected, "{reply}");
    }
}
