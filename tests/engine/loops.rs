//! What the loop rule takes for a step, and for the same step.

use haltwise::Resume;
use serde_json::{Value, json};

use crate::events::*;

fn hears(content: &str) -> Value {
    say("user", content)
}

/// Two calls to one tool, and their results in the order of the calls.
fn pair(first: Value, second: Value) -> Value {
    let call = |id| json!({ "id": id, "name": "t", "arguments": id });
    let result = |id, more| with(json!({ "id": id, "name": "t", "content": "1" }), more);
    batch([
        with(send("tool-call", ""), json!({ "calls": [call("1"), call("2")] })),
        with(send("tool-result", ""), json!({ "results": [result("1", first), result("2", second)] })),
    ])
}

/// The lap, from 1, in which the default rule stops a run.
fn stuck_in(lap: fn(&str) -> Vec<Value>) -> Option<usize> {
    let mut run = Run::start(&leaf("loop"));
    (1..=9).find(|number| {
        lap(&number.to_string()).iter().for_each(|event| run.play(event));
        run.verdict().is_some()
    })
}

#[test]
fn a_step_is_an_action_with_all_that_answers_it() {
    type Lap = fn(&str) -> Vec<Value>;
    let rows: [(&str, Lap, Option<usize>); 22] = [
        ("a reply", |_| vec![say("a", "Again")], Some(4)),
        ("by different agents", |n| vec![say(n, "Again")], None),
        (
            "thanks for thanks",
            |n| vec![batch([say("a", "Thanks!"), hears(&"Bye! ".repeat(n.parse().unwrap()))])],
            Some(4),
        ),
        ("thanks by each agent once", |n| vec![say(n, "Thanks!")], None),
        ("thanks for something new", |n| vec![batch([say("a", "Thanks!"), hears(n)])], None),
        ("an answered reply", |_| vec![batch([say("a", "ls"), hears("Bye")])], Some(4)),
        ("a new observation", |n| vec![batch([say("a", "ls"), hears(&"Bye! ".repeat(n.parse().unwrap()))])], None),
        ("answered code", |n| vec![batch([say("a", &format!("Try {n}\n```\nls\n```")), hears("x")])], Some(4)),
        ("code that nothing answers", |n| vec![say("a", &format!("Try {n}\n```\nls\n```"))], None),
        ("a call, once it has its result", |_| vec![call(&["t"])], Some(5)),
        ("commentary ahead of a call", |n| vec![say("a", n), step("t")], Some(4)),
        ("another agent's words ahead of it", |n| vec![say("b", n), step("t")], None),
        ("answered words ahead of it", |n| vec![say("a", n), hears("x"), step("t")], None),
        (
            "a summary of its results",
            |n| vec![step("t"), with(answer(&["t"]), json!({ "type": "data", "content": n }))],
            Some(4),
        ),
        ("a note after it", |_| vec![batch([step("t"), send("data", "Paused")])], Some(4)),
        ("a new note after it", |n| vec![batch([step("t"), send("data", n)])], None),
        ("data by itself", |_| vec![send("data", "Again")], Some(4)),
        ("data with no text", |_| vec![send("data", "")], None),
        ("a user's data", |_| vec![step("t"), with(hears("A picture"), json!({ "type": "data" }))], None),
        ("blank instructions", |_| vec![step("t"), with(send("data", ""), json!({ "role": "system" }))], Some(4)),
        ("a cycle of two", |_| vec![step("t"), step("u")], Some(3)),
        ("checks that come twice between edits", |n| vec![step(n), step("t"), step("u"), step("t")], None),
    ];
    for (name, lap, expected) in rows {
        assert_eq!(stuck_in(lap), expected, "{name}");
    }
}

#[test]
fn a_result_is_tied_to_its_call_its_type_and_its_failure() {
    let (same, other) = (json!({}), json!({ "content": "2" }));
    let (failed, number) = (json!({ "isError": true }), json!({ "content": 1 }));
    let rows = [
        ("swapped", pair(same.clone(), other.clone()), pair(other, same.clone())),
        ("failed", pair(same.clone(), same.clone()), pair(failed, same.clone())),
        ("a number", pair(same.clone(), same.clone()), pair(number, same)),
    ];
    for (name, usual, changed) in rows {
        let after = |last: &Value| played(&leaf("loop"), &[&usual, &usual, &usual, last].map(Clone::clone)).verdict();
        assert!(after(&usual).is_some() && after(&changed).is_none(), "{name}");
    }
}

#[test]
fn a_reason_names_each_tool_once_and_at_most_sixteen() {
    for (tools, named) in [(2, "0, 1"), (20, "0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15")] {
        let events: Vec<_> = (0..3 * tools).map(|index| step(&(index % tools).to_string())).collect();
        let run = played(&leaf("loop"), &events);
        assert!(run.monitor.stop().unwrap().reason.ends_with(&format!("repeating {named}")));
    }
}

#[test]
fn an_allowance_covers_the_stretch_that_its_tool_is_in() {
    let policy = with(leaf("loop"), json!({ "allow": { "poll": 6 } }));
    let laps = (0..9).flat_map(|_| [step("poll"), step("sleep")]).collect();
    assert_verdicts(&[
        ("with it", policy.clone(), laps, "8: stuck by loop"),
        ("without it", policy, vec![step("sleep"); 9], "4: stuck by loop"),
    ]);
}

#[test]
fn a_snapshot_that_holds_too_much_is_refused() {
    let (hashes, names) = (json!(vec![1; 65]), json!(vec!["t"; 17]));
    for (place, items) in
        [("seen", &hashes), ("errors", &hashes), ("finished/names", &names), ("failing/names", &names)]
    {
        let mut snapshot = value(&Run::start(&leaf("loop")).monitor.snapshot());
        *snapshot.pointer_mut(&format!("/leaves/0/state/{place}")).unwrap() = items.clone();
        assert!(condition(&leaf("loop")).unwrap().resume(&read(&snapshot), Resume::Continue, 0.0).is_err(), "{place}");
    }
}
