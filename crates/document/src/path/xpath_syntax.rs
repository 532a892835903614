//! Parses the subset of XPath that addresses one value: steps down the tree, with predicates.

use xmlparser::XmlCharExt;

use super::{
    INTO,
    xpath::{Predicate, Step, Test, XPath},
};
use crate::{
    SPACE,
    tree::{Fault, Kind},
};

/// Reads up to `|>` or the end, and returns how far that was.
pub(super) fn parse(source: &str) -> Result<(XPath, usize), Fault> {
    let mut parser = Parser { source, at: 0 };
    let mut steps: Vec<Step> = Vec::new();
    while !parser.rest().is_empty() && !parser.rest().starts_with(INTO) {
        if steps.last().is_some_and(|step| step.test.kind != Kind::Element) {
            return Err(parser.fault("an attribute or text() must be the last step"));
        }
        steps.push(parser.step()?);
    }
    Ok((XPath { steps }, parser.at))
}

struct Parser<'a> {
    source: &'a str,
    at: usize,
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn fault(&self, cause: &str) -> Fault {
        Fault::new(self.at, cause)
    }

    fn advance(&mut self, len: usize) -> &'a str {
        let (taken, rest) = self.rest().split_at(len);
        self.at = self.source.len() - rest.trim_start_matches(SPACE).len();
        taken
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        if found {
            self.advance(token.len());
        }
        found
    }

    fn span_of(&self, accepts: impl Fn(char) -> bool) -> usize {
        self.rest().find(|character| !accepts(character)).unwrap_or(self.rest().len())
    }

    fn step(&mut self) -> Result<Step, Fault> {
        let at_any_depth = self.eat("//");
        if !at_any_depth && !self.eat("/") {
            return Err(self.fault("expected /, [ or the end of the path"));
        }
        let mut step = Step { at_any_depth, test: self.test()?, predicates: Vec::new() };
        while self.eat("[") {
            self.predicate(&mut step.predicates)?;
            if !self.eat("]") {
                return Err(
                    self.fault("expected ]; a condition can be [2], [@name], [@name='value'] or [child='value']")
                );
            }
        }
        Ok(step)
    }

    fn test(&mut self) -> Result<Test, Fault> {
        if self.eat("text()") {
            return Ok(Test { kind: Kind::Text, name: None });
        }
        let kind = if self.eat("@") { Kind::Attribute } else { Kind::Element };
        if self.eat("*") {
            return Ok(Test { kind, name: None });
        }
        let len = self.span_of(|character| character.is_xml_name());
        let (name, after) = self.rest().split_at(len);
        if name.contains("::") || name.starts_with("..") {
            return Err(self.fault("axes are not supported; go down the document with / and //"));
        }
        if after.starts_with('(') {
            return Err(self.fault("the only functions are text() and last()"));
        }
        let is_name = |part: &str| part.starts_with(|first: char| first.is_xml_name_start());
        if !name.split(':').all(is_name) || name.matches(':').count() > 1 {
            return Err(self.fault("expected a name, @name, * or text()"));
        }
        Ok(Test { kind, name: Some(self.advance(len).to_owned()) })
    }

    fn predicate(&mut self, into: &mut Vec<Predicate>) -> Result<(), Fault> {
        let digits = self.span_of(|character| character.is_ascii_digit());
        if digits > 0 {
            let position = self.rest()[..digits].parse().unwrap_or(usize::MAX);
            if position == 0 {
                return Err(self.fault("positions are counted from 1"));
            }
            self.advance(digits);
            into.push(Predicate::Position(position));
        } else if self.eat("last()") {
            into.push(Predicate::Last);
        } else {
            into.push(self.condition()?);
            while self.eat("and ") {
                into.push(self.condition()?);
            }
        }
        Ok(())
    }

    fn condition(&mut self) -> Result<Predicate, Fault> {
        let mut path = Vec::new();
        if !self.eat(".") {
            path.push(self.test()?);
        }
        while self.eat("/") {
            path.push(self.test()?);
        }
        let value = if self.eat("=") { Some(self.literal()?) } else { None };
        Ok(Predicate::Has { path, value })
    }

    fn literal(&mut self) -> Result<String, Fault> {
        let Some(quote @ ('\'' | '"')) = self.rest().chars().next() else {
            return Err(self.fault("put the value in quotes"));
        };
        let len = self.rest()[1..].find(quote).ok_or_else(|| self.fault("this quote is never closed"))?;
        Ok(self.advance(len + 2)[1..=len].to_owned())
    }
}
