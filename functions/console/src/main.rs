//! The console function.

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    slotkeeper_console::serve_lambda().await
}
