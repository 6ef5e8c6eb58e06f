//! Saving a run, and carrying on with it.

use haltwise::{ErrorCode, Json, Resume};
use serde_json::{Value, json};

use crate::events::*;

fn reply() -> Value {
    say("a", "")
}

fn reload_as(policy: Value) -> Value {
    json!(["reload", policy])
}

#[test]
fn a_run_carries_on() {
    let reload = || just("reload");
    let done = |agent| declare(agent, json!({}));
    let both = json!({ "type": "completion", "agents": ["a", "b"] });
    let cut = with(mention("HALT"), json!({ "interrupt": true }));
    assert_verdicts(&[
        ("steps", max("maxSteps", 2), vec![reply(), reload(), reply()], "3: limit by maxSteps"),
        (
            "half of an and",
            and([mention("x"), marker("y")]),
            vec![say("a", "x"), reload(), say("a", "y")],
            "3: completed by textMention and marker",
        ),
        (
            "time, but not the time between",
            timeout(2),
            vec![wait(1), reload(), wait(0.5), wait(0.5)],
            "4: limit by timeout, interrupting",
        ),
        ("silence", idle(2), vec![wait(1), reload(), wait(1)], "3: stuck by idle, interrupting"),
        ("a pause", timeout(2), vec![just("pause"), reload(), wait(9)], GOES_ON),
        (
            "open calls",
            max("maxToolCalls", 1),
            vec![call(&["t"]), reload(), answer(&["t"])],
            "3: limit by maxToolCalls",
        ),
        (
            "a failing batch",
            max("toolErrors", 2),
            vec![call(&["t", "t"]), answer(&["t!"]), reload(), answer(&["t!"])],
            GOES_ON,
        ),
        ("failures", max("toolErrors", 2), vec![answer(&["t!"]), reload(), answer(&["t!"])], "3: stuck by toolErrors"),
        ("declarations", both, vec![done("a"), reload(), done("b")], "3: completed by completion"),
        (
            "a test's state",
            functional("third"),
            vec![reply(), reply(), reload(), reply()],
            "4: completed by functional",
        ),
        (
            "a response in progress",
            cut,
            vec![delta("a", "text", "HA"), reload(), delta("a", "text", "LT")],
            "3: completed by textMention, interrupting",
        ),
        ("a graceful cancellation", mention("x"), vec![graceful(), reload(), reply()], "3: cancelled by cancel"),
        (
            "a begun step is judged",
            mention("x"),
            vec![begin(send("tool-call", "x")), reload()],
            "2: completed by textMention",
        ),
        (
            "a wrap-up is called off",
            or([marker("y"), max("maxMessages", 1)]),
            vec![just("beginWrapUp"), reload(), say("a", "y")],
            "3: completed by marker and maxMessages",
        ),
    ]);
}

#[test]
fn a_stop_holds_unless_the_run_was_only_broken_off() {
    let reload = || just("reload");
    let end = |outcome| json!(["end", outcome]);
    let x_or = |other| or([mention("x"), other]);
    assert_verdicts(&[
        ("completed", x_or(max("maxSteps", 2)), vec![say("a", "x"), reply(), reload()], "1: completed by textMention"),
        ("stuck", max("toolErrors", 1), vec![step("t!"), reload()], "1: stuck by toolErrors"),
        ("but not silence", idle(1), vec![wait(1), reload()], GOES_ON),
        (
            "on an estimate",
            tokens("Total", 5),
            vec![stream("a", 5), spend(0, 1), reload()],
            "1: limit by tokenUsage, interrupting",
        ),
        ("ended", max("maxSteps", 2), vec![end("failed"), reload_as(max("maxSteps", 3))], "1: failed by end"),
        ("ended in error", mention("x"), vec![end("error"), reload()], GOES_ON),
        ("cancelled", mention("x"), vec![just("cancel"), reload(), say("a", "x")], "3: completed by textMention"),
        ("cancelled gracefully", mention("x"), vec![graceful(), reply(), reload(), reply()], GOES_ON),
        (
            "cancelled as it completed",
            mention("x"),
            vec![graceful(), say("a", "x"), reload()],
            "3: completed by textMention",
        ),
        (
            "cancelled in a pause",
            timeout(1),
            vec![just("pause"), just("cancel"), reload(), wait(1)],
            "4: limit by timeout, interrupting",
        ),
        (
            "cancelled in a tool call",
            idle(2),
            vec![call(&["t"]), wait(9), just("cancel"), reload(), wait(1), wait(1)],
            "6: stuck by idle, interrupting",
        ),
        ("a handoff", handoff_to("b"), vec![hand_off("b"), reload(), reply(), hand_off("b")], "4: handoff by handoff"),
        ("a broken test", functional("fragile"), vec![send("stop", ""), reload(), reply()], GOES_ON),
    ]);
}

#[test]
fn limits_are_judged_afresh() {
    let steps = |count| max("maxSteps", count);
    let errors = |count| max("toolErrors", count);
    assert_verdicts(&[
        ("raised", steps(1), vec![reply(), reload_as(steps(2)), batch([]), reply()], "4: limit by maxSteps"),
        ("lowered", steps(9), vec![reply(), reload_as(steps(1))], "2: limit by maxSteps"),
        ("lowered time", timeout(9), vec![wait(2), reload_as(timeout(1))], "2: limit by timeout, interrupting"),
        ("lowered failures", errors(9), vec![answer(&["t!"]), reload_as(errors(1))], "2: stuck by toolErrors"),
        ("raised too little", timeout(5), vec![wait(5), reload_as(timeout(4))], "1: limit by timeout, interrupting"),
        ("raised silence starts again", idle(5), vec![wait(5), reload_as(idle(6)), wait(5)], GOES_ON),
        (
            "in half of an and",
            and([steps(1), mention("x")]),
            vec![reply(), reload_as(and([steps(9), mention("x")])), say("a", "x")],
            GOES_ON,
        ),
        (
            "the other cause holds",
            or([steps(1), mention("x")]),
            vec![say("a", "x"), reload_as(or([steps(9), mention("x")]))],
            "2: completed by textMention",
        ),
        (
            "spending after the stop counts",
            cost(1),
            vec![spend(1, 0), spend(1, 0), reload_as(cost(3)), spend(1, 0)],
            "4: limit by cost",
        ),
    ]);
}

#[test]
fn rearming_keeps_only_what_was_spent() {
    let rearm = || just("rearm");
    let twice = |event: Value| vec![event.clone(), json!(["end", "completed"]), rearm(), event];
    assert_verdicts(&[
        ("messages", max("maxMessages", 2), twice(reply()), "4: limit by maxMessages"),
        ("calls", max("maxToolCalls", 2), twice(step("t")), "4: limit by maxToolCalls"),
        ("tokens", tokens("Total", 2), twice(stream("a", 1)), "4: limit by tokenUsage, interrupting"),
        ("cost", cost(2), twice(spend(1, 0)), "4: limit by cost"),
        ("time", timeout(2), twice(wait(1)), "4: limit by timeout, interrupting"),
        (
            "a spent budget shows at once",
            or([max("maxSteps", 1), mention("x")]),
            vec![say("a", "x"), rearm()],
            "2: limit by maxSteps",
        ),
        ("not silence", idle(2), twice(wait(1)), GOES_ON),
        ("not failures", max("toolErrors", 2), twice(answer(&["t!"])), GOES_ON),
        ("not a test's state", functional("third"), vec![reply(), reply(), rearm(), reply()], GOES_ON),
        ("not half of an and", and([mention("x"), mention("y")]), vec![say("a", "x"), rearm(), say("a", "y")], GOES_ON),
    ]);
}

#[test]
fn a_switch_that_was_set_is_saved() {
    let mut run = Run::start(&leaf("external"));
    run.monitor.set_hosted_state(0, &Json::Bool(true)).unwrap();
    run.play(&just("reload"));
    assert_eq!(run.monitor.hosted_state(0), Some(Json::Bool(true)));
}

#[test]
fn a_state_that_json_cannot_hold_is_refused() {
    let state = Json::Object(vec![("best".into(), Json::Number(f64::INFINITY))]);
    let error = Run::start(&functional("mine")).monitor.set_hosted_state(0, &state).unwrap_err();
    assert_eq!(error.path(), "state.best");
}

fn refusal(policy: &Value, snapshot: &Value) -> (ErrorCode, String) {
    let error = condition(policy).unwrap().resume(&read(snapshot), Resume::Continue, 0.0).err().unwrap();
    (error.code(), error.path().into())
}

#[test]
fn another_policy_is_refused() {
    let saved = or([max("maxSteps", 1), with(mention("x"), json!({ "sources": ["a"] })), cost(1)]);
    let snapshot = value(&Run::start(&saved).monitor.snapshot());
    let rows = [
        ("/type", json!("and"), "policy.type"),
        ("/conditions", json!([max("maxSteps", 1)]), "policy.conditions"),
        ("/conditions/0/type", json!("maxMessages"), "policy.conditions[0].type"),
        ("/conditions/1/text", json!("y"), "policy.conditions[1].text"),
        ("/conditions/1", mention("x"), "policy.conditions[1].sources"),
        ("/conditions/1/sources", json!(["a", "b"]), "policy.conditions[1].sources"),
    ];
    for (place, replacement, path) in rows {
        let mut policy = saved.clone();
        *policy.pointer_mut(place).unwrap() = replacement;
        assert_eq!(refusal(&policy, &snapshot), (ErrorCode::SnapshotMismatch, path.into()));
    }
}

#[test]
fn a_corrupt_or_newer_snapshot_is_refused() {
    let policy = or([cost(9), json!({ "type": "completion", "agents": ["a"] })]);
    let run = played(&policy, &[add_usage(with(usage(1, 1), json!({ "cost": 0 }))), just("cancel")]);
    let rows = [
        ("", json!(null), ""),
        ("/version", json!(0), "version"),
        ("/version", json!("1"), "version"),
        ("/leaves", json!([]), "leaves"),
        ("/leaves/1/state", json!([]), "leaves[1].state"),
        ("/state/run/steps", json!(-1), "state.run.steps"),
        ("/state/run/elapsed", json!(-1), "state.run.elapsed"),
        ("/state/run/usage/cost", json!(-1), "state.run.usage.cost"),
        ("/state/stop/causes", json!([]), "state.stop.causes"),
        ("/state/stop/causes/0/condition", json!("whim"), "state.stop.causes[0].condition"),
    ];
    let snapshot = value(&run.monitor.snapshot());
    assert!(condition(&policy).unwrap().resume(&read(&snapshot), Resume::Continue, 0.0).is_ok());
    for (place, replacement, path) in rows {
        let mut snapshot = snapshot.clone();
        *snapshot.pointer_mut(place).unwrap() = replacement;
        assert_eq!(refusal(&policy, &snapshot), (ErrorCode::InvalidSnapshot, path.into()));
    }
    assert_eq!(refusal(&policy, &json!({ "version": 3, "new": 1 })), (ErrorCode::SnapshotVersion, "version".into()));
}

#[test]
fn a_snapshot_is_bounded() {
    let policy = or([with(mention("HALT"), json!({ "interrupt": true })), max("maxToolCalls", 1_000_000), idle(9)]);
    let size = |count: usize| {
        let names: Vec<_> = (0..count).map(|name| name.to_string()).collect();
        let mut events: Vec<_> = names.iter().map(|name| stream(name, 1)).collect();
        events.extend([call(&names.iter().map(String::as_str).collect::<Vec<_>>()), stream("b", count)]);
        value(&played(&policy, &events).monitor.snapshot()).to_string().len()
    };
    assert!(size(2000) < size(200) + 100);
}

#[test]
fn a_loop_is_remembered_and_judged_afresh() {
    let repeats = |count| with(leaf("loop"), json!({ "repeats": count }));
    assert_verdicts(&[
        ("remembered", repeats(2), vec![step("t"), step("t"), just("reload"), step("t")], "4: stuck by loop"),
        ("lowered", repeats(9), vec![step("t"), step("t"), step("t"), reload_as(repeats(2))], "4: stuck by loop"),
    ]);
}

#[test]
fn a_resumed_run_knows_that_results_are_owed() {
    let broken_off = [call(&["t"]), json!(["end", "handoff"]), just("reload")];
    let rows =
        [(batch([]), true), (just("rearm"), true), (say("user", ""), true), (answer(&["t"]), false), (reply(), false)];
    for (event, expected) in rows {
        let mut run = played(&mention("x"), &broken_off);
        run.play(&event);
        assert_eq!(run.monitor.awaits_results(), expected, "{event}");
    }
}

#[test]
fn the_time_that_a_monitor_spends_parked_counts() {
    let mut run = played(&timeout(9), &[wait(1), just("reload"), wait(2)]);
    run.now += 4.0;
    [just("park"), wait(1)].iter().for_each(|event| run.play(event));
    assert_eq!(run.monitor.elapsed(), 8.0);
}
