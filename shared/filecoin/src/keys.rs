//! The keys that a stack holds, and which of them signs.

use alloy::{
    primitives::{Address, B256},
    signers::local::PrivateKeySigner,
};
use serde::{Deserialize, Serialize};
use slotkeeper_domain::{
    failure::{Failure, Reason},
    ids::DealId,
    money::account::{Permission, Session},
    settings::{Network, Secret},
    time::Timestamp,
};

use crate::{
    chain::{Chain, Wallet},
    signing::Authorizer,
};

/// The payer's own key, a session key, or both.
#[derive(Clone)]
pub struct Keys {
    payer: Address,
    network: Network,
    wallet: Option<PrivateKeySigner>,
    session: Option<PrivateKeySigner>,
}

/// All that may be told about the keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeyIdentity {
    /// Whether the payer's own key is among them.
    pub has_wallet_key: bool,
    /// The session key's address.
    pub session_signer: Option<Address>,
}

impl Keys {
    /// Tells the keys apart by their addresses: any that is not the payer's is a session key.
    pub fn new(payer: Address, network: Network, keys: &[Secret<B256>]) -> Result<Self, Failure> {
        let bad = |why| Failure::new(Reason::PayerKey, why);
        let signers = keys
            .iter()
            .map(|key| PrivateKeySigner::from_bytes(key.expose()));
        let signers: Vec<_> = signers
            .collect::<Result<_, _>>()
            .map_err(|_| bad("a key is not a secp256k1 key"))?;
        let (mut wallet, mut session): (Vec<_>, Vec<_>) =
            signers.into_iter().partition(|key| key.address() == payer);
        match (wallet.len(), session.len()) {
            (0, 0) => Err(bad(
                "there is no key: set SESSION_KEY_PRIVATE_KEY or WALLET_PRIVATE_KEY",
            )),
            (_, 2..) => Err(bad("there are two keys, and neither is the payer's own")),
            _ => Ok(Self {
                payer,
                network,
                wallet: wallet.pop(),
                session: session.pop(),
            }),
        }
    }

    /// What kinds of key there are.
    pub fn identity(&self) -> KeyIdentity {
        let session_signer = self.session.as_ref().map(PrivateKeySigner::address);
        KeyIdentity {
            has_wallet_key: self.wallet.is_some(),
            session_signer,
        }
    }

    /// The session key if `session` shows that it holds `permissions` until `time`, and otherwise the payer's own.
    pub fn authorizer(
        &self,
        session: Option<&Session>,
        permissions: &[Permission],
        time: Timestamp,
    ) -> Result<Authorizer, Failure> {
        let allowed = session.ok_or_else(|| "the session key's permissions are unknown".to_owned());
        let key = match (
            &self.session,
            allowed.and_then(|session| session.allows(permissions, time)),
            &self.wallet,
        ) {
            (Some(key), Ok(()), _) | (_, _, Some(key)) => key,
            (_, lacking, None) => {
                return Err(Failure::new(
                    Reason::PayerKey,
                    lacking.err().unwrap_or_default(),
                ));
            }
        };
        Ok(Authorizer::new(
            key.clone(),
            self.payer,
            self.network.chain_id,
            self.network.fwss,
        ))
    }

    /// A secret that is the same whenever it is made for `deal` from the same key, and tells nothing of that key.
    pub fn secret_for(&self, deal: DealId) -> [u8; 32] {
        let key = self
            .wallet
            .as_ref()
            .or(self.session.as_ref())
            .expect("there is at least one key");
        let mut hasher = blake3::Hasher::new_derive_key("slotkeeper deal content v1");
        hasher
            .update(key.to_bytes().as_slice())
            .update(deal.0.as_bytes())
            .finalize()
            .into()
    }

    /// The payer's wallet, if its own key is here.
    pub fn wallet<'a>(&'a self, chain: &'a Chain) -> Option<Wallet<'a>> {
        self.wallet.as_ref().map(|key| Wallet::new(chain, key))
    }
}
