//! What monitoring tools ask of a server: four-letter words, and HTTP.

pub(crate) mod http;
mod words;

pub(crate) use words::Words;
