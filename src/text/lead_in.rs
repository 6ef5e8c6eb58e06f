//! Tells a line that asks for a phrase ("Reply with:") from one that announces it ("Final verdict:").
//!
//! Only the words listed here make a request, so in any other language the phrase still counts as used.

use super::chars::contains;
use super::punctuation::ends_sentence;

/// The most characters of the line's last sentence that are read.
const LONGEST: usize = 300;

// In these lists a space is a word's edge.

/// Words that make a sentence a request or an example, wherever they stand.
const REQUESTS: &str = " not say| t say| for example | such as | just reply | and reply | then reply | veuillez \
|如果|请回|请输|请说|请写|请以|請回|請輸|后回复|ください";

/// Words that do so when they start a clause. A verb that is also a label, as in "Answer:", needs a second word.
const COMMANDS: &str = "if |when |unless |please |example |reply with |reply only |reply exactly |respond with \
|answer with |output exactly |output only |end with |end your |finish with |quand |lorsque |répondez |réponds |écris \
|écrivez |cuando |por favor |responde |responda |escribe |escriba |quando |escreva |rispondi |scrivi |wenn |sobald \
|bitte |antworte|schreib|если |когда |ответь|напиши";

/// Each of these three is also found in reports, as in "Type check passed:", so a request takes two of them: a verb
/// that starts a clause, a hint of a condition or a duty, and a last word that leads to a phrase.
const VERBS: &str = "say |write |type |send |print |respond ";
const HINTS: &str = " if | when | once | until | please | you should | you must | you can ";
const LAST_WORDS: &str = " say | write | type | send | print | respond | reply | answer | output | with | exactly \
| only | this | following | word | phrase | line ";

/// What comes before the first word of a clause.
const CLAUSE_STARTS: [&str; 6] = [", ", " and ", " then ", " just ", " simply ", " otherwise "];

/// Whether the last line of `text` that is not blank asks for what follows it, or gives it as an example.
pub(super) fn asks_for_next_line(text: &str) -> bool {
    let text = text.trim_end_matches(|c: char| c.is_whitespace() || c == '*' || c == '_');
    let Some(line) = text.strip_suffix([':', '：']).or(text.ends_with(" with").then_some(text)) else { return false };
    let sentence = line.char_indices().rev().take(LONGEST).take_while(|(_, c)| *c != '\n' && !ends_sentence(*c));
    let mut words = String::from(", ");
    for c in line.get(sentence.last().map_or(line.len(), |(at, _)| at)..).unwrap_or_default().chars().chain([' ']) {
        match c {
            ',' | ';' | '，' => words.push_str(" , "),
            _ if c.is_alphanumeric() => words.push(super::lowercase(c)),
            _ if words.ends_with(' ') => {}
            _ => words.push(' '),
        }
    }
    let has = |list: &str| list.split('|').any(|part| contains(&words, part));
    let starts_clause = |list: &str| {
        list.split('|').any(|word| CLAUSE_STARTS.into_iter().any(|start| contains(&words, &format!("{start}{word}"))))
    };
    let signs = [starts_clause(VERBS), has(HINTS), LAST_WORDS.split('|').any(|word| words.ends_with(word))];
    has(REQUESTS) || starts_clause(COMMANDS) || signs.into_iter().filter(|sign| *sign).count() >= 2
}
