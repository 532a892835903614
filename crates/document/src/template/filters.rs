//! Jinja's filters and tests, given their arguments in the form that makes their answers right.

use minijinja::{
    Environment, Error, State, Value, filters, functions, tests,
    value::{Rest, ValueKind, ValueOrKwargs},
};

use super::{
    converted::{Converted, Leaves},
    number, operators,
    print::{self, JsonText},
};

type Convert = fn(&State, &Value) -> Result<Value, Error>;

macro_rules! builtins {
    ($module:ident: $($($name:literal)|+ => $function:ident),+ $(,)?) => {
        [$($(($name, Value::from_function($module::$function))),+),+]
    };
}

pub(super) fn install(environment: &mut Environment<'static>) {
    environment.add_filter(operators::COMPARED, comparable);
    environment.add_filter(operators::CALCULATED, number::computable);
    environment.add_filter("string", print::text);
    environment.add_filter("tojson", |state: &State, value: &Value| {
        print::json(state, value).map(|json| Value::from_object(JsonText(json)))
    });
    for name in ["default", "d"] {
        environment.add_filter(name, default);
    }
    // Every value is escaped, once, whatever the template says.
    for name in ["escape", "e"] {
        environment.add_filter(name, print::text);
    }
    environment.remove_filter("safe");
    environment.remove_filter("pprint");
    environment.remove_global("debug");

    let ordering = builtins!(filters: "sort" => sort, "min" => min, "max" => max, "unique" => unique,
        "groupby" => groupby, "dictsort" => dictsort);
    let arithmetic = builtins!(filters: "abs" => abs, "int" => int, "float" => float, "round" => round, "sum" => sum,
        "format" => format);
    let wording = builtins!(filters: "upper" => upper, "lower" => lower, "title" => title, "trim" => trim,
        "capitalize" => capitalize, "replace" => replace, "join" => join);
    for (builtins, convert) in [(&ordering[..], comparable as Convert), (&arithmetic, computable), (&wording, worded)] {
        for (name, builtin) in builtins {
            environment.add_filter(*name, converting(builtin.clone(), convert, usize::MAX));
        }
    }
    for (name, builtin) in builtins!(filters: "split" => split, "lines" => lines) {
        environment.add_filter(name, converting(builtin, print::text, 1));
    }
    // Jinja's own `indent` pays for its result before it builds it. The function that it exports does not.
    let indent = Value::from_function(move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
        let arguments = arguments.into_values();
        pay_for_indent(state, &arguments)?;
        Value::from_function(filters::indent).call(state, &arguments)
    });
    environment.add_filter("indent", converting(indent, print::text, 1));

    let comparing = builtins!(tests: "eq" | "equalto" | "==" => is_eq, "ne" | "!=" => is_ne, "in" => is_in,
        "lt" | "lessthan" | "<" => is_lt, "le" | "<=" => is_le, "gt" | "greaterthan" | ">" => is_gt, "ge" | ">=" => is_ge);
    let numeric = builtins!(tests: "odd" => is_odd, "even" => is_even, "divisibleby" => is_divisibleby,
        "integer" | "int" => is_integer, "float" => is_float);
    for (builtins, convert) in [(&comparing[..], comparable as Convert), (&numeric, computable)] {
        for (name, builtin) in builtins {
            let test = converting(builtin.clone(), convert, usize::MAX);
            environment.add_test(*name, move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
                test(state, arguments).map(|answer| answer.is_true())
            });
        }
    }
    environment.add_test("number", number::is_number);
    environment.add_function("range", converting(Value::from_function(functions::range), computable, usize::MAX));
}

fn converting(
    builtin: Value,
    convert: Convert,
    argument_count: usize,
) -> impl Fn(&mut State, Rest<ValueOrKwargs>) -> Result<Value, Error> + Send + Sync + 'static {
    move |state, arguments| {
        let mut arguments = arguments.into_values();
        for argument in arguments.iter_mut().take(argument_count).filter(|argument| !argument.is_kwargs()) {
            *argument = convert(state, argument)?;
        }
        builtin.call(state, &arguments)
    }
}

fn pay_for_indent(state: &State, arguments: &[Value]) -> Result<(), Error> {
    let lines = arguments.first().and_then(Value::as_str).map_or(0, |text| text.lines().count());
    let width = |argument: &Value| match argument.is_kwargs() {
        true => argument.get_attr("width").ok()?.as_usize(),
        false => argument.as_usize(),
    };
    let widest = arguments.iter().skip(1).filter_map(width).max().unwrap_or_default();
    state.consume_fuel((widest.saturating_mul(lines + 1) / 64) as u64)
}

/// Unlike Jinja's, this replaces null too, which is how most producers say that a value is missing.
fn default(state: &State, value: &Value, arguments: Rest<Value>) -> Result<Value, Error> {
    filters::default(state, if value.is_none() { &Value::UNDEFINED } else { value }, arguments)
}

fn comparable(state: &State, value: &Value) -> Result<Value, Error> {
    refuse_undefined(state, value)?;
    Ok(Converted::of(value.clone(), Leaves::Comparable))
}

fn computable(state: &State, value: &Value) -> Result<Value, Error> {
    refuse_undefined(state, value)?;
    Ok(Converted::of(number::computable(value)?, Leaves::Computable))
}

fn worded(state: &State, value: &Value) -> Result<Value, Error> {
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => {
            let word = |item: Value| {
                print::descend(state, &item, 0)?;
                match item.kind() {
                    ValueKind::Map => Ok(Converted::of(item, Leaves::Worded)),
                    _ => print::text(state, &item),
                }
            };
            value.try_iter()?.map(word).collect()
        }
        // Counts, such as the last argument of `replace`, stay numbers. Jinja prints those correctly.
        ValueKind::Number => Ok(value.clone()),
        _ => print::text(state, value),
    }
}

fn refuse_undefined(state: &State, value: &Value) -> Result<(), Error> {
    if value.is_undefined() { print::text(state, value).map(drop) } else { Ok(()) }
}
