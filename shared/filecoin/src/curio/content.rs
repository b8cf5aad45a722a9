//! Following a provider's indexing of some content, and fetching that content back block by block.
//!
//! Each block is checked against its CID before it is parsed, and their number and size are
//! limited, so a provider can neither pass with other bytes nor keep the fetch going for ever.

use std::{collections::HashSet, fmt::Display};

use futures::{StreamExt, stream::FuturesUnordered};
use reqwest::{Method, RequestBuilder, header::ACCEPT};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use slotkeeper_domain::failure::{Failure, Reason, Step};

use super::Curio;
use crate::{
    car::Cid,
    http::HttpError,
    piece::{PieceCid, RAW_CODEC},
};

/// The multicodec of a UnixFS block that links to others.
const DAG_PB_CODEC: u64 = 0x70;
const SHA2_256_MULTIHASH: u64 = 0x12;
/// The largest block that IPFS peers must accept.
const MAX_BLOCK_BYTES: usize = 2 * 1024 * 1024;
/// The largest piece has about half as many, even in chunks of 256 KiB.
const MAX_BLOCKS: usize = 8_192;
/// How many times the usual time a block gets.
const BLOCK_TIMEOUT_FACTOR: u32 = 3;

/// How far a provider has come in making a piece's blocks findable.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Indexing {
    /// Whether it serves them from `/ipfs`.
    pub indexed: bool,
    /// Whether it has told IPNI.
    pub advertised: bool,
    /// Whether IPNI has told it that the advertisement is ingested. Curio says from v1.28.6 on, and
    /// starts to find out only when it is first asked.
    pub synced: Option<bool>,
}

impl Indexing {
    /// Whether IPNI has been told. One announce URL that fails keeps `advertised` false, though
    /// another has worked.
    pub fn is_advertised(self) -> bool {
        self.advertised || self.synced == Some(true)
    }
}

impl Curio {
    /// How far it has come with `piece`.
    pub async fn indexing(&self, piece: &PieceCid) -> Result<Indexing, Failure> {
        let path = format!("pdp/piece/{piece}/status");
        let attempt = || async { self.get(&path).await?.json() };
        let status = self.retrying(attempt).await;
        status.map_err(HttpError::from_provider)
    }

    /// Fetches every block under `root`, `at_once` at a time, and checks each against its CID.
    /// Returns their CIDs, with the root first.
    pub async fn verify_blocks(&self, root: Cid, at_once: usize) -> Result<Vec<Cid>, Failure> {
        let mut blocks = vec![root];
        let mut seen = HashSet::from([root]);
        let mut asked = 0;
        let mut fetching = FuturesUnordered::new();
        loop {
            while fetching.len() < at_once && asked < blocks.len() {
                fetching.push(self.links_of(blocks[asked]));
                asked += 1;
            }
            let Some(links) = fetching.next().await else {
                return Ok(blocks);
            };
            let links = links.map_err(|failure| failure.at(Step::Retrieve))?;
            for link in links {
                if seen.insert(link) {
                    blocks.push(link);
                }
            }
            if blocks.len() > MAX_BLOCKS {
                let message = format!("{root} has more than {MAX_BLOCKS} blocks");
                return Err(Failure::new(Reason::Limit, message));
            }
        }
    }

    /// Only bytes that match their CID are parsed, so a provider cannot lead the walk anywhere.
    async fn links_of(&self, cid: Cid) -> Result<Vec<Cid>, Failure> {
        let is_unixfs = matches!(cid.codec(), RAW_CODEC | DAG_PB_CODEC);
        if !is_unixfs || cid.hash().code() != SHA2_256_MULTIHASH {
            let message = about_block(cid, "only UnixFS with SHA-256 can be checked");
            return Err(Failure::new(Reason::Limit, message));
        }
        let block = self.verified_block(cid).await?;
        let mut links = Vec::new();
        if cid.codec() == DAG_PB_CODEC {
            let parsed = ipld_dagpb::links(&block, &mut links);
            parsed.map_err(|error| Failure::new(Reason::Limit, about_block(cid, error)))?;
        }
        Ok(links)
    }

    async fn verified_block(&self, cid: Cid) -> Result<Vec<u8>, Failure> {
        let fetched = self.retrying(|| self.fetch_block(cid)).await;
        let block = fetched.map_err(|error| {
            let failure = error.from_provider();
            let message = about_block(cid, &failure);
            failure.reworded(message)
        })?;
        if Sha256::digest(&block)[..] != *cid.hash().digest() {
            let message = about_block(cid, "the provider served bytes that have another hash");
            return Err(Failure::new(Reason::WrongBytes, message));
        }
        Ok(block)
    }

    async fn fetch_block(&self, cid: Cid) -> Result<Vec<u8>, HttpError> {
        let path = format!("ipfs/{cid}?format=raw");
        let raw = |request: RequestBuilder| {
            request
                .header(ACCEPT, "application/vnd.ipld.raw")
                .timeout(self.http.timeout() * BLOCK_TIMEOUT_FACTOR)
        };
        let reply = self.send(Method::GET, &path, MAX_BLOCK_BYTES, raw).await?;
        Ok(reply.successful()?.body)
    }
}

fn about_block(cid: Cid, why: impl Display) -> String {
    format!("block {cid}: {why}")
}
