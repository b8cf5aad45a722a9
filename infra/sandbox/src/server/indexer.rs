//! The IPNI indexer's HTTP API: who has a block, and whether an advertisement was ingested.
//!
//! As at cid.contact, a lookup that finds nothing is cached, and stays a 404 for a while even if
//! the content has arrived since.

use axum::{
    Json,
    http::{StatusCode, header::ACCEPT},
    response::IntoResponse,
};
use cid::{
    Cid,
    multibase::Base::{Base58Btc, Base64Pad},
};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    curio::{Curio, Progress},
    http::{HttpError, Reply, RequestInfo, parse},
    ipni::CacheKey,
    world::World,
};

/// The multicodec `transport-ipfs-gateway-http`, with an empty payload.
const GATEWAY_METADATA: [u8; 3] = [0xa0, 0x12, 0x00];

pub(super) fn serve_indexer(world: &mut World, request: &RequestInfo) -> Reply {
    if world.indexer.behaviour.down {
        return Err(HttpError::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "Service Unavailable",
        ));
    }
    match (request.method.as_str(), request.segments().as_slice()) {
        ("GET", ["cid", cid]) => {
            let cid: Cid = parse(cid, "CID")?;
            lookup(world, request, &cid.hash().to_bytes())
        }
        ("GET", ["multihash", text]) => {
            let multihash = Base58Btc
                .decode(text)
                .map_err(|_| HttpError::bad_request("Invalid multihash"))?;
            lookup(world, request, &multihash)
        }
        ("GET", ["sync", "status", "ad", cid]) => advertisement_status(world, parse(cid, "CID")?),
        _ => Err(HttpError::not_found("404 page not found")),
    }
}

fn lookup(world: &mut World, request: &RequestInfo, multihash: &[u8]) -> Reply {
    let accept = request.headers.get(ACCEPT);
    let key = CacheKey {
        path: request.segments().join("/"),
        accept: accept.map(|accept| accept.as_bytes().to_vec()),
        cascade: request.query("cascade"),
    };
    world.indexer.forget_old_misses(world.now);
    let cached_miss = world.indexer.misses.contains_key(&key);
    let records = if cached_miss || world.indexer.behaviour.backend_times_out {
        Vec::new()
    } else {
        records(world, multihash)
    };
    if records.is_empty() {
        // An answer from the cache does not prolong the entry.
        world.indexer.misses.entry(key).or_insert(world.now);
        return Err(HttpError::not_found("no results for query"));
    }
    let found = json!({ "Multihash": Base64Pad.encode(multihash), "ProviderResults": records });
    Ok(Json(json!({ "MultihashResults": [found] })).into_response())
}

/// Unlike a lookup, this is never cached, and an unknown advertisement is no error.
fn advertisement_status(world: &mut World, cid: Cid) -> Reply {
    let progress = match world.indexer.advertisements.get(&cid).cloned() {
        Some((provider, piece)) => world.daemon(provider).progress(&piece),
        None => Progress::default(),
    };
    let mut status =
        json!({ "Ad": cid.to_string(), "Indexed": false, "State": "unknown", "Frozen": false });
    if let Some(time) = progress.ingested {
        status["Indexed"] = json!(true);
        status["IndexedTime"] = json!(Timestamp::UNIX_EPOCH + time);
        status["State"] = json!("indexed");
    } else if progress.announced.is_some() {
        status["State"] = json!("pending");
    }
    Ok(Json(status).into_response())
}

/// One record for each provider and listed piece that has the block.
fn records(world: &mut World, multihash: &[u8]) -> Vec<Value> {
    let copies = world.store.block(multihash);
    let pieces: Vec<_> = copies.iter().map(|(piece, _)| piece.clone()).collect();
    let mut records = Vec::new();
    world.visit_daemons(|daemon| {
        for piece in &pieces {
            if daemon.is_listed(piece) {
                records.push(record(daemon.curio, &piece.to_bytes()));
            }
        }
    });
    records
}

fn record(curio: &Curio, context: &[u8]) -> Value {
    // An Ed25519 peer id, with the provider's address for a key.
    let key = curio.address.into_word();
    let peer_id = Base58Btc.encode([b"\x00\x24\x08\x01\x12\x20", key.as_slice()].concat());
    let port = curio.url.port_or_known_default().unwrap_or_default();
    let address = format!("/ip4/127.0.0.1/tcp/{port}/http");
    json!({
        "ContextID": Base64Pad.encode(context),
        "Metadata": Base64Pad.encode(GATEWAY_METADATA),
        "Provider": { "ID": peer_id, "Addrs": [address] },
    })
}
