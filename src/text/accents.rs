//! Unicode writes an accented letter as one character, or as a letter and a combining mark. Both look the same.

/// The composed and the decomposed form of `text`, without any that is `text` itself.
pub(crate) fn normal_forms(text: &str) -> Vec<String> {
    if text.is_ascii() {
        return Vec::new();
    }
    composed_and_decomposed(text).into_iter().filter(|form| form != text).collect()
}

/// JavaScript already has Unicode's tables, which would be a large part of the binary.
#[cfg(target_arch = "wasm32")]
fn composed_and_decomposed(text: &str) -> [String; 2] {
    ["NFC", "NFD"].map(|form| js_sys::JsString::from(text).normalize(form).into())
}

#[cfg(not(target_arch = "wasm32"))]
fn composed_and_decomposed(text: &str) -> [String; 2] {
    use unicode_normalization::UnicodeNormalization;
    [text.nfc().collect(), text.nfd().collect()]
}
