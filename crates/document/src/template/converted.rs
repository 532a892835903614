//! A view of a list or an object that converts what is in it as it is read, so that `'a' in big` stays cheap.

use std::sync::Arc;

use minijinja::{
    Value,
    value::{Enumerator, Object, ObjectRepr, ValueKind},
};

use super::{number, print, refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Leaves {
    Comparable,
    Computable,
    Worded,
}

#[derive(Debug)]
pub(super) struct Converted {
    container: Value,
    leaves: Leaves,
}

impl Converted {
    pub fn of(value: Value, leaves: Leaves) -> Value {
        match (value.kind(), leaves) {
            _ if value.downcast_object_ref::<Self>().is_some_and(|view| view.leaves == leaves) => value,
            (ValueKind::Seq | ValueKind::Iterable | ValueKind::Map, _) => {
                Value::from_object(Self { container: value, leaves })
            }
            (ValueKind::Bool, Leaves::Worded) => value.is_true().to_string().into(),
            (ValueKind::None, Leaves::Worded) => refusal(print::not_text("null")).into(),
            (_, Leaves::Worded) => value,
            _ if value.is_safe() => print::unmarked(&value).into(),
            (_, Leaves::Comparable) => number::comparable(&value),
            // A number that is too long is left as it is, and Jinja then refuses to calculate with it.
            (_, Leaves::Computable) => number::computable(&value).unwrap_or(value),
        }
    }
}

impl Object for Converted {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        self.container.as_object().map_or(ObjectRepr::Plain, |object| object.repr())
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let item = self.container.as_object()?.get_value(&number::computable(key).ok()?)?;
        Some(Self::of(item, self.leaves))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let leaves = self.leaves;
        match self.container.try_iter() {
            Ok(keys) if self.container.kind() == ValueKind::Map => Enumerator::Iter(Box::new(keys)),
            Ok(items) => Enumerator::Iter(Box::new(items.map(move |item| Self::of(item, leaves)))),
            Err(_) => Enumerator::NonEnumerable,
        }
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        self.container.len()
    }
}
