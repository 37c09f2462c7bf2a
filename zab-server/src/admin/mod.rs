//! What operators and monitoring tools ask of a server: four-letter words, and HTTP.

pub(crate) mod http;
mod listener;
mod token;
mod words;

pub(crate) use token::Token;
pub(crate) use words::Words;
