//! Saying which rows to read, and turning that into a DynamoDB query.
//!
//! A [`Select`] names a partition, which is ordered by sort key and read consistently, or a list,
//! which is ordered by time and lags a moment.

use alloy_primitives::Address;
use aws_sdk_dynamodb::operation::query::builders::QueryFluentBuilder;

use super::{
    Table,
    item::{Item, insert_text},
    row::provider_list,
    schema,
};

/// Which rows to read, in the order of their sort key or list position.
#[derive(Clone, Debug)]
#[must_use]
pub struct Select {
    /// For a list, the index's name and its partition key.
    index: Option<[&'static str; 2]>,
    partition: String,
    range: Range,
    backwards: bool,
    limit: Option<usize>,
}

/// A stretch of sort keys or list positions.
#[derive(Clone, Debug)]
pub enum Range {
    /// All of them.
    All,
    /// Those that start with this.
    Prefix(String),
    /// Those above this.
    After(String),
    /// Those below this.
    Before(String),
    /// Those from the one to the other, both included.
    Between(String, String),
}

impl Range {
    /// Of the rows whose sort keys start with a provider's address, those of the providers above
    /// `after`, up to and including `through`.
    pub fn of_providers(after: Option<Address>, through: Option<Address>) -> Self {
        // `~` sorts after anything that follows an address.
        let end_of = |address: Address| format!("{address:#x}~");
        let start = after.map_or("0".to_owned(), end_of);
        let end = through.map_or("~".to_owned(), end_of);
        Self::Between(start, end)
    }
}

impl Select {
    /// The rows of one partition.
    pub fn partition(partition: impl ToString) -> Self {
        Self {
            index: None,
            partition: partition.to_string(),
            range: Range::All,
            backwards: false,
            limit: None,
        }
    }

    /// The rows of one list, or one provider's part of it, oldest first.
    pub fn list(name: &str, provider: Option<Address>) -> Self {
        match provider {
            Some(provider) => Self {
                index: Some(schema::BY_PROVIDER),
                ..Self::partition(provider_list(name, provider))
            },
            None => Self {
                index: Some(schema::BY_TIME),
                ..Self::partition(name)
            },
        }
    }

    /// Only those within `range`.
    pub fn within(self, range: Range) -> Self {
        Self { range, ..self }
    }

    /// Highest or newest first.
    pub fn backwards(self) -> Self {
        Self {
            backwards: true,
            ..self
        }
    }

    /// At most `limit` of them.
    pub fn limit(self, limit: usize) -> Self {
        Self {
            limit: Some(limit),
            ..self
        }
    }

    /// Only those that follow an earlier page.
    pub fn resume(self, next: Option<String>) -> Self {
        match next.filter(|position| !position.is_empty()) {
            Some(position) if self.backwards => self.within(Range::Before(position)),
            Some(position) => self.within(Range::After(position)),
            None => self,
        }
    }

    /// Whether this many rows reach the limit.
    pub(super) fn is_filled_by(&self, rows: usize) -> bool {
        self.limit == Some(rows)
    }

    /// What to [resume](Self::resume) from to get the rows after `item`.
    pub(super) fn position_of(&self, item: &Item) -> Option<String> {
        let position = item.get(self.sort_attribute())?;
        position.as_s().ok().cloned()
    }

    fn partition_attribute(&self) -> &'static str {
        match self.index {
            Some([_, partition_key]) => partition_key,
            None => schema::PARTITION_KEY,
        }
    }

    fn sort_attribute(&self) -> &'static str {
        match self.index {
            Some(_) => schema::POSITION,
            None => schema::SORT_KEY,
        }
    }

    /// The query's key condition, with the placeholders `:partition`, `:a` and `:b`.
    fn key_condition(&self) -> String {
        let partition = format!("{} = :partition", self.partition_attribute());
        let sort = self.sort_attribute();
        match self.range {
            Range::All => partition,
            Range::Prefix(_) => format!("{partition} AND begins_with({sort}, :a)"),
            Range::After(_) => format!("{partition} AND {sort} > :a"),
            Range::Before(_) => format!("{partition} AND {sort} < :a"),
            Range::Between(..) => format!("{partition} AND {sort} BETWEEN :a AND :b"),
        }
    }
}

impl Table {
    /// The request for the rows of `select`.
    pub(super) fn query(&self, select: &Select) -> QueryFluentBuilder {
        let mut values = Item::new();
        insert_text(&mut values, ":partition", self.scoped(&select.partition));
        match select.range.clone() {
            Range::All => {}
            Range::Prefix(bound) | Range::After(bound) | Range::Before(bound) => {
                insert_text(&mut values, ":a", bound);
            }
            Range::Between(low, high) => {
                insert_text(&mut values, ":a", low);
                insert_text(&mut values, ":b", high);
            }
        }
        let index_name = select.index.map(|[name, _]| name.to_owned());
        let limit = select.limit.and_then(|limit| i32::try_from(limit).ok());
        self.client
            .query()
            .table_name(&self.name)
            .set_index_name(index_name)
            .consistent_read(select.index.is_none())
            .key_condition_expression(select.key_condition())
            .set_expression_attribute_values(Some(values))
            .scan_index_forward(!select.backwards)
            .set_limit(limit)
    }
}
