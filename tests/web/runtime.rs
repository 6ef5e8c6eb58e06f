//! The runtime's binding, whose numbers `src/js/runtime/pump.ts` reads.

use haltwise::wasm::runtime::Router;
use wasm_bindgen::JsValue;
use wasm_bindgen_test::wasm_bindgen_test;

/// A router whose two agent types subscribe to `news`.
fn router(interventions: usize) -> Router {
    let mut router = Router::new(interventions);
    for (agent, name) in [(0, "a"), (1, "b")] {
        assert_eq!(router.register(name), Ok(agent));
        router.subscribe(agent, "news");
    }
    router
}

/// The steps that are due, as JavaScript receives them.
fn steps(router: &mut Router) -> Vec<Vec<u32>> {
    let next =
        || Some(js_sys::Uint32Array::new(&JsValue::from(router.step())).to_vec()).filter(|step| !step.is_empty());
    std::iter::from_fn(next).collect()
}

#[wasm_bindgen_test]
fn delivery_keeps_the_order_and_a_checkpoint_follows_each_message() {
    let mut router = router(0);
    assert_eq!(router.publish(7, "news", None), Ok(()));
    assert_eq!(router.send(u32::MAX, "b"), Ok(()));
    assert_eq!(router.publish(9, "news", Some(0)), Ok(()));
    let expected: [&[u32]; 6] = [&[2, 7, 0, 1], &[0], &[3, u32::MAX, 1], &[0], &[2, 9, 1], &[0]];
    assert_eq!(steps(&mut router), expected);
    router.respond(8);
    assert_eq!(steps(&mut router), [vec![4, 8], vec![0]]);
    for _ in 0..4 {
        assert!(!router.is_idle());
        router.finish();
    }
    assert!(router.is_idle());
}

#[wasm_bindgen_test]
fn the_queue_waits_for_an_intervention_and_a_stop_returns_what_is_left() {
    let mut router = router(2);
    for ticket in [7, 8, 9] {
        assert_eq!(router.publish(ticket, "news", None), Ok(()));
    }
    assert_eq!(steps(&mut router), [[1, 7, 0]]);
    router.resume(true);
    assert_eq!(steps(&mut router), [[1, 7, 1]]);
    router.resume(false);
    assert_eq!(steps(&mut router), [vec![0], vec![1, 8, 0]]);
    assert_eq!((router.queued(), router.stop()), (2, vec![8, 9]));
}
