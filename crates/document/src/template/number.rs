//! Numbers that keep their digits. Jinja's own would print 1.50 as 1.5, and round a 40-digit id.

use std::{cmp::Ordering, fmt, sync::Arc};

use minijinja::{
    Error, Value,
    value::{DynObject, Object, ObjectRepr},
};

use super::refusal;
use crate::clip;

#[derive(Debug)]
pub(super) struct Exact {
    written: String,
    decimal: Decimal,
}

/// One of Jinja's own numbers if that prints the same, and otherwise an `Exact`.
pub(super) fn from_digits(written: &str) -> Value {
    native(written).filter(|value| value.to_string() == written).unwrap_or_else(|| exact(written))
}

fn native(written: &str) -> Option<Value> {
    let integer = written.parse::<i64>().map(Value::from).or_else(|_| written.parse::<i128>().map(Value::from));
    integer.ok().or_else(|| written.parse::<f64>().ok().filter(|float| float.is_finite()).map(Value::from))
}

fn exact(written: &str) -> Value {
    Value::from_object(Exact { written: written.to_owned(), decimal: Decimal::of(written) })
}

/// Makes any number an `Exact`, since an object can be compared only with its own kind.
pub(super) fn comparable(value: &Value) -> Value {
    if value.is_number() && is_finite(value) { exact(&value.to_string()) } else { value.clone() }
}

/// Makes an `Exact` one of Jinja's own numbers, unless that would round it.
pub(super) fn computable(value: &Value) -> Result<Value, Error> {
    let Some(Exact { written, decimal }) = value.downcast_object_ref() else { return Ok(value.clone()) };
    // Arithmetic on a whole number that is held as a float would drop its last digits.
    let is_whole = written.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    native(written)
        .filter(|native| is_whole == native.is_integer() && Decimal::of(&native.to_string()) == *decimal)
        .ok_or_else(|| {
            refusal(format!(
                "{} has too many digits to calculate with; it can be printed and compared",
                clip(written, 60)
            ))
        })
}

pub(super) fn is_number(value: &Value) -> bool {
    value.is_number() || value.downcast_object_ref::<Exact>().is_some()
}

pub(super) fn is_finite(value: &Value) -> bool {
    !f64::try_from(value.clone()).is_ok_and(|float| !float.is_finite())
}

impl Object for Exact {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.decimal.sign != 0
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        other.downcast_ref::<Self>().map(|other| self.decimal.compare(&other.decimal))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

/// sign × 0.digits × 10^exponent, with no zero at either end of the digits.
#[derive(Debug, Default, PartialEq, Eq)]
struct Decimal {
    sign: i8,
    exponent: i128,
    digits: String,
}

impl Decimal {
    fn of(written: &str) -> Self {
        let (mantissa, power) = written.split_once(['e', 'E']).unwrap_or((written, "0"));
        let power = power.parse().unwrap_or(if power.starts_with('-') { i64::MIN } else { i64::MAX });
        let unsigned = mantissa.trim_start_matches('-');
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let all = [whole, fraction].concat();
        let significant = all.trim_start_matches('0');
        if significant.is_empty() {
            return Self::default();
        }
        Self {
            sign: if mantissa.starts_with('-') { -1 } else { 1 },
            exponent: i128::from(power) + significant.len() as i128 - fraction.len() as i128,
            digits: significant.trim_end_matches('0').to_owned(),
        }
    }

    fn compare(&self, other: &Self) -> Ordering {
        let by_size = (self.exponent, &self.digits).cmp(&(other.exponent, &other.digits));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { by_size.reverse() } else { by_size })
    }
}
