//! The scanners of what models and tools write.

use std::mem::replace;

use cpu_time::ThreadTime;
use haltwise::condition::{Loop, Marker, Repetition, TextMention};
use haltwise::{Condition, Delta, Message, Payload, Resume, Stop, Table, ToolCall, ToolResult};
use serde_json::value::RawValue;

use crate::stored::through_text;
use crate::tape::Tape;

/// The scanner agrees with serde_json on what is JSON and on its values, and the order of keys never hides a loop.
pub fn tool_json(input: &[u8]) {
    let (text, mut tape) = Tape::after_text(input);
    let mentions = |phrase: &str, text: &str| verdict(TextMention::new(phrase), &[call(text)]).is_some();
    // Keys are not searched, so a phrase in one is found only if the text is not taken for JSON.
    let keyed = format!("{{\"{}\":{text}}}", "🔑".repeat(9));
    if !text.contains('🔑') {
        let is_json = serde_json::from_str::<&RawValue>(&keyed).is_ok();
        assert_eq!(mentions(&"🔑".repeat(9), &keyed), !is_json);
    }

    let mut values = Vec::new();
    let Some(reversed) = serde_json::from_str(&text).ok().and_then(|json| reverse(json, &mut values)) else { return };
    let piece: String = text.chars().skip(tape.byte()).take(1 + tape.byte() % 8).collect();
    for phrase in values.iter().chain([&piece]).filter(|phrase| !phrase.is_empty()) {
        assert_eq!(mentions(phrase, &text), values.iter().any(|value| value.contains(phrase)), "{phrase:?}");
    }
    let steps = [&text, &reversed, &text].map(|text| [call(text), result(text)]).concat();
    let rule = Loop { repeats: Some(2), ignore_fields: vec![piece], ..Loop::default() };
    assert!(verdict(rule, &steps).is_some(), "{reversed} was taken for something new");
}

/// `json` with its keys in reverse order, noting its values. Nothing if it has a lone surrogate, which Rust cannot hold.
fn reverse(json: &RawValue, values: &mut Vec<String>) -> Option<String> {
    let text = json.get();
    if text.starts_with('{') {
        let entries = serde_json::from_str::<Table<&RawValue>>(text).ok()?.0.into_iter().rev();
        let entries =
            entries.map(|(key, item)| Some(format!("{}: {}", serde_json::json!(key), reverse(item, values)?)));
        Some(format!("{{{}}}", entries.collect::<Option<Vec<_>>>()?.join(", ")))
    } else if text.starts_with('[') {
        let items = serde_json::from_str::<Vec<&RawValue>>(text).ok()?.into_iter().map(|item| reverse(item, values));
        Some(format!("[{}]", items.collect::<Option<Vec<_>>>()?.join(", ")))
    } else {
        values.push(if text.starts_with('"') { serde_json::from_str(text).ok()? } else { text.into() });
        Some(text.into())
    }
}

/// A marker is found on a last line of its own and never in a thought, and its excerpt is verbatim.
pub fn marker(input: &[u8]) {
    let (text, tape) = Tape::after_text(input);
    let phrase = str::from_utf8(tape.0).ok().filter(|phrase| !phrase.trim().is_empty()).unwrap_or("DONE");
    for ignore_case in [false, true] {
        let rule = Marker { ignore_case, ..Marker::new(phrase) };
        let stop = |text: &str| verdict(rule.clone(), &[Message::text("a", text)]);
        let excerpt = stop(&text).and_then(|stop| stop.causes[0].excerpt.clone());
        assert!(excerpt.is_none_or(|excerpt| text.contains(&excerpt)));
        let answer = Condition::from(rule.clone()).start(0.0).unwrap().answer_in(&text);
        assert!(text.contains(['<', '[', '◁']) || answer.is_none_or(|answer| text.contains(&answer)));

        // A tag that a sentence goes on from is only being named, and opens no thought.
        let is_mention = [" tag", " and ", " is "].iter().any(|words| text.starts_with(words));
        assert!(is_mention || text.contains("</") || stop(&format!("<think>{text}")).is_none(), "found in a thought");
        let used = format!("{text}\nFine.\n{phrase}");
        assert!(used.contains(['<', '[', '◁', '`', '~']) || stop(&used).is_some(), "missed on the last line");
    }
}

/// A stream gives one verdict however it is cut and wherever it is saved, and the finished message gives the same.
pub fn repetition(input: &[u8]) {
    let (text, mut tape) = Tape::after_text(input);
    let policy = Condition::from(Repetition { repeats: Some(tape.pick(&[2, 3, 8])) });
    let text = text.repeat(1 + tape.byte() % 4) + "\n";
    let delta = |text| Delta { source: "a", text, ..Delta::default() };
    let whole = policy.clone().start(0.0).unwrap().delta(&delta(&text), 0.0).cloned();

    let (mut run, mut rest) = (policy.clone().start(0.0).unwrap(), text.as_str());
    while !rest.is_empty() {
        let length = tape.byte();
        let piece;
        (piece, rest) = rest.split_at(rest.char_indices().nth(length + 1).map_or(rest.len(), |(at, _)| at));
        run.delta(&delta(piece), 0.0);
        if length % 8 == 7 {
            run = policy.clone().resume(&through_text(&run.snapshot()), Resume::Continue, 0.0).unwrap();
        }
    }
    assert_eq!(run.stop(), whole.as_ref());
    assert_eq!(verdict(policy, &[Message::text("a", &text)]).map(|stop| stop.reason), whole.map(|stop| stop.reason));
}

/// Scanning stays linear when parts of a text are repeated. The parts lie between 0xFF bytes; every other one grows.
pub fn linear(input: &[u8]) {
    let parts: Vec<_> = input.splitn(5, |byte| *byte == 0xFF).map(String::from_utf8_lossy).collect();
    let cost = |size: usize| {
        let grown = parts.iter().zip([0, size].into_iter().cycle());
        let text: String = grown.map(|(part, size)| part.repeat(1 + size / part.len().max(1))).collect();
        let policy = Marker { ignore_case: true, ..Marker::new("ALL DONE") } | TextMention::new("🔑") | Loop::default();
        let mut run = policy.start(0.0).unwrap();
        let start = ThreadTime::now();
        run.check(&[Message::text("a", &text), call(&text), result(&text)], 0.0);
        run.answer_in(&text);
        verdict(Repetition::default(), &[Message::text("a", &text)]);
        start.elapsed()
    };
    // Eight times the text may cost twelve times as much. Only a fault exceeds that at every size.
    let mut last = cost(1 << 9);
    let mut sizes = [1 << 12, 1 << 15, 1 << 18].into_iter();
    assert!(sizes.any(|size| 12 * replace(&mut last, cost(size)) > last), "256 KB took {last:?}");
}

fn verdict(policy: impl Into<Condition>, messages: &[Message<'_>]) -> Option<Stop> {
    policy.into().start(0.0).unwrap().check(messages, 0.0).cloned()
}

fn call(arguments: &str) -> Message<'_> {
    Message::tool_calls("a", vec![ToolCall { id: "1", name: "t", arguments }])
}

fn result(text: &str) -> Message<'_> {
    Message::tool_results("a", vec![ToolResult { id: "1", name: "t", content: Payload::Text(text), is_error: false }])
}
