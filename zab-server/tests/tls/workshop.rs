//! Makes stores with the tools that operators use, and shakes hands with them in memory.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use rustls::{ClientConnection, Connection, ServerConnection};
use tempfile::TempDir;
use zab_server::tls::{
    self, ClientAuth, Credentials, Password, StoreError, StoreFile, TlsSettings, Version,
};

pub const PASSWORD: &str = "changeit";
const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

/// A directory that starts with an authority: `ca.key` and `ca.crt`.
pub struct Workshop(TempDir);

impl Workshop {
    pub fn new() -> Self {
        let shop = Self(tempfile::tempdir().unwrap());
        shop.self_signed("ca", "/CN=ca", "-addext keyUsage=keyCertSign");
        shop
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    /// Runs a shell command in the directory, and returns what it printed.
    pub fn run(&self, script: &str) -> String {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(&self.0).env("LC_ALL", "C.UTF-8");
        let output = command.output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn keytool(&self, arguments: &str) {
        self.run(&format!("keytool -J-XX:TieredStopAtLevel=1 -noprompt {arguments}"));
    }

    /// Makes `NAME.key`, `NAME.crt`, and both together as `NAME.pem`.
    pub fn self_signed(&self, name: &str, subject: &str, options: &str) {
        self.run(&format!(
            "openssl req -x509 {NEW_KEY} -keyout {name}.key -out {name}.crt -utf8 \
             -subj '{subject}' {options}; cat {name}.key {name}.crt > {name}.pem"
        ));
    }

    /// The same three files, signed by `issuer`. With no extensions, OpenSSL before 3.2 makes a
    /// certificate of version 1.
    pub fn issue(&self, name: &str, issuer: &str, extensions: &str) {
        self.write("extensions", extensions);
        let options = if extensions.is_empty() { "" } else { "-extfile extensions" };
        self.run(&format!(
            "openssl req {NEW_KEY} -keyout {name}.key -subj /CN={name} | openssl x509 -req \
             -CA {issuer}.crt -CAkey {issuer}.key -set_serial 2 -out {name}.crt {options}; \
             cat {name}.key {name}.crt {issuer}.crt > {name}.pem"
        ));
    }

    pub fn settings(&self, key_store: &str, trust_store: &str) -> TlsSettings {
        let store =
            |name| StoreFile { path: self.path(name), password: Password::Given(PASSWORD.into()) };
        TlsSettings {
            prefix: "ssl.",
            key_store: store(key_store),
            trust_store: Some(store(trust_store)),
            client_auth: ClientAuth::Need,
            versions: vec![Version::Tls13, Version::Tls12],
            cipher_suites: tls::cipher_suites().map(|(name, _)| name).collect(),
            verifies_server_host: true,
            verifies_client_host: false,
        }
    }

    pub fn load(&self, key_store: &str, trust_store: &str) -> Result<Credentials, StoreError> {
        Credentials::load(&self.settings(key_store, trust_store))
    }

    /// The certificate in `NAME.pem`.
    pub fn certificate(&self, name: &str) -> Vec<u8> {
        self.load(&format!("{name}.pem"), "ca.crt").unwrap().key.cert[0].to_vec()
    }
}

/// The subject that the server takes the client for.
pub fn shake_hands(client: &Credentials, server: &Credentials) -> Result<String, rustls::Error> {
    let name = "anything".try_into().unwrap();
    let mut from = Connection::from(ClientConnection::new(Arc::new(client.client_config()), name)?);
    let mut to = Connection::from(ServerConnection::new(Arc::new(server.server_config()))?);
    while from.is_handshaking() || to.is_handshaking() {
        let mut bytes = Vec::new();
        while from.wants_write() {
            from.write_tls(&mut bytes).unwrap();
        }
        let mut unread = &bytes[..];
        while !unread.is_empty() {
            to.read_tls(&mut unread).unwrap();
            to.process_new_packets()?;
        }
        std::mem::swap(&mut from, &mut to);
    }
    let server = if matches!(from, Connection::Server(_)) { from } else { to };
    Ok(tls::subject(&server.peer_certificates().unwrap()[0]).unwrap())
}
