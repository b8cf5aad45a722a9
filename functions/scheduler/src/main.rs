//! The scheduler function.

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    slotkeeper_runtime::lambda::serve(slotkeeper_scheduler::handle).await
}
