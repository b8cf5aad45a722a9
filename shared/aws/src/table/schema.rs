//! The names of the attributes and indexes that the table must be created with.
//!
//! The deployed table and the local one must both agree with these.

/// The table's partition key.
pub const PARTITION_KEY: &str = "pk";
/// The table's sort key.
pub const SORT_KEY: &str = "sk";
/// The attribute that names the list a row is in.
pub const LIST: &str = "listName";
/// The attribute that names the provider's own list that a row is in.
pub const PROVIDER_LIST: &str = "providerListName";
/// The sort key of both indexes.
pub const POSITION: &str = "listPosition";
/// The time-to-live attribute.
pub const EXPIRY: &str = "expiresAt";

/// The table's partition and sort key.
pub const KEY: [&str; 2] = [PARTITION_KEY, SORT_KEY];
/// The index that lists the rows of one kind by time, and its partition key.
pub const BY_TIME: [&str; 2] = ["byTime", LIST];
/// The index that lists one provider's rows of one kind by time, and its partition key.
pub const BY_PROVIDER: [&str; 2] = ["byProvider", PROVIDER_LIST];
