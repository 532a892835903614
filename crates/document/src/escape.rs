//! Writes a value so that it reads back unchanged from the place where it is put.

use xmlparser::XmlCharExt;

pub const CDATA_START: &str = "<![CDATA[";
pub const CDATA_END: &str = "]]>";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum XmlPlace {
    Text,
    Cdata,
    Attribute {
        quote: char,
    },
    /// Text or an attribute in either kind of quotes.
    Anywhere,
}

/// Whether the text's XML declaration names an encoding other than UTF-8. If so, only ASCII is sure to arrive intact.
pub(crate) fn declares_other_encoding(text: &str) -> bool {
    crate::charset::declared(text).is_some_and(|name| !name.eq_ignore_ascii_case("utf-8"))
}

/// Fails with the first character that XML cannot hold in any form.
pub(crate) fn xml(value: &str, place: XmlPlace, ascii_only: bool) -> Result<String, char> {
    let mut out = String::with_capacity(value.len());
    for character in value.chars() {
        if !character.is_xml_char() {
            return Err(character);
        }
        // A parser would turn a raw CR into LF, and white space in an attribute into a space.
        let needs_reference = character == '\r'
            || (ascii_only && !character.is_ascii())
            || match place {
                XmlPlace::Text => matches!(character, '&' | '<' | '>'),
                XmlPlace::Cdata => false,
                XmlPlace::Attribute { quote } => character == quote || matches!(character, '&' | '<' | '\t' | '\n'),
                XmlPlace::Anywhere => matches!(character, '&' | '<' | '>' | '"' | '\'' | '\t' | '\n'),
            };
        match (place, needs_reference) {
            (XmlPlace::Cdata, true) => out.extend([CDATA_END, &reference(character), CDATA_START]),
            // At the start of the value, the two brackets could be in the text before it.
            (XmlPlace::Cdata, false) if character == '>' && (out.ends_with("]]") || matches!(&*out, "" | "]")) => {
                out.extend([CDATA_END, CDATA_START, ">"]);
            }
            (_, true) => out.push_str(&reference(character)),
            (_, false) => out.push(character),
        }
    }
    Ok(out)
}

fn reference(character: char) -> std::borrow::Cow<'static, str> {
    match character {
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '"' => "&quot;".into(),
        '\'' => "&apos;".into(),
        _ => format!("&#{};", u32::from(character)).into(),
    }
}

/// A JSON string with its quotes. U+FFFE and U+FFFF are legal in JSON, but SQS refuses them unescaped.
pub(crate) fn json_string(value: &str) -> String {
    serde_json::Value::from(value).to_string().replace('\u{fffe}', "\\ufffe").replace('\u{ffff}', "\\uffff")
}

/// What goes between the quotes of a JSON string.
pub(crate) fn json_text(value: &str) -> String {
    let quoted = json_string(value);
    quoted[1..quoted.len() - 1].to_owned()
}
