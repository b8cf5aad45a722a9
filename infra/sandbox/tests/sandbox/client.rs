//! A plain client of a sandbox whose clock stands still until a test moves it.

use std::{
    ops::Deref,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use alloy::{
    consensus::{SignableTransaction, TxEip1559, TxEnvelope},
    eips::Encodable2718,
    network::TxSignerSync,
    primitives::{Address, B256, Bytes, U64, U256},
    rpc::types::Log,
    sol_types::{SolCall, SolError, SolEvent},
};
use parking_lot::Mutex;
use reqwest::{Method, header::HeaderMap};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use slotkeeper_domain::ids::{AddNonce, ClientDataSetId, DataSetId, PieceId, ProviderId};
use slotkeeper_filecoin::{
    contracts::{Fwss, View},
    piece::PieceCid,
    signing::{Authorizer, NewPiece},
};
use slotkeeper_sandbox::{
    CHAIN_ID, FwssVersion, Key, Options, Sandbox,
    addresses::{FWSS, VIEW},
};

pub const FIRST: ProviderId = ProviderId(1);
pub const SECOND: ProviderId = ProviderId(2);
pub const EPOCH: Duration = Duration::from_secs(30);

pub struct Client {
    sandbox: Sandbox,
    time: Arc<Mutex<SystemTime>>,
    pub http: reqwest::Client,
}

impl Deref for Client {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {}", self.text()))
    }

    #[track_caller]
    pub fn location(&self) -> &str {
        assert_eq!(self.status, 201, "{}", self.text());
        self.headers["location"].to_str().unwrap()
    }

    #[track_caller]
    pub fn assert(&self, status: u16, text: &str) {
        assert!(
            self.status == status && self.text().contains(text),
            "{} {}",
            self.status,
            self.text()
        );
    }

    #[track_caller]
    pub fn assert_reverts<E: SolError>(&self) {
        self.assert(500, &format!("revert reason=[{}", Bytes::from(E::SELECTOR)));
    }
}

impl Client {
    pub async fn start(options: Options) -> Self {
        let time = Arc::new(Mutex::new(UNIX_EPOCH + Duration::from_secs(1_800_000_000)));
        let read = time.clone();
        let options = Options {
            block_time: EPOCH,
            clock: Arc::new(move || *read.lock()),
            ..options
        };
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .redirect(reqwest::redirect::Policy::none());
        Self {
            sandbox: Sandbox::start(options).await.unwrap(),
            time,
            http: http.build().unwrap(),
        }
    }

    pub async fn with_slots(slots: u32) -> Self {
        Self::start(Options {
            providers: 2,
            slots,
            ..Options::default()
        })
        .await
    }

    /// For what was measured on the real contracts, which were those of FWSS 1.3.
    pub async fn on_fwss_1_3() -> Self {
        Self::start(Options {
            fwss: FwssVersion::V1_3,
            ..Options::default()
        })
        .await
    }

    pub fn now(&self) -> SystemTime {
        *self.time.lock()
    }

    pub fn wait(&self, time: Duration) {
        *self.time.lock() += time;
    }

    pub async fn fetch(&self, method: Method, url: reqwest::Url, body: Vec<u8>) -> Answer {
        let response = self
            .http
            .request(method, url)
            .body(body)
            .send()
            .await
            .unwrap();
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        Answer {
            status,
            headers,
            body: response.bytes().await.unwrap().to_vec(),
        }
    }

    pub async fn send(
        &self,
        provider: ProviderId,
        method: Method,
        path: &str,
        body: Vec<u8>,
    ) -> Answer {
        self.fetch(
            method,
            self.provider(provider).service_url.join(path).unwrap(),
            body,
        )
        .await
    }

    pub async fn get(&self, provider: ProviderId, path: &str) -> Answer {
        self.send(provider, Method::GET, path, Vec::new()).await
    }

    pub async fn post(&self, provider: ProviderId, path: &str, body: Value) -> Answer {
        self.send(provider, Method::POST, path, body.to_string().into())
            .await
    }

    pub async fn ask_indexer(&self, path: &str) -> Answer {
        self.fetch(Method::GET, self.ipni_url().join(path).unwrap(), Vec::new())
            .await
    }

    pub async fn admin(&self, method: Method, route: &str, body: &str) -> Answer {
        self.fetch(
            method,
            self.rpc_url().join(&format!("sandbox/{route}")).unwrap(),
            body.into(),
        )
        .await
    }

    /// What a route of the control API shows.
    pub async fn show(&self, route: &str) -> Value {
        self.admin(Method::GET, route, "").await.json()
    }

    /// Changes fields through the control API, as an operator would.
    pub async fn set(&self, route: &str, fields: Value) -> Value {
        self.admin(Method::POST, route, &fields.to_string())
            .await
            .json()
    }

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
        Authorizer::new(self.signer(key).clone(), self.payer(), CHAIN_ID, FWSS)
    }

    /// A good request for slot 1, for a test to spoil.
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
        let extra_data = order.authorizer.create_and_add(
            id,
            order.payee,
            &order.metadata,
            AddNonce(order.nonce),
            &pieces,
        );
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
        self.data_sets()
            .iter()
            .find(|set| set.client_id == client_id)
            .unwrap()
            .id
    }

    pub async fn add(&self, id: DataSetId, nonce: u64, content: &[u8]) -> Answer {
        let set = self.data_set(id).unwrap();
        let cid = self.upload(set.provider, content).await;
        let pieces = [NewPiece {
            cid: cid.clone(),
            metadata: Vec::new(),
        }];
        let extra_data = self.authorizer(Key::Payer).add_pieces(
            set.client_id,
            AddNonce(U256::from(nonce)),
            &pieces,
        );
        let body = json!({ "extraData": extra_data, "pieces": pieces_json(&cid) });
        self.post(set.provider, &format!("pdp/data-sets/{id}/pieces"), body)
            .await
    }

    pub async fn remove(&self, id: DataSetId, pieces: &[u64]) -> Answer {
        let set = self.data_set(id).unwrap();
        let signed: Vec<_> = pieces.iter().copied().map(PieceId).collect();
        let extra_data = self
            .authorizer(Key::Payer)
            .schedule_removals(set.client_id, &signed);
        let body = json!({ "extraData": extra_data, "pieceIds": pieces }).to_string();
        self.send(
            set.provider,
            Method::DELETE,
            &format!("pdp/data-sets/{id}/pieces/{}", pieces[0]),
            body.into(),
        )
        .await
    }

    pub async fn relay(&self, id: DataSetId, key: Key) -> Answer {
        let body = json!({ "extraData": self.authorizer(key).terminate(id) });
        self.post(
            self.data_set(id).unwrap().provider,
            &format!("pdp/data-sets/{id}/terminate"),
            body,
        )
        .await
    }

    /// The result, or the error object.
    pub async fn rpc<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T, Value> {
        let request = json!({ "jsonrpc": "2.0", "id": 7, "method": method, "params": params });
        let answer = self
            .fetch(
                Method::POST,
                self.rpc_url().clone(),
                request.to_string().into(),
            )
            .await
            .json();
        assert_eq!(answer["id"], 7);
        answer.get("error").map_or_else(
            || Ok(T::deserialize(&answer["result"]).unwrap()),
            |error| Err(error.clone()),
        )
    }

    pub async fn rpc_error(&self, method: &str, params: Value) -> String {
        self.rpc::<Value>(method, params).await.unwrap_err()["message"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    pub async fn read_at<C: SolCall>(
        &self,
        to: Address,
        call: C,
        block: Value,
    ) -> Result<C::Return, Value> {
        let output: Bytes = self
            .rpc(
                "eth_call",
                json!([{ "to": to, "data": Bytes::from(call.abi_encode()) }, block]),
            )
            .await?;
        Ok(C::abi_decode_returns_validate(&output).unwrap())
    }

    pub async fn read<C: SolCall>(&self, to: Address, call: C) -> C::Return {
        self.read_at(to, call, json!("latest")).await.unwrap()
    }

    /// The revert data of a call from `from`.
    pub async fn revert(&self, from: Address, to: Address, call: impl SolCall) -> Bytes {
        let call = json!({ "from": from, "to": to, "input": Bytes::from(call.abi_encode()) });
        let error = self
            .rpc::<Value>("eth_estimateGas", json!([call]))
            .await
            .unwrap_err();
        assert_eq!(error["code"], 3);
        error["data"].as_str().unwrap().parse().unwrap()
    }

    pub async fn info(&self, id: DataSetId) -> View::DataSetInfoView {
        self.read(
            VIEW,
            View::getDataSetCall {
                dataSetId: U256::from(id.0),
            },
        )
        .await
    }

    pub async fn logs(&self, from: u64) -> Vec<Log> {
        self.rpc(
            "eth_getLogs",
            json!([{ "fromBlock": U64::from(from), "toBlock": "latest" }]),
        )
        .await
        .unwrap()
    }

    pub async fn events<E: SolEvent>(&self, from: u64) -> Vec<E> {
        let filter = json!([{ "fromBlock": U64::from(from), "topics": [E::SIGNATURE_HASH] }]);
        let logs: Vec<Log> = self.rpc("eth_getLogs", filter).await.unwrap();
        logs.iter()
            .map(|log| E::decode_log_data(log.data()).unwrap())
            .collect()
    }

    pub async fn broadcast(&self, key: Key, mut transaction: TxEip1559) -> Result<B256, String> {
        let signature = self
            .signer(key)
            .sign_transaction_sync(&mut transaction)
            .unwrap();
        let raw = Bytes::from(TxEnvelope::from(transaction.into_signed(signature)).encoded_2718());
        self.rpc("eth_sendRawTransaction", json!([raw]))
            .await
            .map_err(|error| error["message"].to_string())
    }
}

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

pub fn transaction(nonce: u64, to: Address, call: impl SolCall) -> TxEip1559 {
    TxEip1559 {
        chain_id: CHAIN_ID,
        nonce,
        gas_limit: 50_000_000,
        max_fee_per_gas: 10_000,
        max_priority_fee_per_gas: 1000,
        to: to.into(),
        input: call.abi_encode().into(),
        ..TxEip1559::default()
    }
}

pub fn terminate(id: u64) -> Fwss::terminateService_0Call {
    Fwss::terminateService_0Call {
        dataSetId: U256::from(id),
    }
}

pub fn pieces_json(cid: &PieceCid) -> Value {
    json!([{ "pieceCid": cid, "subPieces": [{ "subPieceCid": cid }] }])
}

/// Whether an answer fails to come for far longer than any other takes.
pub async fn hangs(answer: impl Future) -> bool {
    tokio::time::timeout(Duration::from_millis(300), answer)
        .await
        .is_err()
}

pub fn hex(number: u64) -> Value {
    json!(U64::from(number))
}

pub fn usdfc(amount: &str) -> U256 {
    alloy::primitives::utils::parse_ether(amount).unwrap()
}
