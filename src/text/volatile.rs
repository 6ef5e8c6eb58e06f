//! Fingerprints an error without the parts that change on every try: times, durations and ids.
//!
//! Other numbers count, since "14 failed" after "15 failed" is progress.

use super::Hash;
use super::word::{after_colour, is_among, is_in_word, last_part, mix, split, split_word, word, words};

/// The units of a duration. They also end the names of fields that contain one, such as `elapsedMs`.
const UNITS: [u32; 14] = words("ns us ms s sec secs second seconds m min minute minutes h milliseconds ");
/// Words that a time, a duration or an id follows.
const LABELS: [u32; 11] = words("id pid req request trace time timestamp duration elapsed took latency ");

/// The fingerprint of `text`, which is the value of `key` if it comes from JSON. Spacing does not count.
pub(super) fn stable_hash(key: &str, text: &str) -> Hash {
    let name = key.as_bytes().rsplit(|c| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
    let mut is_labelled = is_label(name);
    let (mut hash, mut rest) = (0, text.as_bytes());
    while let [first, after @ ..] = rest {
        if let Some(after) = after_colour(rest) {
            rest = after;
        } else if !is_in_word(first) {
            // A rule of "=" is as wide as the duration in it leaves room for.
            if *first > b' ' && after.first() != Some(first) {
                hash = mix(hash, (*first).into());
            }
            is_labelled &= matches!(first, b' ' | b'"' | b'\'' | b':' | b'=' | b'#' | b'_' | b'-');
            rest = after;
        } else if let Some(after) = after_volatile(rest, is_labelled) {
            (is_labelled, rest) = (false, after);
        } else {
            let text;
            (text, rest) = split_word(rest);
            hash = mix(hash, word(text));
            is_labelled = is_label(text);
            // The ":12:34" of a place in a file is no time, and the digits of a fraction are no id.
            if let [b':' | b'.', b'0'..=b'9', ..] = rest
                && !is_labelled
            {
                let numbers;
                (numbers, rest) = split(rest, |c| matches!(c, b':' | b'.' | b'0'..=b'9'));
                hash = mix(hash, word(numbers));
            }
        }
    }
    Hash::default().number(hash.into())
}

fn is_label(name: &[u8]) -> bool {
    let last = last_part(name);
    let hash = word(last);
    is_among(hash, &LABELS) || last.len() > 1 && is_among(hash, &UNITS)
}

/// What follows the time, duration or id that `text` starts with, if it starts with one.
fn after_volatile(text: &[u8], is_labelled: bool) -> Option<&[u8]> {
    let (first_word, after_word) = split_word(text);
    let is_uuid = first_word.len() == 8 && matches!(after_word, [b'-', _, _, _, _, b'-', _, _, _, _, b'-', ..]);
    if !(is_labelled || is_uuid || matches!(text, [b'0'..=b'9', ..])) {
        return is_id(first_word).then_some(after_word);
    }
    let (value, after_value) = split(text, |c| is_in_word(c) || matches!(c, b'-' | b'_' | b'.'));
    let (_, after_number) = split(text, |c| matches!(c, b'.' | b'0'..=b'9'));
    let (unit, after_unit) = split(split(after_number, |c| *c == b' ').1, |c| c.is_ascii_alphabetic() || !c.is_ascii());
    let (digits, after_digits) = split(text, u8::is_ascii_digit);

    let is_clock = matches!((digits.len(), after_digits), (1 | 2, [b':', b'0'..=b'5', b'0'..=b'9', ..]));
    let is_date = matches!(
        (digits.len(), after_digits),
        (4, [b'-' | b'/', _, _, b'-' | b'/', ..]) | (1 | 2, [b'/', _, _, b'/', ..])
    );
    if is_clock || is_date {
        Some(split(text, |c| matches!(c, b'+'..=b':' | b'T' | b'Z' | b'_')).1)
    } else if is_uuid || is_labelled && value.iter().any(u8::is_ascii_digit) {
        Some(after_value)
    } else if !digits.is_empty() && (is_among(word(unit), &UNITS) || unit == "µs".as_bytes()) {
        Some(after_unit)
    } else if digits.len() >= 9 {
        Some(after_number)
    } else {
        is_id(first_word).then_some(after_word)
    }
}

/// Whether a word is an address, a hash, a temporary file's name or a jumble of letters and digits.
fn is_id(text: &[u8]) -> bool {
    if text.len() < 6 {
        return false;
    }
    let mut switches = 0;
    let mut rest = text;
    while let [before, after @ ..] = rest
        && let [next, ..] = after
    {
        switches += usize::from(next.is_ascii_digit() != before.is_ascii_digit());
        rest = after;
    }
    let is_hex = split(text, u8::is_ascii_hexdigit).1.is_empty();
    match text.len() {
        _ if matches!(text, [b'0', b'x', ..] | [b't', b'm', b'p', ..]) => true,
        6..8 => is_hex && switches > 0,
        _ => is_hex || switches > 1,
    }
}

#[cfg(test)]
mod tests {
    use crate::text::error_fingerprint;

    fn are_same(pattern: &str, one: &str, other: &str) -> bool {
        let [one, other] = [one, other].map(|part| error_fingerprint(&pattern.replace('§', part), &[]));
        one == other
    }

    #[test]
    fn times_durations_and_ids_make_no_difference() {
        let rows = [
            ("1 failed, 18 passed in §", "1.13s", "12.5s"),
            ("§", "==== 1 failed in 9.99s ====", "=== 1 failed in 10.01s ==="),
            ("1 failed in §", "61.02s (0:01:01)", "75.40s (0:01:15)"),
            ("timed out after §.", "30001 ms", "2 seconds"),
            ("FAIL (§)", "950µs", "1.2ms"),
            ("see _logs/2026-01-31T§Z-debug-0.log", "23_59_58_120", "23_59_59_871"),
            ("FAIL \x1b[2m§\x1b[22m", "9 ms", "12 ms"),
            ("real §", "0m1.204s", "1m11.9s"),
            ("[§] denied", "9:59:58", "10:00:03.120"),
            ("§ denied", "2026-01-31T23:59:58.120Z", "2026-02-01T00:00:03+01:00"),
            ("§ denied", "2026/01/31 23:59:58,120", "2026/02/01 00:00:03,450"),
            ("denied at §", "1767225600.12", "1767225661.5"),
            ("denied (§)", "3f2b8c1e-1234-4abc-9def-0123456789ab", "12345678-aaaa-4bbb-8123-ba9876543210"),
            ("<Job object at §>", "0x7f3a2c10", "0x55d0e8a0"),
            ("container § is gone", "9f86d081884c", "123456789012"),
            ("denied, see §", "req_011CSHoEeqs5C35K2UUq", "req_9xYzabcdefgh"),
            ("denied. Request ID: §", "a-17", "b-18"),
            ("killed, pid=§", "311", "4096"),
            ("/tmp/§/a.py is invalid", "tmpx8ab3kq1", "tmpqwertyui"),
            (r#"{"error":"busy","elapsedMs":§}"#, "31", "440"),
            (r#"{"error":"busy","meta":{"duration_seconds":§}}"#, "0.3", "1"),
            (r#"{"error":"busy","requestId":"§"}"#, "r1", "r2"),
            (r#"{"output":"1 failed\n§"}"#, "12ms", "340ms"),
        ];
        for (pattern, one, other) in rows {
            assert!(are_same(pattern, one, other), "{pattern} with {one}");
        }
    }

    #[test]
    fn counts_places_and_names_do() {
        let rows = [
            ("§ failed in 1.13s", "15", "14"),
            ("Ran in 120 ms § failed", "3", "2"),
            ("1 failed, § skipped", "3", "2"),
            ("error at app.ts:§", "12:34", "12:35"),
            ("cannot reach 10.0.0.§:22", "1", "2"),
            ("invalid §", "5", "6"),
            ("expected 3, got §", "1", "-1"),
            ("expected 0.5, got §", "0.123456789", "0.234567891"),
            ("FAILED test_case_§", "12", "13"),
            ("§: no such file", "chapter1.md", "chapter2.md"),
            ("unexpected token §", "}", ")"),
            ("§ 不存在", "甲", "乙"),
            (r#"{"error":"busy","progress":§}"#, "10", "20"),
        ];
        for (pattern, one, other) in rows {
            assert!(!are_same(pattern, one, other), "{pattern} with {one}");
        }
    }
}
