//! A model call, from its admission to its charge.

use haltwise::condition::{MaxSteps, MaxToolCalls, TokenUsage};
use haltwise::*;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

fn start(policy: impl Into<Condition>) -> Monitor {
    policy.into().start(0.0).unwrap()
}

fn request(input_tokens: u64) -> CallRequest<'static> {
    CallRequest { source: "ada", input_tokens: Some(input_tokens), ..CallRequest::default() }
}

fn reply(input: u64, output: u64) -> [Message<'static>; 1] {
    [Message { usage: Some(Usage::new(input, output)), ..Message::text("ada", "A draft.") }]
}

#[test]
fn a_call_is_capped_waits_for_another_and_is_refused_when_it_cannot_fit() {
    let mut run = start(TokenUsage::total(1000));
    let first = run.begin_call(&request(300), 0.0).permit.unwrap();
    assert_eq!(first.max_output_tokens, Some(700));
    assert_eq!(run.begin_call(&request(300), 0.0).wait_for_run, Some(0));

    run.end_call(first.id, &reply(300, 100), 1.0);
    let second = run.begin_call(&request(400), 1.0).permit.unwrap();
    assert_eq!(second.max_output_tokens, Some(200));
    run.end_call(second.id, &reply(400, 100), 2.0);

    assert_eq!(run.begin_call(&request(500), 2.0), Admission::default());
    assert_eq!((run.stop().unwrap().outcome, run.usage().total_tokens()), (Outcome::Limit, 900));
}

#[test]
fn a_stream_is_interrupted_at_the_limit_and_its_real_usage_replaces_the_estimate() {
    let mut run = start(TokenUsage::total(50));
    let id = run.begin_call(&request(30), 0.0).permit.unwrap().id;
    run.call_delta(id, &Delta { source: "ada", text: &"word ".repeat(40), ..Delta::default() }, 1.0);
    assert!(run.is_interrupted() && run.usage().estimated);
    run.end_call(id, &reply(30, 25), 2.0);
    assert_eq!(run.usage().total_tokens(), 55);
}

#[test]
fn a_call_that_fails_before_any_output_costs_nothing() {
    let mut run = start(TokenUsage::total(1000));
    let id = run.begin_call(&request(300), 0.0).permit.unwrap().id;
    run.fail_call(id, 1.0);
    assert_eq!(run.begin_call(&request(300), 1.0).permit.unwrap().max_output_tokens, Some(700));
}

#[test]
fn tool_calls_beyond_the_limit_are_refused_and_the_stop_waits_for_the_results() {
    let mut run = start(MaxToolCalls { max: 1, tools: None });
    let id = run.begin_call(&request(10), 0.0).permit.unwrap().id;
    let calls = ["1", "2"].map(|id| ToolCall { id, name: "search", arguments: "{}" }).into();
    let response = Message { kind: MessageKind::ToolCall, calls, ..Message::text("ada", "") };
    assert_eq!(run.end_call(id, &[response], 1.0), [None, Some(Refusal::OverLimit)]);
    assert!(run.stop().is_none());
    assert_eq!(run.end_step(&[], 2.0).unwrap().outcome, Outcome::Limit);
}

#[test]
fn work_that_passes_verification_says_so() {
    let settings = Settings { max_rejections: Some(1), ..Settings::default() };
    let mut run = Monitor::prepare(MaxSteps { max: 5 }.into(), settings, None).unwrap();
    run.launch(0, 0.0);
    let id = run.begin_call(&request(10), 0.0).permit.unwrap().id;
    run.end_call(id, &reply(10, 5), 1.0);
    run.try_complete(1.0);
    assert!(run.stop().is_none());
    run.accept(2.0);
    assert_eq!(run.stop().unwrap().reason, "The work was checked and accepted");
}

#[test]
fn a_budget_that_refuses_a_call_names_its_limit() {
    for (resource, words) in [(Resource::Cost, "cost limit of 2"), (Resource::Tokens, "limit of 2 tokens")] {
        let mut run = start(MaxSteps { max: 5 });
        let name = "daily".into();
        let account = Account { name, resource, limit: 2.0, spent: 2.0, held: 0.0, usual_cost: None, is_warned: false };
        run.set_accounts(vec![account], 0.0);
        run.begin_call(&CallRequest { has_budgets: true, has_fresh_accounts: true, ..request(10) }, 0.0);
        let reason = format!("The budget \"daily\" cannot pay for more without exceeding its {words}");
        assert_eq!(run.stop().unwrap().reason, reason);
    }
}

#[test]
fn a_run_can_be_parked_after_figures_that_would_overflow() {
    let mut run = start(MaxSteps { max: 5 });
    let (name, resource) = ("daily".into(), Resource::Cost);
    let account =
        Account { name, resource, limit: 2.0, spent: f64::MAX, held: 0.0, usual_cost: None, is_warned: false };
    run.set_accounts(vec![account], 0.0);
    run.add_usage(&Usage { cost: Some(f64::MAX), ..Usage::default() }, 0.0);
    Monitor::revive(&run.park()).unwrap();

    let mut run = start(MaxSteps { max: 5 });
    run.check(&reply(1, 0), 0.0);
    run.check(&reply((1 << 53) - 1, 0), 0.0);
    assert!(run.begin_call(&CallRequest::default(), 0.0).permit.is_some());
    Monitor::revive(&run.park()).unwrap();
}
