//! What the scanners know about punctuation, in every script.

/// Unicode's `Sentence_Terminal` in the Basic Multilingual Plane, the ellipsis, and the Greek and Tibetan stops.
pub(super) fn ends_sentence(c: char) -> bool {
    if c.is_ascii() {
        return matches!(c, '.' | '!' | '?');
    }
    matches!(u32::from(c),
        0x37E | 0x589 | 0x61D..=0x61F | 0x6D4 | 0x700..=0x702 | 0x7F9 | 0x837 | 0x839 | 0x83D | 0x83E | 0x964 | 0x965
        | 0xF0D | 0xF0E | 0x104A | 0x104B | 0x1362 | 0x1367 | 0x1368 | 0x166E | 0x1735 | 0x1736 | 0x17D4 | 0x17D5
        | 0x1803 | 0x1809 | 0x1944 | 0x1945 | 0x1AA8..=0x1AAB | 0x1B4E | 0x1B4F | 0x1B5A | 0x1B5B | 0x1B5E | 0x1B5F
        | 0x1B7D..=0x1B7F | 0x1C3B | 0x1C3C | 0x1C7E | 0x1C7F | 0x2024 | 0x2026 | 0x203C | 0x203D | 0x2047..=0x2049
        | 0x2CF9..=0x2CFB | 0x2E2E | 0x2E3C | 0x2E53 | 0x2E54 | 0x3002 | 0xA4FF | 0xA60E | 0xA60F | 0xA6F3 | 0xA6F7
        | 0xA876 | 0xA877 | 0xA8CE | 0xA8CF | 0xA92F | 0xA9C8 | 0xA9C9 | 0xAA5D..=0xAA5F | 0xAAF0 | 0xAAF1 | 0xABEB
        | 0xFE12 | 0xFE15 | 0xFE16 | 0xFE52 | 0xFE56 | 0xFE57 | 0xFF01 | 0xFF0E | 0xFF1F | 0xFF61)
}

/// A question mark: Latin, Greek, Armenian, Arabic, Ethiopic, doubled, full-width or an emoji.
pub(super) fn asks(c: char) -> bool {
    matches!(c, '?' | '\u{37E}' | '՞' | '\u{61F}' | '፧' | '‽' | '⁇'..='⁉' | '﹖' | '？' | '❓' | '❔')
}

/// A quotation mark that opens, closes or does both.
pub(super) fn is_quote(c: char) -> bool {
    matches!(c, '"' | '\'' | '«' | '»' | '‘'..='‟' | '‹' | '›' | '〈'..='】' | '〝'..='〟' | '﹁'..='﹄' | '＂' | '＇' | '｢' | '｣')
}

/// A pictograph, or a character that joins or varies pictographs.
pub(super) fn is_emoji(c: char) -> bool {
    matches!(u32::from(c), 0x200D | 0x2300..=0x23FF | 0x2600..=0x27BF | 0x2B00..=0x2BFF | 0xFE0F | 0x1F000..=0x1FAFF)
}

/// A letter of a script that puts no spaces between words: Thai, Lao, Tibetan, Burmese, Khmer, kana or Han.
pub(super) fn is_unspaced(c: char) -> bool {
    matches!(u32::from(c), 0xE00..=0x109F | 0x1780..=0x17FF | 0x3040..=0x9FFF | 0x20000..=0x3FFFF)
}
