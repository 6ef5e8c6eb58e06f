//! Tells a reply that says nothing (a blank, thanks, a farewell) from one with substance.
//!
//! A reply is small talk when each of its sentences contains a courtesy and otherwise only padding. One unknown word is
//! substance, so a language that is not listed here errs toward keeping the reply.

use memchr::memmem;

use super::chars;
use super::chars::has;
use super::punctuation::{ends_sentence, is_emoji, is_unspaced};
use super::word::split_word;

/// Nobody takes more bytes than this to be polite.
const LONGEST: usize = 600;

/// Phrases that make a sentence a courtesy: in lower case, without apostrophes, between bars.
const COURTESIES: &str = "\
|thanks|thank|thx|cheers|appreciate|appreciated|grateful|welcome|pleasure|no problem|no worries|not at all\
|dont mention it|anytime|any time|likewise|you too|you as well|same to you|same here|glad|happy to|goodbye|good bye\
|bye|farewell|see you|take care|talk soon|talk to you|until next time|so long|good night|goodnight|have a|enjoy\
|good luck|best of luck|all the best|best wishes|regards|wishing you|stay safe|safe travels|happy coding\
|let me know|feel free|hesitate|here to help|here if|here for you|anything else|hope this|hope that|hope it\
|look forward|looking forward|working with you|talking to you|talking with you|chatting with you|keep up the\
|great job|great work|good job|nice work|well done|kind words|kind of you|too kind|thats all|thats everything\
|that is all|that will be all|in touch|hope you|hope everything|be here|here to assist|reach out\
|nothing else to add|nothing more to add|nothing further|my best|ttyl\
|merci|de rien|je vous en prie|je ten prie|avec plaisir|au revoir|à bientôt|bonne journée|bonne soirée|vous aussi\
|gracias|de nada|un placer|adiós|hasta luego|hasta pronto|buen día|igualmente|obrigado|obrigada|tchau|adeus\
|até logo|grazie|prego|arrivederci|ciao|buona giornata|danke|dank|gern geschehen|bitte schön|bitte sehr\
|auf wiedersehen|tschüss|schönen tag|gleichfalls|bedankt|graag gedaan|tot ziens|dziękuję|do widzenia|teşekkürler\
|teşekkür ederim|rica ederim|terima kasih|cảm ơn\
|спасибо|благодарю|пожалуйста|не за что|до свидания|всего доброго|хорошего дня|дякую|до побачення\
|شكرا|شكراً|عفوا|عفواً|مع السلامة|תודה|להתראות|धन्यवाद|शुक्रिया|अलविदा|ขอบคุณ\
|谢谢|謝謝|感谢|感謝|多谢|不客气|不客氣|不用谢|再见|再見|拜拜|辛苦了|愉快|很高兴|随时\
|ありがとう|どういたしまして|こちらこそ|さようなら|またね|お疲れ様|良い一日を\
|감사합니다|고맙습니다|고마워요|천만에요|안녕히 가세요|안녕히 계세요|";

/// Words that may surround a courtesy. Alone, each of them is substance.
const PADDING: &str = "\
|a|about|absolutely|afternoon|again|ahead|all|alright|also|always|am|amazing|an|and|any|anyone|anything|are\
|around|as|ask|assist|assistance|assisting|at|awesome|be|been|best|bunch|can|care|chat|collaboration|come\
|conversation|could|day|discussion|do|dont|effort|efforts|else|evening|ever|everyone|everything|excellent\
|explanation|fantastic|feedback|folks|for|forward|friend|further|future|goes|good|great|happy|have|hear|help|helped\
|helpful|helping|helps|here|hope|i|id|if|ill|im|in|indeed|information|input|is|it|its|ive|journey|just|kind|kindly\
|later|like|lot|lovely|many|me|more|morning|most|much|my|need|needed|next|nice|night|now|of|oh|ok|okay|on|once|only\
|or|other|our|out|patience|please|project|question|questions|reach|ready|really|response|rest|sharing\
|should|sincerely|so|something|soon|such|support|sure|take|team|that|thats|the|there|theres|things|this|those|time\
|to|today|together|too|trip|truly|us|very|warm|was|we|week|weekend|well|when|whenever|will|wish|with|wonderful|work\
|would|you|your|youre|do not\
|beaucoup|bien|et|à|vous|toi|votre|ton|aide|pour|encore|muchas|muchísimas|por|tu|su|ayuda|y|que|tengas|tenga|un|ti\
|usted|muito|mille|e|vielen|schön|sehr|und|für|die|deine|ihre|hilfe|noch|einen|dir|ihnen|je|wel\
|большое|вам|тебе|и|за|помощь|لك|جزيلا|جزيلاً|רבה|बहुत|आपका|มาก|ครับ|ค่ะ\
|你|您|的|也|非常|帮助|祝|生活|今天|一天|有|如果|如|还|其他|任何|问题|需要|请|告诉|联系|我|能|帮|到|大家|啦\
|どうも|本当に|ございます|ございました|です|でした|정말|대단히|";

/// Whether `text` is blank, or only thanks, pleasantries or a farewell.
pub(crate) fn is_small_talk(text: &str) -> bool {
    let text = text.trim();
    let mut sentences = text.split(|c| c == '\n' || ends_sentence(c));
    text.len() <= LONGEST && may_open(text) && !is_picture(text) && sentences.all(is_courtesy)
}

/// Whether it is only emoji, and not those of thanks and farewells: a rating, say, or a move in a game.
fn is_picture(text: &str) -> bool {
    // Faces and gestures, hearts, and what joins or tints them.
    let is_friendly =
        |c| matches!(c, '😀'..='🙏' | '👋'..='👏' | '🤗' | '🤝' | '🥰' | '❤' | '🏻'..='🏿' | '\u{200D}' | '\u{FE0F}');
    text.chars().all(|c| is_emoji(c) || c.is_whitespace()) && text.chars().any(|c| is_emoji(c) && !is_friendly(c))
}

/// False if the longest of the ASCII words that the text opens with is in neither list, which settles most replies.
fn may_open(text: &str) -> bool {
    let (mut longest, mut rest): (&[u8], _) = (&[], text.as_bytes());
    while let (word, [b' ', after @ ..]) = split_word(rest) {
        (longest, rest) = (if word.len() > longest.len() { word } else { longest }, after);
    }
    let longest = longest.to_ascii_lowercase();
    [COURTESIES, PADDING].iter().any(|list| memmem::find(list.as_bytes(), &longest).is_some())
}

fn is_courtesy(sentence: &str) -> bool {
    let Some(words) = words_of(without_name(sentence)) else { return false };
    let mut rest = words.as_str();
    let mut courteous = rest.is_empty();
    while !rest.is_empty() {
        let courtesy = after_phrase(rest, COURTESIES);
        courteous |= courtesy.is_some();
        let Some(after) = courtesy.or_else(|| after_phrase(rest, PADDING)) else { return false };
        rest = after.trim_start();
    }
    courteous
}

/// "Thanks, Ada" without the name. What follows any other comma may be the answer.
fn without_name(sentence: &str) -> &str {
    let Some((before, name)) = sentence.rsplit_once(',') else { return sentence };
    let name = name.trim();
    let is_name = name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.ends_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !matches!(name, "Yes" | "No" | "True" | "False");
    if is_name && !before.trim().is_empty() { before } else { sentence }
}

/// The words in lower case, each followed by one space; or nothing if there is a symbol that may mean something.
fn words_of(sentence: &str) -> Option<String> {
    let mut words = String::new();
    for c in chars(sentence).chain([' ']) {
        match c {
            'a'..='z' => words.push(c),
            '\'' | '’' => {}
            '✅' | '✓' | '✔' | '✗' | '❌' | '👎' => return None,
            _ if c.is_whitespace() || is_emoji(c) || has(",;:-–—*_~\"“”()¡¿，、،～\u{200B}\u{FEFF}", c) => {
                if !words.is_empty() && !words.ends_with(' ') {
                    words.push(' ');
                }
            }
            _ if c.is_ascii_punctuation() || c.is_ascii_digit() => return None,
            _ => words.push(super::lowercase(c)),
        }
    }
    Some(words)
}

/// What follows the longest phrase of `list` that `words` starts with.
fn after_phrase<'a>(words: &'a str, list: &str) -> Option<&'a str> {
    let first = words.chars().next()?;
    let start = format!("|{first}");
    memmem::find_iter(list.as_bytes(), &start)
        .filter_map(|bar| words.strip_prefix(list.get(bar + 1..)?.split('|').next()?))
        .filter(|after| after.starts_with(' ') || is_unspaced(first))
        .min_by_key(|after| after.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blanks_thanks_and_farewells_are_small_talk() {
        let rows = [
            "",
            " \r\n\t",
            "...",
            "🙏",
            "👋🏽 😊",
            "Thanks! 🌟",
            "Thank you!",
            "**THANKS** 😊",
            "Thanks, Ada!",
            "You’re welcome! Let me know if you need anything else.",
            "Goodbye, have a great day",
            "You too! Take care.",
            "I'm glad I could help. If you have any other questions, please don't hesitate to ask!",
            "It was a pleasure working with you.\n\nBest regards",
            "Is there anything else I can help you with today?",
            "If you have any more questions or need assistance, feel free to reach out.",
            "Thanks! That's all for now.",
            "Merci !",
            "¡Muchas gracias! Hasta luego.",
            "Vielen Dank für die Hilfe.",
            "Большое спасибо!",
            "谢谢",
            "不客气！如果还有其他问题，请随时告诉我。",
            "どうもありがとうございました。",
            "감사합니다.",
            "धन्यवाद।",
        ];
        for text in rows {
            assert!(is_small_talk(text), "{text:?}");
        }
    }

    #[test]
    fn anything_else_has_substance() {
        let rows = [
            "7",
            "Yes",
            "No.",
            "A",
            "Good",
            "Paris",
            "✅",
            "⭐⭐⭐",
            "✂️",
            "[]",
            "Thanks! The answer is 42.",
            "Thanks! Paris.",
            "Thanks, No.",
            "Thanks. It is good.",
            "No thanks",
            "Thanksgiving",
            "Let me know your order number.",
            "Glad to help: use `ls`.",
            "谢谢，答案是四十二。",
            "我",
        ];
        for text in rows {
            assert!(!is_small_talk(text), "{text:?}");
        }
    }
}
