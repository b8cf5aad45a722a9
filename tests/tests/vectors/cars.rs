//! UnixFS files, against what ipfs-unixfs-importer 16.1.5 gives with dealbot's profile,
//! `unixfs-v1-2025`.

use slotkeeper_filecoin::{
    car::{Car, Content},
    piece::PieceCid,
};

#[test]
fn root_cids_match_the_javascript_importer() {
    let cases = [
        (
            127,
            1,
            "bafkreieszih2mzi64l4xxcclojdkkyx2oesq73pp4xv7e4gtdrkgx7vjoy",
        ),
        (
            1_048_576,
            1,
            "bafkreidddocae7lltzjlkooe5a3tmiwsgazn7logjvqk7bzttsidpzhxne",
        ),
        (
            1_048_577,
            3,
            "bafybeidjogjfwuhbzwopgd4bn3skcf5m6oz72xshywcndzxgqb623nfclu",
        ),
        (
            3_158_073,
            5,
            "bafybeiarzhanfjr7yt62swnld3zhe34yqalzxkal5finmgy7najs557rlm",
        ),
    ];
    for (size, blocks, root) in cases {
        let car = Car::pack(Content::new(size, |offset, buffer| {
            (offset..)
                .zip(buffer)
                .for_each(|(position, byte)| *byte = (position % 251) as u8);
        }));
        assert_eq!(
            (car.root.to_string().as_str(), car.parts().count() - 1),
            (root, blocks),
            "{size} bytes"
        );
    }
}

#[test]
fn keyed_content_repeats_with_its_key_and_has_no_two_chunks_alike() {
    let pack = |key| Car::pack(Content::keyed(2 << 20, [key; 32]));
    let car = pack(1);
    let parts = pack(1).parts().collect::<Vec<_>>();
    assert_eq!(PieceCid::of(&parts.concat()), car.piece_cid);
    assert_ne!(parts[1], parts[2]);
    assert_ne!(pack(2).root, car.root);
}
