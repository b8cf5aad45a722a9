//! The steps of one deal, each timed in its row.
//!
//! First the piece is stored: pack, upload, submit, confirm. Then it is checked: the provider
//! indexes and advertises it, serves its blocks, and IPNI lists them. The row is saved before the
//! provider is asked for anything, and again once the piece is on chain.

use slotkeeper_domain::{
    checks::deal::{DealStatus, DealStep, StepStatus},
    failure::{Failure, Reason, Step},
    money::account::{Account, Permission},
    slots::data_set::WalletSet,
    time::{self, Timestamp},
};
use slotkeeper_filecoin::{
    car::{self, Car, Cid},
    chain::At,
    curio::Submission,
    piece::PieceCid,
    signing::NewPiece,
};

use super::ingestion::{self, Advertised};
use crate::{
    checks::{
        deal_row::DealRow,
        discover::{Discovery, ServedContent},
    },
    paid::{
        confirm::{self, Unconfirmed},
        requirements::Requirements,
        submit,
    },
    run::Run,
};

/// The steps that put the piece on chain.
const STORING: [Step; 4] = [Step::Pack, Step::Upload, Step::Submit, Step::Confirm];

/// A deal under way. It outlives a timeout, so its row can say where it stopped.
pub struct Attempt {
    row: DealRow,
    /// The step that is being timed, and since when.
    timing: Option<(Step, Timestamp)>,
}

impl Attempt {
    /// Goes on with `row`. An earlier delivery's steps stand up to the one that put the piece on
    /// chain, and the others are made again.
    pub fn new(mut row: DealRow) -> Self {
        let has_landed = row.deal.piece_id.is_some();
        let stands = |done: &DealStep| has_landed && STORING.contains(&done.step);
        row.deal.checks.retain(stands);
        Self { row, timing: None }
    }

    /// Adds the piece to `target`, and checks it. With no target, an earlier delivery has added it.
    pub async fn make(
        &mut self,
        run: &mut Run<'_>,
        account: &Account,
        target: Option<WalletSet>,
    ) -> Result<(), Failure> {
        if let Some(set) = target {
            self.store(run, account, &set).await?;
        }
        let (piece, root) = self.cids_on_chain(run).await?;
        self.row.deal.status = DealStatus::PieceConfirmed;
        self.row.save(run).await?;

        let advertised = self.wait_until_advertised(run, &piece).await?;

        // The blocks come before IPNI, so that an indexer which is down cannot hide their loss.
        self.begin(run, Step::Retrieve);
        let at_once = run.app.settings.retrieval.block_concurrency;
        let blocks = run.curio().verify_blocks(root, at_once).await?;

        self.begin(run, Step::Discover);
        let created_at = self.row.deal.created_at;
        let content = ServedContent { blocks, created_at };
        match ingestion::discover_when_ingested(run, &piece, &content, advertised).await? {
            Discovery::Listed => {}
            Discovery::NoIndexer => self.finish_step(run, StepStatus::Skipped),
            Discovery::TooEarly => self.finish_step(run, StepStatus::Inconclusive),
        }
        Ok(())
    }

    /// Gives the step that was under way its result.
    pub fn end(mut self, run: &Run<'_>, result: &Result<(), Failure>) -> DealRow {
        let status = match result {
            Ok(()) => StepStatus::Success,
            Err(failure) if failure.timed_out => StepStatus::TimedOut,
            Err(_) => StepStatus::Failed,
        };
        self.finish_step(run, status);
        self.row
    }

    async fn store(
        &mut self,
        run: &mut Run<'_>,
        account: &Account,
        set: &WalletSet,
    ) -> Result<(), Failure> {
        run.step(Step::Plan);
        // A leaf holds just under 32 bytes, and a CAR adds a header and a little for each block.
        let most_leaves = self.size(run) / 31 + 16;
        let requirements = Requirements {
            permissions: &[Permission::AddPieces],
            need: account.prices.to_add(set.leaves, most_leaves),
        };
        let key = requirements.check(run, account)?;

        let car = self.pack(run).await?;
        run.check_time_left()?;
        self.row.deal.data_set_id = Some(set.id);
        self.row.save(run).await?;

        self.begin(run, Step::Upload);
        run.curio().upload_car(&car).await?;
        submit::wait_until_held(run, &car.piece_cid).await?;
        self.row.deal.status = DealStatus::Uploaded;

        self.begin(run, Step::Submit);
        let nonce = self.row.deal.id.nonce(run.app.settings.scope());
        let piece = NewPiece {
            cid: car.piece_cid.clone(),
            metadata: vec![("ipfsRootCID".to_owned(), car.root.to_string())],
        };
        let signed = key.add_pieces(set.client_id, nonce, &[piece]).await?;
        let handover = submit::add_piece(run, set, &car.piece_cid, &signed).await?;
        if let Submission::Sent(sent) = &handover.last {
            self.row.deal.status = DealStatus::PieceAdded;
            self.row.deal.tx_hash = Some(sent.hash);
            self.begin(run, Step::Confirm);
        }

        let chain = run.chain.clone();
        let added = || chain.used_number(nonce.0);
        let landed = confirm::wait(run, requirements, key.address(), handover, added).await;
        let landed = landed.map_err(Unconfirmed::failure)?;
        self.row.place(Some(landed.effect));
        self.finish_step(run, StepStatus::Success);
        Ok(())
    }

    /// The CID of the piece that the deal has on chain, and that of its content's root.
    async fn cids_on_chain(&mut self, run: &mut Run<'_>) -> Result<(PieceCid, Cid), Failure> {
        // The table has lost the row, and the content is made again to learn its root.
        if self.row.deal.root_cid.is_none() {
            self.pack(run).await?;
        }
        run.step(Step::Observe);
        let deal = &mut self.row.deal;
        let mut on_chain = None;
        if let Some((set, id)) = deal.data_set_id.zip(deal.piece_id) {
            let (_, piece) = run.chain.read(At::Head, run.chain.piece(set, id)).await?;
            on_chain = piece;
        }
        let Some(piece) = on_chain else {
            let message = "the piece was added, but is no longer on chain";
            return Err(Failure::new(Reason::Reorg, message));
        };

        // The row must name what is on chain, and a root of other content would be untrue.
        let piece_cid = Some(piece.to_string());
        if deal.piece_cid != piece_cid {
            deal.piece_cid = piece_cid;
            deal.root_cid = None;
        }
        let root = deal.root_cid.as_ref().and_then(|root| root.parse().ok());
        Ok((piece, root.ok_or_else(content_has_changed)?))
    }

    /// Makes the content. Fails if an earlier delivery made other content, since a deal has one.
    async fn pack(&mut self, run: &mut Run<'_>) -> Result<Car, Failure> {
        self.begin(run, Step::Pack);
        let size = self.size(run);
        let deal = &mut self.row.deal;
        let keys = run.keys.as_ref().map_err(Failure::clone)?;
        let content = car::Content::keyed(size, keys.secret_for(deal.id));
        let packed = tokio::task::spawn_blocking(|| Car::pack(content)).await;
        let car = packed.map_err(|error| Failure::caused_by(Reason::Internal, error))?;

        let piece_cid = car.piece_cid.to_string();
        if deal
            .piece_cid
            .as_ref()
            .is_some_and(|earlier| *earlier != piece_cid)
        {
            return Err(content_has_changed());
        }
        deal.piece_cid = Some(piece_cid);
        deal.root_cid = Some(car.root.to_string());
        deal.file_size = Some(size);
        self.finish_step(run, StepStatus::Success);
        Ok(car)
    }

    async fn wait_until_advertised(
        &mut self,
        run: &mut Run<'_>,
        piece: &PieceCid,
    ) -> Result<Advertised, Failure> {
        let curio = run.curio();
        self.begin(run, Step::Index);
        let unindexed = Failure::new(Reason::NotIndexed, "the provider has not indexed the piece");
        let is_indexed = || async {
            let status = curio.indexing(piece).await?;
            Ok(status.indexed.then_some(status))
        };
        let mut status = run.wait_for_provider(unindexed, is_indexed).await?;

        self.begin(run, Step::Advertise);
        if !status.is_advertised() {
            let message = "the provider has not advertised the piece";
            let unadvertised = Failure::new(Reason::NotAdvertised, message);
            let is_advertised = || async {
                let status = curio.indexing(piece).await?;
                Ok(status.is_advertised().then_some(status))
            };
            status = run.wait_for_provider(unadvertised, is_advertised).await?;
        }
        Ok(Advertised {
            at: run.now(),
            synced: status.synced,
        })
    }

    /// The content's size in bytes, which is drawn once for a deal.
    fn size(&self, run: &Run<'_>) -> u64 {
        let sizes = &run.app.settings.deal.piece_sizes;
        let drawn = sizes[run.draw("deal-size", sizes.len())];
        self.row.deal.file_size.unwrap_or(drawn)
    }

    /// Starts to time `step`. Reaching it means that the one before has passed.
    fn begin(&mut self, run: &mut Run<'_>, step: Step) {
        self.finish_step(run, StepStatus::Success);
        run.step(step);
        self.timing = Some((step, run.now()));
    }

    fn finish_step(&mut self, run: &Run<'_>, status: StepStatus) {
        let Some((step, since)) = self.timing.take() else {
            return;
        };
        let millis = time::between(since, run.now()).as_millis() as u64;
        self.row.deal.checks.push(DealStep {
            step,
            status,
            millis,
        });
    }
}

fn content_has_changed() -> Failure {
    let message =
        "the key or RANDOM_PIECE_SIZES has changed since an earlier delivery made the content";
    Failure::new(Reason::PayerKey, message)
}
