//! Unicode writes an accented letter as one character, or as a letter and a combining mark. Both look the same.

/// `text`, then its composed and decomposed forms where they differ from it.
pub(crate) fn normal_forms(text: &str) -> Vec<String> {
    let mut forms = vec![text.to_owned()];
    if !text.is_ascii() {
        forms.extend(composed_and_decomposed(text).into_iter().filter(|form| form != text));
    }
    forms
}

/// JavaScript already has Unicode's tables, which would be a large part of the binary.
#[cfg(target_arch = "wasm32")]
fn composed_and_decomposed(text: &str) -> [String; 2] {
    use wasm_bindgen::prelude::wasm_bindgen;

    #[wasm_bindgen]
    extern "C" {
        #[wasm_bindgen(js_namespace = ["String", "prototype", "normalize"], js_name = call)]
        fn normalize(text: &str, form: &str) -> String;
    }
    [normalize(text, "NFC"), normalize(text, "NFD")]
}

#[cfg(not(target_arch = "wasm32"))]
fn composed_and_decomposed(text: &str) -> [String; 2] {
    use unicode_normalization::UnicodeNormalization;
    [text.nfc().collect(), text.nfd().collect()]
}
