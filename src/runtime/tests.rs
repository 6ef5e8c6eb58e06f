use std::iter;

use super::Instruction::{Broadcast, Checkpoint, Intervene, Reply, Request};
use super::*;

/// A runtime whose types `a` and `b` both subscribe to `news`.
fn runtime(interventions: usize) -> Runtime<u32> {
    let mut runtime = Runtime::new(interventions);
    for name in ["a", "b"] {
        let agent = runtime.register(name).unwrap();
        runtime.subscribe(agent, "news");
    }
    runtime
}

fn steps(runtime: &mut Runtime<u32>) -> Vec<Instruction<u32>> {
    iter::from_fn(|| runtime.step()).collect()
}

#[test]
fn a_publish_reaches_its_topics_subscribers_once_each() {
    let rows: [(&str, Option<AgentType>, &[AgentType]); 5] = [
        ("news", None, &[0, 1, 2]),
        ("news", Some(1), &[0, 2]),
        ("new", None, &[2]),
        ("news2", None, &[]),
        ("a", None, &[]),
    ];
    for (topic, except, to) in rows {
        let mut runtime = runtime(0);
        runtime.publish(7, topic, except).unwrap();
        let late = runtime.register("A").unwrap();
        for topic in ["news", "new", "news"] {
            runtime.subscribe(late, topic);
        }
        assert_eq!(steps(&mut runtime), [Broadcast { message: 7, to: to.to_vec() }, Checkpoint], "{topic}");
    }
}

#[test]
fn messages_start_in_order_without_waiting_for_handlers() {
    let mut runtime = runtime(0);
    runtime.send(1, "b").unwrap();
    runtime.send(2, "a").unwrap();
    let started = [Request { message: 1, to: 1 }, Checkpoint, Request { message: 2, to: 0 }, Checkpoint];
    assert_eq!(steps(&mut runtime), started);

    runtime.respond(2);
    runtime.finish();
    assert_eq!(steps(&mut runtime), [Checkpoint, Reply(2), Checkpoint]);
    assert!(!runtime.is_idle());
    runtime.finish();
    assert!(runtime.is_idle());
}

#[test]
fn interventions_chain_and_hold_the_queue() {
    let mut runtime = runtime(2);
    runtime.send(1, "a").unwrap();
    runtime.send(2, "a").unwrap();
    assert_eq!(steps(&mut runtime), [Intervene { message: 1, handler: 0 }]);
    runtime.end_intervention(Intervention::Drop);
    assert_eq!(steps(&mut runtime), [Checkpoint, Intervene { message: 2, handler: 0 }]);
    runtime.end_intervention(Intervention::Pass);
    assert_eq!(steps(&mut runtime), [Intervene { message: 2, handler: 1 }]);
    runtime.end_intervention(Intervention::Pass);
    // No intervention handler has a message now, so this does nothing.
    runtime.end_intervention(Intervention::Drop);
    assert_eq!(steps(&mut runtime), [Checkpoint, Request { message: 2, to: 0 }, Checkpoint]);
}

#[test]
fn stopping_reports_the_queue_and_what_an_intervention_holds() {
    let mut runtime = runtime(1);
    runtime.publish(1, "news", None).unwrap();
    runtime.send(2, "a").unwrap();
    runtime.respond(3);
    assert_eq!(steps(&mut runtime), [Intervene { message: 1, handler: 0 }]);
    assert_eq!(runtime.stop(), [1, 2, 3]);
}

#[test]
fn a_name_that_is_taken_or_unknown_is_refused() {
    let mut runtime = runtime(0);
    assert_eq!(runtime.register("a").unwrap_err().to_string(), "type: \"a\" is already registered");
    assert_eq!(runtime.send(1, "news").unwrap_err().code(), ErrorCode::UnknownRecipient);
    assert!(runtime.is_idle());
    assert_eq!(runtime.register("c"), Ok(2));
}

#[test]
fn a_full_queue_takes_only_responses() {
    let mut runtime = runtime(0);
    for _ in 0..MAX_QUEUED {
        runtime.send(1, "a").unwrap();
    }
    assert_eq!(runtime.send(2, "a").unwrap_err().code(), ErrorCode::LimitExceeded);
    assert_eq!(runtime.publish(2, "news", None).unwrap_err().code(), ErrorCode::LimitExceeded);
    runtime.respond(3);
    assert_eq!(runtime.stop().split_off(MAX_QUEUED - 1), [1, 3]);
}

#[test]
fn handlers_that_never_end_are_bounded() {
    let mut runtime = runtime(0);
    for _ in 0..MAX_RUNNING {
        runtime.send(1, "a").unwrap();
        steps(&mut runtime);
    }
    assert_eq!(runtime.send(2, "a").unwrap_err().code(), ErrorCode::LimitExceeded);
    runtime.finish();
    assert_eq!(runtime.send(2, "a"), Ok(()));
}

#[test]
fn every_message_is_delivered_dropped_or_reported_once_and_in_order() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut runtime = runtime(random.usize(..4));
        let (mut queued, mut accounted, mut is_intervening) = (0, Vec::new(), None);
        for _ in 0..300 {
            match random.u8(..8) {
                0 => {
                    match random.u8(..3) {
                        0 => runtime.publish(queued, "news", None).unwrap(),
                        1 => runtime.send(queued, "a").unwrap(),
                        _ => runtime.respond(queued),
                    }
                    queued += 1;
                }
                1 => {
                    accounted.extend(is_intervening.take());
                    runtime.end_intervention(Intervention::Drop);
                }
                2 | 3 => {
                    is_intervening = None;
                    runtime.end_intervention(Intervention::Pass);
                }
                _ => match runtime.step() {
                    Some(Intervene { message, .. }) => assert_eq!(is_intervening.replace(message), None, "seed {seed}"),
                    Some(Broadcast { message, .. } | Request { message, .. } | Reply(message)) => {
                        accounted.push(message)
                    }
                    Some(Checkpoint) | None => {}
                },
            }
        }
        accounted.extend(runtime.stop());
        assert_eq!(accounted, Vec::from_iter(0..queued), "seed {seed}");
    }
}
