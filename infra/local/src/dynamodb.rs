//! The emulated table, with the keys, indexes and expiry that the template declares.

use std::path::Path;

use anyhow::{Context, Result};
use aws_sdk_dynamodb::{
    Client,
    types::{
        AttributeDefinition, BillingMode, GlobalSecondaryIndex, KeySchemaElement, KeyType,
        Projection, ProjectionType, ScalarAttributeType, TimeToLiveSpecification,
    },
};
use dynoxide::Database;
use slotkeeper_aws::table::schema;

pub const TABLE: &str = "slotkeeper";

/// The database in `file`, or else a new one in memory.
pub fn open_database(file: Option<&Path>) -> Result<Database> {
    let Some(file) = file else {
        return Ok(Database::memory()?);
    };
    let path = file.to_str().context("the path is not UTF-8")?;
    Ok(Database::new(path)?)
}

/// Creates the table, unless the database already has it.
pub async fn create_table(client: &Client) -> Result<()> {
    let created = client
        .create_table()
        .table_name(TABLE)
        .billing_mode(BillingMode::PayPerRequest)
        .set_key_schema(Some(key_schema(schema::KEY)?))
        .set_attribute_definitions(Some(key_attributes()?))
        .global_secondary_indexes(index(schema::BY_TIME)?)
        .global_secondary_indexes(index(schema::BY_PROVIDER)?)
        .send()
        .await;
    if let Err(error) = &created
        && let Some(error) = error.as_service_error()
        && error.is_resource_in_use_exception()
    {
        return Ok(());
    }
    created.context("could not create the table")?;
    enable_expiry(client).await
}

fn key_schema([partition, sort]: [&str; 2]) -> Result<Vec<KeySchemaElement>> {
    let element = |name: &str, kind| {
        KeySchemaElement::builder()
            .attribute_name(name)
            .key_type(kind)
            .build()
    };
    Ok(vec![
        element(partition, KeyType::Hash)?,
        element(sort, KeyType::Range)?,
    ])
}

/// Every attribute that is part of a key, of the table or of an index. All are strings.
fn key_attributes() -> Result<Vec<AttributeDefinition>> {
    let index_keys = [schema::BY_TIME[1], schema::BY_PROVIDER[1], schema::POSITION];
    let mut definitions = Vec::new();
    for name in schema::KEY.into_iter().chain(index_keys) {
        let definition = AttributeDefinition::builder()
            .attribute_name(name)
            .attribute_type(ScalarAttributeType::S)
            .build()?;
        definitions.push(definition);
    }
    Ok(definitions)
}

fn index([name, partition]: [&str; 2]) -> Result<GlobalSecondaryIndex> {
    let every_attribute = Projection::builder()
        .projection_type(ProjectionType::All)
        .build();
    let index = GlobalSecondaryIndex::builder()
        .index_name(name)
        .set_key_schema(Some(key_schema([partition, schema::POSITION])?))
        .projection(every_attribute)
        .build()?;
    Ok(index)
}

async fn enable_expiry(client: &Client) -> Result<()> {
    let expiry = TimeToLiveSpecification::builder()
        .attribute_name(schema::EXPIRY)
        .enabled(true)
        .build()?;
    client
        .update_time_to_live()
        .table_name(TABLE)
        .time_to_live_specification(expiry)
        .send()
        .await?;
    Ok(())
}
