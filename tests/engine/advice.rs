//! What a monitor says before a model call.

use haltwise::CallRequest;
use serde_json::json;

use crate::events::*;
use crate::script::message;

#[test]
fn the_last_affordable_call_is_foreseen() {
    let reply = || say("a", "");
    let with_events = || with(max("maxMessages", 4), json!({ "includeAgentEvent": true }));
    // The next two calls will send 40 and 50 tokens, and generate 4 each.
    let growing = || vec![spend(20, 4), spend(30, 4), add_usage(usage(0, 0))];
    let planned = |spent: u64| vec![just("planToWrapUp"), spend(0, spent - 30), spend(0, 30)];
    let paced = || vec![wait(1), reply(), wait(3), reply()];
    let rows = [
        ("two messages left", max("maxMessages", 3), vec![reply()], false),
        ("one message left", max("maxMessages", 2), vec![reply()], true),
        ("room for a call, a result and an answer", with_events(), vec![reply()], false),
        ("room for a call and a result", with_events(), vec![reply(), reply()], true),
        ("two steps left", max("maxSteps", 2), vec![], false),
        ("one step left", max("maxSteps", 1), vec![], true),
        ("two tool calls left", max("maxToolCalls", 3), vec![step("t")], false),
        ("one tool call left", max("maxToolCalls", 2), vec![step("t")], true),
        ("a final answer needs no tool", max("maxToolCalls", 2), vec![just("planToWrapUp"), step("t")], false),
        ("tokens for two calls", tokens("Total", 58 + 98), growing(), false),
        ("tokens for less", tokens("Total", 58 + 97), growing(), true),
        ("room for an answer of a fifth", tokens("Total", 1000), planned(770), false),
        ("no room for it", tokens("Total", 1000), planned(771), true),
        ("room for its 400 tokens", tokens("Output", 5000), planned(4570), false),
        ("no room for them", tokens("Output", 5000), planned(4571), true),
        ("money for a fifth", cost(2000), planned(770), false),
        ("no money for it", cost(2000), planned(771), true),
        ("input for two calls", tokens("Input", 50 + 90), growing(), false),
        ("input for less", tokens("Input", 50 + 89), growing(), true),
        ("output for two calls", tokens("Output", 8 + 8), growing(), false),
        ("output for less", tokens("Output", 8 + 7), growing(), true),
        ("one call shows no growth", tokens("Input", 60), vec![spend(20, 4)], false),
        ("money for two calls", cost(30), vec![spend(10, 0)], false),
        ("money for less", cost(29), vec![spend(10, 0)], true),
        ("time for two calls", timeout(10), paced(), false),
        ("time for less", timeout(9.5), paced(), true),
        ("half of an and", and([max("maxSteps", 1), mention("x")]), vec![], false),
        ("the rest of an and", and([max("maxSteps", 2), mention("x")]), vec![say("a", "x")], true),
        ("a step that awaits its verdict", mention("x"), vec![begin(send("tool-call", "x"))], false),
        ("after the stop", max("maxSteps", 1), vec![just("cancel")], false),
    ];
    for (name, policy, events, expected) in rows {
        assert_eq!(played(&policy, &events).monitor.advise().wrap_up, expected, "{name}");
    }
}

#[test]
fn output_is_capped_at_what_is_left() {
    let output = |max| tokens("Output", max);
    let rows = [
        ("output", output(60), Some(50)),
        ("total", tokens("Total", 60), Some(20)),
        ("the lesser of one leaf's", with(output(60), json!({ "maxTotalTokens": 999 })), Some(50)),
        ("not input", tokens("Input", 60), None),
        ("nothing left", output(5), Some(0)),
        ("money", cost(60), Some(5)),
        ("money, rounded up", cost(61), Some(6)),
        ("money with no price", max("cost", 60), None),
        ("the least of an or", or([output(60), mention("x"), output(30)]), Some(20)),
        ("the most of an and", and([output(60), output(30), leaf("textMessage")]), Some(50)),
        ("not while an and waits for more", and([output(60), mention("y")]), None),
    ];
    for (name, policy, expected) in rows {
        assert_eq!(played(&policy, &[spend(30, 10)]).monitor.advise().max_output_tokens, expected, "{name}");
    }
}

#[test]
fn calls_beyond_a_limit_are_not_admitted() {
    let calls = |count| max("maxToolCalls", count);
    let rows = [
        ("no limit", max("maxSteps", 9), [true, true, true, true]),
        ("two left", calls(3), [true, true, false, false]),
        ("beside another limit", or([max("maxSteps", 9), calls(3)]), [true, true, false, false]),
        ("one left of a tool", with(calls(2), json!({ "tools": ["t"] })), [true, true, false, true]),
        ("the tighter of two", or([calls(2), calls(4)]), [true, false, false, false]),
        ("in an unmet and", or([and([calls(2), mention("x")]), mention("y")]), [true, true, true, true]),
    ];
    for (name, policy, expected) in rows {
        let mut run = played(&policy, &[call(&["t"]), answer(&["t"])]);
        let id = run.monitor.begin_call(&CallRequest::default(), run.now).permit.unwrap().id;
        let response = call(&["t", "u", "t", "u"]);
        let refusals = run.monitor.end_call(id, &[message(&response[1][0])], run.now);
        assert_eq!(refusals.iter().map(Option::is_none).collect::<Vec<_>>(), expected, "{name}");
    }
}

#[test]
fn a_loop_warns_one_step_ahead() {
    for (repeats, steps, warns) in [(3, 2, false), (3, 3, true), (1, 1, false), (1, 2, true)] {
        let events = vec![step("t"); steps];
        let advice = played(&with(leaf("loop"), json!({ "repeats": repeats })), &events).monitor.advise();
        assert_eq!(advice.warnings.len(), usize::from(warns), "{steps} steps of {repeats}");
    }
}
