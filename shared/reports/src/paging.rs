//! Reading an answer that comes in pages, since Lambda returns at most 6 MB.
//!
//! Each page has a `next`, which is given as `after` to get the page that follows. A full page has
//! a `next` even if no row is left, so the last page may be empty.

/// One page of an answer.
pub trait Paged {
    /// A position between two pages.
    type After;

    /// The `after` of the next page, if there may be one.
    fn next(&self) -> Option<Self::After>;

    /// Adds the page that follows this one, and takes over its `next`.
    fn append(&mut self, page: Self);
}

/// Fetches the pages of one answer in order.
pub struct Pager<P: Paged, F> {
    fetch: F,
    after: Option<P::After>,
    is_finished: bool,
}

impl<P, F, Fetching, E> Pager<P, F>
where
    P: Paged,
    F: FnMut(Option<P::After>) -> Fetching,
    Fetching: Future<Output = Result<P, E>>,
{
    /// Starts from `after`, or from the beginning. `fetch` gets the page after a given position.
    pub fn new(after: Option<P::After>, fetch: F) -> Self {
        Self {
            fetch,
            after,
            is_finished: false,
        }
    }

    /// The next page, or `None` once the last one has been returned.
    pub async fn next_page(&mut self) -> Result<Option<P>, E> {
        if self.is_finished {
            return Ok(None);
        }
        self.fetch_page().await.map(Some)
    }

    /// Every page, joined into one.
    pub async fn join(mut self) -> Result<P, E> {
        let mut joined = self.fetch_page().await?;
        while let Some(page) = self.next_page().await? {
            joined.append(page);
        }
        Ok(joined)
    }

    async fn fetch_page(&mut self) -> Result<P, E> {
        let page = (self.fetch)(self.after.take()).await?;
        self.after = page.next();
        self.is_finished = self.after.is_none();
        Ok(page)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    struct Numbers {
        rows: Vec<u32>,
        next: Option<u32>,
    }

    impl Paged for Numbers {
        type After = u32;

        fn next(&self) -> Option<u32> {
            self.next
        }

        fn append(&mut self, page: Self) {
            self.rows.extend(page.rows);
            self.next = page.next;
        }
    }

    /// The numbers from 1 to 4, two to a page, so that the last page is empty.
    async fn fetch(after: Option<u32>) -> Result<Numbers, ()> {
        let first = after.unwrap_or(0) + 1;
        let rows: Vec<_> = (first..=4).take(2).collect();
        let next = rows.get(1).copied();
        Ok(Numbers { rows, next })
    }

    #[test]
    fn joining_reads_from_the_given_position_to_the_end() {
        for (after, expected) in [(None, vec![1, 2, 3, 4]), (Some(1), vec![2, 3, 4])] {
            let joined = Pager::new(after, fetch).join().now_or_never();
            let joined = joined.unwrap().unwrap();
            assert_eq!(joined.rows, expected);
            assert_eq!(joined.next, None);
        }
    }

    #[test]
    fn a_page_that_fails_fails_the_whole() {
        let first_only = |after| async move {
            match after {
                None => fetch(None).await,
                Some(_) => Err(()),
            }
        };
        let joined = Pager::new(None, first_only).join().now_or_never();
        assert!(joined.unwrap().is_err());
    }
}
