//! The leaves that read messages.

use haltwise::TestResult;
use serde_json::json;

use crate::events::*;

#[test]
fn text_mention() {
    let go = || mention("GO");
    let from_b = || with(go(), json!({ "sources": ["b", "c"] }));
    let arguments = |text: &str| with(call(&[]), json!({ "calls": [{ "id": "1", "name": "GO", "arguments": text }] }));
    let result = |content| with(answer(&[]), json!({ "results": [{ "id": "1", "name": "GO", "content": content }] }));
    let fires = "1: completed by textMention";
    assert_verdicts(&[
        ("in the task", go(), vec![say("user", "say GO")], fires),
        ("inside a word", go(), vec![say("a", "ALGOL")], fires),
        ("in another case", go(), vec![say("a", "go Go")], GOES_ON),
        ("across two messages", go(), vec![say("a", "G"), say("a", "O")], GOES_ON),
        ("in reasoning", go(), vec![send("reasoning", "GO?")], fires),
        ("by a listed source", from_b(), vec![say("c", "GO")], fires),
        ("by another source", from_b(), vec![say("a", "GO")], GOES_ON),
        ("in an argument", go(), vec![arguments(r#"{"a":[{"b":"GO"},"c"]}"#)], fires),
        ("in an escaped argument", go(), vec![arguments(r#"{"a":"\u0047O"}"#)], fires),
        ("in arguments that are not JSON", go(), vec![arguments("{GO")], fires),
        ("as a key or a tool's name", go(), vec![arguments(r#"{"GO":1}"#), result(json!({ "GO": 1 }))], GOES_ON),
        ("in a result's text", go(), vec![result(json!("GO"))], fires),
        ("in a result's value", go(), vec![result(json!({ "a": ["GO"] }))], fires),
        ("in a result's escaped JSON text", go(), vec![result(json!(r#"["\u0047O"]"#))], fires),
        ("in what a summary repeats", go(), vec![with(result(json!("GO")), json!({ "type": "data" }))], GOES_ON),
    ]);
}

#[test]
fn kinds_and_sources() {
    let text_from = |source| json!({ "type": "textMessage", "source": source });
    let sources = || json!({ "type": "sourceMatch", "sources": ["b", "a"] });
    let aimed = with(say("a", ""), json!({ "target": "user" }));
    assert_verdicts(&[
        ("the task is text", leaf("textMessage"), vec![say("user", "")], "1: completed by textMessage"),
        ("nothing else is", leaf("textMessage"), vec![send("data", "x"), send("stop", "x"), call(&["t"])], GOES_ON),
        ("one source's text", text_from("b"), vec![say("a", ""), say("b", "")], "2: completed by textMessage"),
        ("a stop", leaf("stopMessage"), vec![say("a", "stop"), send("stop", "")], "2: completed by stopMessage"),
        ("a handoff", handoff_to("user"), vec![hand_off("b"), aimed, hand_off("user")], "3: handoff by handoff"),
        ("a source's event", sources(), vec![say("c", "a"), send("event", "")], "2: completed by sourceMatch"),
    ]);
}

#[test]
fn function_call() {
    let any = || json!({ "type": "functionCall", "name": "end" });
    let lenient = || with(any(), json!({ "requireSuccess": false }));
    let nameless = |tool| {
        let mut event = answer(&[tool]);
        event[1][0]["results"][0]["name"] = json!("");
        event
    };
    assert_verdicts(&[
        (
            "at a nameless result, by the id of its call",
            any(),
            vec![call(&["t", "end"]), nameless("t"), nameless("end")],
            "3: completed by functionCall",
        ),
        (
            "at the result",
            any(),
            vec![call(&["end"]), answer(&["t"]), answer(&["t", "end"])],
            "3: completed by functionCall",
        ),
        ("at an error, if asked to", lenient(), vec![answer(&["end!"])], "1: completed by functionCall"),
        ("at a success only", any(), vec![answer(&["end!", "t"]), answer(&["end"])], "2: completed by functionCall"),
    ]);
}

#[test]
fn markers() {
    let done = || marker("DONE");
    let from = |source| with(done(), json!({ "sources": [source] }));
    let loose = with(done(), json!({ "ignoreCase": true, "sources": ["b"] }));
    assert_verdicts(&[
        (
            "an agent's, not the task's",
            done(),
            vec![say("user", "DONE"), say("a", "Ok.\nDONE")],
            "2: completed by marker",
        ),
        ("mentioned", done(), vec![say("a", "Not DONE"), say("a", "done")], GOES_ON),
        ("outside a reply", done(), vec![send("reasoning", "DONE"), send("tool-call", "DONE")], GOES_ON),
        ("in a reply that was cut", done(), vec![with(say("a", "DONE"), json!({ "partial": true }))], GOES_ON),
        (
            "by a person who is named",
            from("user"),
            vec![say("a", "Ok?"), say("user", "Yes. DONE")],
            "2: completed by marker",
        ),
        ("by one who is not", done(), vec![say("a", "Ok?"), say("user", "DONE")], GOES_ON),
        ("in the task, under that name", from("user"), vec![just("reload"), say("user", "Add them.\nDONE")], GOES_ON),
        (
            "decomposed",
            marker("TERMIN\u{C9}"),
            vec![say("a", "TERMINE"), say("a", "TERMINE\u{301}")],
            "2: completed by marker",
        ),
        ("with options", loose, vec![say("a", "DONE"), say("b", "Done")], "2: completed by marker"),
    ]);
}

#[test]
fn completion() {
    let any = || leaf("completion");
    let both = || with(any(), json!({ "agents": ["a", "b"] }));
    let done = |agent| declare(agent, json!({}));
    let failed = |agent| declare(agent, json!({ "success": false }));
    let passed = |success| declare("a", json!({ "success": success, "nextAgent": "b" }));
    assert_verdicts(&[
        ("anyone's", any(), vec![say("a", "done"), done("c")], "2: completed by completion"),
        ("a failure", any(), vec![failed("a")], "1: failed by completion"),
        ("passed on", any(), vec![passed(true), passed(false)], GOES_ON),
        ("passed to nobody", any(), vec![declare("a", json!({ "nextAgent": "" }))], "1: completed by completion"),
        ("on another kind of message", any(), vec![with(done("a"), json!({ "type": "text" }))], GOES_ON),
        ("all of a list", both(), vec![done("a"), done("a"), done("c"), done("b")], "4: completed by completion"),
        ("withdrawn", both(), vec![done("a"), passed(false), done("b"), done("a")], "4: completed by completion"),
        ("not withdrawn by a success", both(), vec![done("a"), passed(true), done("b")], "3: completed by completion"),
        ("one failure in a list", both(), vec![failed("c"), failed("b")], "2: failed by completion"),
    ]);
}

#[test]
fn tool_errors() {
    let two = || max("toolErrors", 2);
    let bad = || answer(&["t!"]);
    assert_verdicts(&[
        ("in a row, text between", two(), vec![bad(), say("a", "oh"), bad()], "3: stuck by toolErrors"),
        ("a success between", two(), vec![bad(), answer(&["t"]), bad()], GOES_ON),
        ("one parallel batch", two(), vec![answer(&["t!", "u!", "v!"])], GOES_ON),
        ("two batches", two(), vec![answer(&["t!", "u!"]), answer(&["t!", "u!"])], "2: stuck by toolErrors"),
        ("a success in the batch", two(), vec![bad(), answer(&["t!", "u", "v!"]), bad()], GOES_ON),
        ("a batch in pieces", two(), vec![call(&["t", "t", "t"]), bad(), bad(), bad()], GOES_ON),
        ("a late success", two(), vec![bad(), call(&["t", "u"]), bad(), answer(&["u"])], GOES_ON),
        ("an early success", two(), vec![call(&["t", "u"]), answer(&["u"]), bad(), bad()], GOES_ON),
        ("a call with no result", two(), vec![call(&["t", "u"]), bad(), call(&["t"]), bad()], "4: stuck by toolErrors"),
    ]);
}

#[test]
fn detectors_read_whole_messages() {
    let round = "I will look at the file once more. ".repeat(20);
    let steps = (0..6).flat_map(|_| [call(&["t"]), answer(&["t"])]).collect();
    assert_verdicts(&[
        ("a reply", leaf("repetition"), vec![say("user", &round), say("a", &round)], "2: stuck by repetition"),
        (
            "reasoning",
            leaf("repetition"),
            vec![send("event", &round), send("reasoning", &round)],
            "2: stuck by repetition",
        ),
        (
            "a person's reasoning",
            leaf("repetition"),
            vec![with(send("reasoning", &round), json!({ "role": "user" }))],
            GOES_ON,
        ),
        ("steps", leaf("loop"), steps, "8: stuck by loop"),
    ]);
}

#[test]
fn functional_leaves() {
    let stuck = with(functional("third"), json!({ "outcome": "stuck", "state": { "batches": 1 } }));
    assert_verdicts(&[
        ("met", functional("third"), vec![say("a", ""); 3], "3: completed by functional"),
        ("with a state and an outcome", stuck, vec![say("a", ""); 2], "2: stuck by functional"),
        ("broken", functional("fragile"), vec![say("a", ""), send("stop", "")], "2: error by functional"),
    ]);
}

#[test]
fn the_host_hears_of_its_leaves_by_number() {
    let policy = and([mention("x"), functional("mine"), leaf("external")]);
    let mut run = Run::start(&policy);
    let listening = |run: &Run| [0, 1, 2].map(|number| run.monitor.is_listening(number));
    let states = [0, 1, 2].map(|number| run.monitor.hosted_state(number).as_ref().map(value));
    assert_eq!(states, [Some(json!({})), Some(json!(false)), None]);
    assert_eq!(listening(&run), [true, true, false]);

    let batch = [haltwise::Message::text("a", "x"), haltwise::Message::text("b", "")];
    run.monitor.pass_over(5);
    run.monitor.begin_tests(run.now);
    run.monitor.check(&batch, run.now);
    run.monitor.record_test(0, &TestResult::Met(Some("my reason".into())), Some("b"), run.now);
    run.monitor.record_test(1, &TestResult::GoOn, Some("b"), run.now);
    assert!(run.monitor.end_tests(run.now).is_none());
    assert_eq!(listening(&run), [false, true, false]);

    run.monitor.record_test(1, &TestResult::Met(None), Some("b"), run.now);
    let causes = json!([
        { "condition": "textMention", "messageIndex": 5 },
        { "condition": "functional", "name": "mine", "reason": "my reason", "source": "b", "messageIndex": 6 },
        { "condition": "external", "source": null, "messageIndex": null },
    ]);
    assert_has(&value(&run.monitor.check(&batch, run.now)), &json!({ "outcome": "cancelled", "causes": causes }), "");
    assert!(!played(&functional("mine"), &[just("cancel")]).monitor.is_listening(0));
}

#[test]
fn a_nameless_result_belongs_to_the_call_with_its_id() {
    let end = || json!({ "type": "functionCall", "name": "end" });
    let nameless = |id: &str| with(answer(&[]), json!({ "results": [{ "id": id, "name": "", "content": "" }] }));
    let both = || call(&["t", "end"]);
    assert_verdicts(&[
        ("of two", end(), vec![both(), nameless("t"), nameless("end")], "3: completed by functionCall"),
        ("after a reload", end(), vec![both(), just("reload"), nameless("end")], "3: completed by functionCall"),
        ("not of an earlier step", end(), vec![both(), call(&["t"]), nameless("end")], GOES_ON),
    ]);
}
