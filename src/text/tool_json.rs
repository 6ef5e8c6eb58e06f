//! Reads tool arguments and results, which are JSON text or whatever a model or a tool wrote in its place.
//!
//! Nothing is built and no number is parsed: the text goes by once, as tokens.

use super::Hash;
use super::volatile::stable_hash;

/// Text that nests deeper than this is read as plain text, which bounds the memory that a scan takes.
const MAX_DEPTH: usize = 1024;
/// How many times over JSON text inside a string is opened.
const MAX_ENCODINGS: u8 = 4;

/// Whether `test` is true of any value: a string unescaped, a number or a literal as written. Keys are not values.
/// `None` if `text` is not JSON.
pub(crate) fn any_value(text: &str, test: &mut dyn FnMut(&str) -> bool) -> Option<bool> {
    let mut found = false;
    let mut buffer = String::new();
    scan(text, &mut |token| match token {
        Token::String(raw) if !found => found = test(unescape(raw, &mut buffer).0),
        Token::Literal(raw) if !found => found = test(raw),
        _ => {}
    })?;
    Some(found)
}

/// A fingerprint that is blind to spacing, to the order of keys and to the keys in `ignored`, at any depth and in
/// JSON text inside strings. Text that is not JSON is taken as it is.
pub(crate) fn fingerprint(text: &str, ignored: &[String]) -> Hash {
    structure(text, ignored, MAX_ENCODINGS, |_, value| Hash::of(value)).unwrap_or_else(|| Hash::of(text))
}

/// Like [`fingerprint`], but also blind to times, durations and ids.
pub(crate) fn error_fingerprint(text: &str, ignored: &[String]) -> Hash {
    structure(text, ignored, MAX_ENCODINGS, stable_hash).unwrap_or_else(|| stable_hash("", text))
}

/// A list or an object that has been opened.
#[derive(Default)]
struct Level<'a> {
    contents: Hash,
    /// In an object: the key that waits for its value.
    key: Option<Hash>,
    name: &'a str,
    skip: bool,
}

/// `hash` is given each value, after the name of its key if it has one.
fn structure(text: &str, ignored: &[String], encodings: u8, hash: fn(&str, &str) -> Hash) -> Option<Hash> {
    let mut outer = Vec::new();
    let mut level = Level::default();
    let mut buffer = String::new();
    scan(text, &mut |token| {
        let value = match token {
            Token::Open => return outer.push(std::mem::take(&mut level)),
            Token::Key(raw) => {
                let (key, lost) = unescape(raw, &mut buffer);
                level.skip = ignored.iter().any(|name| name == key);
                (level.key, level.name) = (Some(lost.text(key)), raw);
                return;
            }
            Token::Close(bracket) => {
                std::mem::replace(&mut level, outer.pop().unwrap_or_default()).contents.number(bracket.into())
            }
            Token::Literal(raw) => hash(level.name, raw),
            Token::String(raw) => {
                let (text, lost) = unescape(raw, &mut buffer);
                let nested = encodings > 0 && text.trim_ascii_start().starts_with(['{', '[']);
                let inside = if nested { structure(text, ignored, encodings - 1, hash) } else { None };
                inside.unwrap_or_else(|| hash(level.name, text)).then(lost)
            }
        };
        match level.key {
            Some(_) if level.skip => {}
            Some(key) => level.contents = level.contents.with(key.then(value)),
            None => level.contents = level.contents.then(value),
        }
    })?;
    Some(level.contents)
}

/// Strings and keys come without their quotation marks, still escaped.
#[derive(Clone, Copy)]
enum Token<'a> {
    Open,
    Close(u8),
    Key(&'a str),
    String(&'a str),
    Literal(&'a str),
}

/// Hands each token to `visit`, and gives up with `None` where the text stops being JSON.
fn scan<'a>(text: &'a str, visit: &mut dyn FnMut(Token<'a>)) -> Option<()> {
    let mut closers: Vec<u8> = Vec::new();
    let mut rest = text;
    loop {
        rest = skip_space(rest);
        if closers.last() == Some(&b'}') {
            let (key, after) = string(rest)?;
            visit(Token::Key(key));
            rest = skip_space(past(b':', skip_space(after))?);
        }
        match rest.bytes().next()? {
            opener @ (b'{' | b'[') if closers.len() < MAX_DEPTH => {
                let closer = if opener == b'{' { b'}' } else { b']' };
                visit(Token::Open);
                closers.push(closer);
                rest = skip_space(rest.get(1..)?);
                if rest.bytes().next()? != closer {
                    continue;
                }
            }
            b'"' => {
                let (value, after) = string(rest)?;
                visit(Token::String(value));
                rest = after;
            }
            _ => {
                let (value, after) = literal(rest)?;
                visit(Token::Literal(value));
                rest = after;
            }
        }
        loop {
            rest = skip_space(rest);
            let Some(&closer) = closers.last() else { return rest.is_empty().then_some(()) };
            let next = rest.bytes().next()?;
            rest = rest.get(1..)?;
            match next {
                b',' => break,
                _ if next == closer => visit(Token::Close(closers.pop()?)),
                _ => return None,
            }
        }
    }
}

/// JSON's space is ASCII's less the form feed.
fn skip_space(text: &str) -> &str {
    let count = text.bytes().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r')).count();
    if count == 0 { text } else { text.get(count..).unwrap_or_default() }
}

/// Like [`str::strip_prefix`], which is slow in a build for size.
fn past(byte: u8, text: &str) -> Option<&str> {
    if text.as_bytes().first() == Some(&byte) { text.get(1..) } else { None }
}

/// Splits off the string that `text` starts with.
fn string(text: &str) -> Option<(&str, &str)> {
    let body = past(b'"', text)?;
    let bytes = body.as_bytes();
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
        at += match bytes.get(at..)? {
            [b'"', ..] => break,
            [_, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            _ => code_unit(body.get(at..)?).map(|_| 6)?,
        };
    }
    let raw = body.get(..at).filter(|raw| raw.bytes().all(|byte| byte >= b' '))?;
    Some((raw, body.get(at + 1..)?))
}

/// Splits off the number, `true`, `false` or `null` that `text` starts with.
fn literal(text: &str) -> Option<(&str, &str)> {
    fn digits(text: &str) -> Option<&str> {
        let count = text.bytes().take_while(u8::is_ascii_digit).count();
        text.get(count..).filter(|_| count > 0)
    }
    match text.as_bytes() {
        [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => return text.split_at_checked(4),
        [b'f', b'a', b'l', b's', b'e', ..] => return text.split_at_checked(5),
        _ => {}
    }
    let unsigned = past(b'-', text).unwrap_or(text);
    let mut rest = past(b'0', unsigned).or_else(|| digits(unsigned))?;
    if let Some(fraction) = past(b'.', rest) {
        rest = digits(fraction)?;
    }
    if let Some(exponent) = past(b'e', rest).or_else(|| past(b'E', rest)) {
        rest = digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent))?;
    }
    text.split_at_checked(text.len() - rest.len())
}

/// The value of the `\uXXXX` that `text` starts with.
fn code_unit(text: &str) -> Option<u32> {
    let digits = text.strip_prefix("\\u")?.as_bytes().get(..4)?;
    digits.iter().try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)?))
}

/// The text of a string token. Lone surrogates become U+FFFD, and the fingerprint tells which they were.
fn unescape<'a>(raw: &'a str, buffer: &'a mut String) -> (&'a str, Hash) {
    let mut lost = Hash::default();
    let mut rest = raw;
    buffer.clear();
    while let Some((plain, escape)) = memchr::memchr(b'\\', rest.as_bytes()).and_then(|at| rest.split_at_checked(at)) {
        let (code, length) = match (code_unit(escape), escape.get(6..)) {
            (Some(high @ 0xD800..0xDC00), Some(after)) => match code_unit(after) {
                Some(low @ 0xDC00..0xE000) => (0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00), 12),
                _ => (high, 6),
            },
            (Some(unit), _) => (unit, 6),
            (None, _) => match escape.as_bytes().get(1) {
                Some(b'b') => (8, 2),
                Some(b't') => (9, 2),
                Some(b'n') => (10, 2),
                Some(b'f') => (12, 2),
                Some(b'r') => (13, 2),
                other => (other.copied().unwrap_or_default().into(), 2),
            },
        };
        buffer.push_str(plain);
        buffer.push(char::from_u32(code).unwrap_or_else(|| {
            lost = lost.number(code.into());
            char::REPLACEMENT_CHARACTER
        }));
        rest = escape.get(length..).unwrap_or_default();
    }
    if buffer.is_empty() {
        return (raw, lost);
    }
    buffer.push_str(rest);
    (buffer, lost)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str) -> Option<Vec<String>> {
        let mut seen = Vec::new();
        any_value(text, &mut |value| {
            seen.push(value.to_owned());
            false
        })?;
        Some(seen)
    }

    #[test]
    fn values_are_unescaped_and_keys_are_not_values() {
        let text = r#" {"a": [-1.50e+3, true, null, {}, []], "b": "x\n\"\u00e9\ud83d\ude00\ud83d"} "#;
        assert_eq!(values(text).unwrap(), ["-1.50e+3", "true", "null", "x\n\"é😀\u{fffd}"]);
        assert_eq!(any_value(text, &mut |value| value == "true"), Some(true));
        assert_eq!(any_value(text, &mut |value| value == "a"), Some(false));
    }

    #[test]
    fn agrees_with_serde_json_on_what_is_json() {
        let pieces =
            ["{", "}", "[", "]", ",", ":", "\"a\"", "\"a\":", "\"", "\\", "0", "1", "-", ".", "null", " ", "é"];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..50_000 {
            let text: String = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert_eq!(values(&text).is_some(), serde_json::from_str::<serde_json::Value>(&text).is_ok(), "{text}");
        }
    }

    #[test]
    fn control_characters_are_json_only_as_space_or_escaped() {
        for control in '\0'..' ' {
            assert_eq!(values(&format!("[1,{control}2]")).is_some(), matches!(control, '\t' | '\n' | '\r'));
            assert_eq!(values(&format!("\"a{control}b\"")), None);
        }
    }

    #[test]
    fn very_deep_text_is_plain_text() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(values(&nested(MAX_DEPTH)).is_some());
        assert!(values(&nested(1_000_000)).is_none());
    }

    #[test]
    fn spelling_and_ignored_keys_do_not_change_a_fingerprint() {
        let rows = [
            (r#"{"a":1,"b":[2,{"c":3,"d":4}]}"#, r#" { "b": [2, {"d": 4, "c": 3}], "a": 1 }"#),
            (r#"{"é":"/"}"#, r#"{"\u00e9":"\/"}"#),
            (r#"{"a":[{"at":{"b":1},"c":2}]}"#, r#"{"a":[{"c":2}]}"#),
            (r#"{"text":"{\"at\":1,\"ok\":false}"}"#, r#"{"text":"{\"ok\": false, \"at\": 2}"}"#),
        ];
        let ignored = ["at".to_owned()];
        for (one, other) in rows {
            assert_eq!(fingerprint(one, &ignored), fingerprint(other, &ignored), "{one}");
        }
    }

    #[test]
    fn different_values_have_different_fingerprints() {
        let texts = r#"1 "1" [1] [[1]] "[1]" [1,2] [2,1] [[1],2] [1,[2]] {} [] "" null "null" {"a":1,"b":2} {"a":2,"b":1}
            {"a":{"b":1}} {"b":{"a":1}} ["a",1] {"a":1} {"a":1,"a":1} "\ud800" "\ud801" "\ufffd" {"\ud800":1} {"\ud801":1}
            9007199254740992 9007199254740993 {broken {broken2"#;
        let texts: Vec<_> = texts.split_whitespace().collect();
        for (index, one) in texts.iter().enumerate() {
            for other in &texts[..index] {
                assert_ne!(fingerprint(one, &[]), fingerprint(other, &[]), "{one} and {other}");
            }
        }
    }
}
