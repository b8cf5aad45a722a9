//! The indexer's cursor, which makes many writes appear at once and keeps two passes from both
//! writing.
//!
//! Each transaction raises the cursor's revision, and is refused unless it is still the one that
//! was read.

use slotkeeper_domain::{failure::Failure, index::Cursor};

use crate::table::{MAX_WRITES, Single, Table, Write, Written};

/// One write of each transaction is the cursor's.
const ROWS_PER_TRANSACTION: usize = MAX_WRITES - 1;

impl Single for Cursor {
    const NAME: &str = "cursor";
}

impl Table {
    /// Makes `writes` and moves `cursor` to `next`, unless another pass has written since `cursor`
    /// was read.
    ///
    /// What one transaction cannot hold goes ahead, with the cursor unmoved and marked as
    /// unfinished. So the rows appear all at once, and those of a pass that dies are found and
    /// deleted. The last 99 writes move with it.
    pub async fn move_cursor(
        &self,
        cursor: &mut Cursor,
        writes: &[Write],
        next: Cursor,
    ) -> Result<Written, Failure> {
        let (ahead, last) = writes.split_at(writes.len().saturating_sub(ROWS_PER_TRANSACTION));
        let unmoved = cursor.with_unfinished(true);
        for chunk in ahead.rchunks(ROWS_PER_TRANSACTION).rev() {
            let written = self
                .write_with_cursor(cursor, chunk, unmoved.clone())
                .await?;
            if written != Written::All {
                return Ok(written);
            }
        }
        self.write_with_cursor(cursor, last, next).await
    }

    /// One transaction, which replaces `cursor` by `next` in the table and, if that succeeds, in
    /// memory.
    async fn write_with_cursor(
        &self,
        cursor: &mut Cursor,
        writes: &[Write],
        mut next: Cursor,
    ) -> Result<Written, Failure> {
        next.revision = cursor.revision + 1;
        let put = self.put(&next);
        let put = match cursor.revision {
            0 => put.when_absent(),
            read => put.when("revision = :read").with(":read", read),
        };
        let mut writes = writes.to_vec();
        writes.push(put);

        let written = self.transact(&writes).await?;
        if written == Written::All {
            *cursor = next;
        }
        Ok(written)
    }

    /// The cursor, and what `read` finds below it. If a rollback began meanwhile, `read` may have
    /// seen a part of a block, and runs again.
    pub(super) async fn read_below_cursor<T, F>(
        &self,
        read: impl Fn(Cursor) -> F,
    ) -> Result<(Cursor, T), Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let attempt = || async {
            let before = self.single::<Cursor>().await?.unwrap_or_default();
            let found = read(before.clone()).await?;
            let after = self.single::<Cursor>().await?.unwrap_or_default();
            if after.rewinds != before.rewinds {
                return Ok(None);
            }
            Ok(Some((before, found)))
        };
        self.despite_contention(attempt).await
    }
}
