//! The client's signed requests to a provider: create a set, add and remove pieces, and terminate.

use alloy::primitives::{Address, U256};
use reqwest::Method;
use serde_json::{Value, json};
use slotkeeper_domain::ids::{AddNonce, ClientDataSetId, DataSetId, PieceId, ProviderId};
use slotkeeper_filecoin::{
    piece::PieceCid,
    signing::{Authorizer, NewPiece, SigningKey},
};
use slotkeeper_sandbox::{CHAIN_ID, Key, addresses::FWSS};

use super::{Client, EPOCH, answer::Answer};

/// A request to create a set with one piece.
#[derive(Clone)]
pub struct Order {
    pub provider: ProviderId,
    pub authorizer: Authorizer,
    pub client_id: U256,
    pub nonce: U256,
    pub payee: Address,
    pub metadata: Vec<(String, String)>,
    pub content: Vec<u8>,
}

impl Client {
    pub async fn upload(&self, provider: ProviderId, bytes: &[u8]) -> PieceCid {
        let cid = PieceCid::of(bytes);
        let announced = self
            .post(provider, "pdp/piece", json!({ "pieceCid": cid }))
            .await;
        if announced.status != 200 {
            self.send(provider, Method::PUT, announced.location(), bytes.to_vec())
                .await
                .assert(204, "");
        }
        cid
    }

    pub fn authorizer(&self, key: Key) -> Authorizer {
        let key = SigningKey::new(self.signer(key).clone());
        Authorizer::new(key, self.payer(), CHAIN_ID, FWSS)
    }

    /// A good request for slot 1, for a test to alter.
    pub fn order(&self, provider: ProviderId, client_id: u64) -> Order {
        Order {
            provider,
            authorizer: self.authorizer(Key::Payer),
            client_id: U256::from(client_id),
            nonce: U256::from(client_id + 1_000_000),
            payee: self.provider(provider).payee,
            metadata: self.slot_metadata(1),
            content: vec![b'a'; 1000],
        }
    }

    pub async fn submit(&self, order: Order) -> Answer {
        let cid = self.upload(order.provider, &order.content).await;
        let id = ClientDataSetId(order.client_id);
        let pieces = [NewPiece {
            cid: cid.clone(),
            metadata: Vec::new(),
        }];
        let extra_data = order
            .authorizer
            .create_and_add(
                id,
                order.payee,
                &order.metadata,
                AddNonce(order.nonce),
                &pieces,
            )
            .await
            .unwrap();
        let body =
            json!({ "recordKeeper": FWSS, "extraData": extra_data, "pieces": pieces_json(&cid) });
        self.post(order.provider, "pdp/data-sets/create-and-add", body)
            .await
    }

    /// Submits an order and waits for its block. Its provider learns of the set a block later.
    pub async fn create(&self, order: Order) -> DataSetId {
        let client_id = ClientDataSetId(order.client_id);
        self.submit(order).await.assert(201, "");
        self.wait(EPOCH);
        let sets = self.data_sets();
        let created = sets.iter().find(|set| set.client_id == client_id);
        created.unwrap().id
    }

    pub async fn add(&self, id: DataSetId, nonce: u64, content: &[u8]) -> Answer {
        let set = self.data_set(id).unwrap();
        let cid = self.upload(set.provider, content).await;
        let pieces = [NewPiece {
            cid: cid.clone(),
            metadata: Vec::new(),
        }];
        let extra_data = self
            .authorizer(Key::Payer)
            .add_pieces(set.client_id, AddNonce(U256::from(nonce)), &pieces)
            .await
            .unwrap();
        let body = json!({ "extraData": extra_data, "pieces": pieces_json(&cid) });
        self.post(set.provider, &format!("pdp/data-sets/{id}/pieces"), body)
            .await
    }

    pub async fn remove(&self, id: DataSetId, pieces: &[u64]) -> Answer {
        let set = self.data_set(id).unwrap();
        let signed: Vec<_> = pieces.iter().copied().map(PieceId).collect();
        let extra_data = self
            .authorizer(Key::Payer)
            .schedule_removals(set.client_id, &signed)
            .await
            .unwrap();
        let body = json!({ "extraData": extra_data, "pieceIds": pieces }).to_string();
        let path = format!("pdp/data-sets/{id}/pieces/{}", pieces[0]);
        self.send(set.provider, Method::DELETE, &path, body.into())
            .await
    }

    pub async fn relay(&self, id: DataSetId, key: Key) -> Answer {
        let extra_data = self.authorizer(key).terminate(id).await.unwrap();
        let body = json!({ "extraData": extra_data });
        let provider = self.data_set(id).unwrap().provider;
        let path = format!("pdp/data-sets/{id}/terminate");
        self.post(provider, &path, body).await
    }
}

pub fn pieces_json(cid: &PieceCid) -> Value {
    json!([{ "pieceCid": cid, "subPieces": [{ "subPieceCid": cid }] }])
}
