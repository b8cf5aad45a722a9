//! Each provider's lease, and the state that only its holder may write.
//!
//! The two share one row. A run takes the lease and reads the state in one request, and every later
//! write of the state carries the lease's token as its condition. So a run that has outlived its
//! lease can change nothing.

use std::collections::BTreeMap;

use alloy_primitives::Address;
use aws_sdk_dynamodb::{
    operation::update_item::UpdateItemError,
    types::{ReturnValue, ReturnValuesOnConditionCheckFailure},
};
use serde::{Deserialize, Serialize};
use slotkeeper_domain::{
    failure::{Failure, Reason},
    ids::RunId,
    job::JobType,
    runs::state::ProviderState,
    time::Timestamp,
};
use uuid::Uuid;

use crate::{
    error::table_failure,
    table::{Key, Range, Select, Table, Write, Written, decode, value},
};

const PARTITION: &str = "states";

/// The right to work on one provider. Each write under it fails once another run has taken it.
#[derive(Debug)]
pub struct Lease {
    provider: Address,
    token: Uuid,
}

/// The run that holds or held a lease.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LeaseOwner {
    /// The run.
    pub run: RunId,
    /// Its kind of work.
    pub job_type: JobType,
    /// When it began.
    pub since: Timestamp,
    /// When the lease lapses.
    pub until: Timestamp,
}

/// What came of asking for a lease.
#[derive(Debug)]
pub enum Acquired {
    /// It was free or had lapsed.
    Taken {
        /// The lease.
        lease: Lease,
        /// The provider's state.
        state: Box<ProviderState>,
        /// The run that let it lapse, if one did.
        abandoned_by: Option<LeaseOwner>,
    },
    /// Another run holds it.
    Busy(LeaseOwner),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct StateRow {
    sk: Address,
    lease_token: Option<Uuid>,
    lease_holder: Option<LeaseOwner>,
    provider_state: ProviderState,
}

fn state_key(provider: Address) -> Key {
    Key::new(PARTITION, format_args!("{provider:#x}"))
}

impl Table {
    /// Takes a provider's lease, and reads its state in the same request.
    pub async fn acquire(&self, provider: Address, owner: LeaseOwner) -> Result<Acquired, Failure> {
        let token = Uuid::new_v4();
        self.despite_contention(|| self.try_to_acquire(provider, owner, token))
            .await
    }

    /// Gives `None` if a transaction on the same row got in the way.
    async fn try_to_acquire(
        &self,
        provider: Address,
        owner: LeaseOwner,
        token: Uuid,
    ) -> Result<Option<Acquired>, Failure> {
        let update = "SET leaseToken = :token, leaseHolder = :holder, leaseUntil = :until";
        // The last clause lets the SDK's retry pass when the first attempt's answer was lost.
        let is_free =
            "attribute_not_exists(leaseUntil) OR leaseUntil <= :now OR leaseToken = :token";
        let request = self
            .client
            .update_item()
            .table_name(&self.name)
            .set_key(Some(self.key_item(&state_key(provider))))
            .update_expression(update)
            .condition_expression(is_free)
            .expression_attribute_values(":token", value(token))
            .expression_attribute_values(":holder", value(owner))
            .expression_attribute_values(":until", value(owner.until.as_millisecond()))
            .expression_attribute_values(":now", value(self.clock.now().as_millisecond()))
            .return_values(ReturnValue::AllOld)
            .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld);

        match request.send().await {
            Ok(output) => {
                let before: StateRow = decode(output.attributes.unwrap_or_default())?;
                let was_anothers = before.lease_token != Some(token);
                Ok(Some(Acquired::Taken {
                    lease: Lease { provider, token },
                    state: Box::new(before.provider_state),
                    abandoned_by: before.lease_holder.filter(|_| was_anothers),
                }))
            }
            Err(error) => match error.as_service_error() {
                Some(UpdateItemError::ConditionalCheckFailedException(refusal)) => {
                    let row: StateRow = decode(refusal.item.clone().unwrap_or_default())?;
                    Ok(row.lease_holder.map(Acquired::Busy))
                }
                Some(UpdateItemError::TransactionConflictException(_)) => Ok(None),
                _ => Err(table_failure("take the provider's lease", error)),
            },
        }
    }

    /// Saves `state` along with `writes`. Returns false, with nothing saved, if a condition of
    /// those does not hold.
    pub async fn save(
        &self,
        lease: &Lease,
        state: &ProviderState,
        writes: Vec<Write>,
    ) -> Result<bool, Failure> {
        let update = "SET providerState = :state";
        self.write_under(lease, state, update, writes).await
    }

    /// Saves `state` and `writes`, and gives the lease up, all at once.
    pub async fn release(
        &self,
        lease: &Lease,
        state: &ProviderState,
        writes: Vec<Write>,
    ) -> Result<(), Failure> {
        let update = "SET providerState = :state REMOVE leaseToken, leaseHolder, leaseUntil";
        self.write_under(lease, state, update, writes).await?;
        Ok(())
    }

    async fn write_under(
        &self,
        lease: &Lease,
        state: &ProviderState,
        update: &str,
        more: Vec<Write>,
    ) -> Result<bool, Failure> {
        let state_write = Write::update(state_key(lease.provider), update)
            .with(":state", state)
            .when("leaseToken = :token")
            .with(":token", lease.token);
        let mut writes = vec![state_write];
        writes.extend(more);
        match self.transact(&writes).await? {
            Written::All => Ok(true),
            Written::Refused(refused) if refused.contains(&0) => Err(Failure::new(
                Reason::Interrupted,
                "the run outlived its lease, and another has taken over",
            )),
            Written::Refused(_) => Ok(false),
        }
    }

    /// The states of the providers whose addresses are in `range`.
    pub async fn states(&self, range: Range) -> Result<BTreeMap<Address, ProviderState>, Failure> {
        let rows: Vec<StateRow> = self
            .rows(Select::partition(PARTITION).within(range))
            .await?;
        Ok(rows
            .into_iter()
            .map(|row| (row.sk, row.provider_state))
            .collect())
    }

    /// Lets every lease lapse now. This is safe only when no run is alive.
    pub async fn expire_leases(&self) -> Result<(), Failure> {
        let rows: Vec<StateRow> = self.rows(Select::partition(PARTITION)).await?;
        let held = rows.iter().filter(|row| row.lease_token.is_some());
        let expiries = held.map(|row| Write::update(state_key(row.sk), "REMOVE leaseUntil"));
        self.write_each(expiries.collect()).await
    }
}
