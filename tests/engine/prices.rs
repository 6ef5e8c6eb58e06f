//! The price of a response in progress, which names no model.

use haltwise::{CallRequest, Delta};
use serde_json::{Value, json};

use crate::children::Family;
use crate::events::*;

/// A token of output costs 1, 10 or 100.
fn policy() -> Value {
    let price = |output: f64| json!({ "input": 0, "output": output * 1e6 });
    with(max("cost", 10_000), json!({ "prices": { "free": price(1.0), "cheap": price(10.0), "dear": price(100.0) } }))
}

fn uses(source: &str, model: &str, output: u64) -> Value {
    with(say(source, ""), json!({ "usage": with(usage(1, output), json!({ "model": model })) }))
}

fn spent(run: &Run) -> f64 {
    run.monitor.status().observed.unwrap().round()
}

#[test]
fn a_stream_costs_what_its_source_last_did_or_else_the_least_that_it_could() {
    let both = || vec![uses("a", "cheap", 0), uses("b", "dear", 0)];
    let rows = [
        ("nothing used yet", vec![], vec![stream("a", 3)], 3.0),
        ("a stranger", both(), vec![stream("c", 3)], 30.0),
        ("each its own", both(), vec![stream("b", 3), stream("a", 2), stream("b", 1), stream("c", 1)], 430.0),
        ("until its usage comes", both(), vec![stream("b", 3), stream("a", 2), uses("b", "dear", 1)], 120.0),
        ("a change of model", both(), vec![uses("a", "dear", 0), stream("a", 3)], 300.0),
        ("across a snapshot", both(), vec![stream("b", 3), just("reload"), stream("b", 1)], 400.0),
    ];
    for (name, before, events, expected) in rows {
        assert_eq!(spent(&played(&policy(), &[before, events].concat())), expected, "{name}");
    }
}

#[test]
fn a_call_that_names_its_model_is_capped_and_counted_at_that_price() {
    let mut run = played(&policy(), &[uses("a", "cheap", 0)]);
    assert_eq!(run.monitor.advise().max_output_tokens, Some(1000));
    let request = CallRequest { source: "b", model: Some("dear"), ..CallRequest::default() };
    let permit = run.monitor.begin_call(&request, run.now).permit.unwrap();
    assert_eq!(permit.max_output_tokens, Some(100));
    let piece = stream("b", 2);
    run.monitor.call_delta(
        permit.id,
        &Delta { source: "b", text: text(&piece[1]["text"]), ..Delta::default() },
        run.now,
    );
    assert_eq!(spent(&run), 200.0);
}

#[test]
fn a_parent_takes_each_new_token_of_a_child_at_its_price() {
    let mut family = Family::new(&[policy(), mention("never")]).play(&[uses("b", "dear", 0)]);
    for (event, expected) in [(stream("b", 2), 200.0), (stream("b", 1), 300.0), (uses("b", "dear", 1), 100.0)] {
        family = family.play(&[event]);
        assert_eq!(spent(&family.0[0]), expected);
    }
}

#[test]
fn what_is_known_of_models_is_bounded() {
    let mut run = Run::start(&leaf("stopMessage"));
    for number in 0..100 {
        let source = number.to_string();
        run.play(&uses(&source, &source.repeat(if number % 2 == 0 { 1 } else { 201 }), 1));
        run.play(&stream(&source, 1));
    }
    let ledger = &value(&run.monitor.snapshot())["state"]["run"];
    assert_eq!((items(&ledger["streams"]).count(), items(&ledger["speakers"]).count()), (32, 32));
    assert!(items(&ledger["speakers"]).all(|speaker| text(&speaker["model"]).len() <= 2));
}
