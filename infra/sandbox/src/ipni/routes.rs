//! The indexer's HTTP API.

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

use super::CacheKey;
use crate::{
    curio::{Curio, Progress},
    server::{Refusal, Reply, RequestInfo, parse},
    world::World,
};

/// The multicodec `transport-ipfs-gateway-http`, with an empty payload.
const GATEWAY_METADATA: [u8; 3] = [0xa0, 0x12, 0x00];

pub fn serve(world: &mut World, request: &RequestInfo) -> Reply {
    if world.indexer.behaviour.down {
        return Err(Refusal::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "Service Unavailable",
        ));
    }
    match (request.method.as_str(), request.segments().as_slice()) {
        ("GET", ["cid", cid]) => {
            look_up(world, request, &parse::<Cid>(cid, "CID")?.hash().to_bytes())
        }
        ("GET", ["multihash", text]) => {
            let multihash = Base58Btc
                .decode(text)
                .map_err(|_| Refusal::bad_request("Invalid multihash"))?;
            look_up(world, request, &multihash)
        }
        ("GET", ["sync", "status", "ad", cid]) => advertisement_status(world, parse(cid, "CID")?),
        _ => Err(Refusal::not_found("404 page not found")),
    }
}

fn look_up(world: &mut World, request: &RequestInfo, multihash: &[u8]) -> Reply {
    let key = CacheKey {
        path: request.segments().join("/"),
        accept: request
            .headers
            .get(ACCEPT)
            .map(|accept| accept.as_bytes().to_vec()),
        cascade: request.query("cascade"),
    };
    world.indexer.forget_old_misses(world.now);
    let looks =
        !world.indexer.misses.contains_key(&key) && !world.indexer.behaviour.backend_times_out;
    let records = if looks {
        records(world, multihash)
    } else {
        Vec::new()
    };
    if records.is_empty() {
        // An answer from the cache does not prolong the entry.
        world.indexer.misses.entry(key).or_insert(world.now);
        return Err(Refusal::not_found("no results for query"));
    }
    let found = json!({ "Multihash": Base64Pad.encode(multihash), "ProviderResults": records });
    Ok(Json(json!({ "MultihashResults": [found] })).into_response())
}

/// Unlike a lookup, this is never cached, and an unknown advertisement is no error.
fn advertisement_status(world: &mut World, cid: Cid) -> Reply {
    let progress = match world.indexer.advertisements.get(&cid).cloned() {
        Some((provider, piece)) => world.known(provider).progress(&piece),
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

fn records(world: &mut World, multihash: &[u8]) -> Vec<Value> {
    let pieces: Vec<_> = world
        .store
        .block(multihash)
        .iter()
        .map(|(piece, _)| piece.clone())
        .collect();
    let mut records = Vec::new();
    world.visit_daemons(|daemon| {
        let listed = pieces.iter().filter(|piece| daemon.is_listed(piece));
        records.extend(listed.map(|piece| record(daemon.curio, &piece.to_bytes())));
    });
    records
}

fn record(curio: &Curio, context: &[u8]) -> Value {
    // An Ed25519 peer id, with the provider's address for a key.
    let peer_id = Base58Btc.encode(
        [
            b"\x00\x24\x08\x01\x12\x20",
            curio.address.into_word().as_slice(),
        ]
        .concat(),
    );
    let address = format!(
        "/ip4/127.0.0.1/tcp/{}/http",
        curio.url.port_or_known_default().unwrap_or_default()
    );
    json!({
        "ContextID": Base64Pad.encode(context),
        "Metadata": Base64Pad.encode(GATEWAY_METADATA),
        "Provider": { "ID": peer_id, "Addrs": [address] },
    })
}
