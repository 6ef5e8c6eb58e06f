//! What stops and statuses say.

use serde_json::json;

use crate::events::*;

#[test]
fn causes_carry_their_evidence() {
    let long = "n".repeat(1000);
    let tool = json!({ "type": "functionCall", "name": "t" });
    let round = "I will look at the file once more. ".repeat(20);
    let rows = [
        (
            mention("GO"),
            vec![say("user", ""), batch([say("a", "one\nso GO on\ntwo"), say("b", "GO")])],
            json!({ "source": "a", "messageIndex": 1, "excerpt": "so GO on", "limit": null, "name": null }),
        ),
        (mention("GO"), vec![say("a", &format!("GO{long}"))], json!({ "excerpt": format!("GO{}", "n".repeat(40)) })),
        (marker("DONE"), vec![say("a", "Ok.\n**DONE**")], json!({ "excerpt": "**DONE**" })),
        (leaf("stopMessage"), vec![send("stop", "")], json!({ "excerpt": null })),
        (handoff_to("b"), vec![with(hand_off("b"), json!({ "content": "yours" }))], json!({ "excerpt": "yours" })),
        (tool, vec![answer(&["t"])], json!({ "excerpt": "out" })),
        (
            leaf("completion"),
            vec![declare("b", json!({ "outputSummary": "ok" }))],
            json!({ "source": "b", "excerpt": "ok" }),
        ),
        (max("toolErrors", 1), vec![answer(&["t!", "u!"])], json!({ "limit": 1, "observed": 1, "excerpt": "out" })),
        (
            max("maxMessages", 1),
            vec![batch([say("a", ""), say("b", "")])],
            json!({ "limit": 1, "observed": 2, "source": "b", "messageIndex": 1 }),
        ),
        (
            tokens("Input", 5),
            vec![add_usage(usage(7, 1))],
            json!({ "limit": 5, "observed": 7, "source": null, "messageIndex": null }),
        ),
        (tokens("Output", 5), vec![stream("b", 9)], json!({ "observed": 5, "source": "b", "messageIndex": null })),
        (max("cost", 5), vec![say("a", ""), spend(1, 1)], json!({ "source": "a", "messageIndex": 1 })),
        (idle(2), vec![wait(1), say("a", ""), wait(60)], json!({ "limit": 2, "observed": 2 })),
        (idle(9), vec![wait(5), json!(["reload", idle(2)])], json!({ "limit": 2, "observed": 5 })),
        (leaf("repetition"), vec![say("a", &round)], json!({ "limit": 8, "observed": 8 })),
        (leaf("textMessage"), vec![say(&long, "")], json!({ "source": "n".repeat(256) })),
        (mention("x"), vec![json!(["cancel", "why"])], json!({ "reason": "why" })),
        (
            mention("x"),
            vec![json!(["cancel", "why", { "graceful": true }]), graceful(), batch([])],
            json!({ "reason": "why" }),
        ),
        (mention("x"), vec![json!(["end", "stuck", "why"])], json!({ "reason": "why", "outcome": "stuck" })),
    ];
    for (policy, events, cause) in rows {
        let stop = value(&played(&policy, &events).monitor.stop());
        assert_has(&stop, &json!({ "causes": [cause], "reason": stop["causes"][0]["reason"] }), &policy.to_string());
    }
}

#[test]
fn reasons_name_what_happened() {
    let rows = [
        (max("maxSteps", 1), say("a", ""), "limit of 1 step;"),
        (max("maxMessages", 2), batch([say("a", ""), say("a", "")]), "limit of 2 messages"),
        (timeout(1.5), wait(2), "1.5 seconds"),
        (mention("GO"), say("ann", "GO"), r#""ann" mentioned "GO""#),
        (max("cost", 1), spend(1, 1), r#"no price for the model "m""#),
        (functional("fragile"), send("stop", ""), r#""fragile" failed: it broke"#),
        (mention("x"), json!(["cancel", ""]), "cancelled"),
        (mention("x"), json!(["end", "completed", ""]), "ended"),
    ];
    for (policy, event, words) in rows {
        let reason = played(&or([policy.clone(), policy]), &[event]).monitor.stop().unwrap().reason.clone();
        assert!(reason.contains(words), "{reason}");
    }
}

#[test]
fn every_leaf_describes_itself() {
    let from = |leaf, key: &str| with(leaf, json!({ key: ["ann", "bo"] }));
    let rows = [
        (max("maxMessages", 2), "2 messages"),
        (from(mention("GO"), "sources"), r#""GO" by ann or bo"#),
        (json!({ "type": "textMessage", "source": "ann" }), "ann"),
        (timeout(1), "1 second"),
        (leaf("stopMessage"), "stop message"),
        (handoff_to("ann"), "ann"),
        (from(leaf("sourceMatch"), "sources"), "ann or bo"),
        (json!({ "type": "functionCall", "name": "save" }), "save"),
        (with(tokens("Total", 9), json!({ "maxInputTokens": 4 })), "9 tokens, 4 input tokens"),
        (leaf("external"), "outside"),
        (functional("mine"), "mine"),
        (marker("DONE"), "DONE"),
        (from(leaf("completion"), "agents"), "ann and bo"),
        (max("maxSteps", 2), "2 steps"),
        (from(max("maxToolCalls", 2), "tools"), "2 tool calls to ann or bo"),
        (max("cost", 0.5), "0.5"),
        (idle(3), "3 seconds"),
        (with(leaf("repetition"), json!({ "repeats": 5 })), "5 times"),
        (leaf("loop"), "3 steps"),
        (max("toolErrors", 2), "2 failed steps"),
    ];
    for (policy, words) in rows {
        let status = Run::start(&policy).monitor.status();
        assert_eq!(value(&status.condition), policy["type"]);
        assert!(status.description.contains(words), "{}", status.description);
    }
}

#[test]
fn status_shows_how_near_each_limit_is() {
    let free_call = with(call(&["t"]), json!({ "usage": usage(0, 0) }));
    let events = [wait(1), spend(4, 1), declare("a", json!({})), free_call, answer(&["t!"]), wait(2)];
    let both = json!({ "type": "completion", "agents": ["a", "b", "c"] });
    let rows = [
        (max("maxMessages", 9), 9, 1, "messages"),
        (max("maxSteps", 9), 9, 2, "steps"),
        (max("maxToolCalls", 9), 9, 1, "tool calls"),
        (max("toolErrors", 9), 9, 1, "failed steps"),
        (tokens("Total", 9), 9, 5, "tokens"),
        (cost(9), 9, 6, "in cost"),
        (timeout(9), 9, 3, "seconds"),
        (idle(9), 9, 2, "seconds"),
        (both, 3, 1, "agents"),
        (leaf("loop"), 3, 0, "steps"),
    ];
    for (policy, limit, observed, unit) in rows {
        let expected = json!({ "fired": false, "limit": limit, "observed": observed, "unit": unit, "children": null });
        assert_has(&value(&played(&policy, &events).monitor.status()), &expected, unit);
    }
}

#[test]
fn status_is_the_policy_as_a_tree() {
    let two = with(tokens("Total", 99), json!({ "maxOutputTokens": 2 }));
    let policy = or([and([max("maxSteps", 1), two, functional("mine")]), leaf("completion")]);
    let parts = json!([
        { "condition": "maxSteps", "fired": true, "observed": 1 },
        { "condition": "tokenUsage", "fired": true, "limit": null, "children": [
            { "fired": false, "limit": 99, "observed": 4 },
            { "fired": true, "limit": 2, "observed": 2, "unit": "output tokens" },
        ] },
        { "condition": "functional", "name": "mine", "fired": false },
    ]);
    let expected = json!({ "condition": "or", "fired": false, "children": [
        { "condition": "and", "fired": false, "children": parts },
        { "condition": "completion", "limit": null },
    ] });
    let mut run = played(&policy, &[spend(1, 1), spend(1, 1)]);
    assert_has(&value(&run.monitor.status()), &expected, "before the stop");
    run.play(&declare("a", json!({})));
    assert!(run.monitor.status().fired);
}

#[test]
fn nothing_fires_after_the_stop() {
    let policy = or([mention("x"), tokens("Total", 1), max("cost", 1), functional("third")]);
    let mut run = played(&policy, &[just("cancel"), say("a", "x"), spend(1, 1), stream("a", 9)]);
    run.monitor.record_test(0, &haltwise::TestResult::Met(None), None, run.now);
    assert!(run.monitor.status().children.unwrap().iter().all(|leaf| !leaf.fired));
}
