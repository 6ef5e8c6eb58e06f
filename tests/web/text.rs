//! In WebAssembly, accents are normalised by the browser.

use haltwise::condition::Marker;
use haltwise::{Condition, Message};
use wasm_bindgen_test::wasm_bindgen_test;

#[wasm_bindgen_test]
fn a_marker_matches_however_its_accents_are_encoded() {
    let stops = |marker: &str, reply: &str| {
        Condition::from(Marker::new(marker)).start(0.0).unwrap().check(&[Message::text("a", reply)], 0.0).is_some()
    };
    assert!(stops("TERMIN\u{C9}", "TERMINE\u{301}"));
    assert!(stops("TERMINE\u{301}", "TERMIN\u{C9}"));
    assert!(!stops("TERMIN\u{C9}", "TERMINE"));
}
