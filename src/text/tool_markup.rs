//! Finds a tool call that a model wrote as text, because the server did not parse its chat template's markup.

use super::chars::contains;
use super::reply::without_thinking;

/// How a call starts in the common templates.
const OPENERS: [&str; 14] = [
    "<tool_call", // Hermes, Qwen, GLM
    "<function=", // Qwen Coder, Llama, Seed
    "<function_call",
    "<invoke name=", // Claude, MiniMax
    "<|tool_call",   // Gemma, Granite, Kimi, LFM, Phi
    "<start_function_call>",
    "[TOOL_CALLS]",   // Mistral
    "<|python_tag|>", // Llama
    "<｜tool▁call",   // DeepSeek
    "<｜DSML｜",
    "<|START_ACTION|>",          // Cohere
    "<|channel|>commentary to=", // gpt-oss
    "<TOOLCALL>",                // Nemotron
    "[TOOL_REQUEST]",
];

/// The tool among `tool_names` that `reply` tries to call in plain text, if any.
///
/// A call that the reply only shows, in code amid prose or in the middle of a sentence, does not count.
pub fn tool_call_as_text<'a>(reply: &str, tool_names: &[&'a str]) -> Option<&'a str> {
    let spoken = without_thinking(reply);
    let text = unfenced(spoken.trim());
    let call = OPENERS.iter().filter_map(|opener| from_opener(text, opener)).max_by_key(|call| call.len());
    tool_names.iter().copied().find(|name| call.map_or_else(|| is_bare_call(text, name), |call| has_word(call, name)))
}

/// What is inside the code fence, if that is all of `text`.
fn unfenced(text: &str) -> &str {
    let inside = || text.strip_prefix("```")?.strip_suffix("```")?.split_once('\n');
    inside().map(|(_, code)| code.trim()).filter(|code| !contains(code, "\n```")).unwrap_or(text)
}

/// The text after `opener`, if it is outside code, and either starts a line or starts markup that ends the text.
fn from_opener<'a>(text: &'a str, opener: &str) -> Option<&'a str> {
    let (before, call) = text.split_at_checked(memchr::memmem::find(text.as_bytes(), opener.as_bytes())?)?;
    let is_code = before.bytes().filter(|byte| *byte == b'`').count() % 2 == 1;
    let stands_out = before.is_empty() || before.ends_with('\n') || call.ends_with(['>', '}', ']']);
    call.get(opener.len()..).filter(|_| !is_code && stands_out)
}

/// Whether all of `text` is a call with no tags: `{"name": "tool", "arguments": {}}`, or Llama's `[tool(a=1)]`.
fn is_bare_call(text: &str, name: &str) -> bool {
    if !text.starts_with(['{', '[']) || !text.ends_with(['}', ']']) {
        return false;
    }
    let compact: String = text.chars().filter(|c| !c.is_whitespace()).collect();
    let has = |part: &str| contains(&compact, part);
    // A tool's definition has a name and parameters too, but its parameters are a schema.
    let has_arguments = has(r#""arguments":"#) || has(r#""parameters":"#) && !has(r#""properties":"#);
    let is_json = has_arguments && has(&[r#"name":""#, name, "\""].concat());
    is_json || compact.starts_with(&["[", name, "("].concat()) && text.ends_with(")]")
}

fn has_word(text: &str, word: &str) -> bool {
    let is_edge =
        |at| text.as_bytes().get(at).is_none_or(|byte: &u8| !byte.is_ascii_alphanumeric() && !b"_-".contains(byte));
    memchr::memmem::find_iter(text.as_bytes(), word).any(|at| is_edge(at.wrapping_sub(1)) && is_edge(at + word.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOOLS: [&str; 2] = ["stock_level", "stock"];

    #[test]
    fn each_familys_call_is_found() {
        let rows = [
            "<function=stock>\n<parameter=item>nails</parameter>\n</function>\n</tool_call>",
            r#"I will look. <tool_call>{"arguments": {}, "name": "stock"}</tool_call>"#,
            "Let me see.\n<tool_call>stock<arg_key>item</arg_key></tool_call>\nOne moment.",
            r#"<think>Use it.</think>[TOOL_CALLS]stock[ARGS]{"item": "nails"}</s>"#,
            r#"<|python_tag|>{"name": "stock", "parameters": {}}<|eom_id|>"#,
            "<|tool_call>call:stock{item:<|\"|>nails<|\"|>}<tool_call|>",
            "<|tool_calls_section_begin|><|tool_call_begin|>functions.stock:0<|tool_call_argument_begin|>{}",
            "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>stock\n```json\n{}\n```<｜tool▁call▁end｜>",
            "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>commentary to=functions.stock<|message|>{}",
            "<function_calls>\n<invoke name=\"stock\">\n</invoke>\n</function_calls>",
            r#"<|START_ACTION|>[{"tool_name": "stock", "parameters": {}}]<|END_ACTION|>"#,
            r#"{"name": "stock", "parameters": {"item": "nails"}}"#,
            "```json\n{\n  \"name\": \"stock\",\n  \"arguments\": {}\n}\n```",
            "```xml\n<function=stock></function>\n```",
            r#"[stock(item="nails")]"#,
        ];
        for reply in rows {
            assert_eq!(tool_call_as_text(reply, &TOOLS), Some("stock"), "{reply}");
        }
    }

    #[test]
    fn talk_of_a_call_is_not_one() {
        let rows = [
            "",
            "I called stock(item), and we have 4.",
            "<function=stockpile></function>",
            "Qwen writes <function=stock> to call it.",
            "Write `<function=stock></function>`",
            "Like this:\n```\n<tool_call>stock</tool_call>\n```",
            "<think>\n<function=stock></function></think>We have 4.",
            r#"{"name": "stock", "count": 4}"#,
            r#"{"name": "stock", "parameters": {"type": "object", "properties": {}}}"#,
            r#"Send {"name": "stock", "arguments": {}}"#,
            "[stock](https://example.com)",
        ];
        for reply in rows {
            assert_eq!(tool_call_as_text(reply, &TOOLS), None, "{reply}");
        }
    }
}
