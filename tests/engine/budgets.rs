//! The leaves that count.

use serde_json::{Value, json};

use crate::events::*;

#[test]
fn messages() {
    let events = || vec![say("user", "task"), call(&["t"]), answer(&["t"]), send("reasoning", ""), send("data", "")];
    let with_events = with(max("maxMessages", 3), json!({ "includeAgentEvent": true }));
    assert_verdicts(&[
        ("chat only, the task too", max("maxMessages", 2), events(), "5: limit by maxMessages"),
        ("events too", with_events, events(), "3: limit by maxMessages"),
        ("stops and handoffs", max("maxMessages", 2), vec![send("stop", ""), hand_off("b")], "2: limit by maxMessages"),
        ("none allowed", max("maxMessages", 0), vec![], "0: limit by maxMessages"),
    ]);
}

#[test]
fn steps() {
    let steps = |count| max("maxSteps", count);
    let system = with(say("a", ""), json!({ "role": "system" }));
    let ids: Vec<_> = (0..200).map(|id| id.to_string()).collect();
    let many: Vec<_> = ids.iter().map(String::as_str).collect();
    let (most, last) = many.split_at(199);
    assert_verdicts(&[
        ("replies", steps(2), vec![say("a", ""), say("b", "")], "2: limit by maxSteps"),
        ("what is no step", steps(1), vec![say("user", ""), system, send("reasoning", ""), send("data", "")], GOES_ON),
        (
            "waits for every result",
            steps(1),
            vec![call(&["t", "u"]), answer(&["u", "v"]), answer(&["t"])],
            "3: limit by maxSteps",
        ),
        ("or for the next step", steps(1), vec![call(&["t"]), call(&["u"])], "2: limit by maxSteps"),
        ("but not for an earlier step's", steps(2), vec![call(&["t"]), say("a", "")], "2: limit by maxSteps"),
        ("very many calls", steps(1), vec![call(&many), answer(most), answer(last)], "3: limit by maxSteps"),
        ("very many, left open", steps(2), vec![call(&many), say("a", "")], "2: limit by maxSteps"),
    ]);
}

#[test]
fn tool_calls() {
    let calls = |count| max("maxToolCalls", count);
    let only_t = with(calls(2), json!({ "tools": ["t"] }));
    let step = |tools| batch([call(tools), answer(tools)]);
    let summary = with(call(&["t"]), json!({ "type": "data" }));
    assert_verdicts(&[
        ("waits for results", calls(2), vec![step(&["t"]), call(&["u"]), answer(&["u"])], "3: limit by maxToolCalls"),
        (
            "or for the next step",
            calls(1),
            vec![call(&["t"]), send("event", ""), call(&["u"])],
            "3: limit by maxToolCalls",
        ),
        ("of one tool", only_t, vec![step(&["t", "u"]), step(&["u"]), step(&["t"])], "3: limit by maxToolCalls"),
        ("not those that a summary repeats", calls(2), vec![step(&["t"]), summary], GOES_ON),
    ]);
}

#[test]
fn token_limits() {
    let thrice = || vec![spend(10, 5); 3];
    let two = with(tokens("Total", 100), json!({ "maxOutputTokens": 10 }));
    let largest = (1 << 53) - 1;
    assert_verdicts(&[
        ("total", tokens("Total", 30), thrice(), "2: limit by tokenUsage"),
        ("input", tokens("Input", 21), thrice(), "3: limit by tokenUsage"),
        ("output", tokens("Output", 16), thrice(), GOES_ON),
        ("the first of several", two, thrice(), "2: limit by tokenUsage"),
        ("with no message", tokens("Total", 5), vec![add_usage(usage(5, 0))], "1: limit by tokenUsage"),
        ("a reply with no usage", tokens("Total", 2), vec![say("a", "many words")], "1: limit by tokenUsage"),
        ("not the task", tokens("Total", 1), vec![say("user", "many words")], GOES_ON),
        (
            "nor an agent that adds its own",
            tokens("Total", 2),
            vec![add_usage(usage(1, 0)), say("a", "many words")],
            GOES_ON,
        ),
        (
            "near 2^53",
            tokens("Total", largest),
            vec![spend(largest - 1, 0), spend(largest, largest)],
            "2: limit by tokenUsage",
        ),
    ]);
}

#[test]
fn costs() {
    let paid = |more: Value| add_usage(with(usage(10, 10), more));
    let model = |model: &str| vec![paid(json!({ "model": model }))];
    assert_verdicts(&[
        ("by price", cost(60), vec![spend(10, 10), spend(10, 9), spend(2, 0)], "3: limit by cost"),
        ("stated, whatever the price", cost(2), vec![paid(json!({ "cost": 1 })); 2], "2: limit by cost"),
        ("ten times 0.1 is 1", max("cost", 1), vec![paid(json!({ "cost": 0.1 })); 10], "10: limit by cost"),
        ("just short of a small limit", max("cost", 1e-6), vec![paid(json!({ "cost": 0.9999e-6 }))], GOES_ON),
        ("a dated release", cost(30), model("m-2026-01-31"), "1: limit by cost"),
        ("a short date", cost(30), model("m-0613"), "1: limit by cost"),
        ("another version", cost(30), model("m-4-5"), "1: error by cost"),
        ("another size", cost(30), model("m-mini"), "1: error by cost"),
        ("no model", cost(30), vec![paid(json!({ "model": null }))], "1: error by cost"),
        ("nothing to price", max("cost", 1), vec![spend(0, 0)], GOES_ON),
    ]);
}

#[test]
fn cached_tokens_have_their_own_price() {
    let plain = with(max("cost", 1000), json!({ "prices": { "m": { "input": 3e6, "output": 2e6 } } }));
    let rows = [("stated", cost(1000), 4, 14), ("by default", plain, 4, 36), ("more than all", cost(1000), 99, 11)];
    for (name, policy, cached, expected) in rows {
        let run = played(&policy, &[add_usage(with(usage(10, 3), json!({ "cachedInputTokens": cached })))]);
        assert_has(&value(&run.monitor.status()), &json!({ "observed": expected }), name);
    }
}

#[test]
fn usage_adds_up_even_after_the_stop() {
    let more = json!({ "cachedInputTokens": 2, "cost": 0.25, "estimated": true });
    let paid = add_usage(with(usage(3, 1), more));
    let run = played(&max("maxSteps", 1), &[spend(10, 5), paid.clone(), paid, spend(1, 1)]);
    let total = json!({ "inputTokens": 17, "outputTokens": 8, "cachedInputTokens": 4, "cost": 0.5, "estimated": true });
    assert_eq!(value(&run.monitor.usage()), total);
    assert_eq!(run.monitor.stop().unwrap().causes[0].observed, Some(1.0));
}
