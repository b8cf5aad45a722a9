//! Working out the corrections for one page of a check's sets.
//!
//! This reads each set's state at both ends of the window, and whatever else its [`Comparison`]
//! asks for. The comparison decides whether the stored events explain the change. If they do not,
//! the result is a correction: an event that records the difference. Nothing is written here.

use std::collections::BTreeMap;

use slotkeeper_domain::{
    failure::Failure,
    ids::{DataSetId, Epoch, PieceId},
    index::{Before, Comparison, Event, Fact, ProvingRules, SetState, StateCheck},
    slots::data_set::Metadata,
};
use slotkeeper_filecoin::{
    chain::{At, Query},
    piece::PieceCid,
};

use crate::{
    events::FollowedSets,
    pass::Pass,
    retry::{read_for_each, retry_refused},
    window::{WalletSnapshot, Window},
};

type Comparisons = BTreeMap<DataSetId, Comparison>;

/// What the contracts say of some sets at one block.
struct States {
    rules: ProvingRules,
    /// A set that did not exist at the block is absent.
    sets: BTreeMap<DataSetId, SetState>,
}

impl Pass<'_> {
    /// The corrections that the sets of `page` need.
    pub async fn corrections(
        &self,
        check: &StateCheck,
        window: &Window,
        page: &[DataSetId],
    ) -> Result<Vec<Event>, Failure> {
        if page.is_empty() {
            return Ok(Vec::new());
        }
        let followed = self.app.table.followed_sets(page).await?;
        let comparisons = self.comparisons(check, window, page, &followed).await?;
        let mut new_metadata = self
            .metadata_of_unfollowed(window.after.block, &comparisons)
            .await?;

        let scope = self.app.settings.scope();
        let mut corrections = Vec::new();
        for (set, comparison) in comparisons {
            let Some(mut correction) = comparison.correction() else {
                continue;
            };
            let provider = match (comparison.after, followed.get(&set)) {
                (Some(state), _) => state.provider,
                (None, Some(followed)) => followed.sp_address,
                (None, None) => continue,
            };
            correction.metadata = match new_metadata.remove(&set) {
                Some(metadata) => Some(metadata),
                None => metadata_to_keep(window, set, &comparison),
            };
            corrections.push(Event::correcting(
                scope, set, provider, check.to, correction,
            ));
        }
        Ok(corrections)
    }

    /// Reads all that is needed to compare each set of `page`.
    async fn comparisons(
        &self,
        check: &StateCheck,
        window: &Window,
        page: &[DataSetId],
        followed: &FollowedSets,
    ) -> Result<Comparisons, Failure> {
        let before = match &window.before {
            Some(wallet) => Some(self.read_states(wallet, page).await?),
            None => None,
        };
        let after = self.read_states(&window.after, page).await?;

        let mut comparisons = Comparisons::new();
        for &set in page {
            let events = window.logged_events_of(set);
            let comparison = Comparison {
                from: check.from,
                to: check.to,
                rules: after.rules,
                before: state_before(before.as_ref(), set),
                after: after.sets.get(&set).copied(),
                proven_periods: Vec::new(),
                piece_leaves: leaves_of_added(&events),
                events,
                is_followed: followed.contains_key(&set),
                in_ledger: window.open_sets.get(&set).copied(),
            };
            comparisons.insert(set, comparison);
        }
        self.add_proven_periods(window.after.block, &mut comparisons)
            .await?;
        if let Some(wallet) = &window.before {
            self.add_leaves_of_removed(wallet.block, &mut comparisons)
                .await?;
        }
        Ok(comparisons)
    }

    /// The rules at the wallet's block, and the state of those of `sets` that it has.
    async fn read_states(
        &self,
        wallet: &WalletSnapshot,
        sets: &[DataSetId],
    ) -> Result<States, Failure> {
        let mut listed = sets.to_vec();
        listed.retain(|set| wallet.ids.contains(set));
        if listed.is_empty() {
            return Ok(States {
                rules: self.cursor.rules,
                sets: BTreeMap::new(),
            });
        }

        let chain = &self.chain;
        let read = || {
            let states = Query::all(listed.iter().map(|&set| chain.set_state(set)));
            chain.read(At::Block(wallet.block), chain.proving_rules().and(states))
        };
        let (_, (rules, states)) = retry_refused(read).await?;

        let mut sets = BTreeMap::new();
        for (set, state) in listed.into_iter().zip(states) {
            if let Some(state) = state {
                sets.insert(set, state);
            }
        }
        Ok(States { rules, sets })
    }

    /// Notes which of the proving periods that each window touches have their proof at `block`.
    async fn add_proven_periods(
        &self,
        block: Epoch,
        comparisons: &mut Comparisons,
    ) -> Result<(), Failure> {
        let mut periods = Vec::new();
        for (&set, comparison) in comparisons.iter() {
            periods.extend(comparison.provable_periods().map(|period| (set, period)));
        }
        let query = |(set, period)| self.chain.is_proven(set, period);
        let answers = read_for_each(&self.chain, block, &periods, query).await?;
        for ((set, period), is_proven) in periods.into_iter().zip(answers) {
            if is_proven && let Some(comparison) = comparisons.get_mut(&set) {
                comparison.proven_periods.push(period);
            }
        }
        Ok(())
    }

    /// A removal names its piece only by id, so its size is read from before the window.
    async fn add_leaves_of_removed(
        &self,
        block: Epoch,
        comparisons: &mut Comparisons,
    ) -> Result<(), Failure> {
        let mut pieces = Vec::new();
        for (&set, comparison) in comparisons.iter() {
            for piece in comparison.removed_older_pieces() {
                pieces.push((set, piece));
            }
        }
        let query = |(set, piece)| self.chain.piece(set, piece);
        let cids = read_for_each(&self.chain, block, &pieces, query).await?;
        for ((set, piece), cid) in pieces.into_iter().zip(cids) {
            if let Some(cid) = cid
                && let Some(comparison) = comparisons.get_mut(&set)
            {
                comparison.piece_leaves.insert(piece, cid.leaves());
            }
        }
        Ok(())
    }

    /// The metadata of the sets that exist at `block`, and whose creation the index has missed.
    async fn metadata_of_unfollowed(
        &self,
        block: Epoch,
        comparisons: &Comparisons,
    ) -> Result<BTreeMap<DataSetId, Metadata>, Failure> {
        let mut unfollowed = Vec::new();
        for (&set, comparison) in comparisons {
            if comparison.after.is_some() && !comparison.is_followed {
                unfollowed.push(set);
            }
        }
        let query = |set| self.chain.wallet_set(set, block);
        let sets = read_for_each(&self.chain, block, &unfollowed, query).await?;
        let found = sets.into_iter().flatten();
        Ok(found.map(|set| (set.id, set.metadata)).collect())
    }
}

fn state_before(states: Option<&States>, set: DataSetId) -> Before {
    let Some(states) = states else {
        return Before::Unknown;
    };
    match states.sets.get(&set) {
        Some(&state) => Before::Present(state),
        None => Before::Absent,
    }
}

/// The metadata of the set's earlier correction, which stands in for its creation until that log is
/// found.
fn metadata_to_keep(window: &Window, set: DataSetId, comparison: &Comparison) -> Option<Metadata> {
    let is_creation = |event: &Event| event.created_set().is_some();
    if comparison.events.iter().any(is_creation) {
        return None;
    }
    let earlier = window.correction_of(set)?.correction()?;
    earlier.metadata.clone()
}

/// The size of each piece that `events` add, which its CID tells.
fn leaves_of_added(events: &[Event]) -> BTreeMap<PieceId, u64> {
    let mut leaves = BTreeMap::new();
    for event in events {
        if let Fact::PieceAdded {
            piece_id,
            piece_cid,
            ..
        } = &event.fact
            && let Ok(cid) = piece_cid.parse::<PieceCid>()
        {
            leaves.insert(*piece_id, cid.leaves());
        }
    }
    leaves
}
