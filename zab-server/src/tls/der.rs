//! Writing DER from parts that are already encoded.

use x509_parser::asn1_rs::{Sequence, ToDer};

pub(super) const BIT_STRING: u8 = 0x03;
pub(super) const OCTET_STRING: u8 = 0x04;
/// Plus a field's number, the tag that marks that field.
pub(super) const FIELD: u8 = 0xa0;

pub(super) fn sequence(parts: &[&[u8]]) -> Vec<u8> {
    Sequence::new(parts.concat().into()).to_der_vec().expect("a vector takes any bytes")
}

pub(super) fn tagged(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let mut encoded = sequence(parts);
    encoded[0] = tag;
    encoded
}
