//! The keys and addresses of the payer and the providers.
//!
//! All are derived from the sandbox's seed, so the same seed always gives the same ones.

use alloy::{
    primitives::{Address, B256, keccak256},
    signers::local::PrivateKeySigner,
};
use slotkeeper_domain::ids::ProviderId;
use url::Url;

use crate::{
    contracts::{Registration, addresses},
    curio::MAX_PIECE_BYTES,
};

/// The keys and addresses that follow from a seed.
pub struct Identities {
    seed: u64,
    pub payer: PrivateKeySigner,
    pub session_key: PrivateKeySigner,
    /// Another payer, whose sets are none of slotkeeper's business.
    pub other_payer: Address,
}

impl Identities {
    pub fn new(seed: u64) -> Self {
        let key = |role| {
            PrivateKeySigner::from_bytes(&derive(seed, role))
                .expect("all but 2⁻¹²⁷ of hashes are keys")
        };
        let other_payer = Address::from_word(derive(seed, "stranger"));
        Self {
            seed,
            payer: key("payer"),
            session_key: key("session key"),
            other_payer,
        }
    }

    /// A valid registry entry for the provider that listens at `url`.
    pub fn registration(&self, id: ProviderId, url: &Url) -> Registration {
        let address = |role| Address::from_word(derive(self.seed, &format!("{role} {id}")));
        let capabilities: [(&str, &[u8]); 9] = [
            ("serviceURL", url.as_str().trim_end_matches('/').as_bytes()),
            ("minPieceSizeInBytes", &[127]),
            ("maxPieceSizeInBytes", &MAX_PIECE_BYTES.to_be_bytes()),
            ("storagePricePerTibPerDay", &[1]),
            ("minProvingPeriodInEpochs", &[30]),
            ("location", b"C=US"),
            ("paymentTokenAddress", addresses::USDFC.as_slice()),
            ("ipniPiece", &[1]),
            ("ipniIpfs", &[1]),
        ];
        Registration {
            address: address("provider"),
            payee: address("payee"),
            name: format!("sandbox-{id}"),
            description: "A simulated provider".to_owned(),
            capabilities: capabilities
                .map(|(key, value)| (key.to_owned(), value.to_vec().into()))
                .into(),
            active: true,
        }
    }
}

fn derive(seed: u64, role: &str) -> B256 {
    keccak256(format!("slotkeeper sandbox {seed} {role}"))
}
