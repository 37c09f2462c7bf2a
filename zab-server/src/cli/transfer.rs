//! `zab-server transfer`: asks the leader to hand over.

use std::io::{self, Write};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{ConfigSource, Outcome};
use crate::admin::Token;
use crate::admin::http::TRANSFER_TIMEOUT;
use crate::config::Endpoint;

const MAX_RESPONSE_BYTES: u64 = 4096;

#[derive(clap::Args)]
pub(super) struct Options {
    #[command(flatten)]
    source: ConfigSource,
    /// The server that should lead [default: any voter that has caught up]
    #[arg(long, value_name = "N")]
    to: Option<u64>,
}

pub(super) async fn transfer(options: Options) -> Outcome {
    let config = options.source.load()?;
    let admin = config.admin.as_ref().map(Endpoint::local).ok_or(
        "admin.enableServer=false leaves no port to ask on; SIGTERM makes a leader hand over too",
    )?;
    let token = Token::read(&config)
        .map_err(|error| format!("{error}; run this beside a running server, as its user"))?;

    let path = options.to.map_or("/transfer".into(), |id| format!("/transfer/{id}"));
    let exchange = tokio::time::timeout(2 * TRANSFER_TIMEOUT, post(&admin, &path, &token));
    let response = (exchange.await.unwrap_or_else(|elapsed| Err(elapsed.into())))
        .map_err(|error| format!("no answer from the admin port {admin}: {error}"))?;

    let (head, body) = response.split_once("\r\n\r\n").unwrap_or_default();
    let line = body.trim_end().replace(char::is_control, " ");
    match head.split(' ').nth(1) {
        Some("200") => Ok(writeln!(io::stdout(), "{line}")?),
        Some("403" | "409" | "503") => Err(line.into()),
        _ => Err(format!("{admin} does not answer as zab-server's admin port does").into()),
    }
}

/// HTTP/1.0, so that the response is never chunked and ends with the connection.
async fn post(admin: &Endpoint, path: &str, token: &Token) -> io::Result<String> {
    let mut stream = TcpStream::connect((admin.host.as_str(), admin.port)).await?;
    let request =
        format!("POST {path} HTTP/1.0\r\nAuthorization: {}\r\n\r\n", token.authorization());
    stream.write_all(request.as_bytes()).await?;
    let mut response = String::new();
    stream.take(MAX_RESPONSE_BYTES).read_to_string(&mut response).await?;
    Ok(response)
}
