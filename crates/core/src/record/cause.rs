//! Reasons that differ only in ids, numbers or times have one cause.

const CALENDAR_WORDS: [&str; 40] = [
    "jan",
    "feb",
    "mar",
    "apr",
    "may",
    "jun",
    "jul",
    "aug",
    "sep",
    "oct",
    "nov",
    "dec",
    "january",
    "february",
    "march",
    "april",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
    "mon",
    "tue",
    "wed",
    "thu",
    "fri",
    "sat",
    "sun",
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
    "am",
    "pm",
    "utc",
];

/// The reason with `#` in place of each id, number and time, and of each run of them.
pub fn cause_of(reason: &str) -> String {
    let in_word = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let mut pieces: Vec<&str> = Vec::new();
    let mut rest = reason;
    while let Some(first) = rest.chars().next() {
        let (piece, after) = rest.split_at(rest.find(|c| in_word(c) != in_word(first)).unwrap_or(rest.len()));
        pieces.push(piece);
        rest = after;
    }

    let joins = |piece: &str| piece.len() <= 2 && piece.chars().all(|c| " .,:/+".contains(c));
    let is_name = |at: usize| pieces[at].starts_with("UTF-") || (at >= 2 && pieces[at - 2] == "HTTP");
    let mut varies: Vec<bool> = (0..pieces.len()).map(|at| is_id(pieces[at]) && !is_name(at)).collect();
    // A month or weekday is part of a time only beside a number: "may" is also a verb.
    let forwards = (2..pieces.len()).map(|at| (at, at - 1, at - 2));
    let backwards = (2..pieces.len()).rev().map(|at| (at - 2, at - 1, at));
    for (at, between, neighbour) in forwards.chain(backwards) {
        let is_calendar = || CALENDAR_WORDS.iter().any(|word| word.eq_ignore_ascii_case(pieces[at]));
        let capitalised = pieces[at].starts_with(|c: char| c.is_ascii_uppercase()) || pieces[at].len() == 2;
        varies[at] |= varies[neighbour] && joins(pieces[between]) && capitalised && is_calendar();
    }

    let mut cause = String::new();
    for (at, piece) in pieces.iter().enumerate() {
        let inside_run = at > 0 && varies[at - 1] && joins(piece) && varies.get(at + 1) == Some(&true);
        if varies[at] && !cause.ends_with('#') {
            cause.push('#');
        } else if !varies[at] && !inside_run {
            cause.push_str(piece);
        }
    }
    cause
}

fn is_id(word: &str) -> bool {
    // Ids such as `cus_NffrFeUfNV` can go without a digit, but change case more often than words do.
    let random = |tail: &str| tail.len() >= 10 && tail.bytes().filter(u8::is_ascii_uppercase).count() * 3 >= tail.len();
    let prefixed =
        word.split_once('_').is_some_and(|(head, tail)| head.bytes().all(|b| b.is_ascii_lowercase()) && random(tail));
    let hex = word.len() >= 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    word.bytes().any(|byte| byte.is_ascii_digit()) || hex || prefixed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_numbers_and_times_do_not_split_a_cause() {
        for (reason, cause) in [
            ("Record 17 is taken for subject S-0042.", "Record # is taken for subject #."),
            ("order 9f1c2d3e-aaaa-4bbb-8ccc-123456789abc failed", "order # failed"),
            ("amount -1,204.50 is below 0", "amount # is below #"),
            ("locked since 2027-01-02T07:53:41.050+01:00", "locked since #"),
            ("locked since Sat, 02 Jan 2027 07:53:41 GMT", "locked since # GMT"),
            ("locked since May 3, 2027 7:15 pm", "locked since #"),
            ("No such customer: cus_NffrFeUfNVxHib", "No such customer: #"),
            ("番号17は使用中です", "番号#は使用中です"),
        ] {
            assert_eq!(cause_of(reason), cause);
        }
    }

    #[test]
    fn words_do() {
        for reason in
            ["ItemGroupRepeatKey is taken", "RECORD_ALREADY_EXISTS", "postal_code is missing", "HTTP 400: not UTF-8"]
        {
            assert_eq!(cause_of(reason), reason);
        }
        assert_eq!(cause_of("Record 4 may not change"), "Record # may not change");
    }
}
