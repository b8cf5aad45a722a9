//! The indexer's Lambda entry point, which passes each invocation to the library.

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    slotkeeper_runtime::lambda::serve(slotkeeper_indexer::handle).await
}
