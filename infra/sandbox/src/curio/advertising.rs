//! How far a piece has come: indexed by its provider, advertised, and ingested by the IPNI indexer.
//!
//! The steps are computed from the chain and from how the provider and the indexer behave now. What
//! has been ingested is recorded before either behaviour changes, so that a change does not rewrite
//! the past.

use std::time::Duration;

use slotkeeper_filecoin::piece::PieceCid;

use super::{daemon::Daemon, records::Progress};

impl Daemon<'_> {
    pub fn progress(&self, cid: &PieceCid) -> Progress {
        match self.indexed_at(cid) {
            Some(indexed) => self.progress_since(cid, indexed),
            None => Progress::default(),
        }
    }

    /// Whether the indexer has this provider's record of the piece.
    pub fn is_listed(&self, cid: &PieceCid) -> bool {
        self.progress(cid).ingested.is_some() && !self.curio.advertisements.withdrawn.contains(cid)
    }

    /// Keeps what the indexer has ingested so far, however it or the provider behaves later.
    pub fn record_ingested(&mut self) {
        let mut pieces: Vec<_> = self
            .indexed_pieces()
            .into_iter()
            .map(|(cid, indexed)| (cid.clone(), indexed))
            .collect();
        // Of several copies of a piece, the first counts.
        pieces.sort_by_key(|(_, indexed)| *indexed);
        for (cid, indexed) in pieces {
            let progress = self.progress_since(&cid, indexed);
            if progress.ingested.is_some() {
                self.curio.advertisements.ingested.insert(cid, progress);
            }
        }
    }

    /// Takes all that the indexer has ingested from this provider off its listings.
    pub fn withdraw_advertisements(&mut self) {
        self.record_ingested();
        let advertisements = &mut self.curio.advertisements;
        advertisements
            .withdrawn
            .extend(advertisements.ingested.keys().cloned());
    }

    /// When it indexed a piece, which it does once the piece is in a set that asks for it.
    pub(super) fn indexed_at(&self, cid: &PieceCid) -> Option<Duration> {
        if !self.curio.stored.contains_key(cid) {
            return None;
        }
        self.indexed_pieces()
            .into_iter()
            .filter(|(candidate, _)| *candidate == cid)
            .map(|(_, indexed)| indexed)
            .min()
    }

    /// Each copy of a piece in the provider's sets that ask for indexing, with when it was indexed.
    fn indexed_pieces(&self) -> Vec<(&PieceCid, Duration)> {
        let mut pieces = Vec::new();
        for set in self.chain.state().sets_at(self.curio.id) {
            let wants_indexing = set.metadata.get("withIPFSIndexing").is_some();
            if !wants_indexing || !self.curio.knows(set, self.chain.head()) {
                continue;
            }
            let learned = self.curio.learns_at(set);
            for piece in set.pieces.values() {
                let height = piece.added.max(learned);
                pieces.push((&piece.cid, self.chain.time(height)));
            }
        }
        pieces
    }

    fn progress_since(&self, cid: &PieceCid, indexed: Duration) -> Progress {
        if let Some(recorded) = self.curio.advertisements.ingested.get(cid) {
            return *recorded;
        }
        let behaviour = self.curio.behaviour;
        let advertised = indexed
            .checked_add(behaviour.advertise_delay)
            .filter(|&time| time <= self.now);
        let announced = advertised.filter(|_| behaviour.announces);
        let ingested = announced.and_then(|time| self.indexer.ingested_at(time, self.now));
        Progress {
            indexed: Some(indexed),
            advertised,
            announced,
            ingested,
        }
    }
}
