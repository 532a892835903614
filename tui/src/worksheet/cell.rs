//! A cell as a spreadsheet writes it, turned into what its field takes. What can be read in two ways is refused.

use nixie_core::config::{Field, FieldType};

/// Stands for a formula that was saved without its result.
pub const NO_RESULT: &str = "#NO-RESULT!";

/// Whether `text` looks like a code such as `now` from which a spreadsheet has dropped the leading zeros.
pub fn has_lost_zeros(text: &str, now: &str) -> bool {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    now.starts_with('0') && text.len() < now.len() && is_digits(now) && is_digits(text)
}

pub fn is_error(text: &str) -> bool {
    text == "#N/A" || (text.starts_with('#') && text.ends_with(['!', '?'])) || text.starts_with("###")
}

pub fn value(text: &str, field: &Field, has_decimal_commas: bool) -> Result<String, String> {
    let unclear = |advice: &str| format!("{} is \"{text}\", which can be read in two ways; {advice}", field.label());
    if text.split_once("E+").is_some_and(|(digits, _)| digits.replace(',', ".").parse::<f64>().is_ok()) {
        return Err(format!(
            "{} is \"{text}\", which has lost digits; format the column as text, and type it again",
            field.label()
        ));
    }
    let mut choices = field.one_of.iter().filter(|choice| choice.to_lowercase() == text.to_lowercase());
    let value = match (field.field_type, choices.next(), choices.next()) {
        (_, Some(choice), None) => choice.clone(),
        (FieldType::Boolean, ..) => text.to_lowercase(),
        (FieldType::Integer | FieldType::Decimal, ..) => {
            let foreign = if has_decimal_commas { '.' } else { ',' };
            let may_be_thousands =
                |(whole, rest): (&str, &str)| rest.len() == 3 && !whole.trim_start_matches('-').starts_with('0');
            if text.split_once(foreign).is_some_and(may_be_thousands) {
                return Err(unclear("write it with no separator between thousands"));
            }
            if text.matches(['.', ',']).count() > 1 {
                return Err(unclear("write it with no separator between thousands"));
            }
            let number = text.replace(',', ".");
            let whole = number.split_once('.').filter(|(_, rest)| rest.bytes().all(|digit| digit == b'0'));
            whole.filter(|_| field.field_type == FieldType::Integer).map_or(number.clone(), |(whole, _)| whole.into())
        }
        (FieldType::Date, ..) => date(text).ok_or_else(|| unclear("write it as 2027-01-31"))?,
        _ => text.into(),
    };
    field.check(&value).map(|()| value)
}

/// `None` if it is unclear. What is no date at all stays as it is, for the field to refuse.
fn date(text: &str) -> Option<String> {
    let day = [" 00:00:00", "T00:00:00", " 00:00", " 0:00"].iter().find_map(|it| text.strip_suffix(it)).unwrap_or(text);
    let named = ["%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"]
        .iter()
        .find_map(|form| jiff::civil::Date::strptime(form, day).ok());
    let parts: Option<Vec<u32>> = day.split(['-', '/', '.']).map(|part| part.parse().ok()).collect();
    let (year, month, day) = match (named, parts.as_deref()) {
        (Some(date), _) => return (date.year() >= 1000).then(|| date.to_string()),
        (_, Some(&[year @ 1000..=9999, month, day])) => (year, month, day),
        (_, Some(&[first, second, year @ 1000..=9999])) if first > 12 || first == second || text.contains('.') => {
            (year, second, first)
        }
        (_, Some(&[first, second @ 13..=31, year @ 1000..=9999])) => (year, first, second),
        (_, Some([_, _, _])) => return None,
        _ => return Some(text.into()),
    };
    Some(format!("{year}-{month:02}-{day:02}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shorter_number_in_place_of_a_padded_code_has_lost_zeros() {
        let cases = [("12", "007"), ("012", "007"), ("7", "107"), ("7", "0"), ("5", "0.25"), ("A", "007")];
        assert_eq!(cases.map(|(text, now)| has_lost_zeros(text, now)), [true, false, false, false, false, false]);
    }

    #[test]
    fn cells_are_read_as_people_save_them_and_unclear_ones_are_refused() {
        use FieldType::*;
        for (field_type, text, has_decimal_commas, expected) in [
            (Decimal, "12,5", true, Some("12.5")),
            (Decimal, "1,250", true, Some("1.250")),
            (Decimal, "1,250", false, None),
            (Decimal, "1.250", true, None),
            (Decimal, "1.234,5", true, None),
            (Integer, "7,00", true, Some("7")),
            (Text, "007", false, Some("007")),
            (Text, "1,23E+11", true, None),
            (Boolean, "TRUE", false, Some("true")),
            (Date, "03.04.2027", true, Some("2027-04-03")),
            (Date, "1/31/2027", false, Some("2027-01-31")),
            (Date, "31-Jan-2027", false, Some("2027-01-31")),
            (Date, "2027-01-31 00:00:00", false, Some("2027-01-31")),
            (Date, "03/04/2027", false, None),
            (Date, "31-Jan-27", false, None),
        ] {
            let mut field = Field::unnamed("x", "$.x".parse().unwrap());
            field.field_type = field_type;
            assert_eq!(value(text, &field, has_decimal_commas).ok().as_deref(), expected, "{text}");
        }
    }
}
