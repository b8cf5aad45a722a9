//! Piece CIDs and one-block CAR files, against the values in `tests/vectors`.

use alloy::{hex, primitives::B256};
use serde_json::Value;
use sha2::{Digest, Sha256};
use slotkeeper_filecoin::{
    car::Seed,
    piece::{InvalidPieceCid, PieceCid, PieceHasher},
};

use crate::json::{cases, number, parse, text};

fn content(case: &Value) -> Vec<u8> {
    let size = number(&case["size"]) as usize;
    match text(&case["content"]) {
        "pattern" => (0..size)
            .map(|index| ((index * 31 + 7) % 251) as u8)
            .collect(),
        _ => vec![number(&case["fillByte"]) as u8; size],
    }
}

fn assert_piece(case: &Value, data: &[u8], cid: &PieceCid) {
    assert_eq!(hex::encode(Sha256::digest(data)), case["contentSha256"]);
    assert_eq!(cid.to_string(), case["pieceCid"]);
    assert_eq!(hex::encode_prefixed(cid.to_bytes()), case["pieceCidHex"]);
    assert_eq!(cid.raw_size(), case["size"]);
    assert_eq!(cid.padding(), case["padding"]);
    assert_eq!(cid.height(), case["height"]);
    assert_eq!(cid.root(), parse::<B256>(&case["root"]));
    assert_eq!(32u64 << cid.height(), case["paddedSize"]);
}

#[test]
fn piece_cids_match_the_vectors() {
    for case in cases("piece-cid", "vectors") {
        let data = content(&case);
        assert_piece(&case, &data, &PieceCid::of(&data));
    }
}

#[test]
fn piece_cids_match_the_vectors_when_fed_in_odd_chunks() {
    for case in cases("piece-cid", "vectors") {
        let data = content(&case);
        let mut rest = data.as_slice();
        let mut hasher = PieceHasher::new();
        for size in [1, 0, 125, 1, 127, 3, 128, 253, 4099, 31]
            .into_iter()
            .cycle()
        {
            if rest.is_empty() {
                break;
            }
            hasher.update(rest.split_off(..size.min(rest.len())).unwrap());
        }
        assert_eq!(hasher.finish().to_string(), case["pieceCid"]);
    }
}

#[test]
fn skipped_padding_gives_the_root_of_real_zeros_at_sizes_between_the_vectors() {
    for quads in 1..=33 {
        let mut data = vec![0xff; 127 * quads - 5];
        let skipped = PieceCid::of(&data);
        data.resize(127 * quads.next_power_of_two(), 0);
        assert_eq!(skipped.root(), PieceCid::of(&data).root(), "{quads} quads");
    }
}

#[test]
fn piece_cids_of_the_vectors_read_back_from_text_bytes_and_json() {
    for case in cases("piece-cid", "vectors") {
        let cid: PieceCid = parse(&case["pieceCid"]);
        assert_eq!(cid.raw_size(), case["size"]);
        assert_eq!(
            PieceCid::from_bytes(&hex::decode(text(&case["pieceCidHex"])).unwrap()).unwrap(),
            cid
        );
        assert_eq!(
            serde_json::from_value::<PieceCid>(case["pieceCid"].clone()).unwrap(),
            cid
        );
        assert_eq!(serde_json::to_value(cid).unwrap(), case["pieceCid"]);
    }
}

#[test]
fn damaged_vectors_are_not_piece_cids() {
    let good = PieceCid::of(&[7; 127]).to_bytes();
    let with = |padding: u8, height: u8| [&good[..5], &[padding, height], &good[7..]].concat();
    assert!(PieceCid::from_bytes(&with(0, 2)).is_ok());

    let padding_beyond_the_tree = [&good[..4], &[35, 0x80, 0x01], &good[6..]].concat();
    for bytes in [
        with(0, 1),
        with(0, 255),
        padding_beyond_the_tree,
        [&good[..], &[0]].concat(),
    ] {
        assert!(
            matches!(
                PieceCid::from_bytes(&bytes),
                Err(InvalidPieceCid::Malformed)
            ),
            "{bytes:?}"
        );
    }
    assert!(matches!(
        PieceCid::from_bytes(&good[..20]),
        Err(InvalidPieceCid::NotACid(_))
    ));
    assert!(matches!(
        Seed::get().root_cid.parse::<PieceCid>(),
        Err(InvalidPieceCid::OtherKind)
    ));
}

#[test]
fn one_block_cars_match_the_vectors() {
    for case in cases("seed-car", "vectors") {
        let payload = vec![number(&case["fillByte"]) as u8; number(&case["payloadSize"]) as usize];
        let seed = Seed::one_block(&payload);
        assert_eq!(
            hex::encode_prefixed(seed.car.strip_suffix(&payload[..]).unwrap()),
            case["carPrefixHex"]
        );
        assert_eq!(seed.root_cid, case["rootCid"]);
        assert_piece(&case, &seed.car, &seed.piece_cid);
    }
}

#[test]
fn the_seed_is_dealbots_in_the_vectors() {
    let dealbots = &cases("seed-car", "vectors")[0];
    assert_eq!(Seed::get().root_cid, dealbots["rootCid"]);
    assert_piece(dealbots, &Seed::get().car, &Seed::get().piece_cid);
}
