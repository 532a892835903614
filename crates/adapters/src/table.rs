//! The table on DynamoDB.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::types::{self, AttributeValue, KeysAndAttributes, TransactWriteItem};
use nixie_core::time::Time;
use nixie_engine::fault::{Fault, Result};
use nixie_engine::ports::{Cursor, Expect, Index, Item, Key, Page, Put, Range, Table};

use crate::fault::{fault, kind_of, unbuildable};

type Attributes = HashMap<String, AttributeValue>;

pub struct DynamoTable {
    client: Client,
    name: String,
}

impl DynamoTable {
    pub fn new(aws: &SdkConfig, name: &str) -> DynamoTable {
        DynamoTable { client: Client::new(aws), name: name.into() }
    }

    async fn put_one(&self, put: &Put) -> Result<bool> {
        let (condition, values) = condition(put);
        let request = self.client.put_item().table_name(&self.name).set_item(Some(attributes(&put.item)));
        let request =
            request.set_expression_attribute_names(stamp_name(&condition)).set_condition_expression(condition);
        match request.set_expression_attribute_values(values).send().await {
            Ok(_) => Ok(true),
            Err(error)
                if error.as_service_error().is_some_and(|error| error.is_conditional_check_failed_exception()) =>
            {
                Ok(false)
            }
            Err(error) => Err(fault(error)),
        }
    }

    async fn put_together(&self, puts: &[Put]) -> Result<bool> {
        let mut request = self.client.transact_write_items();
        for put in puts {
            let (condition, values) = condition(put);
            if put.removes {
                let key = key_attributes(None, &put.item.key).collect();
                let delete = types::Delete::builder().table_name(&self.name).set_key(Some(key));
                let delete = delete
                    .set_expression_attribute_names(stamp_name(&condition))
                    .set_condition_expression(condition)
                    .set_expression_attribute_values(values);
                let delete = TransactWriteItem::builder().delete(delete.build().map_err(unbuildable)?);
                request = request.transact_items(delete.build());
                continue;
            }
            let write = types::Put::builder().table_name(&self.name).set_item(Some(attributes(&put.item)));
            let write =
                write.set_expression_attribute_names(stamp_name(&condition)).set_condition_expression(condition);
            let write = write.set_expression_attribute_values(values).build().map_err(unbuildable)?;
            request = request.transact_items(TransactWriteItem::builder().put(write).build());
        }
        let Err(error) = request.send().await else { return Ok(true) };
        let Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) = error.as_service_error() else {
            return Err(fault(error));
        };
        // A conflict with another transaction, or a throttle, also cancels one, and is no failed condition.
        let codes: Vec<_> = cancelled
            .cancellation_reasons()
            .iter()
            .filter_map(|reason| reason.code())
            .filter(|code| *code != "None")
            .collect();
        match codes.first() {
            _ if codes.contains(&"ConditionalCheckFailed") => Ok(false),
            Some(code) => Err(Fault::new(kind_of(code), format!("the transaction was cancelled ({code})"))),
            None => Err(fault(error)),
        }
    }
}

#[async_trait]
impl Table for DynamoTable {
    async fn get(&self, key: &Key) -> Result<Option<Item>> {
        let request = self.client.get_item().table_name(&self.name).set_key(Some(key_attributes(None, key).collect()));
        Ok(request.consistent_read(true).send().await.map_err(fault)?.item.map(item))
    }

    async fn get_many(&self, keys: &[Key]) -> Result<Vec<Item>> {
        let keys = keys.iter().map(|key| key_attributes(None, key).collect()).collect();
        let mut wanted =
            KeysAndAttributes::builder().set_keys(Some(keys)).consistent_read(true).build().map_err(unbuildable)?;
        let mut items = Vec::new();
        loop {
            let answer = self.client.batch_get_item().request_items(&self.name, wanted).send().await.map_err(fault)?;
            items.extend(answer.responses.into_iter().flat_map(HashMap::into_values).flatten().map(item));
            let unprocessed = answer.unprocessed_keys.and_then(|mut by_table| by_table.remove(&self.name));
            let Some(rest) = unprocessed.filter(|rest| !rest.keys.is_empty()) else { return Ok(items) };
            wanted = rest;
            wanted.consistent_read = Some(true);
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    async fn put(&self, puts: &[Put]) -> Result<bool> {
        match puts {
            [one] if !one.removes => self.put_one(one).await,
            _ => self.put_together(puts).await,
        }
    }

    async fn delete(&self, key: &Key) -> Result<()> {
        let request =
            self.client.delete_item().table_name(&self.name).set_key(Some(key_attributes(None, key).collect()));
        request.send().await.map(drop).map_err(fault)
    }

    async fn query(&self, range: &Range) -> Result<Page> {
        let (partition, sort) = key_names(range.index);
        let bounds = match (&range.from, &range.to) {
            (Some(_), Some(_)) => format!(" AND {sort} BETWEEN :low AND :high"),
            (Some(_), None) => format!(" AND {sort} >= :low"),
            (None, Some(_)) => format!(" AND {sort} <= :high"),
            (None, None) => String::new(),
        };
        let values =
            [(":partition", Some(&range.partition)), (":low", range.from.as_ref()), (":high", range.to.as_ref())];
        let start = range.after.as_ref().map(|after| {
            let in_index = Key::new(&range.partition, &after.sort);
            key_attributes(range.index, &in_index).chain(key_attributes(None, &after.key)).collect()
        });
        let request = (self.client.query().table_name(&self.name))
            .set_index_name(range.index.map(|index| if index == Index::Changes { "changes" } else { "work" }.into()))
            .key_condition_expression(format!("{partition} = :partition{bounds}"))
            .set_expression_attribute_values(Some(
                values.into_iter().filter_map(|(name, value)| Some(text(name, value?))).collect(),
            ))
            .consistent_read(range.index.is_none())
            .scan_index_forward(!range.descending)
            .set_limit(range.limit.map(|limit| limit.try_into().unwrap_or(i32::MAX)))
            .set_exclusive_start_key(start);
        let answer = request.send().await.map_err(fault)?;
        let next = answer.last_evaluated_key.filter(|last| !last.is_empty()).map(|mut last| {
            let sort = last.get(sort).and_then(|value| value.as_s().ok()).cloned().unwrap_or_default();
            Cursor { key: take_key(&mut last, None).unwrap_or_default(), sort }
        });
        let projected = |item: Item| Item { key: item.key, data: item.data, ..Item::default() };
        let items = answer
            .items
            .into_iter()
            .flatten()
            .map(item)
            .map(|item| if range.index.is_some() { projected(item) } else { item });
        Ok(Page { items: items.collect(), next })
    }
}

fn key_names(index: Option<Index>) -> (&'static str, &'static str) {
    match index {
        None => ("pk", "sk"),
        Some(Index::Changes) => ("changes_pk", "changes_sk"),
        Some(Index::Work) => ("work_pk", "work_sk"),
    }
}

fn text(name: &str, value: &str) -> (String, AttributeValue) {
    (name.into(), AttributeValue::S(value.into()))
}

fn key_attributes(index: Option<Index>, key: &Key) -> impl Iterator<Item = (String, AttributeValue)> + use<> {
    let (partition, sort) = key_names(index);
    [text(partition, &key.partition), text(sort, &key.sort)].into_iter()
}

fn attributes(item: &Item) -> Attributes {
    let views = [None, Some(Index::Changes), Some(Index::Work)].into_iter();
    let keys = views.filter_map(|view| Some(key_attributes(view, item.key_in(view)?))).flatten();
    keys.chain([text("stamp", &item.stamp), text("data", &item.data)])
        .chain(item.detail.as_ref().map(|detail| text("detail", detail)))
        .chain(item.expires.map(|at| ("expires".into(), AttributeValue::N(at.seconds().to_string()))))
        .collect()
}

fn take(attributes: &mut Attributes, name: &str) -> Option<String> {
    match attributes.remove(name)? {
        AttributeValue::S(text) | AttributeValue::N(text) => Some(text),
        _ => None,
    }
}

fn take_key(attributes: &mut Attributes, index: Option<Index>) -> Option<Key> {
    let (partition, sort) = key_names(index);
    Some(Key { partition: take(attributes, partition)?, sort: take(attributes, sort)? })
}

fn item(mut attributes: Attributes) -> Item {
    let attributes = &mut attributes;
    Item {
        key: take_key(attributes, None).unwrap_or_default(),
        stamp: take(attributes, "stamp").unwrap_or_default(),
        data: take(attributes, "data").unwrap_or_default(),
        detail: take(attributes, "detail"),
        changes: take_key(attributes, Some(Index::Changes)),
        work: take_key(attributes, Some(Index::Work)),
        expires: take(attributes, "expires")
            .and_then(|seconds| seconds.parse::<i64>().ok())
            .map(|seconds| Time(seconds * 1000)),
    }
}

fn condition(put: &Put) -> (Option<String>, Option<Attributes>) {
    let own = text(":own", &put.item.stamp);
    match &put.expect {
        Expect::Anything => (None, None),
        Expect::Nothing => (Some("attribute_not_exists(pk) OR #stamp = :own".into()), Some([own].into())),
        Expect::Stamp(stamp) => {
            (Some("#stamp = :read OR #stamp = :own".into()), Some([own, text(":read", stamp)].into()))
        }
    }
}

fn stamp_name(condition: &Option<String>) -> Option<HashMap<String, String>> {
    condition.as_ref().map(|_| [("#stamp".into(), "stamp".into())].into())
}
