//! The `serve` command.

use super::Context;
use crate::Result;
use crate::serve::Server;

pub fn run(context: Context, port: u16, token: Option<String>) -> Result<()> {
    let made_up = token.is_none().then(|| uuid::Uuid::new_v4().simple().to_string());
    let server = Server::bind(port, token.or(made_up.clone()).unwrap_or_default(), context.setup.clone())?;
    let url = server.url();
    context.success(&serde_json::json!({"url": url, "token": made_up}), &[], || {
        made_up.iter().fold(url.clone(), |url, token| format!("{url}\nAuthorization: Bearer {token}"))
    })?;
    server.run()
}
