//! The real functions and the real `nixie` on a local stack. [`shared`] also runs on LocalStack.

mod bulk;
mod crashes;
mod operations;
mod ordered;
mod shared;
mod slips;
mod sources;

use nixie_core::wire::message::Message;
use nixie_tests::stack::Stack;

/// Sends messages of type `T` whose JSON bodies hold their numbers, and whose ids are those numbers.
async fn send_numbered(stack: &Stack, numbers: std::ops::Range<usize>) {
    let message = |n: usize| {
        stack.operator.new_message("T", Some(&n.to_string()), format!(r#"{{"n":{n},"unit":"bad"}}"#)).unwrap()
    };
    stack.operator.produce(&numbers.map(message).collect::<Vec<Message>>()).await.unwrap();
}

/// A size that a long run can raise.
fn size(variable: &str, usual: usize) -> usize {
    std::env::var(variable).map_or(usual, |size| size.parse().unwrap())
}
