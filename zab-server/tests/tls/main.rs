//! Key and trust stores as keytool and OpenSSL make them, and a server that uses them.

mod server;
mod stores;
mod trust;
mod workshop;
