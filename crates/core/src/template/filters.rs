//! Jinja's filters and tests, given their arguments in the form that makes their answers right.

use minijinja::{
    Environment, Error, State, Value, filters, functions, tests,
    value::{Rest, ValueKind, ValueOrKwargs},
};

use super::{
    context::Members,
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
            environment.add_filter(*name, converting(builtin.clone(), convert));
        }
    }

    let comparing = builtins!(tests: "eq" | "equalto" | "==" => is_eq, "ne" | "!=" => is_ne, "in" => is_in,
        "lt" | "lessthan" | "<" => is_lt, "le" | "<=" => is_le, "gt" | "greaterthan" | ">" => is_gt, "ge" | ">=" => is_ge);
    let numeric = builtins!(tests: "odd" => is_odd, "even" => is_even, "divisibleby" => is_divisibleby,
        "integer" | "int" => is_integer, "float" => is_float);
    for (builtins, convert) in [(&comparing[..], comparable as Convert), (&numeric, computable)] {
        for (name, builtin) in builtins {
            let test = converting(builtin.clone(), convert);
            environment.add_test(*name, move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
                test(state, arguments).map(|answer| answer.is_true())
            });
        }
    }
    environment.add_test("number", number::is_number);
    environment.add_function("range", converting(Value::from_function(functions::range), computable));
}

fn converting(
    builtin: Value,
    convert: Convert,
) -> impl Fn(&mut State, Rest<ValueOrKwargs>) -> Result<Value, Error> + Send + Sync + 'static {
    move |state, arguments| {
        let mut arguments = arguments.into_values();
        for argument in arguments.iter_mut().filter(|argument| !argument.is_kwargs()) {
            *argument = convert(state, argument)?;
        }
        builtin.call(state, &arguments)
    }
}

/// Unlike Jinja's, this replaces null too, which is how most producers say that a value is missing.
fn default(state: &State, value: &Value, arguments: Rest<Value>) -> Result<Value, Error> {
    filters::default(state, if value.is_none() { &Value::UNDEFINED } else { value }, arguments)
}

fn comparable(state: &State, value: &Value) -> Result<Value, Error> {
    refuse_undefined(state, value)?;
    convert_leaves(state, value, 0, |_, leaf| {
        Ok(if leaf.is_safe() { print::unmarked(leaf).into() } else { number::comparable(leaf) })
    })
}

/// Within a list, a number that is too long is left as it is: it may not be the one that is added up.
fn computable(state: &State, value: &Value) -> Result<Value, Error> {
    refuse_undefined(state, value)?;
    convert_leaves(state, &number::computable(value)?, 0, |_, leaf| {
        Ok(if leaf.is_safe() { print::unmarked(leaf).into() } else { number::computable(leaf).unwrap_or(leaf.clone()) })
    })
}

fn worded(state: &State, value: &Value) -> Result<Value, Error> {
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => {
            let word = |item: Value| {
                print::descend(state, &item, 0)?;
                if item.kind() == ValueKind::Map { Ok(item) } else { print::text(state, &item) }
            };
            value.try_iter()?.map(word).collect()
        }
        // Counts, such as the last argument of `replace`, stay numbers. Jinja prints those correctly.
        ValueKind::Number | ValueKind::Map => Ok(value.clone()),
        _ => print::text(state, value),
    }
}

fn refuse_undefined(state: &State, value: &Value) -> Result<(), Error> {
    if value.is_undefined() { print::text(state, value).map(drop) } else { Ok(()) }
}

fn convert_leaves(state: &State, value: &Value, depth: usize, convert: Convert) -> Result<Value, Error> {
    print::descend(state, value, depth)?;
    let inner = |item: Value| convert_leaves(state, &item, depth + 1, convert);
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.map(inner).collect(),
        ValueKind::Map => {
            let members = value.try_iter()?.map(|key| Ok((key.clone(), inner(value.get_item(&key)?)?)));
            Ok(Value::from_object(Members(members.collect::<Result<_, Error>>()?)))
        }
        _ => convert(state, value),
    }
}
