//! The steps of one deal, each timed in its row.

use std::time::Duration;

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

use crate::{
    checks::{
        discover::{self, Content, Discovery, Ingestion},
        draw,
        ledger::Entry,
    },
    run::Run,
    submit::{self, Order, Unconfirmed},
};

/// The time that is kept for asking the IPNI indexer, after the wait for it to ingest.
const LOOKUP_TIME: Duration = Duration::from_secs(20);

/// A deal under way. It outlives a timeout, so its row can say where it stopped.
pub struct Attempt {
    entry: Entry,
    /// The step that is being timed, and since when.
    open: Option<(Step, Timestamp)>,
}

impl Attempt {
    pub fn new(mut entry: Entry) -> Self {
        // An earlier delivery's steps stand up to the one that put the piece on chain. The others are made again.
        let has_landed = entry.deal.piece_id.is_some();
        let storing = [Step::Pack, Step::Upload, Step::Submit, Step::Confirm];
        entry
            .deal
            .checks
            .retain(|check| has_landed && storing.contains(&check.step));
        Self { entry, open: None }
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
        let (piece, root) = self.on_chain(run).await?;
        self.entry.deal.status = DealStatus::PieceConfirmed;
        self.entry.save(run).await?;

        let curio = run.curio();
        self.begin(run, Step::Index);
        let unindexed = Failure::new(Reason::NotIndexed, "the provider has not indexed the piece");
        let indexed =
            || async { Ok(Some(curio.indexing(&piece).await?).filter(|status| status.indexed)) };
        let mut status = run.wait_for_provider(unindexed, indexed).await?;

        self.begin(run, Step::Advertise);
        if !status.is_advertised() {
            let unadvertised = Failure::new(
                Reason::NotAdvertised,
                "the provider has not advertised the piece",
            );
            let advertised = || async {
                Ok(Some(curio.indexing(&piece).await?).filter(|it| it.is_advertised()))
            };
            status = run.wait_for_provider(unadvertised, advertised).await?;
        }
        let advertised_at = run.now();

        // The blocks come first, so that an indexer which is down cannot hide a provider that has lost them.
        self.begin(run, Step::Retrieve);
        let blocks = curio
            .verify_blocks(root, run.app.settings.retrieval.block_concurrency)
            .await?;

        self.begin(run, Step::Discover);
        let content = Content {
            blocks,
            created_at: self.entry.deal.created_at,
        };
        match discover_when_ingested(run, &piece, &content, status.synced, advertised_at).await? {
            Discovery::Listed => {}
            Discovery::NoIndexer => self.close(run, StepStatus::Skipped),
            Discovery::TooEarly => self.close(run, StepStatus::Inconclusive),
        }
        Ok(())
    }

    /// Gives the step that was under way its result.
    pub fn end(mut self, run: &Run<'_>, result: &Result<(), Failure>) -> Entry {
        let status = match result {
            Ok(()) => StepStatus::Success,
            Err(failure) if failure.timed_out => StepStatus::TimedOut,
            Err(_) => StepStatus::Failed,
        };
        self.close(run, status);
        self.entry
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
        let need = account.prices.to_add(set.leaves, most_leaves);
        let order = Order {
            permissions: &[Permission::AddPieces],
            need,
        };
        let authorizer = order.check(run, account)?;

        let car = self.pack(run).await?;
        run.check_time_left()?;
        self.entry.deal.data_set_id = Some(set.id);
        self.entry.save(run).await?;

        self.begin(run, Step::Upload);
        let cid = &car.piece_cid;
        run.curio().stream(&car).await?;
        submit::wait_until_held(run, cid).await?;
        self.entry.deal.status = DealStatus::Uploaded;

        self.begin(run, Step::Submit);
        let nonce = self.entry.deal.id.nonce(run.app.settings.scope());
        let metadata = vec![("ipfsRootCID".to_owned(), car.root.to_string())];
        let signed = authorizer.add_pieces(
            set.client_id,
            nonce,
            &[NewPiece {
                cid: cid.clone(),
                metadata,
            }],
        );
        let handover = submit::add_piece(run, set, cid, &signed).await?;
        if let Submission::Sent(ticket) = &handover.last {
            self.entry.deal.status = DealStatus::PieceAdded;
            self.entry.deal.tx_hash = Some(ticket.hash);
            self.begin(run, Step::Confirm);
        }
        let chain = run.chain.clone();
        let confirmed = submit::confirm(run, &order, authorizer.address(), handover, || {
            chain.spent(nonce.0)
        })
        .await;
        let (_, spent) = confirmed.map_err(Unconfirmed::failure)?;
        self.entry.land(Some(spent));
        self.close(run, StepStatus::Success);
        Ok(())
    }

    /// The CIDs of the piece that the deal's nonce has added. They are made again if the table has lost them.
    async fn on_chain(&mut self, run: &mut Run<'_>) -> Result<(PieceCid, Cid), Failure> {
        if self.entry.deal.root_cid.is_none() {
            self.pack(run).await?;
        }
        run.step(Step::Observe);
        let deal = &mut self.entry.deal;
        let mut piece = None;
        if let Some((set, id)) = deal.data_set_id.zip(deal.piece_id) {
            piece = run.chain.read(At::Head, run.chain.piece(set, id)).await?.1;
        }
        let gone = || {
            Failure::new(
                Reason::Reorg,
                "the piece was added, but is no longer on chain",
            )
        };
        let piece = piece.ok_or_else(gone)?;
        if deal.piece_cid.replace(piece.to_string()) != deal.piece_cid {
            deal.root_cid = None;
        }
        deal.root_cid
            .as_ref()
            .and_then(|root| root.parse().ok())
            .map(|root| (piece, root))
            .ok_or_else(other_key)
    }

    /// Makes the content. One deal never has two, so it ends here if an earlier delivery made it from another key.
    async fn pack(&mut self, run: &mut Run<'_>) -> Result<Car, Failure> {
        self.begin(run, Step::Pack);
        let size = self.size(run);
        let deal = &mut self.entry.deal;
        let content = car::Content::keyed(
            size,
            run.keys
                .as_ref()
                .map_err(Failure::clone)?
                .secret_for(deal.id),
        );
        let car = tokio::task::spawn_blocking(|| Car::pack(content)).await;
        let car = car.map_err(|error| Failure::caused_by(Reason::Internal, error))?;
        if *deal.piece_cid.get_or_insert(car.piece_cid.to_string()) != car.piece_cid.to_string() {
            return Err(other_key());
        }
        deal.root_cid = Some(car.root.to_string());
        deal.file_size = Some(size);
        self.close(run, StepStatus::Success);
        Ok(car)
    }

    fn size(&self, run: &Run<'_>) -> u64 {
        let sizes = &run.app.settings.deal.piece_sizes;
        self.entry
            .deal
            .file_size
            .unwrap_or(sizes[draw(run, "deal-size", sizes.len())])
    }

    /// Starts to time `step`. Reaching it means that the one before has passed.
    fn begin(&mut self, run: &mut Run<'_>, step: Step) {
        self.close(run, StepStatus::Success);
        run.step(step);
        self.open = Some((step, run.now()));
    }

    fn close(&mut self, run: &Run<'_>, status: StepStatus) {
        let Some((step, since)) = self.open.take() else {
            return;
        };
        let millis = time::between(since, run.now()).as_millis() as u64;
        self.entry.deal.checks.push(DealStep {
            step,
            status,
            millis,
        });
    }
}

/// Asks the indexer once, and not before it has had the advertisement, since it would remember the miss.
///
/// `synced` is what the provider has last said of that. One that cannot say is given the whole time.
async fn discover_when_ingested(
    run: &Run<'_>,
    piece: &PieceCid,
    content: &Content,
    synced: Option<bool>,
    advertised_at: Timestamp,
) -> Result<Discovery, Failure> {
    let settings = &run.app.settings;
    let Some(indexer) = &settings.ipni_url else {
        return Ok(Discovery::NoIndexer);
    };
    let until = (advertised_at + settings.retrieval.ipni_timeout).min(run.deadline - LOOKUP_TIME);
    let Some(mut is_synced) = synced else {
        run.sleep_until(until).await;
        return discover::discover(run, indexer, content, Ingestion::Unknown).await;
    };
    let curio = run.curio();
    let pause = settings.retrieval.ipni_polling.min(run.epochs(1));
    while !is_synced && run.now() < until {
        run.sleep_until(until.min(run.now() + pause)).await;
        is_synced = curio
            .indexing(piece)
            .await
            .is_ok_and(|status| status.synced == Some(true));
    }
    if !is_synced {
        return Ok(Discovery::TooEarly);
    }
    discover::discover(run, indexer, content, Ingestion::Shown).await
}

fn other_key() -> Failure {
    let message =
        "the key or RANDOM_PIECE_SIZES has changed since an earlier delivery made the content";
    Failure::new(Reason::PayerKey, message)
}
