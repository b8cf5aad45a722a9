//! The keys that a stack holds, and which of them signs.
//!
//! The payer's own key can do anything with the wallet. A session key can only authorise what the
//! payer has allowed it on chain, until a date. So the session key signs whenever it may.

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
    signing::{Authorizer, SigningKey},
};

/// The payer's own key, a session key, or both.
#[derive(Clone)]
pub struct Keys {
    payer: Address,
    network: Network,
    wallet: Option<SigningKey>,
    session: Option<SigningKey>,
    /// Has taken in a secret, and gives each deal its own. See [`Keys::secret_for`].
    content_secret: blake3::Hasher,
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
        let unusable = |why| Failure::new(Reason::PayerKey, why);
        let mut wallet = None;
        let mut session = None;
        for key in keys {
            let signer = PrivateKeySigner::from_bytes(key.expose())
                .map_err(|_| unusable("a key is not a secp256k1 key"))?;
            if signer.address() == payer {
                wallet = Some(signer);
            } else if session.is_none() {
                session = Some(signer);
            } else {
                return Err(unusable(
                    "there are two keys, and neither is the payer's own",
                ));
            }
        }
        let Some(main_key) = wallet.as_ref().or(session.as_ref()) else {
            let advice = "there is no key: set SESSION_KEY_PRIVATE_KEY or WALLET_PRIVATE_KEY";
            return Err(unusable(advice));
        };
        let mut content_secret = blake3::Hasher::new_derive_key("slotkeeper deal content v1");
        content_secret.update(main_key.to_bytes().as_slice());
        Ok(Self {
            payer,
            network,
            wallet: wallet.map(SigningKey::new),
            session: session.map(SigningKey::new),
            content_secret,
        })
    }

    /// What kinds of key there are.
    pub fn identity(&self) -> KeyIdentity {
        KeyIdentity {
            has_wallet_key: self.wallet.is_some(),
            session_signer: self.session.as_ref().map(SigningKey::address),
        }
    }

    /// The session key if `session` shows that it holds `permissions` until `time`, and otherwise
    /// the payer's own.
    pub fn authorizer(
        &self,
        session: Option<&Session>,
        permissions: &[Permission],
        time: Timestamp,
    ) -> Result<Authorizer, Failure> {
        let allowed = match session {
            Some(session) => session.allows(permissions, time),
            None => Err("the session key's permissions are unknown".to_owned()),
        };
        let session_key = self.session.as_ref().filter(|_| allowed.is_ok());
        let Some(key) = session_key.or(self.wallet.as_ref()) else {
            let why_not = allowed.err().unwrap_or_default();
            return Err(Failure::new(Reason::PayerKey, why_not));
        };
        let Network { chain_id, fwss, .. } = self.network;
        Ok(Authorizer::new(key.clone(), self.payer, chain_id, fwss))
    }

    /// The secret that a deal's content is made from. A repeated deal gets the same content, which
    /// no provider can know beforehand and which tells nothing of the key.
    pub fn secret_for(&self, deal: DealId) -> [u8; 32] {
        let mut hasher = self.content_secret.clone();
        hasher.update(deal.0.as_bytes());
        hasher.finalize().into()
    }

    /// The payer's wallet, if its own key is here.
    pub fn wallet<'a>(&'a self, chain: &'a Chain) -> Option<Wallet<'a>> {
        self.wallet.as_ref().map(|key| Wallet::new(chain, key))
    }
}
