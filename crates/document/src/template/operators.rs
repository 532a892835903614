//! Passes the operands of Jinja's operators through filters: `a > b` becomes `(a)|compared > (b)|compared`.
//!
//! An object cannot overload an operator. Without this, an exact number would be greater than every literal, and `~`
//! would spell booleans and null as Python does. Text outside tags, and every line number, stay as they are.

use super::TemplateError;

pub(super) const COMPARED: &str = "nixie_compared";
pub(super) const CALCULATED: &str = "nixie_calculated";

// Jinja compiles by recursion, so these bound the stack that it needs.
const MAX_BRACKET_NESTING: usize = 12;
const MAX_WORDS_PER_TAG: usize = 300;
const MAX_BLOCK_NESTING: usize = 64;

/// From the loosest binding to the tightest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Separator,
    Comparison,
    Sum,
    Concatenation,
    Product,
    Operand,
}

/// A token, or a bracketed group that is already rewritten, with the white space before it.
struct Word {
    text: String,
    role: Role,
}

impl Word {
    fn is(&self, text: &str) -> bool {
        self.text.trim_start() == text
    }
}

pub(super) fn rewrite(source: &str) -> Result<String, TemplateError> {
    scan(source, None).map(|(rewritten, _)| rewritten)
}

/// Those of each tag, its keyword first.
pub(super) fn tokens(source: &str) -> Result<Tags<'_>, TemplateError> {
    scan(source, Some(Vec::new())).map(|(_, tags)| tags.unwrap_or_default())
}

type Tags<'a> = Vec<Vec<&'a str>>;

fn scan<'a>(source: &'a str, tags: Option<Tags<'a>>) -> Result<(String, Option<Tags<'a>>), TemplateError> {
    let mut scanner = Scanner { source, at: 0, words: 0, open_blocks: Vec::new(), tags };
    let mut out = String::with_capacity(source.len());
    while let Some(len) = scanner.next_tag() {
        out.push_str(scanner.take(len));
        scanner.tag(&mut out)?;
    }
    Ok((out + scanner.rest(), scanner.tags))
}

struct Scanner<'a> {
    source: &'a str,
    at: usize,
    words: usize,
    /// For each open block, how deep Jinja nests it: an `elif` lies within its `if`.
    open_blocks: Vec<usize>,
    /// Collected only when they are asked for.
    tags: Option<Tags<'a>>,
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn take(&mut self, len: usize) -> &'a str {
        self.at += len;
        &self.source[self.at - len..self.at]
    }

    fn next_tag(&self) -> Option<usize> {
        self.rest().as_bytes().windows(2).position(|pair| matches!(pair, b"{{" | b"{%" | b"{#"))
    }

    fn too_complex(&self, what: &str, limit: usize) -> TemplateError {
        let line = self.source[..self.at].matches('\n').count() + 1;
        TemplateError { line: Some(line), cause: format!("more than {limit} {what}; split it up with set or a macro") }
    }

    fn tag(&mut self, out: &mut String) -> Result<(), TemplateError> {
        let rest = self.rest();
        if let Some(comment) = rest.strip_prefix("{#") {
            out.push_str(self.take(comment.find("#}").map_or(rest.len(), |len| len + 4)));
            return Ok(());
        }
        let (closer, keyword) = if rest.starts_with("{%") { ("%}", keyword(rest)) } else { ("}}", "") };
        if keyword == "raw" {
            let end = rest.match_indices("{%").find(|&(at, _)| self::keyword(&rest[at..]) == "endraw");
            out.push_str(self.take(end.map_or(rest.len(), |(at, _)| at + 2)));
            return Ok(());
        }
        let opener_len = 2 + usize::from(rest[2..].starts_with(['-', '+']));
        out.push_str(self.take(opener_len + rest[opener_len..].find(keyword).unwrap_or(0) + keyword.len()));
        self.words = 0;
        self.tags.iter_mut().for_each(|tags| tags.push(vec![keyword]));
        let words = self.words_until(closer, keyword == "for", 0)?;
        self.count_block(keyword, &words)?;
        out.push_str(&join(&words));
        Ok(())
    }

    fn count_block(&mut self, keyword: &str, words: &[Word]) -> Result<(), TemplateError> {
        let depth = self.open_blocks.last().map_or(1, |depth| depth + 1);
        match keyword {
            "set" if words.iter().any(|word| word.is("=")) => {}
            "if" | "for" | "set" | "with" | "filter" | "macro" | "call" | "block" | "autoescape" => {
                self.open_blocks.push(depth);
            }
            "elif" => self.open_blocks.last_mut().into_iter().for_each(|open| *open = depth),
            _ if keyword.starts_with("end") => _ = self.open_blocks.pop(),
            _ => {}
        }
        match self.open_blocks.last() {
            Some(&depth) if depth > MAX_BLOCK_NESTING => {
                Err(self.too_complex("nested blocks and elifs", MAX_BLOCK_NESTING))
            }
            _ => Ok(()),
        }
    }

    /// Stops before `closer`, before any closing bracket, or at the end. Jinja reports what is unbalanced.
    fn words_until(
        &mut self,
        closer: &str,
        mut awaits_loop_in: bool,
        depth: usize,
    ) -> Result<Vec<Word>, TemplateError> {
        if depth > MAX_BRACKET_NESTING {
            return Err(self.too_complex("brackets within one another", MAX_BRACKET_NESTING));
        }
        let mut words: Vec<Word> = Vec::new();
        loop {
            let next = self.rest().trim_start();
            if next.is_empty()
                || next.starts_with([')', ']', '}'])
                || next.trim_start_matches(['-', '+']).starts_with(closer)
            {
                return Ok(words);
            }
            self.words += 1;
            if self.words > MAX_WORDS_PER_TAG {
                return Err(self.too_complex("words in one tag", MAX_WORDS_PER_TAG));
            }
            let token = &next[..token_len(next)];
            self.tags.iter_mut().filter_map(|tags| tags.last_mut()).for_each(|tokens| tokens.push(token));
            let mut text = self.take(self.rest().len() - next.len() + token.len()).to_owned();
            let mut role = role_of(token, &words);
            if matches!(token, "(" | "[" | "{") {
                let inside = self.words_until(closer, false, depth + 1)?;
                let is_subscript = token == "[" && follows_operand(&words);
                text += &if is_subscript { subscript(&inside) } else { join(&inside) };
                let after = self.rest().trim_start();
                text += self.take(self.rest().len() - after.len() + usize::from(after.starts_with([')', ']', '}'])));
            } else if token == "in" && role == Role::Comparison {
                if std::mem::take(&mut awaits_loop_in) {
                    role = Role::Separator;
                } else if let Some(not) = words.pop_if(|word| word.is("not")) {
                    text.insert_str(0, &not.text);
                }
            }
            words.push(Word { text, role });
        }
    }
}

fn keyword(statement: &str) -> &str {
    let start = statement[2..].trim_start_matches(['-', '+']).trim_start();
    &start[..start.find(|character: char| !character.is_ascii_alphabetic()).unwrap_or(start.len())]
}

fn token_len(text: &str) -> usize {
    let bytes = text.as_bytes();
    let is_name = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii();
    let end = match bytes {
        [quote @ (b'"' | b'\''), ..] => {
            let mut escaped = false;
            (1..bytes.len()).find_map(|at| {
                let closes = !escaped && bytes[at] == *quote;
                escaped = !escaped && bytes[at] == b'\\';
                closes.then_some(at + 1)
            })
        }
        [b'0'..=b'9', ..] => (1..bytes.len()).find(|&at| {
            let is_exponent_sign = matches!(bytes[at - 1..=at], [b'e' | b'E', b'+' | b'-']) && !text.starts_with("0x");
            !is_name(bytes[at]) && !is_exponent_sign
        }),
        [first, ..] if is_name(*first) => bytes.iter().position(|&byte| !is_name(byte)),
        [b'=' | b'!' | b'<' | b'>', b'=', ..] | [b'*', b'*', ..] | [b'/', b'/', ..] => Some(2),
        _ => Some(1),
    };
    end.unwrap_or(text.len())
}

fn follows_operand(before: &[Word]) -> bool {
    match before {
        // What comes after the name of a test, as in `is in [1, 2]`, is its argument.
        [.., is, _] if is.is("is") => false,
        [.., is, not, _] if is.is("is") && not.is("not") => false,
        [.., last] => last.role == Role::Operand && !last.is("-"),
        [] => false,
    }
}

fn role_of(token: &str, before: &[Word]) -> Role {
    let names_something = match before {
        [.., is, not] if is.is("is") && not.is("not") => true,
        [.., last] => last.is(".") || last.is("|") || last.is("is"),
        [] => false,
    };
    let follows_operand = follows_operand(before);
    match token {
        _ if names_something => Role::Operand,
        "," | ":" | "=" | "and" | "or" | "not" | "if" | "else" => Role::Separator,
        "recursive" if follows_operand => Role::Separator,
        "==" | "!=" | "<" | "<=" | ">" | ">=" | "in" => Role::Comparison,
        "+" | "-" if follows_operand => Role::Sum,
        "~" => Role::Concatenation,
        "*" | "/" | "//" | "%" | "**" if follows_operand => Role::Product,
        // Before an operand, these spread it over arguments.
        "*" | "**" => Role::Separator,
        _ => Role::Operand,
    }
}

fn join(words: &[Word]) -> String {
    let loosest = words.iter().map(|word| word.role).min().unwrap_or(Role::Operand);
    let filter = match loosest {
        Role::Operand => return operand(words),
        Role::Separator => None,
        Role::Comparison => Some(COMPARED),
        Role::Concatenation => Some("string"),
        Role::Sum | Role::Product => Some(CALCULATED),
    };
    let mut operators = words.iter().filter(|word| word.role == loosest);
    let mut out = String::new();
    for part in words.split(|word| word.role == loosest) {
        match filter {
            Some(filter) if !part.is_empty() => out += &format!(" ({})|{filter} ", join(part)),
            _ => out += &join(part),
        }
        out.extend(operators.next().map(|operator| operator.text.as_str()));
    }
    out
}

fn subscript(words: &[Word]) -> String {
    let (mut colons, mut out) = (words.iter().filter(|word| word.is(":")), String::new());
    for bound in words.split(|word| word.is(":")) {
        if !bound.is_empty() {
            out += &format!("({})|{CALCULATED}", join(bound));
        }
        out.extend(colons.next().map(|colon| colon.text.as_str()));
    }
    out
}

fn operand(words: &[Word]) -> String {
    let text = |words: &[Word]| words.iter().map(|word| word.text.as_str()).collect::<String>();
    match words {
        // A minus sign binds tighter than the filters and tests after its operand.
        [minus, rest @ ..] if minus.is("-") && !rest.is_empty() => {
            let (negated, after) =
                rest.split_at(rest.iter().take_while(|word| !word.is("|") && !word.is("is")).count());
            format!("{}(({})|{CALCULATED}){}", minus.text, text(negated), text(after))
        }
        _ => text(words),
    }
}
