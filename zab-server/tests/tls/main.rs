//! Key and trust stores as keytool and OpenSSL make them.

mod stores;
mod trust;
mod workshop;
